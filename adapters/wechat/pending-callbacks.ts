import { type Clock, getMonotonicTime, sleep } from '../../core/common/clock.ts';

/** WeChat attempts a callback up to three times, 5 seconds apart, until it gets a response. */
export const MAX_CALLBACK_ATTEMPTS = 3;
export const CALLBACK_TIMEOUT_MS = 5000;

/** The attempts of one callback, and the single passive reply that one of them can return. */
export class PendingCallback {
  attemptCount = 0;
  /** Retained, so that it can be returned again if the response was lost. */
  reply: string | undefined;
  readonly #clock: Clock;
  #offeredReply: { text: string; settle(accepted: boolean): void } | undefined;
  #changeController = new AbortController();
  #hasEnded = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Resolves with whether an attempt returned `text`. Between attempts, it waits for the next one. */
  offerReply(text: string): Promise<boolean> {
    if (this.#hasEnded || this.#offeredReply) return Promise.resolve(false);
    return new Promise((settle) => {
      this.#offeredReply = { text, settle };
      this.#changeController.abort();
    });
  }

  /** Waits for the reply until the monotonic time `deadline`, or until `disconnectSignal` aborts. */
  async waitForReply(deadline: number, disconnectSignal: AbortSignal): Promise<string | undefined> {
    await sleep(
      this.#clock,
      deadline - getMonotonicTime(this.#clock),
      AbortSignal.any([disconnectSignal, this.#changeController.signal]),
    );
    if (this.#offeredReply && !disconnectSignal.aborted) {
      this.reply = this.#offeredReply.text;
      this.#offeredReply.settle(true);
      this.end();
    }
    return this.reply;
  }

  end(): void {
    this.#hasEnded = true;
    this.#offeredReply?.settle(false);
    this.#offeredReply = undefined;
    this.#changeController.abort();
  }
}

/** The callbacks that can still return a passive reply, by message key. */
export class PendingCallbackRegistry {
  readonly #clock: Clock;
  readonly #entries = new Map<string, { callback: PendingCallback; cancelExpiry(): void }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Records an attempt, and creates the entry on the first. */
  recordAttempt(key: string): PendingCallback {
    let entry = this.#entries.get(key);
    if (!entry) {
      const cancelExpiry = this.#clock.after((MAX_CALLBACK_ATTEMPTS + 1) * CALLBACK_TIMEOUT_MS, () =>
        this.#removeEntry(key),
      );
      entry = { callback: new PendingCallback(this.#clock), cancelExpiry };
      this.#entries.set(key, entry);
    }
    entry.callback.attemptCount++;
    return entry.callback;
  }

  async offerReply(key: string, text: string): Promise<boolean> {
    return this.#entries.get(key)?.callback.offerReply(text) ?? false;
  }

  endAll(): void {
    for (const key of this.#entries.keys()) this.#removeEntry(key);
  }

  #removeEntry(key: string): void {
    const entry = this.#entries.get(key);
    entry?.cancelExpiry();
    entry?.callback.end();
    this.#entries.delete(key);
  }
}
