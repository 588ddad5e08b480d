import { LLMock } from '@copilotkit/aimock';
import TelegramTestApi from 'telegram-test-api';
import { expect, onTestFinished, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';
import { createModelConfig } from '../../testing/temp-deployment.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../helpers/fixtures.ts';
import { SMALL_JPEG } from '../helpers/images.ts';
import { createTelegramDeployment, startTelegramHarness } from '../helpers/telegram-deployment.ts';

const getMessageContents = (request) => request.messages.map(({ content }) => content);

test('it converses through telegram-test-api and aimock, which others wrote', async () => {
  const emulator = new TelegramTestApi();
  const telegram = await registerCleanup(listenOnLoopback(emulator.webServer));
  const mock = new LLMock({ port: 0, host: '127.0.0.1' });
  mock.onMessage('hello', { content: 'Hello, **Mina**.' });
  mock.onMessage('again', { content: 'Still here.' });
  await mock.start();
  onTestFinished(() => mock.stop());
  const at = createTempDeployment();
  const channels = { telegram: { api_url: telegram.url, bot_token: '42:TEST_token' } };
  at.configure({ ...createModelConfig({ url: `${mock.url}/v1` }), channels, delivery: { pace: false } });
  startFoyerProcess(at);

  const user = emulator.getClient('42:TEST_token', { userId: 501, chatId: 501, firstName: 'Mina' });
  await emulator.addUserMessage(user.makeMessage('hello'));
  await expect.poll(() => emulator.storage.botMessages).toHaveLength(1);
  await emulator.addUserMessage(user.makeMessage('again'));
  await expect
    .poll(() => emulator.storage.botMessages.map(({ message }) => message))
    .toMatchObject([{ text: 'Hello, Mina.', entities: [{ type: 'bold' }] }, { text: 'Still here.' }]);
  expect(JSON.stringify(mock.getLastRequest()?.body)).toMatch(/Mina.*hello.*Hello, \*\*Mina.*again/);
});

test('a model that is down gives one short notice, and the next message works', async () => {
  const { bot, model, ask, settled } = await startTelegramHarness();
  model.respond = () => ({ cut: true });
  await ask(501, 'anyone?');
  model.respond = () => 'Back';
  await ask(501, 'now?');
  await settled();
  expect(bot.textsIn(501)).toEqual([expect.stringMatching(/^The model is not answering.{0,80}$/), 'Back']);
  expect(model.requests.at(-1).raw).not.toContain('not answering');
});

test('an empty reply gets a notice, and neither enters the history', async () => {
  const { model, ask } = await startTelegramHarness();
  model.respond = ({ lastUserText }) => (lastUserText === 'first' ? { text: null } : 'Fine');
  expect(await ask(501, 'first')).toMatch(/gave no answer/);
  expect(model.requests.length).toBeLessThanOrEqual(3);
  expect(await ask(501, 'second')).toBe('Fine');
  expect(model.requests.at(-1).messages.filter(({ role }) => role === 'assistant')).toEqual([]);
});

test('/help, /whoami and /new need no model, and /new clears only the chat where it was said', async () => {
  const { model, ask } = await startTelegramHarness();
  const help = await ask(501, '/help');
  for (const command of ['/help', '/whoami', '/new', '/stop']) expect(help).toContain(command);
  expect(help).not.toContain('/assign');
  expect(await ask(501, '/whoami')).toMatch(/ID: telegram:501\n.*User 501\nWorkspace: default\nRole: Member/);
  expect(model.requests).toEqual([]);

  await ask(501, 'mine');
  await ask(502, 'theirs');
  expect(await ask(501, '/new')).toMatch(/new conversation/);
  await ask(501, 'afresh');
  await ask(502, 'more');
  expect(model.requests.slice(2).map(getMessageContents)).toEqual([['afresh'], ['theirs', 'You said: theirs', 'more']]);
});

test("/stop bypasses the queue, ends the model call and leaves nothing, but never ends someone else's turn", async () => {
  const { bot, model, ask, settled } = await startTelegramHarness();
  const chat = -100;
  model.queue({ hang: true });
  bot.say(501, '@foyer_bot a long job', { chat });
  await expect.poll(() => model.requests.length).toBe(1);
  expect(await ask(502, '/stop', { chat })).toMatch(/not working on anything of yours/);
  expect(model.open).toBe(1);
  expect(await ask(501, '/stop', { chat })).toBe('Stopped.');
  await expect.poll(() => model.open).toBe(0);

  await ask(501, '@foyer_bot next', { chat });
  await settled();
  expect(bot.textsIn(chat)).toHaveLength(3);
  expect(model.requests[1].raw).not.toContain('a long job');
});

test('a group is answered when it addresses the bot, and each topic is a conversation of its own', async () => {
  const { bot, model, ask, settled } = await startTelegramHarness();
  const chat = -100;
  await ask(501, 'PRIVATE-1');
  bot.say(503, 'CHATTER among ourselves', { chat, topic: 7 });
  await ask(501, '@foyer_bot SEVEN', { chat, topic: 7 });
  await ask(502, '@foyer_bot EIGHT', { chat, topic: 8 });
  const followUp = bot.say(502, 'go on', { chat, topic: 7, replyTo: bot.messagesIn(chat)[0] });
  await settled();

  expect(bot.messagesIn(chat)).toMatchObject([
    { threadId: 7 },
    { threadId: 8 },
    { threadId: 7, replyTo: followUp.message_id },
  ]);
  const [, , eight, seven] = model.requests;
  expect(eight.raw).not.toMatch(/SEVEN|PRIVATE-1|CHATTER/);
  expect(seven.raw).not.toMatch(/EIGHT|PRIVATE-1/);
  expect(seven.raw, "the topic's group context").toContain('CHATTER');
  expect(getMessageContents(seven).join()).toMatch(/User 501.*SEVEN.*User 502.*go on/s);
});

test('an album is one turn, even when its items come in separate polls', async () => {
  const clock = new ManualClock();
  const { bot, model, acknowledged, settled } = await startTelegramHarness({ clock });
  for (const [file_id, caption] of [['a', 'compare these'], ['b'], ['c']]) {
    bot.files.set(file_id, SMALL_JPEG);
    bot.say(501, '', { fields: { media_group_id: 'g1', caption, photo: [{ file_id, file_unique_id: file_id }] } });
    await acknowledged();
  }
  clock.advance(1000);
  await settled();
  expect(model.requests).toMatchObject([{ lastUserText: expect.stringContaining('compare these') }]);
  expect(bot.sent).toHaveLength(1);
});

test('a message past the size limit is refused at once, counted in bytes', async () => {
  const { model, ask } = await startTelegramHarness({ config: { limits: { message_bytes: 30 } } });
  expect(await ask(501, '가'.repeat(11))).toMatch(/limit of 30 bytes/);
  expect(model.requests).toEqual([]);
  expect(await ask(501, '가'.repeat(10))).toMatch(/^You said/);
});

test('a message past the waiting limit is refused at once, and those that wait are answered', async () => {
  const { bot, model, ask } = await startTelegramHarness({ config: { limits: { waiting_messages: 2 } } });
  model.hold();
  for (const text of ['a', 'b', 'c']) bot.say(501, text);
  expect(await ask(501, 'd')).toMatch(/2 messages are already waiting/);
  model.release();
  await expect.poll(() => bot.textsIn(501).slice(1)).toEqual(['You said: a', 'You said: b', 'You said: c']);
});

test("the message limit is each user's own, gives one notice and ends with the minute", async () => {
  const { bot, ask, settled } = await startTelegramHarness({ config: { limits: { messages_per_minute: 2 } } });
  const fields = { date: Math.floor(Date.now() / 1000) - 61 };
  for (const text of ['a', 'b', 'c', 'd', 'e']) bot.say(501, text, { fields });
  expect(await ask(502, 'me too', { fields })).toBe('You said: me too');
  await settled();
  expect(bot.textsIn(501).toSorted()).toEqual([expect.stringMatching(/limit of 2/), 'You said: a', 'You said: b']);
  expect(await ask(501, 'later')).toBe('You said: later');
});

test('odd text is answered like any other, and blocks no other chat', async () => {
  const { bot, settled } = await startTelegramHarness();
  const texts = ['nul \0 here', 'half \ud83e pair', '/', '/__proto__', '/constructor x', "'; drop table inbox; --"];
  for (const [index, text] of texts.entries())
    bot.say({ id: 501 + index, first_name: text, language_code: text }, text);
  await settled();
  expect(texts.map((_, index) => bot.textsIn(501 + index).length)).toEqual(texts.map(() => 1));
});

test('no secret, message text or user id is logged, and no secret reaches a chat or the audit log', async () => {
  const config = { providers: { local: { api_key: '${LLM_KEY}' } }, log: { level: 'debug' } };
  const { at, bot, model, start, ask, runCliJson: cli } = await createTelegramDeployment(config, '42:CANARY_tg');
  at.env.LLM_KEY = 'CANARY_llm';
  const user = { id: 55501777, first_name: 'PRIVATE_name' };
  bot.fail('getMe', 'reset');
  const foyer = await start();
  const { gateway } = await foyer.waitForLog('started');
  await foyer.waitForLog('the account is unhealthy');
  const health = await (await fetch(`${gateway}/readyz`)).text();

  bot.fail('sendMessage', 'reset');
  await ask(user, 'PRIVATE_question');
  model.requiredKey = 'another';
  expect(await ask(user, 'PRIVATE_again')).toMatch(/model/);
  const { stdout, stderr } = await foyer.sendSignal('SIGTERM');

  expect(stderr).toMatch(/a send failed.*401/s);
  for (const line of stderr.trimEnd().split('\n')) expect(JSON.parse(line)).toHaveProperty('level');
  expect(stdout + stderr + health).not.toMatch(/CANARY|PRIVATE|55501777/);
  expect(JSON.stringify([bot.sent, await cli('audit')])).not.toContain('CANARY');
});
