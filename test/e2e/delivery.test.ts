import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { STREAMING_CONFIG, startTelegramHarness } from '../helpers/telegram-deployment.ts';

/** Advances the clock in steps until `done`, and yields to socket I/O between steps. */
async function runUntil(clock: ManualClock, done: () => unknown, stepMs = 250) {
  const step = () => done() || clock.advance(stepMs);
  await expect.poll(step, { interval: 3 }).toBeTruthy();
}

test.each([
  ['a long code fence', `\`\`\`\n${'let x = 1;\n'.repeat(820)}\`\`\``, 'let x = 1;'.repeat(820)],
  ['an emoji on the edge', `${'가'.repeat(4095)}🦊`],
  ['unfinished markup', 'my_var < 3 && **open'],
  ['ampersands', '&'.repeat(5000)],
])('%s arrives whole, in parts that Telegram accepts', async (_name, reply, shown = reply) => {
  const { bot, model, settled } = await startTelegramHarness({ config: { agent: { max_output_tokens: 10_000 } } });
  model.queue(reply);
  bot.say(501, 'go');
  await settled();
  expect(bot.textsIn(501).join('').replaceAll('\n', '')).toBe(shown);
  expect(bot.callsTo('sendMessage')).toHaveLength(bot.sent.length);
  if (shown !== reply) for (const { entities } of bot.sent) expect(entities).toMatchObject([{ type: 'pre' }]);
});

const THREE_PARTS = ['A', 'B', 'C'].map((letter) => `**${letter.repeat(4000)}**`).join('\n\n');
const isSecond = ({ text }) => text.startsWith('B');
const summarizeParts = (bot) => bot.sent.map(({ text, entities }) => `${text[0]} ${entities[0]?.type ?? 'plain'}`);

test('a parse error resends only that part as plain text', async () => {
  const { bot, model, settled } = await startTelegramHarness();
  model.queue(THREE_PARTS);
  bot.fail('sendMessage', { status: 400, description: "Bad Request: can't parse entities" }, { when: isSecond });
  bot.say(501, 'go');
  await settled();
  expect(summarizeParts(bot)).toEqual(['A bold', 'B plain', 'C bold']);
});

test('after a 429 nothing goes to that chat for 21 seconds, and then the rest follows', async () => {
  const clock = new ManualClock();
  const { bot, foyer, model, ask } = await startTelegramHarness({ clock, config: STREAMING_CONFIG });
  model.queue(THREE_PARTS);
  bot.fail('sendMessage', { status: 429, retryAfter: 21 }, { when: isSecond });
  const callsToChat = () => bot.calls.filter(({ params }) => Number(params.chat_id) === 501).length;
  bot.say(501, 'go');
  await expect.poll(() => foyer.logs.join()).toContain('a send failed');
  const before = callsToChat();

  bot.say(501, 'more');
  await expect.poll(() => model.requests.length).toBe(2);
  for (let second = 0; second < 20; second++) await delay(2, clock.advance(1000));
  clock.advance(999);
  expect(await ask(502, 'and me?')).toBe('You said: and me?');
  expect(callsToChat()).toBe(before);

  await runUntil(clock, () => bot.textsIn(501).length === 4);
  expect(summarizeParts(bot)).toEqual(['A bold', 'Y plain', 'B bold', 'C bold', 'Y plain']);
  expect(model.requests).toHaveLength(3);
});

test('pacing spaces the parts of a reply by a second, and other chats go on', async () => {
  const clock = new ManualClock();
  const { bot, model, ask } = await startTelegramHarness({ clock, config: { delivery: { pace: true } } });
  model.queue('x'.repeat(5000));
  await ask(501, 'long');
  clock.advance(999);
  await ask(502, 'short');
  expect(bot.textsIn(501)).toHaveLength(1);
  await runUntil(clock, () => bot.textsIn(501).length === 2);
});

test('pacing lets one workspace send 27 of the 30 messages a second that an account allows', async () => {
  const clock = new ManualClock();
  const { bot, model } = await startTelegramHarness({ clock, config: { delivery: { pace: true } } });
  for (let user = 501; user <= 540; user++) bot.say(user, 'hi');
  await expect.poll(() => [model.requests.length, model.open, bot.sent.length]).toEqual([40, 0, 27]);
  clock.advance(999);
  await delay(50);
  expect(bot.sent).toHaveLength(27);
  await runUntil(clock, () => bot.sent.length === 40);
});

test('a direct chat sees typing, then a draft, then one message', async () => {
  const clock = new ManualClock();
  const { bot, model, settled } = await startTelegramHarness({ clock, config: STREAMING_CONFIG });
  model.queue({ text: 'One two three four', chunkDelayMs: 60 });
  bot.say(501, 'go');
  await runUntil(clock, () => bot.callsTo('sendMessageDraft').length > 0, 1000);
  await runUntil(clock, () => bot.sent.length > 0);
  await settled();
  const methods = bot.calls.map(({ method }) => method).filter((method) => method.startsWith('send'));
  expect([...new Set(methods)]).toEqual(['sendChatAction', 'sendMessageDraft', 'sendMessage']);
  expect(methods.at(-1)).toBe('sendMessage');
  expect(bot.textsIn(501)).toEqual(['One two three four']);
});

test('in a group the preview is a message, and /stop replaces it', async () => {
  const clock = new ManualClock();
  const { bot, model, ask } = await startTelegramHarness({ clock, config: STREAMING_CONFIG });
  model.queue({ text: 'One two three four', hang: 3 });
  bot.say(501, '@foyer_bot go', { chat: -100 });
  await runUntil(clock, () => bot.sent.length > 0);
  await ask(502, '/whoami');
  bot.say(501, '/stop', { chat: -100 });
  await runUntil(clock, () => bot.sent[0].text === 'Stopped.');
  expect(bot.textsIn(-100)).toEqual(['Stopped.']);
});

test('a typing call that hangs does not delay the reply', async () => {
  const clock = new ManualClock();
  const { bot } = await startTelegramHarness({ clock, config: STREAMING_CONFIG });
  bot.fail('sendChatAction', 'hang');
  bot.say(501, 'go');
  await runUntil(clock, () => bot.sent.length > 0);
  expect(bot.textsIn(501)).toEqual(['You said: go']);
});

test('a reply of a megabyte arrives whole, and another chat is answered meanwhile', async () => {
  const { bot, model, settled } = await startTelegramHarness({
    config: { agent: { max_output_tokens: 500_000 }, budget: { user_daily_tokens: 1_000_000 } },
  });
  const lines = Array.from({ length: 10_000 }, (_, line) => `Line ${line} is **bold** ${'and long '.repeat(9)}too.`);
  model.queue({ text: lines.join('\n\n'), usage: { outputTokens: 1 } });
  bot.onMessage = () => bot.sent.length === 1 && bot.say(502, 'quick one');
  bot.say(501, 'everything');
  await expect.poll(() => bot.textsIn(502)).toEqual(['You said: quick one']);
  await settled();
  expect(bot.sent.findIndex(({ chatId }) => chatId === 502)).toBeLessThan(bot.sent.length / 2);
  expect(bot.textsIn(501).join('\n\n') === lines.join('\n\n').replaceAll('**', '')).toBe(true);
});

test('a reply that Telegram rejects permanently does not block the next', async () => {
  const { bot, foyer, settled } = await startTelegramHarness();
  bot.fail('sendMessage', { status: 403, description: 'Forbidden: bot was blocked by the user' });
  bot.say(501, 'one');
  bot.say(501, 'two');
  await settled();
  expect(bot.textsIn(501)).toEqual(['You said: two']);
  expect(foyer.logs.join()).toContain('could not be delivered, and is kept');
});

test('conflicts back off and name the cause, other accounts go on, and only a poll resets the count', async () => {
  const clock = new ManualClock();
  const { telegram, bot, foyer, ask } = await startTelegramHarness({ clock });
  const other = telegram.bot('43:OTHER_token');
  await foyer.reload({ channels: { other: { type: 'telegram', api_url: telegram.url, bot_token: other.token } } });
  const failures = () =>
    foyer.logs.map((line) => JSON.parse(line)).filter((line) => line.failures && line.account === 'telegram');
  await expect.poll(() => bot.updates.polling).toBe(true);

  const recover = bot.fail('getUpdates', { status: 409, description: 'Conflict' }, { times: Infinity });
  await ask(501, 'one');
  await runUntil(clock, () => failures().length >= 4);
  const [first, , , fourth] = failures();
  expect(fourth.failures).toBe(4);
  expect(fourth.retry_in_ms).toBeGreaterThan(4 * first.retry_in_ms);
  expect(foyer.server.runtime.getHealth().telegram.reason).toMatch(/another program is polling/);
  other.say(501, 'still there?');
  await runUntil(clock, () => other.sent.length === 1);

  recover();
  await runUntil(clock, () => bot.updates.polling);
  expect(foyer.server.runtime.getHealth().telegram).toEqual({ state: 'healthy' });
  bot.fail('getUpdates', { status: 409, description: 'Conflict' });
  await ask(501, 'two');
  await expect.poll(() => failures().at(-1).failures).toBe(1);
  expect(bot.textsIn(501)).toEqual(['You said: one', 'You said: two']);
  expect(bot.updates.conflicts).toBe(0);
});

test('an account whose polls stop completing is unhealthy, and is restarted', async () => {
  const clock = new ManualClock();
  const { bot, foyer, ask } = await startTelegramHarness({ clock });
  await expect.poll(() => bot.updates.polling).toBe(true);
  bot.fail('getUpdates', 'hang');
  await ask(501, 'one');
  await runUntil(clock, () => foyer.logs.join().includes('has not answered for 90 seconds'), 2000);
  bot.say(501, 'two');
  await runUntil(clock, () => bot.sent.length === 2);
  expect(bot.textsIn(501)).toEqual(['You said: one', 'You said: two']);
});
