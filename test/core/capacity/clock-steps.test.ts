import { describe, expect, test } from 'vitest';
import { AccessTokenProvider } from '../../../adapters/shared/access-token.ts';
import { LookupCache } from '../../../adapters/shared/cache.ts';
import { RateLimiter } from '../../../core/common/rate-limiter.ts';
import { NodeLease } from '../../../core/queue/node-lease.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { advanceClockUntil, getDeliveredTexts } from '../../agent-helpers.ts';
import { MEMBER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const TEN_MINUTES_MS = 600_000;

async function startWithClock(config?) {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock, config });
  /** Returns how far the monotonic clock had to advance before `MEMBER` got a reply. */
  const advanceUntilReply = async () => {
    const startedAt = clock.monotonicNow();
    await advanceClockUntil(clock, () => getDeliveredTexts(foyer, MEMBER).length > 0, 100);
    return clock.monotonicNow() - startedAt;
  };
  return { clock, foyer, advanceUntilReply };
}

/** Stores a reply whose first send has failed. */
async function failFirstSend(foyer) {
  foyer.account().beforeSend = () => Promise.reject(new Error('unreachable'));
  await foyer.send(MEMBER, 'hello');
  await expect.poll(() => foyer.logs.join()).toContain('a send failed');
  foyer.account().beforeSend = undefined;
}

describe.each([-TEN_MINUTES_MS, TEN_MINUTES_MS])('after the wall clock steps by %i ms', (stepMs) => {
  test('a rate limit keeps its remaining delay', () => {
    const clock = new ManualClock();
    const limiter = new RateLimiter(clock);
    const rates = [{ key: 'chat', count: 1, perMs: 1000 }];
    limiter.tryAcquire('chat', rates);
    clock.stepWallClock(stepMs);
    expect(limiter.tryAcquire('chat', rates)).toEqual({ delayMs: 1000 });
  });

  test('an access token and a cached lookup keep their lifetimes', async () => {
    const clock = new ManualClock();
    let [tokenCount, lookupCount] = [0, 0];
    const tokens = new AccessTokenProvider(clock, 0, async () => ({ value: `${++tokenCount}`, lifetimeMs: 60_000 }));
    const cache = new LookupCache(clock, { maxEntryCount: 1, ttlMs: 60_000 });
    const readBoth = async () => [await tokens.getToken(), await cache.get('key', async () => ++lookupCount)];
    await readBoth();
    clock.stepWallClock(stepMs);
    expect(await readBoth()).toEqual(['1', 1]);
    clock.advance(60_001);
    expect(await readBoth()).toEqual(['2', 2]);
  });

  test('a failed send is retried after its backoff', async () => {
    const { clock, foyer, advanceUntilReply } = await startWithClock();
    await failFirstSend(foyer);
    clock.stepWallClock(stepMs);
    expect(await advanceUntilReply()).toBeLessThan(TEN_MINUTES_MS / 2);
  });

  test('a failed send is retried by the next process', async () => {
    const { clock, foyer, advanceUntilReply } = await startWithClock();
    await failFirstSend(foyer);
    let isStopped = false;
    void foyer.pause(0).then(() => (isStopped = true));
    await advanceClockUntil(clock, () => isStopped, 0);
    clock.stepWallClock(stepMs);
    await foyer.resume();
    expect(await advanceUntilReply()).toBeLessThan(TEN_MINUTES_MS / 2);
  });

  test('an album is answered', async () => {
    const { clock, foyer, advanceUntilReply } = await startWithClock();
    await foyer.send(MEMBER, 'photos', { albumId: 'album' });
    clock.stepWallClock(stepMs);
    expect(await advanceUntilReply()).toBeLessThan(TEN_MINUTES_MS / 2);
  });

  test('a node keeps its lease while it renews, and loses it ten seconds after it stops', async () => {
    const { foyer } = await startWithClock();
    const clock = new ManualClock();
    const { store } = foyer.server.services;
    const [observer, peer] = [0, 1].map(() => new NodeLease({ ...foyer.server.services, clock }));
    // Stops the keep-alive loops, so that only `renew` renews.
    for (const lease of [observer, peer]) lease.stopRetrying();
    const renew = (lease) => store.write((tx) => lease.renew(tx));
    const isPeerRegistered = async () =>
      (await store.read((tx) => tx.nodes.listAll())).some(({ node_id }) => node_id === peer.id);
    await renew(peer);
    await renew(observer);
    clock.stepWallClock(stepMs);
    for (let heartbeatCount = 0; heartbeatCount < 8; heartbeatCount++) {
      clock.advance(2000);
      await renew(observer);
      expect(await renew(peer)).toBe(true);
    }
    await renew(observer);
    clock.advance(10_000);
    expect(peer.isValid).toBe(false);
    await renew(observer);
    expect(await isPeerRegistered()).toBe(false);
  });
});

test('a backward step does not extend the hourly message limit', async () => {
  const { clock, foyer } = await startWithClock({ limits: { messages_per_hour: 1 } });
  await foyer.say(MEMBER, 'first');
  expect(await foyer.say(MEMBER, 'second')).toContain('limit of 1 messages');
  clock.stepWallClock(-TEN_MINUTES_MS);
  clock.advance(1000);
  expect(await foyer.say(MEMBER, 'third')).toContain('You said: third');
});

test('a clock with only now and after still measures intervals', () => {
  const manualClock = new ManualClock();
  const limiter = new RateLimiter({ now: () => manualClock.now(), after: () => () => {} });
  limiter.blockFor('chat', 1000);
  manualClock.advance(400);
  expect(limiter.checkBlocked('chat')).toEqual({ delayMs: 600 });
});
