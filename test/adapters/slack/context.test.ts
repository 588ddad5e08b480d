import { expect, test } from 'vitest';
import { ANA, DEV, setUp } from './setup.ts';

async function setUpFixture(options = {}) {
  const fixture = await setUp({ options });
  const addMessage = (user, text, messageOptions = {}) =>
    fixture.app.message(user, text, { channel: DEV, ...messageOptions }).ts;
  /** Returns the context of a new mention, at the top level or in `thread`. */
  function fetchContext({ thread, channel = DEV, ...range } = {}) {
    const ts = addMessage(ANA, 'summarise the above', { channel, thread, mention: true });
    const chat = { id: channel, threadId: thread ?? ts, direct: false, places: [] };
    return fixture.adapter.fetchContext(
      chat,
      { beforeMessageId: ts, sentAfter: 0, limit: 30, ...range },
      new AbortController().signal,
    );
  }
  const fetchTexts = async (range) => (await fetchContext(range)).map(({ text }) => text);
  return { ...fixture, addMessage, fetchContext, fetchTexts };
}

test("a mention in a channel gets the channel's messages with their writers, oldest first", async () => {
  const { addMessage, fetchContext, send } = await setUpFixture();
  const thread = addMessage('U0BEN', 'ask <@U0EVE>', { event: { reactions: [{ name: '+1', count: 2 }] } });
  addMessage('U0EVE', 'in a thread', { thread });
  addMessage('U0EVE', 'in another channel', { channel: 'C0OTHER' });
  addMessage('U0EVE', 'joined', { event: { subtype: 'channel_join' } });
  addMessage(undefined, 'Disk full', { event: { subtype: 'bot_message', bot_id: 'B1', username: 'Monitor' } });
  await send({ chatId: DEV, direct: false }, 'A reminder');
  addMessage('U0EVE', '', { event: { attachments: [{ is_share: true, author_name: 'Dan', text: 'walnuts' }] } });
  expect(await fetchContext()).toMatchObject([
    {
      text: 'ask @eve',
      sender: { id: 'slack:T0HOME:U0BEN' },
      writerName: 'ben',
      descriptions: ['reactions: :+1: (2)'],
    },
    { text: 'Disk full', sender: { kind: 'bot' }, writerName: 'Monitor' },
    { text: 'A reminder', isOwn: true },
    { text: 'walnuts', writerName: 'eve', forward: { origin: 'Dan' } },
  ]);
});

test('a mention in a long thread gets its latest replies', async () => {
  const { addMessage, fetchTexts } = await setUpFixture();
  const thread = addMessage('U0BEN', 'parent');
  for (let index = 0; index < 250; index++) addMessage('U0BEN', `reply ${index}`, { thread });
  expect(await fetchTexts({ thread, limit: 2 })).toEqual(['reply 248', 'reply 249']);
});

test.each([
  [true, ['before', '@foyer parent', 'reply']],
  [false, ['parent', 'reply']],
])('if its parent mentions the bot (%s), a thread includes the channel before it', async (mention, expected) => {
  const { addMessage, fetchTexts } = await setUpFixture();
  addMessage('U0BEN', 'before');
  const thread = addMessage('U0BEN', 'parent', { mention });
  addMessage('U0BEN', 'after');
  addMessage('U0BEN', 'reply', { thread });
  expect(await fetchTexts({ thread })).toEqual(expected);
});

test('a parent from before sentAfter is excluded', async () => {
  const { addMessage, fetchTexts } = await setUpFixture();
  const thread = addMessage('U0BEN', 'old parent', { event: { ts: '1000.000001' } });
  addMessage('U0BEN', 'reply', { thread });
  expect(await fetchTexts({ thread, sentAfter: 2_000_000 })).toEqual(['reply']);
});

test('without users.info, only the messages of the installing team are read', async () => {
  const { app, addMessage, fetchContext } = await setUpFixture();
  app.fail('users.info', { status: 503 }, 2);
  addMessage('U0BEN', 'home', { event: { team: 'T0HOME' } });
  addMessage('U0EXT', 'external', { event: { team: 'T0HOME', user_team: 'T0PARTNER' } });
  expect(await fetchContext()).toMatchObject([
    { text: 'home', sender: { id: 'slack:T0HOME:U0BEN' } },
    { text: '', descriptions: ['a message, which cannot be read'] },
  ]);
});

test('writers use at most half of the users.info tier', async () => {
  const { app, addMessage, fetchContext } = await setUpFixture();
  for (let index = 0; index < 60; index++) addMessage(`U0CHAT${index}`, 'hi');
  await fetchContext({ limit: 60 });
  expect(app.callsTo('users.info')).toHaveLength(50);
});

test("one channel cannot use up the account's history calls", async () => {
  const { app, fetchContext } = await setUpFixture({ rateLimits: true });
  await Promise.allSettled(Array.from({ length: 60 }, () => fetchContext({ limit: 1 })));
  expect(app.callsTo('conversations.history')).toHaveLength(20);
  expect(await fetchContext({ channel: 'C0OTHER' })).toEqual([]);
});
