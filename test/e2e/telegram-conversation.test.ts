import { expect, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { STREAMING_CONFIG, startTelegramHarness } from '../helpers/telegram-deployment.ts';

const GROUP = -100;

const getLastPrompt = (model) => JSON.stringify(model.requests.at(-1).messages);

/** Advances the clock by `stepMs` between polls, until `isDone`. */
async function advanceUntil(clock, stepMs, isDone) {
  await expect.poll(() => isDone() || clock.advance(stepMs), { interval: 3 }).toBeTruthy();
}

test('three topics that stream at once leave room for their replies', async () => {
  const clock = new ManualClock();
  const { promise: release, resolve: finishAnswers } = Promise.withResolvers();
  let startedCount = 0;
  const handler = async ({ stream }) => {
    startedCount++;
    let wordCount = 0;
    const streamWord = () => {
      stream('word '.repeat(++wordCount));
      clock.after(1000, streamWord);
    };
    streamWord();
    await release;
    return 'Finished';
  };
  const config = { ...STREAMING_CONFIG, delivery: { pace: true } };
  const { bot } = await startTelegramHarness({ clock, config, additions: { handler } });
  for (const topic of [11, 12, 13]) bot.say(500 + topic, '@foyer_bot go', { chat: GROUP, topic });
  await expect.poll(() => startedCount).toBe(3);
  const startedAt = clock.now();
  await advanceUntil(clock, 250, () => clock.now() - startedAt >= 40_000);
  expect(bot.callsTo('sendMessage').length + bot.callsTo('editMessageText').length).toBe(10);

  finishAnswers();
  // The clock stops before any send leaves the group's one-minute window.
  await expect
    .poll(() => {
      if (clock.now() - startedAt < 59_000) clock.advance(250);
      return bot.textsIn(GROUP);
    })
    .toEqual(['Finished', 'Finished', 'Finished']);
});

test('a draft is repeated while the model pauses', async () => {
  const clock = new ManualClock();
  const { bot, model } = await startTelegramHarness({ clock, config: STREAMING_CONFIG });
  model.queue({ text: 'One two three four', hang: 3 });
  bot.say(501, 'go');
  await advanceUntil(clock, 250, () => bot.callsTo('sendMessageDraft').length > 0);
  const startedAt = clock.now();
  await advanceUntil(clock, 500, () => clock.now() - startedAt >= 29_000);
  await expect.poll(() => bot.callsTo('sendMessageDraft').length).toBeGreaterThan(1);
  bot.say(501, '/stop');
  await advanceUntil(clock, 250, () => bot.sent.length > 0);
});

test('the model reads a forward with its origin and its link', async () => {
  const { model, ask } = await startTelegramHarness();
  await ask(501, 'I am allergic to walnuts', {
    fields: {
      forward_origin: { type: 'hidden_user', sender_user_name: 'Joon Lee' },
      entities: [{ type: 'text_link', offset: 17, length: 7, url: 'https://example.com/nuts' }],
    },
  });
  expect(getLastPrompt(model)).toMatch(/forwarded.*Joon Lee.*walnuts \(https:\/\/example\.com\/nuts\)/i);
});

test.each([
  [{ sticker: { file_id: 'f', is_animated: true, emoji: '🎉' } }, '🎉'],
  [{ rich_message: { blocks: [{ type: 'table', cells: [[{ text: 'Tea' }, { text: '4' }]] }] } }, '| Tea | 4 |'],
  [{ hologram: {} }, 'cannot be read'],
])('the direct message %j is answered', async (fields, expected) => {
  const { model, ask } = await startTelegramHarness();
  await ask(501, '', { fields });
  expect(getLastPrompt(model)).toContain(expected);
});

test('a split paste in a group is one turn', async () => {
  const { bot, model, ask } = await startTelegramHarness({ config: { agent: { batch_messages: true } } });
  bot.say(501, `@foyer_bot ${'a'.repeat(4085)}`, { chat: GROUP });
  await ask(501, 'the remainder', { chat: GROUP });
  expect(model.requests).toHaveLength(1);
  expect(getLastPrompt(model)).toMatch(/a{4085}.*the remainder/);
});

test('a reply to a photo requests that photo', async () => {
  const { bot, ask } = await startTelegramHarness();
  const replyTo = bot.say(502, '', { chat: GROUP, fields: { photo: [{ file_id: 'receipt' }] } });
  await ask(501, '@foyer_bot what is this?', { chat: GROUP, replyTo });
  expect(bot.callsTo('getFile')).toEqual([{ file_id: 'receipt' }]);
});

test("a group's unaddressed messages reach the model as context", async () => {
  const { bot, model, ask } = await startTelegramHarness();
  await ask(501, '@foyer_bot hello', { chat: GROUP });
  bot.say({ id: 502, first_name: 'Joon' }, 'the venue is booked', { chat: GROUP });
  await ask(501, '@foyer_bot summarise the above', { chat: GROUP });
  expect(getLastPrompt(model)).toMatch(/Joon.*the venue is booked/);
});

test.each([
  ['/start', 501],
  ['/start promo_spring', 501],
  ['@foyer_bot', GROUP],
])('%s gets the welcome message', async (text, chat) => {
  const { ask } = await startTelegramHarness({ config: { welcome_message: 'Welcome to Acme' } });
  expect(await ask(501, text, { chat })).toBe('Welcome to Acme');
});
