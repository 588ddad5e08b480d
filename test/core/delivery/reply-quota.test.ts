import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SendError } from '../../../core/contracts/outbound.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { advanceClockUntil, callTool } from '../../agent-helpers.ts';
import { startHarness } from '../../helpers/fixtures.ts';

const ANA = 'telegram:501';
const MORE_HINT = '\n\n(There is more. Send /more to get it.)';

async function startWithReplyQuota(quota, options?) {
  const foyer = await startHarness(options);
  const sends = [];
  const installQuota = () => {
    const adapter = foyer.account();
    adapter.allowance = () => ({ replies: 3, windowMs: 300_000, size: { max: 120, unit: 'bytes' }, ...quota });
    adapter.send = async (target, { text }, { sequence }) => {
      await adapter.beforeSend?.({ target, text });
      sends.push({ to: target.replyTo, sequence, text });
    };
  };
  installQuota();
  let messages = 0;
  const say = async (text) => {
    const before = sends.length;
    await foyer.say(ANA, text, { messageId: `m${++messages}` });
    return sends.slice(before);
  };
  return { foyer, sends, say };
}
const removeWhitespace = (text) => text.replace(/\s/g, '');

test('any answer arrives whole and in order, within the count and size of each message', async () => {
  const { foyer, sends, say } = await startWithReplyQuota({});
  const words = fc.array(fc.constantFrom('word ', '会议', '🦊', '. ', '\n', 'x'.repeat(150)), {
    maxLength: 120,
    size: 'max',
  });
  await fc.assert(
    fc.property(words, async (pieces) => {
      const answer = `a${pieces.join('')}`;
      foyer.model.respond = () => answer;
      let text = '';
      for (let sent = await say('go'); ; sent = await say('/more')) {
        expect(sent.filter((each) => Buffer.byteLength(each.text) > 120 || !each.text.isWellFormed())).toEqual([]);
        text += sent.map((each) => each.text.replace(MORE_HINT, '')).join('');
        if (!sent.at(-1).text.endsWith(MORE_HINT)) break;
      }
      expect(removeWhitespace(text)).toBe(removeWhitespace(answer));
    }),
    { seed: 6, numRuns: 15 },
  );
  for (const message of new Set(sends.map(({ to }) => to))) {
    const numbers = sends.filter(({ to }) => to === message).map(({ sequence }) => sequence);
    expect(numbers).toEqual([1, 2, 3].slice(0, numbers.length));
  }
  expect(await say('/more')).toMatchObject([{ text: 'Nothing more is waiting.' }]);
});

test('a retry repeats the same text under the same number', async () => {
  const { foyer, say } = await startWithReplyQuota({});
  const attempts = [];
  foyer.account().beforeSend = ({ text }) => {
    if (attempts.push(text) === 1) throw new SendError('slow down', { kind: 'rate-limited', retryAfterMs: 1 });
  };
  expect(await say('hello')).toEqual([{ to: 'm1', sequence: 1, text: 'You said: hello' }]);
  expect(attempts).toEqual(['You said: hello', 'You said: hello']);
});

test('what the platform refuses as over its allowance is held, and packed with the next answer', async () => {
  const { foyer, say } = await startWithReplyQuota({ replies: 1, replacesEarlier: true });
  foyer.account().beforeSend = () => Promise.reject(new SendError('expired', { kind: 'allowance-over' }));
  expect([...(await say('one')), ...(await say('two'))]).toEqual([]);
  foyer.account().beforeSend = undefined;
  expect(await say('/more')).toEqual([{ to: 'm3', sequence: 1, text: 'You said: one\n\nYou said: two' }]);
});

test('a reminder that falls due after the window is held for the next message', async () => {
  const clock = new ManualClock();
  const { foyer, sends, say } = await startWithReplyQuota({ size: { max: 2000, unit: 'utf16' } }, { clock });
  await callTool(foyer, ANA, 'reminder_set', { text: 'FERN', in_minutes: 10 }, { messageId: 'm0' });
  clock.advance(10 * 60_000);
  await advanceClockUntil(clock, () => foyer.model.requests.length === 3, 10);
  await foyer.idle();
  expect(sends).toHaveLength(1);
  expect((await say('hello')).map(({ text }) => text).join()).toMatch(/FERN[^$]*You said: hello/);
});
