import { AsyncLocalStorage } from 'node:async_hooks';
import { FairSemaphore } from './fair-semaphore.ts';

const fairnessKey = new AsyncLocalStorage<string>();

/**
 * Counts the database connections that `work` uses against `key`, such as a tenant. The key only orders the wait for a
 * connection: it never selects or authorizes data.
 */
export function runWithFairnessKey<T>(key: string, work: () => T): T {
  return fairnessKey.run(key, work);
}

/**
 * Returns a function that waits for one of `connectionCount` permits, for at most `timeoutMs`. One key cannot take the
 * last fifth of them, and the key that holds the fewest is served first.
 */
export function createConnectionLimiter(connectionCount: number, timeoutMs: number): () => Promise<Disposable> {
  const limits = { capacity: connectionCount, capacityPerKey: connectionCount - Math.floor(connectionCount / 5) };
  const semaphore = new FairSemaphore(() => limits);
  return async () => {
    const key = fairnessKey.getStore() ?? '';
    return semaphore.tryAcquire(key) ?? semaphore.acquire(key, 1, AbortSignal.timeout(timeoutMs));
  };
}
