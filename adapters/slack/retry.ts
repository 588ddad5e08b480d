import { type Clock, sleep } from '../../core/common/clock.ts';

const MAX_ATTEMPT_COUNT = 5;

interface RetryOptions {
  clock: Clock;
  signal: AbortSignal;
  /** Returns the delay before the next attempt, or `undefined` if `error` is final. */
  getDelayMs(error: unknown, failureCount: number): number | undefined;
}

/** Rejects with the last error after `MAX_ATTEMPT_COUNT` attempts, or once `signal` aborts. */
export async function retryCall<T>({ clock, signal, getDelayMs }: RetryOptions, call: () => Promise<T>): Promise<T> {
  for (let attemptCount = 1; ; attemptCount++) {
    try {
      return await call();
    } catch (error) {
      const delayMs = attemptCount < MAX_ATTEMPT_COUNT ? getDelayMs(error, attemptCount) : undefined;
      if (delayMs === undefined) throw error;
      await sleep(clock, delayMs, signal);
      if (signal.aborted) throw error;
    }
  }
}
