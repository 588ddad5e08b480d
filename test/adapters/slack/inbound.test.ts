import { expect, test } from 'vitest';
import { LookupCache } from '../../../adapters/shared/cache.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { ANA, ANA_DM, DEV, receiveMessage, setUpConnected, waitForAcknowledgements } from './setup.ts';

test('a direct message carries the name, locale and timezone, looked up once', async () => {
  const { app, host } = await setUpConnected();
  app.users.set(ANA, { profile: { display_name: '', real_name: '김아나' }, locale: 'ko-KR', tz: 'Asia/Seoul' });
  for (const text of ['one', 'two']) await app.say(ANA, text);
  await waitForAcknowledgements(app);
  expect(host.messages[0]).toMatchObject({
    sender: { id: 'slack:T0HOME:U0ANA', name: '김아나', language: 'ko-KR', timezone: 'Asia/Seoul' },
    chat: { id: ANA_DM, direct: true, places: [] },
  });
  expect(app.callsTo('users.info')).toHaveLength(1);
});

test('message and app_mention become the same event', async () => {
  const { app, host } = await setUpConnected();
  const { ts } = await app.say(ANA, 'ping', { channel: DEV, mention: true });
  await waitForAcknowledgements(app);
  expect(host.messages[0]).toMatchObject({ text: 'ping', addressed: true, chat: { threadId: ts } });
  expect(host.messages[1]).toEqual(host.messages[0]);
});

test('a group DM is a group', async () => {
  const message = await receiveMessage('hi', { channel: 'G0TRIO', mention: true, event: { channel_type: 'mpim' } });
  expect(message).toMatchObject({
    chat: { direct: false, places: ['slack:T0HOME:G0TRIO', 'slack:T0HOME'] },
  });
});

test.each([
  [
    'see <http://a.test|a.test> and <https://b.test/?x&amp;y|the page>',
    'see a.test and the page (https://b.test/?x&y)',
  ],
  ['&amp;lt; &lt;@U0BEN&gt; <#C0DEV|dev> <!here>', '&lt; <@U0BEN> #dev @here'],
  ['ask <@U0BEN>', 'ask @ben'],
  ['<@U0BOT> /assign <@U0BEN|ben> member', '/assign slack:T0HOME:U0BEN member'],
  ['@foyer /assign <slack:T0A:U0B> mem\u200bber', '/assign slack:T0A:U0B member'],
  ['<@U0BOT>', ''],
  ['<!subteam^S0OPS> <!date^1^{date}|Jan 1>', '@(a user group) Jan 1'],
])('reads %j', async (text, expected) => {
  expect((await receiveMessage('', { event: { text } })).text).toBe(expected);
});

test('notices, bot messages and malformed events are acknowledged and not stored', async () => {
  const { app, host } = await setUpConnected();
  app.users.set('U0ROBOT', { is_bot: true });
  for (const event of [
    { subtype: 'message_deleted' },
    { user: 'USLACK' },
    { user: 'USLACKBOT' },
    { subtype: 'channel_join' },
    { bot_id: 'B1' },
    { ts: 17 },
  ]) {
    await app.say(ANA, 'no', { event });
  }
  await app.say('U0ROBOT', 'no');
  await app.emit({ type: 'reaction_added' });
  await waitForAcknowledgements(app);
  expect(host.events).toEqual([]);
});

test('a slow lookup does not reorder the messages of a thread', async () => {
  const { app, host, clock } = await setUpConnected();
  app.fail('conversations.replies', 'hang');
  const thread = app.nextTs();
  host.followedThreadIds.add(thread);
  await app.emit(app.message(ANA, 'first', { channel: DEV, thread, mention: true }));
  await app.say('U0BEN', 'second', { channel: DEV, thread });
  await app.say('U0BEN', 'elsewhere');
  await expect.poll(() => host.messages.length).toBe(1);
  clock.advance(1500);
  await waitForAcknowledgements(app);
  expect(host.messages.map(({ text }) => text)).toEqual(['elsewhere', 'first', 'second']);
});

test('a shared message is the quote', async () => {
  const attachments = [{ is_share: true, text: 'a &amp; b', author_id: 'U0BEN' }];
  const { quote } = await receiveMessage('true?', { event: { attachments } });
  expect(quote).toEqual({ text: 'a & b', name: 'ben', userId: 'slack:T0HOME:U0BEN' });
});

test("a thread's first message is the quote of a mention, and never the object of a command", async () => {
  const { app, host } = await setUpConnected();
  const thread = app.message('U0BEN', 'the build is red', { channel: DEV }).ts;
  for (const text of ['why?', '/remove'])
    await app.emit(app.message(ANA, text, { channel: DEV, thread, mention: true }));
  await waitForAcknowledgements(app);
  expect(host.messages.map(({ quote }) => quote?.text)).toEqual(['the build is red', undefined]);
});

test('files are announced by id, and those of Slack Connect are looked up', async () => {
  const files = [
    { id: 'F1', name: 'a.png', mimetype: 'image/png', size: 3, url_private: 'ignored' },
    { id: 'F2', file_access: 'check_file_info' },
  ];
  const { attachments } = await receiveMessage('', { event: { subtype: 'file_share', files } }, (app) =>
    app.files.set('F2', { name: 'b.pdf', mimetype: 'application/pdf', content: Buffer.from('pdf!') }),
  );
  expect(attachments).toEqual([
    { kind: 'image', ref: 'F1', name: 'a.png', mimeType: 'image/png', size: 3 },
    { kind: 'document', ref: 'F2', name: 'b.pdf', mimeType: 'application/pdf', size: 4 },
  ]);
});

test.each([
  ['users.info is down', (app) => app.fail('users.info', { status: 503 }), {}],
  ['users.info names no team', (app) => app.users.set(ANA, { team_id: null }), {}],
  ['it is for another installation', (app) => app.channels.set(ANA_DM, null), { authorizations: [{ team_id: 'T0X' }] }],
])('an event is neither stored nor acknowledged when %s', async (_why, prepare, envelope) => {
  const { app, host, logged } = await setUpConnected();
  prepare(app);
  await app.say(ANA, 'hello', { envelope, event: { team: 'T0HOME' } });
  await expect.poll(() => logged.join()).toContain('not acknowledged');
  expect(host.events).toHaveLength(0);
  expect(app.deliveries.pending.size).toBe(1);
});

test('the lookup cache evicts the least recently used key, expires entries and does not cache failures', async () => {
  const clock = new ManualClock();
  const cache = new LookupCache(clock, { maxEntryCount: 2, ttlMs: 1000 });
  let loads = 0;
  const get = (key) => cache.get(key, async () => ++loads);
  await cache.get('a', () => Promise.reject(new Error('down'))).catch(() => {});
  expect(await Promise.all([...'abacab'].map(get))).toEqual([1, 2, 1, 3, 1, 4]);
  clock.advance(1001);
  expect(await get('b')).toBe(5);
});
