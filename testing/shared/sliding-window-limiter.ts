/** At most `count` calls that name `key` in any `perMs`. */
export interface RateLimit {
  key: string;
  count: number;
  perMs: number;
}

/** Tolerance for network jitter between evenly spaced requests. */
export const JITTER_MS = 100;

/** A mock platform's rate limiter. It shares no code with Foyer's limiter, which it tests. */
export class SlidingWindowLimiter {
  readonly #callTimes = new Map<string, number[]>();
  readonly #graceMs: number;

  /** A call may come `graceMs` early. */
  constructor(graceMs: number) {
    this.#graceMs = graceMs;
  }

  /** Counts a call and returns 0, or counts nothing and returns how many milliseconds early it is. */
  tryAcquire(limits: readonly RateLimit[], now: number): number {
    for (const { key, count, perMs } of limits) {
      const waitMs = (this.#callTimes.get(key)?.at(-count) ?? -Infinity) + perMs - this.#graceMs - now;
      if (waitMs > 0) return waitMs;
    }
    for (const { key, count } of limits)
      this.#callTimes.set(key, [...(this.#callTimes.get(key) ?? []), now].slice(-count));
    return 0;
  }
}
