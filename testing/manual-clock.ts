import type { Clock } from '../core/common/clock.ts';

/** A clock that only `advance` and `stepWallClock` move. */
export class ManualClock implements Clock {
  #monotonicTime = 1;
  #wallClockOffset: number;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  constructor(now: number = Date.now()) {
    this.#wallClockOffset = now - this.#monotonicTime;
  }

  now(): number {
    return this.#monotonicTime + this.#wallClockOffset;
  }

  monotonicNow(): number {
    return this.#monotonicTime;
  }

  /** Simulates a correction of the system clock: `now` changes by `ms`, which may be negative, and no timer fires. */
  stepWallClock(ms: number): void {
    this.#wallClockOffset += ms;
  }

  after(ms: number, callback: () => void): () => void {
    const timer = { at: this.#monotonicTime + ms, callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** The remaining delay of each pending timer, in milliseconds. */
  get waits(): number[] {
    return [...this.#timers].map((timer) => timer.at - this.#monotonicTime);
  }

  /** Advances by `ms`, and fires due timers in order. */
  advance(ms: number): void {
    const end = this.#monotonicTime + ms;
    for (;;) {
      const [next] = [...this.#timers].filter((timer) => timer.at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#monotonicTime = Math.max(this.#monotonicTime, next.at);
      next.callback();
    }
    this.#monotonicTime = end;
  }
}
