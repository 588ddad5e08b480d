import { expect, test } from 'vitest';
import { ANA, BEN, setUpConnected, startFoyer } from './setup.ts';

const HISTORY = 'GET /channels/:id/messages';
const listAddressedTexts = (host) => host.messages.filter(({ addressed }) => addressed).map(({ text }) => text);

async function setUpOwnThread(messageContent = true) {
  const fixture = await setUpConnected({ messageContent, open_threads: true });
  const { bot, waitForMessages } = fixture;
  const { id: channel } = bot.say(ANA, `${bot.mention} question`, { channel: bot.channelId });
  await waitForMessages(1);
  return { ...fixture, channel };
}

test('with open_threads, a mention and its follow-up are answered in a new thread', async () => {
  const { bot } = await startFoyer({ open_threads: true });
  const { id: channel } = bot.say(ANA, `${bot.mention} question`, { channel: bot.channelId });
  await expect.poll(() => bot.textsIn(channel)).toHaveLength(1);
  bot.say(BEN, 'follow-up', { channel });
  await expect.poll(() => bot.textsIn(channel)[1]).toContain('follow-up');
  expect(bot.channels.get(channel)).toMatchObject({ name: 'question', parent_id: bot.channelId });
  expect(bot.textsIn(bot.channelId)).toEqual([]);
});

test('without the permission to open a thread, the chat is the channel', async () => {
  const { bot, waitForMessages } = await setUpConnected({ open_threads: true });
  bot.permissions = 0n;
  bot.say(ANA, `${bot.mention} question`, { channel: bot.channelId });
  expect((await waitForMessages(1))[0].chat.id).toBe(bot.channelId);
});

test.each([
  ['a mention of a person', (bot, channel) => bot.say(ANA, `<@${BEN}> want lunch?`, { channel })],
  ['a reply to a person', (bot, channel, replyTo) => bot.say(ANA, 'want lunch?', { channel, replyTo })],
])('after %s, the bot ignores its thread until it is mentioned', async (_name, addressPerson) => {
  const { bot, host, channel } = await setUpOwnThread();
  addressPerson(bot, channel, bot.say(BEN, 'one', { channel }));
  for (const text of ['sure', `${bot.mention} two`, 'three']) bot.say(BEN, text, { channel });
  await expect.poll(() => listAddressedTexts(host)).toEqual(['question', 'one', 'two', 'three']);
  expect(bot.callsTo(HISTORY)).toEqual([]);
});

test.each([
  ['is followed', 'more', ['question', 'more', 'later']],
  ['is not followed', `<@${BEN}> want lunch?`, ['question']],
])('a thread that %s keeps that state after a restart', async (_name, text, expected) => {
  const { bot, host, channel, restart, waitForMessages } = await setUpOwnThread();
  bot.say(ANA, text, { channel });
  await waitForMessages(2);
  await restart();
  bot.say(BEN, 'later', { channel });
  await waitForMessages(3);
  expect(listAddressedTexts(host)).toEqual(expected);
});

test("a mention that was missed in a thread's parent channel is backfilled", async () => {
  const { bot, adapter, host, clock, channel, texts } = await setUpOwnThread();
  await adapter.stop();
  host.chats = [{ chatId: channel, lastMessageId: channel }];
  bot.say(BEN, `${bot.mention} missed`, { channel: bot.channelId });
  await adapter.start(host);
  clock.advance(100);
  await expect.poll(texts).toEqual(['question', 'missed']);
});

test('without the Message Content Intent, a blank follow-up is discarded', async () => {
  const { bot, channel, texts } = await setUpOwnThread(false);
  for (const text of ['hidden', `${bot.mention} visible`]) bot.say(ANA, text, { channel });
  await expect.poll(texts).toEqual(['question', 'visible']);
});

test("unaddressed messages in a channel or a person's thread cost no request and are not passed on", async () => {
  const { bot, waitForMessages } = await setUpConnected({ messageContent: true });
  const thread = bot.openThread(BEN, bot.say(BEN, 'starter', { channel: bot.channelId }));
  for (const channel of [thread.id, bot.addChannel(bot.channelId)]) bot.say(ANA, 'chatter', { channel });
  bot.say(ANA, 'direct');
  expect(await waitForMessages(1)).toMatchObject([{ text: 'direct' }]);
  expect(bot.calls.filter(({ route }) => route.includes('/channels/'))).toEqual([]);
});
