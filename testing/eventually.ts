import { setTimeout as delay } from 'node:timers/promises';

/** Calls `check` until it stops throwing, and returns what it returned. At the deadline, throws its last error. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 30_000): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await delay(10);
    }
  }
}
