import { type Clock, sleep } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { Log } from '../../core/common/log.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { InboundMessage } from '../../core/contracts/inbound.ts';
import { getRetryDelayMs } from './api-errors.ts';

export const MAX_BUFFERED_EVENTS = 10_000;
export const STORE_BATCH_SIZE = 100;

interface InboundBufferDependencies {
  clock: Clock;
  log: Log;
}

export interface BufferedEvent {
  /** `undefined` for an event that is not a message. A promise must not reject. */
  message: InboundMessage | undefined | Promise<InboundMessage | undefined>;
  /** Called once this event and all earlier ones are stored. */
  onStored?(): void;
}

/**
 * Stores messages in arrival order. If `host.receive` fails, they stay in memory, across connections, and are retried.
 */
export class InboundBuffer {
  readonly #dependencies: InboundBufferDependencies;
  readonly #events: BufferedEvent[] = [];
  #host: AdapterHost | undefined;
  /** Interrupts the delay between attempts. */
  #closeController = new AbortController();
  #pendingDrain: Promise<void> | undefined;

  constructor(dependencies: InboundBufferDependencies) {
    this.#dependencies = dependencies;
  }

  /** Stores through `host` until `close`. */
  open(host: AdapterHost): void {
    this.#host = host;
    this.#closeController = new AbortController();
    this.#startDrain();
  }

  /** Throws if `MAX_BUFFERED_EVENTS` events are already buffered. */
  add(event: BufferedEvent): void {
    if (this.#events.length >= MAX_BUFFERED_EVENTS) {
      throw new FoyerError(
        'backlog_full',
        `${MAX_BUFFERED_EVENTS} messages are waiting to be stored, so the inbound buffer is full`,
      );
    }
    this.#events.push(event);
    this.#startDrain();
  }

  /** Makes one more attempt to store buffered events. If it fails, they are kept for the next `open`. */
  async close(): Promise<void> {
    this.#host = undefined;
    this.#closeController.abort();
    await this.#pendingDrain;
  }

  #startDrain(): void {
    if (this.#host && this.#events.length > 0) this.#pendingDrain ??= this.#drain(this.#host);
  }

  async #drain(host: AdapterHost): Promise<void> {
    const { clock, log } = this.#dependencies;
    let failureCount = 0;
    while (this.#events.length > 0) {
      const batch = this.#events.slice(0, STORE_BATCH_SIZE);
      try {
        const messages = await Promise.all(batch.map(({ message }) => message));
        await host.receive(messages.filter((message) => message !== undefined));
        this.#events.splice(0, batch.length);
        for (const event of batch) event.onStored?.();
        failureCount = 0;
      } catch (error) {
        log.warn(
          { error, bufferedCount: this.#events.length },
          'could not store inbound messages; they stay buffered in memory',
        );
        if (!this.#host) break;
        await sleep(clock, getRetryDelayMs(error, ++failureCount), this.#closeController.signal);
      }
    }
    this.#pendingDrain = undefined;
  }
}
