import { expect, test } from 'vitest';
import { systemClock } from '../../../core/common/clock.ts';
import { createConnectionLimiter, runWithFairnessKey } from '../../../core/common/fair-connections.ts';
import { PartitionedScheduler } from '../../../core/common/scheduler.ts';

test("one tenant's jobs leave database connections for another's", async () => {
  const acquirePermit = createConnectionLimiter(10, 60_000);
  const holders = [];
  const scheduler = new PartitionedScheduler({
    clock: systemClock,
    getConcurrencyLimit: () => 100,
    run: async ({ tenant }) =>
      void (await acquirePermit().then(
        () => holders.push(tenant),
        () => {},
      )),
  });
  for (let id = 0; id < 30; id++) scheduler.add({ id, tenant: 'acme', partitionKey: `acme ${id}` });
  await expect.poll(() => holders.length).toBeGreaterThanOrEqual(8);
  scheduler.add({ id: 30, tenant: 'beta', partitionKey: 'beta' });
  await expect.poll(() => holders).toEqual([...Array(8).fill('acme'), 'beta']);
});

test('the wait for a database connection times out', async () => {
  const acquirePermit = createConnectionLimiter(1, 1);
  using _permit = await runWithFairnessKey('acme', acquirePermit);
  await expect(acquirePermit()).rejects.toMatchObject({ name: 'TimeoutError' });
});
