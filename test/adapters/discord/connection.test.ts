import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ANA, BEN, setUp, setUpConnected, startFoyer } from './setup.ts';

const HISTORY = 'GET /channels/:id/messages';
const getTexts = (messages) => messages.map(({ text }) => text);

test('answered heartbeats keep the account alive', async () => {
  const { server, adapter, host } = await setUp();
  server.heartbeatMs = 100;
  await adapter.start(host);
  await expect.poll(() => host.heartbeats).toBeGreaterThan(2);
});

test.each([
  [4004, /Reset Token/],
  [4011, /sharding/],
  [4014, /Message Content Intent.*Privileged Gateway Intents/],
])('close code %i is explained, at login and later', async (code, advice) => {
  const { bot, adapter, host } = await setUp();
  bot.refuseLoginWith = code;
  await expect(adapter.start(host)).rejects.toThrow(advice);
  await adapter.stop();
  bot.refuseLoginWith = undefined;
  await adapter.start(host);
  host.failures.length = 0;
  bot.session.socket.close(code);
  await expect.poll(() => host.failures.map(String)).toEqual([expect.stringMatching(advice)]);
});

test('stopping during a reconnection or a login leaves no open connection', async () => {
  const { server, bot, adapter, host } = await setUpConnected();
  bot.dropConnection();
  await delay(50);
  await adapter.stop();
  for (const ms of [0, 2, 5, 10]) {
    const starting = adapter.start(host).catch(() => {});
    await delay(ms);
    await adapter.stop();
    await starting;
  }
  // The SDK reconnects after half a second.
  await delay(700);
  await expect.poll(() => server.connections).toBe(0);
});

test('messages that fail to store are retried in order, and survive a new login', async () => {
  const { bot, adapter, host, clock, logged, waitForMessages } = await setUpConnected();
  const sendWhileStoreFails = async (...texts) => {
    host.rejectWith = new Error('the disk is full');
    logged.length = 0;
    for (const text of texts) bot.say(ANA, text);
    await expect.poll(() => logged.join()).toContain('tried again');
  };
  await sendWhileStoreFails('one', 'two');
  host.rejectWith = undefined;
  bot.say(ANA, 'three');
  clock.advance(1000);
  await waitForMessages(3);
  await sendWhileStoreFails('four');
  await adapter.stop();
  host.rejectWith = undefined;
  await adapter.start(host);
  expect(getTexts(await waitForMessages(4))).toEqual(['one', 'two', 'three', 'four']);
});

test('backfilled messages precede live ones, and a failing backfill delays only its own chat', async () => {
  const { bot, adapter, host, clock, logged, waitForMessages } = await setUp();
  const channel = bot.channelId;
  host.chats = [{ chatId: channel, lastMessageId: bot.say(ANA, `${bot.mention} stored`, { channel }).id }];
  const missed = Array.from({ length: 250 }, (_, n) => `missed ${n}`);
  for (const text of missed) bot.say(ANA, `${bot.mention} ${text}`, { channel });
  bot.fail(HISTORY, 'reset');
  await adapter.start(host);
  await expect.poll(() => logged.join()).toContain('tried again');
  bot.say(ANA, `${bot.mention} live`, { channel });
  bot.say(BEN, 'elsewhere');
  expect(getTexts(await waitForMessages(1))).toEqual(['elsewhere']);
  clock.advance(1000);
  const messages = await waitForMessages(253);
  expect([...new Set(getTexts(messages))]).toEqual(['elsewhere', ...missed, 'live']);
  expect(messages[1].chat).toEqual(messages.at(-1).chat);
});

test('backfill skips a deleted chat and messages older than three days', async () => {
  const { bot, adapter, host, clock, waitForMessages } = await setUp();
  const { id, channel_id } = bot.say(ANA, 'stored');
  bot.say(ANA, 'too old');
  host.chats = ['1290000000000000999', channel_id].map((chatId) => ({ chatId, lastMessageId: id }));
  clock.advance(4 * 86_400_000);
  await adapter.start(host);
  clock.advance(1000);
  bot.say(ANA, 'live');
  expect(getTexts(await waitForMessages(1))).toEqual(['live']);
  await expect.poll(() => bot.callsTo(HISTORY)).toHaveLength(2);
  await expect.poll(() => clock.waits).toHaveLength(1);
});

test('when the session cannot be resumed, a new login backfills the missed messages', async () => {
  const { bot } = await startFoyer();
  const chat = bot.say(ANA, 'one').channel_id;
  await expect.poll(() => bot.textsIn(chat)).toHaveLength(1);
  bot.dropConnection({ forgotten: true });
  bot.say(ANA, 'two');
  await expect.poll(() => bot.textsIn(chat)).toEqual(['You said: one', 'You said: two']);
  expect(bot.logins).toBe(2);
});

test('after a restart, backfill starts at the last message that the connection received', async () => {
  const { bot, host, restart, waitForMessages } = await setUpConnected();
  const channel = bot.channelId;
  host.chats = [{ chatId: channel, lastMessageId: bot.nextId() }];
  const lastReceived = Array.from({ length: 250 }, () => bot.say(BEN, 'chatter', { channel })).at(-1);
  bot.say(ANA, 'received after the chatter');
  await waitForMessages(1);
  await restart();
  await expect.poll(() => bot.callsTo(HISTORY).map(({ query }) => query.get('after'))).toEqual([lastReceived.id]);
});

test('the cursor does not pass a message that is not stored yet', async () => {
  const { bot, adapter, host, logged } = await setUpConnected();
  const channel = bot.channelId;
  const lastMessageId = bot.nextId();
  host.chats = [{ chatId: channel, lastMessageId }];
  host.rejectWith = new Error('the disk is full');
  bot.say(ANA, `${bot.mention} hello`, { channel });
  for (let count = 0; count < 150; count++) bot.say(BEN, 'chatter', { channel });
  bot.say(ANA, 'received after the chatter');
  await expect.poll(() => logged.filter((line) => line.includes('tried again'))).toHaveLength(2);
  await adapter.stop();
  expect(host.chats).toEqual([{ chatId: channel, lastMessageId }]);
});

test('the recommended number of shards is opened, and each resumes and closes', async () => {
  const { server, bot, adapter, host, waitForMessages } = await setUp();
  bot.shardCount = 7;
  await adapter.start(host);
  expect(server.connections).toBe(7);
  expect(bot.guildShardId).not.toBe(0);
  bot.getSession(bot.guildShardId).socket.terminate();
  bot.say(ANA, `${bot.mention} guild`, { channel: bot.channelId });
  bot.say(ANA, 'direct');
  expect(getTexts(await waitForMessages(2)).sort()).toEqual(['direct', 'guild']);
  expect(bot.logins).toBe(7);
  await adapter.stop();
  await expect.poll(() => server.connections).toBe(0);
});

test('when the gateway asks for more shards, the next login has them', async () => {
  const { bot } = await startFoyer();
  bot.shardCount = 2;
  bot.session.socket.close(4011);
  await expect.poll(() => [bot.session?.shardCount, bot.shardSessions.size]).toEqual([2, 1]);
  bot.say(ANA, `${bot.mention} hello`, { channel: bot.channelId });
  await expect.poll(() => bot.textsIn(bot.channelId)).toHaveLength(1);
});
