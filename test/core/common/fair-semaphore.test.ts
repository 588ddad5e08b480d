import { setImmediate } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FairSemaphore, SemaphoreQueueFullError } from '../../../core/common/fair-semaphore.ts';

const createSemaphore = (capacity, capacityPerKey, maxWaitersPerKey?) =>
  new FairSemaphore(() => ({ capacity, capacityPerKey, maxWaitersPerKey }));

test('keys are served in rotation, whatever their backlog', async () => {
  const semaphore = createSemaphore(1, 1);
  const servedKeys = [];
  await Promise.all(
    [...'aaaabbc'].map(async (key) => {
      using _permit = await semaphore.acquire(key);
      servedKeys.push(key);
    }),
  );
  expect(servedKeys.join('')).toBe('abcabaa');
});

test('an aborted request unblocks the requests behind it', async () => {
  const semaphore = createSemaphore(10, 8);
  await semaphore.acquire('a', 5);
  const controller = new AbortController();
  const largeRequest = semaphore.acquire('b', 8, controller.signal);
  const smallRequest = semaphore.acquire('a', 1);
  expect(semaphore.heldWeight).toBe(5);
  controller.abort('stopped');
  await expect(largeRequest).rejects.toBe('stopped');
  expect((await smallRequest).weight).toBe(1);
});

test('a request past maxWaitersPerKey is rejected', async () => {
  const semaphore = createSemaphore(2, 1, 1);
  await semaphore.acquire('a');
  void semaphore.acquire('a');
  await expect(semaphore.acquire('a')).rejects.toThrow(SemaphoreQueueFullError);
});

test('every request is granted within both capacities', async () => {
  const requests = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.integer({ min: 1, max: 12 })), {
    size: 'medium',
  });
  const property = fc.asyncProperty(requests, async (entries) => {
    const semaphore = createSemaphore(10, 6);
    const heldByKey = { a: 0, b: 0, c: 0 };
    await Promise.all(
      entries.map(async ([key, weight]) => {
        using permit = await semaphore.acquire(key, weight);
        heldByKey[key] += permit.weight;
        expect(heldByKey[key]).toBeLessThanOrEqual(6);
        expect(heldByKey.a + heldByKey.b + heldByKey.c).toBeLessThanOrEqual(10);
        await setImmediate();
        heldByKey[key] -= permit.weight;
      }),
    );
    expect(semaphore.heldWeight).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
