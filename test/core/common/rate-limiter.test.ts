import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { RateLimiter } from '../../../core/common/rate-limiter.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';

const ACCOUNT = { key: 'account', count: 3, perMs: 1000, wholeAccount: true };
const getRates = (chat: string) => [ACCOUNT, { key: chat, count: 1, perMs: 2000 }];

test('a send is allowed exactly when every rate has capacity', () => {
  const attempts = fc.array(fc.tuple(fc.constantFrom(...'abcde'), fc.constantFrom(0, 1, 333, 999, 1000, 59_500)), {
    size: 'medium',
  });
  const property = fc.property(attempts, (all) => {
    const clock = new ManualClock();
    const limiter = new RateLimiter(clock);
    const sent = [];
    let now = 0;
    for (const [chat, delayMs] of all) {
      now += delayMs;
      clock.advance(delayMs);
      const hasCapacity =
        sent.filter(({ at }) => at > now - 1000).length < 3 && !sent.some((s) => s.chat === chat && s.at > now - 2000);
      expect(limiter.tryAcquire(chat, getRates(chat)) === undefined).toBe(hasCapacity);
      if (hasCapacity) sent.push({ chat, at: now });
    }
  });
  return fc.assert(property, { seed: 1 });
});

test("only the account's rate makes other chats wait", () => {
  const clock = new ManualClock();
  const limiter = new RateLimiter(clock);
  for (const chat of 'abc') limiter.tryAcquire(chat, getRates(chat));
  clock.advance(10);
  expect(limiter.tryAcquire('a', getRates('a'))).toEqual({ delayMs: 1990 });
  expect(limiter.tryAcquire('d', getRates('d'))).toEqual({ delayMs: 990, pauseAllPartitions: true });
});

test('a retry-after blocks its chat without any rates, and an earlier one does not shorten it', () => {
  const clock = new ManualClock();
  const limiter = new RateLimiter(clock);
  limiter.blockFor('a', 21_000);
  limiter.blockFor('a', 1000);
  clock.advance(20_999);
  expect(limiter.tryAcquire('a', [])).toEqual({ delayMs: 1 });
  expect(limiter.tryAcquire('b', [])).toBeUndefined();
  clock.advance(1);
  expect(limiter.tryAcquire('a', [])).toBeUndefined();
});

test('a retry-after without a chat blocks the whole account', () => {
  const clock = new ManualClock();
  const limiter = new RateLimiter(clock);
  limiter.blockFor(undefined, 30_000);
  expect(limiter.tryAcquire('b', [])).toEqual({ delayMs: 30_000, pauseAllPartitions: true });
});
