import { appendFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { runCommandLine } from '../../../app/cli/program.ts';
import { PLATFORM_CHOICES, PROVIDER_CHOICES } from '../../../app/setup/choices.ts';
import { readConfigSource } from '../../../core/config/source.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { runBuiltCli } from '../../helpers/built-cli.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../../helpers/fixtures.ts';
import { runCliInProcess } from '../cli/helpers.ts';

async function startInitFixture() {
  const [telegram, model] = [await registerCleanup(TelegramServer.start()), await registerCleanup(ModelServer.start())];
  model.requiredKey = 'sk-right-key';
  const urlFlags = ['--platform-url', telegram.url, '--provider-url', model.url];
  const deployment = createTempDeployment();
  return {
    deployment,
    model,
    urlFlags,
    bot: telegram.bot(),
    initArgs: ['init', '--platform', 'telegram', '--provider', 'openai', ...urlFlags],
    readDeploymentFile: (name) => readFileSync(join(deployment.directory, name), 'utf8'),
  };
}

test('what init writes passes doctor, starts, and answers a message', async () => {
  const { deployment, bot, initArgs, readDeploymentFile } = await startInitFixture();
  Object.assign(deployment.env, { TELEGRAM_BOT_TOKEN: bot.token, OPENAI_API_KEY: 'sk-right-key' });
  const { code, stdout, stderr } = await runBuiltCli(deployment, initArgs);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('Run: foyer start\n') });
  expect(stdout + stderr + readDeploymentFile('config.toml')).not.toMatch(/TEST_token|sk-right-key/);
  expect(statSync(join(deployment.directory, '.env')).mode & 0o777).toBe(0o600);

  Object.assign(deployment.env, { TELEGRAM_BOT_TOKEN: undefined, OPENAI_API_KEY: undefined });
  appendFileSync(join(deployment.directory, 'config.toml'), '\n[gateway]\nport = 0\n');
  await startFoyerProcess(deployment).waitForLog('started');
  expect((await runBuiltCli(deployment, 'doctor')).code).toBe(0);
  bot.say(501, 'hello');
  await expect.poll(() => bot.textsIn(501)).toContain('You said: hello');
});

test('without a terminal, what is missing or wrong is named and nothing is written', async () => {
  const { deployment, bot, initArgs, urlFlags } = await startInitFixture();
  const runExpectingFailure = async (args) => {
    const { code, stderr } = await runCliInProcess(deployment, args);
    expect(code).toBe(1);
    expect(readdirSync(deployment.directory)).toEqual([]);
    return stderr;
  };
  expect(await runExpectingFailure(['init', ...urlFlags])).toContain('Set --platform to one of telegram');
  expect(await runExpectingFailure(['init', ...urlFlags, '--platform', 'irc'])).toContain('--platform must be one of');
  expect(await runExpectingFailure([...initArgs, '--provider-url', 'nowhere'])).toContain(
    '--provider-url must be an http',
  );
  expect(await runExpectingFailure(initArgs)).toContain('TELEGRAM_BOT_TOKEN');
  deployment.env.TELEGRAM_BOT_TOKEN = '7:wrong_token';
  expect(await runExpectingFailure(initArgs)).toMatch(/@BotFather.*--no-check/s);
  deployment.env.TELEGRAM_BOT_TOKEN = bot.token;
  expect(await runExpectingFailure(initArgs)).toContain('OPENAI_API_KEY');
  expect(await runExpectingFailure([...initArgs, '--provider', 'compatible'])).toContain('Set --model');
  deployment.env.OPENAI_API_KEY = 'sk-wrong-key';
  expect(await runExpectingFailure(initArgs)).toMatch(/answered 401/);
});

test('a config is replaced only with --force, and .env goes beside the one that --config names', async () => {
  const { deployment, bot, model, initArgs, readDeploymentFile } = await startInitFixture();
  Object.assign(deployment.env, { TELEGRAM_BOT_TOKEN: bot.token, OPENAI_API_KEY: 'unchecked' });
  const args = [...initArgs, '--no-check', '--config', 'my bot/foyer.toml'];
  expect(JSON.parse((await runCliInProcess(deployment, [...args, '--json'])).stdout)).toMatchObject({
    env: join(deployment.directory, 'my bot/.env'),
    next: expect.arrayContaining([`Run: foyer start --config '${deployment.directory}/my bot/foyer.toml'`]),
  });
  expect((await runCliInProcess(deployment, [...args, '--model', 'second'])).stderr).toContain('--force');
  expect(readDeploymentFile('my bot/foyer.toml')).not.toContain('second');
  await runCliInProcess(deployment, [...args, '--model', 'second', '--force']);
  expect(readDeploymentFile('my bot/foyer.toml')).toContain('default_model = "second"');
  expect(readDeploymentFile('my bot/.env').match(/OPENAI_API_KEY/g)).toHaveLength(1);
  expect(bot.calls).toEqual([]);
  expect(model.requests).toEqual([]);
});

test.each(['a#b $HOME \\n', `it's`, `"both" it's`, `a'b"c\`d`, '키=값'])(
  '.env keeps its lines, and %s reads back exactly',
  async (key) => {
    const { deployment, urlFlags, readDeploymentFile } = await startInitFixture();
    const before = '\ufeff# mine\r\nOTHER="kept"\r\nOPENAI_API_KEY=old';
    deployment.write('.env', before);
    deployment.env.OPENAI_API_KEY = key;
    await runCliInProcess(deployment, [
      'init',
      '--platform',
      'none',
      '--provider',
      'openai',
      '--no-check',
      ...urlFlags,
    ]);
    expect(readDeploymentFile('.env').startsWith(before)).toBe(true);
    expect(readConfigSource(undefined, deployment.directory, {}).env).toEqual({ OTHER: 'kept', OPENAI_API_KEY: key });
    expect(statSync(join(deployment.directory, '.env')).mode & 0o777).toBe(0o600);
  },
);

test('every platform and provider choice gives a config that loads', async () => {
  const { deployment, urlFlags } = await startInitFixture();
  const valuesByVariable = { QQ_APP_ID: '102', ONEBOT_URL: urlFlags[1].replace('http', 'ws') };
  for (const { fields } of [...Object.values(PLATFORM_CHOICES), ...Object.values(PROVIDER_CHOICES)]) {
    for (const { variable } of fields) deployment.env[variable] = valuesByVariable[variable] ?? 'x'.repeat(43);
  }
  const providers = Object.keys(PROVIDER_CHOICES);
  for (const [index, platform] of Object.keys(PLATFORM_CHOICES).entries()) {
    const flags = ['--platform', platform, '--provider', providers[index % providers.length], '--model', 'm1'];
    expect(await runCliInProcess(deployment, ['init', ...flags, ...urlFlags, '--no-check', '--force'])).toMatchObject({
      code: 0,
    });
    expect(await runCliInProcess(deployment, ['workspace', 'list'])).toMatchObject({ code: 0 });
  }
});

test('at a terminal, a bad token is asked for again, and a model that is offline can be kept', async () => {
  const { deployment, bot, model, urlFlags, readDeploymentFile } = await startInitFixture();
  model.respond = () => ({ error: { status: 503 } });
  const stdin = Object.assign(new PassThrough(), { isTTY: true, setRawMode() {} });
  const stdout = Object.assign(new PassThrough(), { isTTY: true, columns: 200 });
  let screen = '';
  stdout.on('data', (text) => {
    screen += text;
  });
  const ended = runCommandLine(['init', ...urlFlags], {
    cwd: deployment.directory,
    env: deployment.env,
    stdin,
    stdout,
    stderr: stdout,
  });
  const UP = '\x1b[A';
  for (const [prompt, keys] of [
    ['Where will people', ''],
    ['Bot token', '7:wrong_token'],
    ['Enter it again', ''],
    ['Bot token', bot.token],
    ['Who provides', ''],
    ['API key', 'sk-right-key'],
    ['Model', ''],
    ['Keep it', UP],
  ]) {
    const outputLength = screen.length;
    await expect.poll(() => screen.slice(screen.lastIndexOf('◆'))).toContain(prompt);
    stdin.write(`${keys}\r`);
    await expect.poll(() => screen.length).toBeGreaterThan(outputLength);
  }
  expect(await ended).toBe(0);
  expect(screen).not.toMatch(/wrong_token|TEST_token|sk-right-key/);
  expect(readDeploymentFile('.env')).toBe(`TELEGRAM_BOT_TOKEN='${bot.token}'\nOPENAI_API_KEY='sk-right-key'\n`);
});
