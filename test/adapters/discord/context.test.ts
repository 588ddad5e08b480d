import { expect, test } from 'vitest';
import { getSnowflakeTime } from '../../../adapters/discord/ids.ts';
import { ANA, BEN, setUp, setUpConnected, startFoyer } from './setup.ts';

async function setUpContext(settings?) {
  const fixture = await setUpConnected({ messageContent: true, ...settings });
  const { bot, adapter, waitForMessages } = fixture;
  /** Mentions the bot in `channel`, and fetches the context of that message. */
  async function fetchContext(channel = bot.channelId, range = {}) {
    bot.say(ANA, `${bot.mention} summarise`, { channel });
    const [{ chat, messageId }] = await waitForMessages(1);
    const fullRange = { beforeMessageId: messageId, sentAfter: 0, limit: 30, ...range };
    return adapter.fetchContext(chat, fullRange, new AbortController().signal);
  }
  return { ...fixture, fetchContext, channel: bot.channelId };
}

test('context has the writers and content of earlier messages, without system notices', async () => {
  const { bot, channel, fetchContext } = await setUpContext();
  bot.say(BEN, 'lunch?', { channel });
  bot.say(BEN, 'pinned', { channel, fields: { type: 6 } });
  bot.say(BEN, '', { channel, fields: { webhook_id: BEN, embeds: [{ title: 'Build 42' }] } });
  bot.say(bot.user.id, 'noted', { channel });
  expect(await fetchContext()).toMatchObject([
    { text: 'lunch?', sender: { id: `discord:${BEN}` }, writerName: 'user124', isOwn: false },
    { descriptions: ['an embed: Build 42'], sender: { kind: 'webhook' } },
    { text: 'noted', isOwn: true },
  ]);
});

test('a limit above one page returns the latest messages in order', async () => {
  const { bot, channel, fetchContext } = await setUpContext();
  const ids = Array.from({ length: 150 }, () => bot.say(BEN, 'chatter', { channel }).id);
  expect((await fetchContext(channel, { limit: 120 })).map(({ messageId }) => messageId)).toEqual(ids.slice(30));
});

test('context omits messages up to sentAfter', async () => {
  const { bot, channel, fetchContext } = await setUpContext();
  const old = bot.say(BEN, 'old', { channel, fields: { id: '1290000000000000500' } });
  bot.say(BEN, 'recent', { channel });
  expect(await fetchContext(channel, { sentAfter: getSnowflakeTime(old.id) })).toMatchObject([{ text: 'recent' }]);
});

test("a thread's context has its starter message, and nothing else of the parent channel", async () => {
  const { bot, channel, fetchContext } = await setUpContext();
  bot.say(BEN, 'unrelated', { channel });
  const thread = bot.openThread(ANA, bot.say(BEN, 'starter', { channel }));
  bot.say(ANA, 'comment', { channel: thread.id });
  expect(await fetchContext(thread.id)).toMatchObject([
    { text: 'starter', writerName: 'user124' },
    { text: 'comment' },
  ]);
});

test('the message on which the bot opens a thread has the context of its channel', async () => {
  const { bot, channel, fetchContext } = await setUpContext({ open_threads: true });
  bot.say(BEN, 'lunch?', { channel });
  expect(await fetchContext()).toMatchObject([{ text: 'lunch?' }]);
});

test('messages whose content Discord withholds are omitted', async () => {
  const { bot, channel, fetchContext } = await setUpContext({ messageContent: false });
  bot.say(BEN, 'hidden', { channel });
  expect(await fetchContext()).toEqual([]);
});

test('context that is requested during the first login waits for it', async () => {
  const { bot, adapter, host } = await setUp();
  bot.messageContent = true;
  bot.say(BEN, 'lunch?', { channel: bot.channelId });
  const chat = { id: bot.channelId, direct: false, places: [`discord:${bot.guildId}`] };
  const [, context] = await Promise.all([
    adapter.start(host),
    adapter.fetchContext(chat, { sentAfter: 0, limit: 30 }, new AbortController().signal),
  ]);
  expect(context).toMatchObject([{ text: 'lunch?' }]);
});

test('the model reads the messages above a mention', async () => {
  const { bot, foyer } = await startFoyer();
  const channel = bot.channelId;
  bot.say(BEN, 'the launch is on Friday', { channel });
  bot.say(ANA, `${bot.mention} summarise the above`, { channel });
  await expect.poll(() => bot.textsIn(channel)).toHaveLength(1);
  expect(JSON.stringify(foyer.model.requests)).toMatch(/user124.*the launch is on Friday/);
});
