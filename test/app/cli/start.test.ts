import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runBuiltCli } from '../../helpers/built-cli.ts';
import { createTelegramDeployment, startTelegramHarness } from '../../helpers/telegram-deployment.ts';

test('SIGTERM lets the running turn finish, and leaves later messages for the next start', async () => {
  const { bot, model, start, acknowledged } = await createTelegramDeployment();
  const foyer = await start();
  model.hold();
  bot.say(501, 'running');
  await expect.poll(() => model.requests.length).toBe(1);
  foyer.child.kill('SIGTERM');
  await foyer.waitForLog('draining');
  expect((await fetch(`${(await foyer.waitForLog('started')).gateway}/readyz`)).status).toBe(503);
  bot.say(502, 'late');
  await acknowledged();
  model.release();
  expect((await foyer.ended).code).toBe(0);
  expect(bot.sent).toMatchObject([{ text: 'You said: running' }]);

  await start();
  await expect.poll(() => bot.sent).toMatchObject([{ text: 'You said: running' }, { text: 'You said: late' }]);
});

test('SIGTERM to `npm start` drains too', async () => {
  const { at: deployment, bot, model } = await createTelegramDeployment();
  // Without `prestart`, which could rebuild dist/ under the other tests.
  const npm = spawn('npm', ['start', '--ignore-scripts', '--', '--config', join(deployment.directory, 'config.toml')], {
    cwd: join(import.meta.dirname, '../../..'),
    env: { ...deployment.env, npm_config_update_notifier: 'false' },
  });
  onTestFinished(() => void npm.kill());
  const ended = once(npm, 'close');
  let log = '';
  npm.stderr.on('data', (text) => {
    log += text;
  });
  model.hold();
  bot.say(501, 'running');
  await expect.poll(() => model.requests.length).toBe(1);
  npm.kill('SIGTERM');
  await expect.poll(() => log).toContain('draining');
  model.release();
  expect(await ended).toEqual([0, null]);
  expect(bot.textsIn(501)).toEqual(['You said: running']);
});

test('SIGHUP applies a valid config file and starts only its new account', async () => {
  const {
    at: deployment,
    telegram,
    bot,
    model,
    start,
    ask,
  } = await createTelegramDeployment({ system_prompt: 'FIRST' });
  const foyer = await start();
  const addedBot = telegram.bot('43:ADDED_token');
  const channels = { added: { type: 'telegram', api_url: telegram.url, bot_token: addedBot.token } };
  deployment.configure({ system_prompt: 'SECOND', channels });
  foyer.child.kill('SIGHUP');
  await foyer.waitForLog('the config file was reloaded');
  addedBot.say(501, 'new bot');
  await expect.poll(() => addedBot.textsIn(501)).toEqual(['You said: new bot']);
  expect(bot.callsTo('getMe')).toHaveLength(1);

  await ask(501, 'old bot');
  expect(model.requests.map(({ system }) => system.split('\n')[0])).toEqual(['SECOND', 'SECOND']);
});

test('an invalid config file is rejected by both SIGHUP and start-up', async () => {
  const { at: deployment, model, start, ask } = await createTelegramDeployment({ system_prompt: 'FIRST' });
  const foyer = await start();
  deployment.configure({
    system_prompt: 'SECOND',
    workspaces: { acme: { security: { tool_polcy: { default: 'deny' } } } },
  });
  const expectedError = /workspaces\.acme\.security: unknown key "tool_polcy": did you mean "tool_policy"/;
  foyer.child.kill('SIGHUP');
  expect((await foyer.waitForLog('the config file was not reloaded: the old settings stay')).error).toMatch(
    expectedError,
  );
  await ask(501, 'old bot');
  expect(model.requests.map(({ system }) => system.split('\n')[0])).toEqual(['FIRST']);
  expect(await runBuiltCli(deployment, 'start')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(expectedError),
  });
});

test('a second server on the same store stands by, and takes over unfinished work', async () => {
  const { bot, model, start, ask, acknowledged } = await createTelegramDeployment();
  const first = await start();
  const second = await start();
  await second.waitForLog('another process holds the account: standing by');
  await ask(501, 'one');
  model.hold();
  bot.say(501, 'two');
  await acknowledged();
  await expect.poll(() => model.requests.length).toBe(2);
  expect(bot.callsTo('getMe')).toHaveLength(1);
  await first.sendSignal('SIGKILL');
  model.release();

  bot.say(501, 'three');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: one', 'You said: two', 'You said: three']);
  expect(bot.updates.conflicts).toBe(0);
});

test('a Telegram deployment configured through .env loads no other SDK', async () => {
  const {
    at: deployment,
    model,
    bot,
    start,
    ask,
  } = await createTelegramDeployment({
    default_provider: undefined,
    default_model: undefined,
    channels: { telegram: { bot_token: '${TELEGRAM_BOT_TOKEN}' } },
  });
  deployment.configure({ providers: { local: undefined, openai: { api_url: model.url } } });
  deployment.write('.env', `TELEGRAM_BOT_TOKEN=${bot.token}\nOPENAI_API_KEY=from-dot-env\n`);
  model.requiredKey = 'from-dot-env';
  const listModulesScript = `process.on('exit', () => require('node:fs').writeFileSync('loaded', Object.keys(require.cache).join()));`;
  const foyer = await start(['--require', deployment.write('list-modules.cjs', listModulesScript)]);
  expect(await ask(501, 'hi')).toBe('You said: hi');
  await foyer.sendSignal('SIGTERM');

  const packages = new Set(
    readFileSync(join(deployment.directory, 'loaded'), 'utf8').match(/(?<=node_modules\/)[^/]+/g),
  );
  expect(packages).toContain('better-sqlite3');
  expect([...packages].filter((name) => /discord|slack|wechaty|wecom/.test(name))).toEqual([]);
});

test('a reload that changes an account finishes its running turn once, and continues with the new settings', async () => {
  const { bot, foyer, model, ask, settled } = await startTelegramHarness();
  model.hold();
  bot.say(501, 'running');
  bot.say(501, 'waiting');
  await expect.poll(() => model.requests.length).toBe(1);
  const reloading = foyer.reload({ channels: { telegram: { mention_only: false } } });
  await expect.poll(() => foyer.server.services.config.accounts[0].mentionOnly).toBe(false);
  model.release();
  await reloading;
  await ask(502, 'not addressed', { chat: -100 });
  await settled();
  expect(bot.textsIn(501)).toEqual(['You said: running', 'You said: waiting']);
  expect(model.requests).toHaveLength(3);
});
