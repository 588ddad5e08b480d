import { expect, test } from 'vitest';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { collectEvents, setUp } from './setup.ts';

const chat = { id: -2075550001, type: 'supergroup', title: 'Channel', is_direct_messages: true };
const inTopic = (topicId) => ({ chat: chat.id, fields: { chat, direct_messages_topic: { topic_id: topicId } } });

test("subscribers in a channel's direct messages have separate sessions, and are answered in their own topics", async () => {
  const server = await registerCleanup(TelegramServer.start());
  const bot = server.bot();
  const channels = { telegram: { bot_token: bot.token, api_url: server.url, streaming: false } };
  const { model } = await startHarness({ config: { channels, delivery: { pace: false } } });
  for (const [index, [user, text]] of [
    [501, 'MARKER'],
    [502, 'hello'],
    [501, 'again'],
  ].entries()) {
    bot.say(user, `@foyer_bot ${text}`, inTopic(user));
    await expect.poll(() => bot.sent).toHaveLength(index + 1);
  }
  expect(model.requests.map(({ raw }) => raw.includes('MARKER'))).toEqual([true, false, true]);
  expect(bot.callsTo('sendMessage').map((params) => params.direct_messages_topic_id)).toEqual([501, 502, 501]);
});

test('previews and files carry the topic of the message or button press, and typing is not sent', async () => {
  const [event, press] = await collectEvents((bot) => {
    const message = bot.say(501, 'hello', inTopic(2 ** 40));
    bot.push({ callback_query: { id: '1', from: message.from, message, data: '/help' } });
  });
  expect(press.chat).toEqual(event.chat);
  const { adapter, bot } = await setUp();
  const target = { chatId: event.chat.id, threadId: event.chat.threadId, direct: event.chat.direct };
  await adapter.typing.show(target);
  await adapter.preview.update(target, 'partial', { key: 'k' });
  await adapter.sendFile(target, { name: 'a.txt', mimeType: 'text/plain', content: 'a' }, { key: 'k', index: 0 });
  expect(
    bot.calls.map(({ method, params }) => [method, params.direct_messages_topic_id, params.message_thread_id]),
  ).toEqual([
    ['sendMessage', 2 ** 40, undefined],
    ['sendDocument', 2 ** 40, undefined],
  ]);
});

test("a channel's direct message without a topic is ignored", async () => {
  expect(await collectEvents((bot) => bot.say(501, '@foyer_bot hello', { fields: { chat } }))).toEqual([]);
});
