import { expect, test } from 'vitest';
import { BodyTooLargeError } from '../../../core/common/bounded-body.ts';
import { collectEvents, GROUP, setUp } from './setup.ts';

const inGroup = { chat: GROUP };
const fromBot = { chatId: GROUP, messageId: 900, text: 'earlier answer', buttons: [] };

test('a direct message names its sender, its chat and itself', async () => {
  const mina = { id: 501, first_name: 'Mina', last_name: 'Kim', username: 'mina_k', language_code: 'ko' };
  expect(await collectEvents((bot) => bot.say(mina, '안녕 🦊', { fields: { date: 1800000000 } }))).toEqual([
    {
      type: 'message',
      key: '42:501:1',
      sender: { kind: 'person', id: 'telegram:501', name: 'Mina Kim', handle: 'mina_k', language: 'ko' },
      chat: { id: '501', direct: true, places: [] },
      messageId: '1',
      text: '안녕 🦊',
      sentAt: 1800000000000,
      addressed: true,
    },
  ]);
});

test.each([
  ['chatter', 'chatter', false],
  ['@foyer_bot hello', 'hello', true],
  ['hey @Foyer_Bot, what now?', 'hey what now?', true],
  ['@foyer_bot_two hello', '@foyer_bot_two hello', false],
  ['write to me@foyer_bot.example', 'write to me@foyer_bot.example', false],
  ['/usr/bin is full', '/usr/bin is full', false],
  ['/2', '/2', false],
  ['/2@foyer_bot', '/2', true],
  ['/help', '/help', true],
  ['/set@FOYER_bot name Mina', '/set name Mina', true],
  ['@foyer_bot /whoami', '/whoami', true],
  ['@foyer_bot', '', true],
  ['/start', '/start', true],
  ['/start promo_spring', '/start promo_spring', true],
  ['/start@foyer_bot k3v9k3v9k3v9k3v9k3v9', '/join k3v9k3v9k3v9k3v9k3v9', true],
  ['/started', '/started', true],
])('in a group, %j is read as %j (addressed: %s)', async (typed, text, addressed) => {
  const events = await collectEvents((bot) => bot.say(501, typed, inGroup));
  expect(events).toMatchObject([{ text, addressed, chat: { direct: false, places: [`telegram:${GROUP}`] } }]);
});

test("another bot's command starts nothing, even in reply to ours", async () => {
  expect(await collectEvents((bot) => bot.say(501, '/new@other_bot', { ...inGroup, replyTo: fromBot }))).toEqual([]);
});

test("a bare command may be another bot's, unless it replies to ours", async () => {
  const events = await collectEvents((bot) => {
    for (const replyTo of [undefined, fromBot]) bot.say(501, '/roll', { ...inGroup, replyTo });
  });
  expect(events.map(({ bareCommand }) => bareCommand)).toEqual([true, undefined]);
});

test('a forwarded command is quoted instead of run', async () => {
  const fields = { forward_origin: { type: 'hidden_user' } };
  const events = await collectEvents((bot) => bot.say(501, '/assign telegram:666 admin', { fields }));
  expect(events).toMatchObject([{ text: '> /assign telegram:666 admin' }]);
});

test('people mentioned by name become ids in commands only', async () => {
  const user = { id: 502, first_name: '🦊 Joon' };
  const fields = { entities: [{ type: 'text_mention', offset: 18, length: 7, user }] };
  const events = await collectEvents((bot) => {
    bot.say(501, '/assign@foyer_bot 🦊 Joon admin', { ...inGroup, fields });
    bot.say(501, '@foyer_bot who is 🦊 Joon', { ...inGroup, fields });
  });
  expect(events.map((event) => event.text)).toEqual(['/assign telegram:502 admin', 'who is 🦊 Joon']);
});

test('an anonymous admin is a chat, never a person', async () => {
  const fields = { sender_chat: { id: GROUP, type: 'supergroup' } };
  const events = await collectEvents((bot) =>
    bot.say({ id: 1087968824, is_bot: true }, '/remember door code 4417', { ...inGroup, fields }),
  );
  expect(events).toMatchObject([{ sender: { kind: 'chat' }, addressed: true }]);
  expect(JSON.stringify(events)).not.toContain('1087968824');
});

test('a channel is no person, as sender or as quoted author, and its automatic forward addresses nobody', async () => {
  const sender_chat = { id: -1007770001, type: 'channel', title: 'News' };
  const events = await collectEvents((bot) => {
    const post = bot.say(136817688, 'buy now', { ...inGroup, fields: { sender_chat } });
    bot.say(777000, '@foyer_bot hello', { ...inGroup, fields: { sender_chat, is_automatic_forward: true } });
    bot.say(501, '/remove', { ...inGroup, replyTo: post });
  });
  expect(events.map(({ sender, quote }) => [sender.kind, quote])).toEqual([
    ['chat', undefined],
    ['chat', undefined],
    ['person', { text: 'buy now', name: 'News' }],
  ]);
  expect(events[1].addressed).toBe(false);
});

test('a bot is tagged as one', async () => {
  const events = await collectEvents((bot) => bot.say({ id: 7, is_bot: true }, '@foyer_bot hi', inGroup));
  expect(events).toMatchObject([{ sender: { kind: 'bot' } }]);
});

test('both service messages report the same move', async () => {
  const events = await collectEvents((bot) => {
    bot.say(501, '', { chat: -4550001, fields: { from: undefined, migrate_to_chat_id: -1004550009 } });
    bot.say(501, '', { chat: -1004550009, fields: { sender_chat: {}, migrate_from_chat_id: -4550001 } });
    bot.say(501, '', { chat: -1004550009, fields: { new_chat_title: 'Other service messages are dropped' } });
  });
  const move = {
    type: 'moved',
    from: { chatId: '-4550001', place: 'telegram:-4550001' },
    to: { chatId: '-1004550009', place: 'telegram:-1004550009' },
  };
  expect(events).toEqual([move, move]);
});

test('a reply quotes its original, or the selected part, and addresses the bot if the bot wrote it', async () => {
  const [, toPerson, toBot] = await collectEvents((bot) => {
    const original = bot.say(502, 'one two three', inGroup);
    bot.say(501, 'why?', { ...inGroup, replyTo: original, fields: { quote: { text: 'two' }, message_thread_id: 1 } });
    bot.say(501, 'go on', { ...inGroup, replyTo: fromBot });
  });
  expect(toPerson).toMatchObject({ addressed: false, quote: { text: 'two', userId: 'telegram:502' } });
  expect(toPerson.chat.threadId).toBeUndefined();
  expect(toBot.addressed).toBe(true);
  expect(toBot.quote).toEqual({ text: 'earlier answer', name: 'Foyer' });
});

test("a forum topic is a thread, and its root is nobody's quote", async () => {
  const [event] = await collectEvents((bot) => bot.say(501, '/remove', { ...inGroup, topic: 77 }));
  expect(event.chat.threadId).toBe('77');
  expect(event.quote).toBeUndefined();
});

const file = { file_id: 'f' };

test('a question in reply to a photo comes with the photo', async () => {
  const [, question] = await collectEvents((bot) => {
    const replyTo = bot.say(502, '', { ...inGroup, fields: { photo: [file] } });
    bot.say(501, '@foyer_bot what is this?', { ...inGroup, replyTo });
  });
  expect(question.quote.attachments).toMatchObject([{ kind: 'image', ref: 'f' }]);
});

test("one caption addresses a group's whole album, across polls", async () => {
  const { adapter, bot, host } = await setUp();
  const photo = (album, caption) =>
    bot.say(501, '', { ...inGroup, fields: { photo: [file], media_group_id: album, caption } });
  photo('a');
  photo('a', '@foyer_bot compare');
  await adapter.start(host);
  await expect.poll(() => host.messages.length).toBe(2);
  photo('a');
  photo('b');
  await expect
    .poll(() => host.messages.map(({ albumId, addressed }) => `${albumId} ${addressed}`))
    .toEqual(['a true', 'a true', 'a true', 'b false']);
});

test('a press is a command from whoever pressed, answered only once it is stored', async () => {
  const { adapter, bot, host } = await setUp();
  const ids = ['/confirm k3v9', 'not a command'].map((data) => bot.press(502, { ...fromBot, threadId: 77 }, data));
  host.rejectWith = new Error('disk full');
  await adapter.start(host);
  await expect.poll(() => host.failures.length).toBe(1);
  host.rejectWith = undefined;
  await adapter.start(host);
  await expect.poll(() => bot.updates.polling).toBe(true);
  const answered = () => bot.callsTo('answerCallbackQuery').map((call) => call.callback_query_id);
  await expect.poll(() => answered().sort()).toEqual(ids);
  expect(host.messages).toMatchObject([
    { text: '/confirm k3v9', sender: { id: 'telegram:502' }, chat: { threadId: '77' }, addressed: true },
  ]);
});

test('downloads a file, and stops past the limit whatever size was announced', async () => {
  const { adapter, bot } = await setUp();
  const download = (ref, maxBytes) => adapter.download({ kind: 'document', ref }, maxBytes, AbortSignal.any([]));
  bot.files.set('f', Buffer.from('0123456789'));
  expect(String(await download('f', 10))).toBe('0123456789');
  await expect(download('f', 9)).rejects.toThrow(BodyTooLargeError);
  expect(bot.callsTo('download')).toHaveLength(1);

  // The predicate never matches. It only enlarges the file after `getFile` has reported its size.
  const growOnDownload = () => !bot.files.set('f', Buffer.alloc(11));
  bot.fail('download', 'hang', { when: growOnDownload });
  await expect(download('f', 10)).rejects.toThrow(BodyTooLargeError);

  bot.fail('getFile', { status: 400, description: 'Bad Request: file is too big' });
  await expect(download('f', 2 ** 30)).rejects.toThrow('limit of 20971520 bytes');
});
