import { setMaxListeners } from 'node:events';
import type { Clock } from './clock.ts';

/** Resolves when `work` does, or after `timeoutMs`. It does not cancel `work`. */
export function waitWithTimeout(clock: Clock, timeoutMs: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(timeoutMs, resolve);
    work.finally(cancel).then(() => resolve(), reject);
  });
}

/** Settles like `work`, or rejects with `signal.reason` as soon as `signal` aborts. It does not cancel `work`. */
export function raceAbortSignal<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

/**
 * Runs `work`, which may ignore its signal, and rejects as soon as `controller` aborts. Aborting `parentSignal` aborts
 * `controller`. It avoids `AbortSignal.any`, whose signal Node retains for as long as `work` leaves a listener on it.
 */
export async function runAbortable<T>(
  controller: AbortController,
  parentSignal: AbortSignal | undefined,
  work: () => T | Promise<T>,
): Promise<T> {
  parentSignal?.throwIfAborted();
  const forwardAbort = (): void => controller.abort(parentSignal?.reason);
  // All concurrent tool calls of a step listen on the same signal.
  if (parentSignal) setMaxListeners(0, parentSignal);
  parentSignal?.addEventListener('abort', forwardAbort);
  try {
    return await raceAbortSignal(work(), controller.signal);
  } finally {
    parentSignal?.removeEventListener('abort', forwardAbort);
  }
}

/**
 * An `AbortController` that aborts itself after `timeoutMs` on `clock`, or never if that is undefined. Declare it with
 * `using`, which cancels the timer. Code without an injected clock uses `AbortSignal.timeout`.
 */
export class TimeoutController extends AbortController implements Disposable {
  readonly #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, timeoutMs: number | undefined, createReason?: () => unknown) {
    super();
    if (timeoutMs !== undefined) this.#cancelTimer = clock.after(timeoutMs, () => this.abort(createReason?.()));
  }

  [Symbol.dispose](): void {
    this.#cancelTimer?.();
  }
}
