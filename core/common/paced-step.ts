import { setTimeout as delay } from 'node:timers/promises';

/** Long enough for another process to acquire SQLite's write lock. */
const MIN_PAUSE_MS = 5;
const MAX_PAUSE_MS = 100;

/** Runs one step of a long job, and then pauses for as long, which leaves half of the store's capacity to other work. */
export async function runPacedStep<T>(runStep: () => Promise<T>): Promise<T> {
  const startedAt = performance.now();
  const result = await runStep();
  await delay(Math.min(Math.max(performance.now() - startedAt, MIN_PAUSE_MS), MAX_PAUSE_MS));
  return result;
}
