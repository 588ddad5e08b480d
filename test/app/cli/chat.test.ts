import { userInfo } from 'node:os';
import { expect, test } from 'vitest';
import { FoyerProcess, runBuiltCli } from '../../helpers/built-cli.ts';
import { createTempDeployment, startHarness } from '../../helpers/fixtures.ts';
import { createTelegramDeployment } from '../../helpers/telegram-deployment.ts';

const terminalUserId = `cli:${userInfo().username}`;

test('with no config and no keys, start opens the chat on echo and says how to connect a model and a platform', async () => {
  const { code, stdout, stderr } = await runBuiltCli(createTempDeployment(), 'start', 'good morning\r\n\n/whoami');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(new RegExp(`OPENAI_API_KEY.*TELEGRAM_BOT_TOKEN.*good morning\n.*ID: ${terminalUserId}`, 's'));
});

test('chat works beside a running server, and processes none of its messages', async () => {
  const { bot, model, start, runCliJson } = await createTelegramDeployment();
  await start();
  let resolveReply: (text: string) => void;
  const pendingReply = new Promise<string>((resolve) => {
    resolveReply = resolve;
  });
  model.respond = ({ lastUserText }) => (lastUserText === 'slow' ? pendingReply : 'For the terminal');
  bot.say(501, 'slow');
  await expect.poll(() => model.requests.length).toBe(1);

  expect(await runCliJson('chat -m hello')).toEqual({ reply: 'For the terminal' });
  resolveReply('For Telegram');
  await expect.poll(() => bot.textsIn(501)).toEqual(['For Telegram']);
  expect(model.requests).toHaveLength(2);
  expect(bot.callsTo('getMe')).toHaveLength(1);
});

test("the model's escape codes are not written to the terminal", async () => {
  const foyer = await startHarness();
  foyer.model.queue('plain \u001b[2Jtext');
  const { stdout } = await foyer.runCli('chat -m first');
  expect(stdout).toMatch(/^plain .*text\n$/);
  expect(stdout).not.toContain('\u001b');
});

test('the conversation continues from one run to the next', async () => {
  const foyer = await startHarness();
  await foyer.runCli('chat -m first');
  await foyer.runCli('chat -m second');
  expect(foyer.model.requests[1].messages).toMatchObject([{ content: 'first' }, {}, { content: 'second' }]);
});

test('an empty message is rejected', async () => {
  const foyer = await startHarness();
  expect(await foyer.runCli(['chat', '-m', ' '])).toMatchObject({ code: 1, stderr: expect.stringContaining('empty') });
});

test.each([
  ['SIGINT', 130, ''],
  ['SIGKILL', -1, 'You said: abandoned\n'],
])("a message interrupted by %s is never mixed into the next run's reply", async (signal, code, stderr) => {
  const { at: deployment, model } = await createTelegramDeployment();
  model.queue({ hang: true });
  const firstRun = new FoyerProcess(deployment, ['chat', '-m', 'abandoned']);
  await expect.poll(() => model.requests.length).toBe(1);
  expect((await firstRun.sendSignal(signal)).code).toBe(code);
  expect(await runBuiltCli(deployment, 'chat -m next')).toEqual({ code: 0, stdout: 'You said: next\n', stderr });
});
