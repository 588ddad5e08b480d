import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startCluster } from './cluster.ts';

/** Setting it also adds three faults, each of which lasts until a lease expires. */
const REQUESTED_MESSAGE_COUNT = Number(process.env.FOYER_DRILL_MESSAGES ?? 0);
const MESSAGE_COUNT = REQUESTED_MESSAGE_COUNT || 600;
const MAX_TAKEOVER_MS = 15_000;

test(`three nodes answer ${MESSAGE_COUNT} messages through kills, pauses and a Postgres crash`, {
  timeout: 900_000,
}, async () => {
  const {
    traffic,
    nodes,
    postgres,
    db,
    findLeaseHolder,
    startNode,
    killNode,
    pauseNode,
    measureTakeoverMs,
    allowDuplicateReplies,
  } = await startCluster(MESSAGE_COUNT);
  const findStandbyNode = () => nodes.find((node) => node !== findLeaseHolder());
  const takeoverMs = [];

  async function pauseHolderAndKillAnother() {
    const [paused, killed] = [findLeaseHolder(), findStandbyNode()];
    await pauseNode(paused);
    killNode(killed);
    takeoverMs.push(await measureTakeoverMs());
    await expect.poll(() => db.prepare('select count(*) from nodes').pluck().get(), { interval: 200 }).toBe(1);
    await startNode(nodes.indexOf(killed));
    paused.child.kill('SIGCONT');
    await expect.poll(() => paused.stderr).toContain('lost its lease');
  }
  async function killHolder() {
    const killed = findLeaseHolder();
    killNode(killed);
    takeoverMs.push(await measureTakeoverMs());
    await startNode(nodes.indexOf(killed));
  }
  const crashPostgres = (downMs) => async () => {
    postgres.crash();
    await delay(downMs);
    postgres.resume();
    allowDuplicateReplies();
  };
  /** Each fault's approximate duration in seconds, over which its share of the messages is sent. */
  const faults = [
    [14, pauseHolderAndKillAnother],
    [2, crashPostgres(300)],
    ...(REQUESTED_MESSAGE_COUNT
      ? [
          [16, killHolder],
          [18, crashPostgres(12_000)],
          [16, pauseHolderAndKillAnother],
        ]
      : []),
  ];

  const startedAt = performance.now();
  const totalSeconds = faults.reduce((sum, [seconds]) => sum + seconds, 0);
  for (const [seconds, injectFault] of faults) {
    const sending = traffic.sendMessages(Math.ceil((MESSAGE_COUNT * seconds) / totalSeconds), seconds * 1000);
    await delay(REQUESTED_MESSAGE_COUNT ? 3000 : 500);
    await Promise.all([sending, injectFault()]);
  }
  const countQueuedRows = () => db.prepare('select count(*) + (select count(*) from outbox) from inbox').pluck().get();
  await expect
    .poll(() => traffic.violations[0] ?? traffic.countUnanswered(), {
      timeout: 30_000 + MESSAGE_COUNT * 30,
      interval: 100,
    })
    .toBe(0);
  await expect.poll(countQueuedRows, { interval: 100 }).toBe(0);

  const { sentCount, duplicateCount, capped } = traffic;
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  if (REQUESTED_MESSAGE_COUNT)
    process.stdout.write(`${JSON.stringify({ sentCount, duplicateCount, capped, takeoverMs, seconds })}\n`);
  expect(traffic.violations).toEqual([]);
  expect(Math.max(...takeoverMs)).toBeLessThan(MAX_TAKEOVER_MS);
  // `spent` is the provider's count, which includes the calls of killed nodes.
  expect(capped.spent).toBeLessThanOrEqual(capped.budget);
  expect(capped.spent).toBeGreaterThan(capped.budget / 2);
  expect(nodes.map(({ child }) => child.exitCode)).toEqual([null, null, null]);
  await expect
    .poll(() => db.prepare('select sum(abs(held_tokens)) from spend').pluck().get(), { interval: 100 })
    .toBe(0);
});
