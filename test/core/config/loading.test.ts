import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { platforms } from '../../../adapters/platforms.ts';
import { createLog } from '../../../core/common/log.ts';
import { Redactor } from '../../../core/common/redactor.ts';
import { loadConfig } from '../../../core/config/config.ts';
import { parseModelChoice } from '../../../core/config/settings.ts';
import { readConfigSource } from '../../../core/config/source.ts';
import { createTempDeployment } from '../../helpers/fixtures.ts';

function loadFiles(files: Record<string, string | Uint8Array>, env = {}, deployment = createTempDeployment()) {
  for (const [name, content] of Object.entries(files)) deployment.write(name, content);
  return loadConfig(readConfigSource(undefined, deployment.directory, { ...deployment.env, ...env }), platforms);
}

const TELEGRAM_TABLE = '[channels.telegram]\nbot_token = "42:CANARY"\n';

test.each([
  [
    'an unknown key',
    '[limits]\nmessages_per_minut = 5',
    /limits: unknown key "messages_per_minut".*"messages_per_minute"/,
  ],
  ['an unknown table', '[identiy]\nenabled = true', /"identiy".*"identity"/],
  ["an account's unknown key", '[channels.telegram]\nbot_tokn = "42:CANARY"', /"bot_tokn".*"bot_token"/],
  ['an unknown platform', '[channels.telegarm]\nbot_token = "42:CANARY"', /channels\.telegarm.*"telegram"/],
  ['a wrong type', `${TELEGRAM_TABLE}streaming = "CANARY"`, /channels\.telegram\.streaming: must be true or false/],
  ['a number in quotes', '[agent]\nmax_steps = "8"', /agent\.max_steps: must be a number, without quotes/],
  ['a non-numeric port', '[gateway]\nport = "CANARY"', /gateway\.port: must be a whole number/],
  ['a port that is too high', '[gateway]\nport = "65536"', /gateway\.port: must be at most 65535/],
  [
    'a key with no close match',
    '[gateway]\nnope = 1',
    /unknown key "nope"\. The keys here are: host, port, public_url$/,
  ],
  ['a platform with no close match', '[channels.fax]', /channels\.fax: set type to one of [\w, ]+\.$/],
  ['a provider with no close match', 'default_provider = "acme"', /no such provider.*\[providers\]\.$/],
  ['a variable with no close match', 'system_prompt = "{{identity.shoe}}"', /identity\.shoe: identity has user_id, /],
  ['an amount in quotes', '[budget]\ndaily_usd = "2.5"', /daily_usd: must be a number, without quotes/],
  ['an invalid enum value', '[identity]\nfirst_contact = "CANARY"', /identity\.first_contact: must be one of/],
  ['a missing variable', '[providers.openai]\napi_key = "${NOPE}"', /providers\.openai\.api_key.*NOPE is not set/],
  ['a variable without braces', '[providers.openai]\napi_key = "$CANARY_KEY"', /api_key: write a variable as/],
  ['a variable with a fallback', '[providers.openai]\napi_key = "${KEY:-CANARY}"', /api_key: write a variable as/],
  ['a token with a prefix', '[channels.telegram]\nbot_token = "bot 42:CANARY"', /bot_token: must be the token/],
  ['broken syntax beside a secret', `${TELEGRAM_TABLE}streaming = yes`, /line 3, column \d+/],
  ['a secret without quotes', '[channels.telegram]\nbot_token = 42:CANARY', /line 2/],
  ['an invalid URL', '[providers.openai]\napi_url = "user:CANARY@host"', /api_url: must be an http/],
  ['an unknown prompt variable', 'system_prompt = "{{identity.dispay_name}}"', /identity\.display_name\?/],
  [
    "the store's URL without its backend",
    '[identity.profiles]\nurl = "postgres://u:CANARY@db/x"',
    /profiles\.url: .*backend/,
  ],
  [
    'a memory database without its backend',
    '[workspaces.a.memory]\nurl = "postgres://u:CANARY@db/x"',
    /memory\.url: .*backend/,
  ],
  ['UTF-16', Buffer.from(`\ufeff${TELEGRAM_TABLE}`, 'utf16le'), /save it as UTF-8/],
  [
    'one bot in two accounts',
    `${TELEGRAM_TABLE}[channels.b]\ntype = "telegram"\nbot_token = "42:CANARY"\nwebhook_url = "https://127.0.0.1/b"`,
    /channels\.b: is the same bot as channels\.telegram/,
  ],
])('the error for %s names the key and omits the value', (_name, file, expectedMessage) => {
  expect(() => loadFiles({ 'config.toml': file })).toThrow(expectedMessage);
  expect(() => loadFiles({ 'config.toml': file })).not.toThrow('CANARY');
});

test('a file with a byte order mark and CRLF reads like a clean one', () => {
  const deployment = createTempDeployment();
  const clean = `system_prompt = """\nOne\nTwo"""\n${TELEGRAM_TABLE}`;
  const saved = `\ufeff${clean.replaceAll('\n', '\r\n')}`;
  expect(loadFiles({ 'config.toml': saved }, {}, deployment)).toEqual(
    loadFiles({ 'config.toml': clean }, {}, deployment),
  );
});

test.each([
  'TELEGRAM_BOT_TOKEN=42:a',
  '\ufeffTELEGRAM_BOT_TOKEN=42:a\r\nOTHER=1\r\n',
  'export TELEGRAM_BOT_TOKEN="42:a" # mine\n',
  'TELEGRAM_BOT_TOKEN = 42:a \n',
  'OTHER=1\rTELEGRAM_BOT_TOKEN=42:a\r',
  'My keys\nTELEGRAM_BOT_TOKEN=42:a\n',
  'OTHER=1\n  \n\texport TELEGRAM_BOT_TOKEN=42:a\n',
  '# keys\n  # the bot\nTELEGRAM_BOT_TOKEN=42:a\n  # TELEGRAM_BOT_TOKEN=42:old',
  '\ufeffOTHER= \r\nTELEGRAM_BOT_TOKEN = "42:a" # the bot\r\n',
  'OTHER=1\rTELEGRAM_BOT_TOKEN=42:a\r',
  '\u00a0TELEGRAM_BOT_TOKEN=42:a\u3000\n',
  'TELEGRAM_BOT_TOKEN: 42:a\n',
])('with no file, the account comes from a .env of %j', (text) => {
  expect(loadFiles({ '.env': text }).accounts).toMatchObject([{ name: 'telegram', keys: { bot_token: '42:a' } }]);
});

test.each([
  ['A= \r\nB=2', ''],
  [`A='it's'\nB=2`, "it's"],
  ['A="{"a":"b"}"\nB=2', '{"a":"b"}'],
  ['A="first\r\nNote: second"\r\nB=2', 'first\nNote: second'],
  ['A="first\\nsecond"\nB=2', 'first\nsecond'],
  ['A="unclosed\nB=2', '"unclosed'],
])('the .env text %j gives the whole value', (text, expected) => {
  expect(loadFiles({ '.env': text }).env).toMatchObject({ A: expected, B: '2' });
});

test('an environment variable overrides .env, and its value is not expanded again', () => {
  const files = { '.env': 'PROMPT=file', 'config.toml': 'system_prompt = "${PROMPT} $${PROMPT}"' };
  expect(loadFiles(files, { PROMPT: '${HOME}' }).system_prompt).toBe('${HOME} ${PROMPT}');
});

test('a directory named .env is ignored', () => {
  const deployment = createTempDeployment();
  mkdirSync(join(deployment.directory, '.env'));
  expect(loadFiles({}, {}, deployment).accounts).toEqual([]);
});

test("a relative path resolves against the config file's directory", () => {
  const deployment = createTempDeployment();
  mkdirSync(join(deployment.directory, 'etc'));
  const files = { 'etc/foyer.toml': '[identity.profiles]\npath = "data.db"' };
  expect(loadFiles(files, { FOYER_CONFIG: 'etc/foyer.toml' }, deployment).identity.profiles.path).toBe(
    join(deployment.directory, 'etc/data.db'),
  );
});

test('the file that FOYER_CONFIG names must exist', () => {
  expect(() => loadFiles({}, { FOYER_CONFIG: 'missing.toml' })).toThrow(/missing\.toml/);
});

test('a secret that contains another is redacted in every encoding', () => {
  const redactor = new Redactor();
  redactor.add('sk-one');
  redactor.add('sk-one:"two"');
  const text = `${JSON.stringify('sk-one:"two"')} ${encodeURIComponent('sk-one:"two"')} sk-one`;
  expect(redactor.redact(text)).toBe('"[redacted]" [redacted] [redacted]');
});

test.each([
  ['in a form', (secret) => String(new URLSearchParams({ key: secret })).slice(4)],
  ['in JSON that escapes slashes', (secret) => JSON.stringify(secret).slice(1, -1).replaceAll('/', '\\/')],
  ['in JSON', (secret) => JSON.stringify(secret).slice(1, -1)],
])('the log hides a secret that an error quotes %s', (_name, encodeSecret) => {
  const secret = 'a/b "c" (d)~';
  const redactor = new Redactor();
  redactor.add(secret);
  const lines = [];
  createLog('info', redactor, (line) => lines.push(line)).error(
    { error: new Error(`bad ${encodeSecret(secret)}.`) },
    'x',
  );
  expect(JSON.parse(lines[0]).error).toBe('bad [redacted].');
});

test("the secrets include a database's encoded and decoded password, and telemetry headers", () => {
  const files = { 'config.toml': '[telemetry]\nheaders = { Authorization = "Bearer CANARY" }' };
  const { secrets } = loadFiles(files, { DATABASE_URL: 'postgres://foyer:p%40ss%2F100%@127.0.0.1/foyer' });
  expect(secrets).toEqual(expect.arrayContaining(['p%40ss%2F100%', 'p@ss/100%', 'CANARY']));
});

test('the port may come from a variable', () => {
  expect(loadFiles({ 'config.toml': `[gateway]\nport = "\${PORT}"` }, { PORT: '8080' }).gateway.port).toBe(8080);
});

test('a separator line in .env loses none of the variables after it', () => {
  const { env } = loadFiles({ 'config.toml': '', '.env': 'BEFORE=1\n=====\nAFTER=2\n# ===== #\nLAST=3\n' });
  expect(env).toMatchObject({ BEFORE: '1', AFTER: '2', LAST: '3' });
});

test("a model name's prefix selects the provider, unless the default provider lists the name", () => {
  const config = loadFiles({ 'config.toml': '[providers.openrouter]\nmodels = ["openai/listed"]' });
  const parseChoice = (name, defaultProvider?) => {
    const { provider, model } = parseModelChoice(config, name, defaultProvider);
    return [provider.name, model];
  };
  expect(parseChoice('openai/gpt-4o', 'openrouter')).toEqual(['openai', 'gpt-4o']);
  expect(parseChoice('openrouter/openai/gpt-4o', 'openrouter')).toEqual(['openrouter', 'openai/gpt-4o']);
  expect(parseChoice('openai/listed', 'openrouter')).toEqual(['openrouter', 'openai/listed']);
  expect(parseChoice('openai/listed')).toEqual(['openai', 'listed']);
});
