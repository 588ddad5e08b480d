import { setImmediate } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { RateLimiter } from '../../../core/common/rate-limiter.ts';
import { type Job, PartitionedScheduler, type RescheduleRequest } from '../../../core/common/scheduler.ts';
import { BurstDetector } from '../../../core/queue/burst-detector.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';

/** A scheduler whose jobs run until the test calls `finishJob`. */
function createScheduler(limit: number, isThrottled?) {
  const clock = new ManualClock(0);
  const started: Job[] = [];
  const running = new Map<number, (request: RescheduleRequest) => void>();
  const runJob = (job) =>
    new Promise<RescheduleRequest>((resolve) => started.push(job) && running.set(job.id, resolve));
  const scheduler = new PartitionedScheduler({ clock, getConcurrencyLimit: () => limit, run: runJob, isThrottled });
  const flushTicks = async () => {
    for (let round = 0; round < 4; round++) await setImmediate();
  };
  const addJobs = (...jobs: [id: number, partitionKey: string, tenant?: string][]) => {
    for (const [id, partitionKey, tenant = 'a'] of jobs) scheduler.add({ id, partitionKey, tenant });
    return flushTicks();
  };
  const finishJob = (id: number, request?: RescheduleRequest) => {
    running.get(id)(request);
    running.delete(id);
    return flushTicks();
  };
  return { clock, scheduler, started, addJobs, finishJob, flushTicks, listRunningIds: () => [...running.keys()] };
}

const createJobs = (tenant: string, from: number, count: number) =>
  Array.from({ length: count }, (_, index): [number, string, string] => [from + index, `${tenant}${index}`, tenant]);

test('each partition runs one job at a time in id order, within the limit, for any order of arrival and completion', async () => {
  const jobs = fc.uniqueArray(fc.tuple(fc.nat(99), fc.constantFrom('x', 'y', 'z', 'w')), { selector: ([id]) => id });
  const property = fc.property(jobs, fc.gen(), async (all, generate) => {
    const { scheduler, started, addJobs, finishJob, listRunningIds } = createScheduler(3);
    await addJobs(...all);
    for (let runningIds = listRunningIds(); runningIds.length > 0; runningIds = listRunningIds()) {
      expect(runningIds.length).toBeLessThanOrEqual(3);
      expect(new Set(all.filter(([id]) => runningIds.includes(id)).map(([, partitionKey]) => partitionKey)).size).toBe(
        runningIds.length,
      );
      await finishJob(runningIds[generate(fc.nat) % runningIds.length]);
    }
    const comparePartitions = (a, b) => a[1].localeCompare(b[1]);
    const expected = all.toSorted((a, b) => comparePartitions(a, b) || a[0] - b[0]);
    expect(started.map(({ id, partitionKey }) => [id, partitionKey]).sort(comparePartitions)).toEqual(expected);
    expect(scheduler.isIdle).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('free slots go to tenants in round-robin order, whatever their queue lengths', async () => {
  const { started, addJobs, finishJob, listRunningIds } = createScheduler(1);
  await addJobs(...createJobs('a', 0, 50), ...createJobs('b', 100, 2));
  for (let count = 0; count < 5; count++) await finishJob(listRunningIds()[0]);
  expect(started.map(({ tenant }) => tenant).join('')).toBe('ababaa');
});

test('the first tenant after a start leaves an eighth of the slots for other tenants', async () => {
  const { addJobs, listRunningIds } = createScheduler(16);
  await addJobs(...createJobs('a', 100, 50));
  expect(listRunningIds()).toHaveLength(14);
  await addJobs([2, 'b', 'b']);
  expect(listRunningIds()).toContain(2);
});

test('two tenants with backlogs leave a slot for a third', async () => {
  const { addJobs, listRunningIds } = createScheduler(64);
  await addJobs(...createJobs('a', 100, 100));
  await addJobs(...createJobs('b', 200, 100));
  await addJobs([1, 'c', 'c']);
  expect(listRunningIds()).toContain(1);
});

test('pauseTenant delays only the partitions of that tenant', async () => {
  const { clock, scheduler, addJobs, finishJob, flushTicks, listRunningIds } = createScheduler(5);
  await addJobs([1, 'x']);
  await finishJob(1, { delayMs: 100, pauseTenant: true });
  await addJobs([2, 'y'], [3, 'z', 'b']);
  expect(listRunningIds()).toEqual([3]);
  expect(['a', 'b'].filter((tenant) => scheduler.isCongested(tenant))).toEqual(['a']);
  clock.advance(100);
  await flushTicks();
  expect(listRunningIds()).toEqual([3, 1, 2]);
});

test('tenants alternate at a rate that allows one job after each pause', async () => {
  const clock = new ManualClock(0);
  const limiter = new RateLimiter(clock);
  const servedTenants: string[] = [];
  const scheduler = new PartitionedScheduler({
    clock,
    getConcurrencyLimit: () => 256,
    async run({ tenant, partitionKey }) {
      const wait = limiter.tryAcquire(partitionKey, [{ key: 'all', count: 1, perMs: 100, wholeAccount: true }], tenant);
      if (!wait) servedTenants.push(tenant);
      return wait;
    },
  });
  for (const [id, partitionKey, tenant] of [...createJobs('a', 0, 100), ...createJobs('b', 100, 2)])
    scheduler.add({ id, partitionKey, tenant });
  for (let interval = 0; interval < 5; interval++) {
    for (let tick = 0; tick < 4; tick++) await setImmediate();
    await clock.advance(100);
  }
  expect(servedTenants.slice(0, 5).join('')).toBe('ababa');
});

test('a rescheduled job stays first in its partition and frees its slot, until its time or a wake', async () => {
  const { clock, scheduler, addJobs, finishJob, flushTicks, listRunningIds } = createScheduler(1);
  await addJobs([1, 'x'], [2, 'x'], [3, 'y']);
  await finishJob(1, { delayMs: 100 });
  await finishJob(3);
  clock.advance(99);
  await flushTicks();
  expect(listRunningIds()).toEqual([]);
  clock.advance(1);
  await flushTicks();
  await finishJob(1, { delayMs: Infinity });
  expect(listRunningIds()).toEqual([]);
  scheduler.wake('x');
  await flushTicks();
  expect(listRunningIds()).toEqual([1]);
});

test('a wake that comes while the job runs is not lost', async () => {
  const { scheduler, addJobs, finishJob, listRunningIds } = createScheduler(1);
  await addJobs([1, 'x']);
  scheduler.wake('x');
  await finishJob(1, { delayMs: Infinity });
  expect(listRunningIds()).toEqual([1]);
});

test('pauseAllPartitions delays every partition', async () => {
  const { clock, addJobs, finishJob, flushTicks, listRunningIds } = createScheduler(5);
  await addJobs([1, 'x']);
  await finishJob(1, { delayMs: 100, pauseAllPartitions: true });
  await addJobs([2, 'y']);
  expect(listRunningIds()).toEqual([]);
  clock.advance(100);
  await flushTicks();
  expect(listRunningIds()).toEqual([1, 2]);
});

test('closing waits for running jobs and starts no more', async () => {
  const { scheduler, started, addJobs, finishJob, flushTicks } = createScheduler(1);
  await addJobs([1, 'x'], [2, 'x'], [3, 'y']);
  const closing = scheduler.close().then(() => 'closed');
  expect(await Promise.race([closing, flushTicks()])).toBeUndefined();
  await finishJob(1);
  expect(await closing).toBe('closed');
  expect(started).toHaveLength(1);
});

test('a tenant starts 4 jobs a tick while another has running jobs, and otherwise 32', async () => {
  const countStartsInOneTick = async (...others) => {
    const { scheduler, started, addJobs } = createScheduler(500);
    await addJobs(...others);
    for (const [id, partitionKey, tenant] of createJobs('noisy', 10, 100)) scheduler.add({ id, partitionKey, tenant });
    await setImmediate();
    return started.length - others.length;
  };
  expect(await countStartsInOneTick([1, 'q', 'quiet'])).toBe(4);
  expect(await countStartsInOneTick()).toBe(32);
});

test.each([
  ['is throttled until it ends', [[1, 'q', 'quiet']], 100, 9],
  ['is not throttled when there is one tenant', [], 100, 100],
  ['is not throttled when it is small', [[1, 'q', 'quiet']], 20, 21],
])('a burst %s', async (_, others, size, expectedRunningCount) => {
  const { clock, scheduler, addJobs, flushTicks, listRunningIds } = createScheduler(500, (tenant) =>
    burstDetector.isBursting(tenant),
  );
  const burstDetector = new BurstDetector(clock, () => scheduler.resume());
  const runTicks = async () => {
    for (let round = 0; round < 8; round++) await flushTicks();
  };
  await addJobs(...others);
  for (let stored = 0; stored < size; stored++) burstDetector.recordMessage('noisy');
  await addJobs(...createJobs('noisy', 10, size));
  await runTicks();
  expect(listRunningIds()).toHaveLength(expectedRunningCount);
  await clock.advance(100);
  await runTicks();
  expect(listRunningIds()).toHaveLength(others.length + size);
});
