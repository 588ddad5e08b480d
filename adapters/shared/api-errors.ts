import { computeBackoffMs } from '../../core/common/clock.ts';
import { SendError } from '../../core/contracts/outbound.ts';

/** The delay after a rate-limit response that specifies none. */
export const DEFAULT_RETRY_AFTER_SECONDS = 5;

/** Returns the delay that the platform requested, or `undefined` if `error` is not a rate-limit error. */
export function getRetryAfterMs(error: unknown): number | undefined {
  return error instanceof SendError && error.failure.kind === 'rate-limited' ? error.failure.retryAfterMs : undefined;
}

/** The delay before the next attempt to fetch or store inbound events, after `failureCount` consecutive failures. */
export function getRetryDelayMs(error: unknown, failureCount: number): number {
  return getRetryAfterMs(error) ?? computeBackoffMs(failureCount, 100, 10_000);
}

/** Returns a `catch` handler that resolves to `undefined` for an expected error and rethrows any other. */
export function ignoreErrorIf(isExpected: (error: unknown) => boolean): (error: unknown) => undefined {
  return (error) => {
    if (!isExpected(error)) throw error;
    return undefined;
  };
}
