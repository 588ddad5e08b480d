import type { Clock } from '../common/clock.ts';

/** Platforms deliver a backlog in batches of about a hundred. */
const BURST_THRESHOLD = 64;
/** Longer than the wait for the next batch. */
const BURST_TIMEOUT_MS = 100;

/** Detects tenants whose backlog is still arriving. On a shared account, it delays the ingestion of other tenants' messages. */
export class BurstDetector {
  readonly #clock: Clock;
  readonly #onBurstEnd: () => void;
  /** By tenant, for the current event-loop iteration. */
  readonly #messageCounts = new Map<string, number>();
  /** By tenant: the function that cancels the burst's timer. */
  readonly #activeBursts = new Map<string, () => void>();

  constructor(clock: Clock, onBurstEnd: () => void) {
    this.#clock = clock;
    this.#onBurstEnd = onBurstEnd;
  }

  isBursting(tenant: string): boolean {
    return this.#activeBursts.has(tenant);
  }

  /** Counts one stored message. */
  recordMessage(tenant: string): void {
    if (this.#messageCounts.size === 0) setImmediate(() => this.#messageCounts.clear());
    const messageCount = (this.#messageCounts.get(tenant) ?? 0) + 1;
    this.#messageCounts.set(tenant, messageCount);
    if (messageCount !== BURST_THRESHOLD) return;
    this.#activeBursts.get(tenant)?.();
    const cancelTimer = this.#clock.after(BURST_TIMEOUT_MS, () => {
      this.#activeBursts.delete(tenant);
      this.#onBurstEnd();
    });
    this.#activeBursts.set(tenant, cancelTimer);
  }
}
