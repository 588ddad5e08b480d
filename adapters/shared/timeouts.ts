import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { runAbortable, TimeoutController } from '../../core/common/timeout.ts';

/** The timeout of a file download or upload. */
export const TRANSFER_TIMEOUT_MS = 120_000;
/** Platforms rotate WebSocket connections. An adapter reconnects after this uptime, and reports a failure before it. */
export const MIN_STABLE_CONNECTION_MS = 60_000;

export class RequestTimeoutError extends FoyerError {
  constructor(timeoutMs: number) {
    super('request_timeout', `no answer within ${timeoutMs / 1000} s`);
  }
}

/**
 * Rejects with a `RequestTimeoutError` after `timeoutMs`, or with the reason of `parentSignal` when it aborts.
 * Both abort the signal passed to `request`, and neither waits for `request` to settle.
 */
export async function runWithTimeout<T>(
  clock: Clock,
  timeoutMs: number,
  request: (signal: AbortSignal) => Promise<T>,
  parentSignal?: AbortSignal,
): Promise<T> {
  using controller = new TimeoutController(clock, timeoutMs, () => new RequestTimeoutError(timeoutMs));
  return await runAbortable(controller, parentSignal, () => request(controller.signal));
}
