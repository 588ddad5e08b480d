import { expect, test } from 'vitest';
import { ANA, ANA_DM, DEV, setUp, waitForAcknowledgements } from './setup.ts';

/** The adapter is not started, and Ana's direct chat has a session. */
async function setUpFixture(settings = {}) {
  const fixture = await setUp(settings);
  const { app, host } = fixture;
  host.chats = [{ chatId: ANA_DM, lastMessageId: app.message(ANA, 'stored').ts }];
  function addThreadSession(channel = DEV) {
    const { ts } = app.message(ANA, 'stored', { channel, mention: true });
    host.chats.unshift({ chatId: channel, threadId: ts, lastMessageId: ts });
    host.followedThreadIds.add(ts);
    return ts;
  }
  return { ...fixture, addThreadSession };
}

test.each(['socket', 'http'])('by %s, missed direct messages are stored in order', async (transport) => {
  const { app, restart, texts } = await setUpFixture({ transport });
  const [thread] = app.said.keys();
  app.message(ANA, 'one');
  app.message(ANA, 'two', { thread });
  app.message(ANA, 'three');
  await restart();
  await expect.poll(texts).toEqual(['one', 'two', 'three']);
});

test('in a channel, missed mentions and follow-ups are stored, and talk between people is not', async () => {
  const { app, restart, texts, addThreadSession } = await setUpFixture();
  const thread = addThreadSession();
  app.message('U0BEN', 'follow-up', { channel: DEV, thread });
  app.message('U0BEN', '<@U0ANA> lunch?', { channel: DEV, thread });
  app.message(ANA, 'sure', { channel: DEV, thread });
  const otherThread = app.message('U0BEN', 'chatter', { channel: DEV }).ts;
  app.message(ANA, 'in a new thread', { channel: DEV, thread: otherThread, mention: true });
  app.message(ANA, 'at the top level', { channel: DEV, mention: true });
  await restart();
  await expect.poll(texts).toEqual(['follow-up', 'in a new thread', 'at the top level']);
});

test('a thread whose parent is beyond the first page of its channel is read', async () => {
  const { app, restart, texts, addThreadSession } = await setUpFixture();
  const thread = addThreadSession();
  for (let index = 0; index < 200; index++) app.message('U0BEN', 'chatter', { channel: DEV });
  addThreadSession();
  app.message(ANA, 'follow-up', { channel: DEV, thread });
  await restart();
  await expect.poll(texts).toEqual(['follow-up']);
  expect(app.callsTo('conversations.replies')).toMatchObject([{ ts: thread }]);
});

test("in a conversation without a session, messages after the account's last one are stored", async () => {
  const { app, restart, texts, addThreadSession } = await setUpFixture();
  app.message('U0BEN', 'before the outage');
  addThreadSession();
  app.message('U0BEN', 'first direct message');
  app.message('U0BEN', 'first mention', { channel: 'C0OTHER', mention: true });
  await restart();
  await expect.poll(texts).toEqual(['first direct message', 'first mention']);
});

test('a live message is stored after the missed messages of its chat', async () => {
  const { app, host, restart } = await setUpFixture();
  app.message(ANA, 'missed');
  await app.say(ANA, 'live');
  await restart();
  await waitForAcknowledgements(app);
  expect(host.messages[0].text).toBe('missed');
});

test('a live message does not wait for a backfill that hangs', async () => {
  const { app, clock, restart, texts } = await setUpFixture();
  app.fail('conversations.history', 'hang');
  await restart();
  await app.say(ANA, 'live');
  await expect.poll(() => clock.waits).toContain(1200);
  clock.advance(1200);
  await expect.poll(texts).toEqual(['live']);
});

test('a backfill continues after Retry-After', async () => {
  const { app, clock, restart, texts } = await setUpFixture();
  app.message(ANA, 'missed');
  app.fail('conversations.history', { retryAfter: 7 });
  await restart();
  await expect.poll(() => clock.waits).toContain(7000);
  clock.advance(7000);
  await expect.poll(texts).toEqual(['missed']);
});

test('a channel that the bot has left does not stop the backfill', async () => {
  const { app, restart, texts, addThreadSession } = await setUpFixture();
  addThreadSession();
  app.channels.set(DEV, null);
  app.message(ANA, 'missed');
  await restart();
  await expect.poll(texts).toEqual(['missed']);
});

test('a dropped socket is followed by a backfill', async () => {
  const { app, host, clock, restart, texts } = await setUpFixture();
  const chats = host.chats.splice(0);
  await restart();
  host.chats = chats;
  clock.advance(3_600_000);
  app.message(ANA, 'missed');
  app.deliveries.disconnect();
  await expect.poll(texts).toEqual(['missed']);
});

test('a message older than three days is not backfilled', async () => {
  const { app, host, clock, restart, texts } = await setUpFixture();
  host.chats[0].lastMessageId = '1.000000';
  app.message(ANA, 'too old', { event: { ts: `${Math.floor(clock.now() / 1000) - 4 * 86_400}.000000` } });
  await restart();
  await expect.poll(texts).toEqual(['stored']);
});
