import { type Clock, sleep } from '../../core/common/clock.ts';
import type { Log } from '../../core/common/log.ts';
import type { AdapterHost, KnownChat } from '../../core/contracts/adapter.ts';
import type { InboundEvent, InboundMessage } from '../../core/contracts/inbound.ts';
import { getRetryDelayMs } from '../shared/api-errors.ts';
import { MAX_BUFFERED_EVENTS, STORE_BATCH_SIZE } from '../shared/inbound-buffer.ts';
import { BackfillCursors } from './backfill-cursors.ts';
import { compareSnowflakes, createSnowflake } from './ids.ts';
import type { DiscordMessageReader, MessageEvent } from './message-reader.ts';

/** Shorter than core's deduplication window, so that a backfilled message is not answered twice. */
const BACKFILL_WINDOW_MS = 3 * 86_400_000;
/** Leaves most of the bot's 50 requests a second for replies. */
const BACKFILL_INTERVAL_MS = 100;

interface DiscordConnection {
  host: AdapterHost;
  reader: DiscordMessageReader;
  signal: AbortSignal;
}

/** One chat's events that are not yet stored. */
interface ChatBuffer {
  /** The backfill cursor. Backfill runs first: storing a newer message would hide the gap permanently. */
  backfillAfterId?: string;
  events: (MessageEvent | InboundMessage)[];
  /** Discarded messages, which advance the stored cursor once the buffer is empty. */
  skipped?: { lastId: string; count: number };
  pendingDrain?: Promise<void>;
}

/** Stores each chat's events in order. Discord never redelivers, so they are buffered across logins until stored. */
export class DiscordUpdateHandler {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #buffers = new Map<string, ChatBuffer>();
  readonly #cursors: BackfillCursors;
  #eventCount = 0;
  #connection: DiscordConnection | undefined;

  constructor(clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
    this.#cursors = new BackfillCursors(log);
  }

  get isFull(): boolean {
    return this.#eventCount >= MAX_BUFFERED_EVENTS;
  }

  /** Call before `open`, so that no live event is stored ahead of its chat's missed messages. */
  markGaps(chats: readonly KnownChat[]): void {
    const oldestId = createSnowflake(this.#clock.now() - BACKFILL_WINDOW_MS);
    // A chat is listed once for each of its sessions, the latest first.
    for (const { chatId, lastMessageId } of chats) {
      this.#getBuffer(chatId).backfillAfterId ??=
        compareSnowflakes(lastMessageId, oldestId) > 0 ? lastMessageId : oldestId;
    }
  }

  add(chatId: string, event: MessageEvent | InboundMessage): void {
    this.#getBuffer(chatId).events.push(event);
    this.#eventCount++;
    this.#startDrain(chatId);
  }

  /** Records that the chat's latest message needs no storing. */
  skipMessage(chatId: string, lastId: string): void {
    const buffer = this.#buffers.get(chatId);
    if (buffer) buffer.skipped = { lastId, count: (buffer.skipped?.count ?? 0) + 1 };
    else if (this.#connection) this.#cursors.advanceCursor(this.#connection.host, chatId, lastId, 1);
  }

  /** Starts storing. Chats with buffered events start immediately, and the others one per `BACKFILL_INTERVAL_MS`. */
  async open(connection: DiscordConnection): Promise<void> {
    this.#connection = connection;
    for (const [chatId, { events }] of this.#buffers) if (events.length > 0) this.#startDrain(chatId);
    for (const chatId of [...this.#buffers.keys()]) {
      if (connection.signal.aborted) return;
      this.#startDrain(chatId);
      await sleep(this.#clock, BACKFILL_INTERVAL_MS, connection.signal);
    }
  }

  /** Call after aborting the connection's signal. Stores buffered events without further retries. */
  async close(): Promise<void> {
    const host = this.#connection?.host;
    this.#connection = undefined;
    await Promise.all([...this.#buffers.values()].map(({ pendingDrain }) => pendingDrain));
    if (host) await this.#cursors.saveCursors(host);
  }

  #getBuffer(chatId: string): ChatBuffer {
    const buffer = this.#buffers.get(chatId) ?? { events: [] };
    this.#buffers.set(chatId, buffer);
    return buffer;
  }

  #startDrain(chatId: string): void {
    const buffer = this.#buffers.get(chatId);
    if (buffer && this.#connection) buffer.pendingDrain ??= this.#drain(chatId, buffer, this.#connection);
  }

  async #drain(chatId: string, buffer: ChatBuffer, connection: DiscordConnection): Promise<void> {
    let failureCount = 0;
    while (buffer.backfillAfterId !== undefined || buffer.events.length > 0) {
      try {
        await this.#storeNextBatch(chatId, buffer, connection);
        failureCount = 0;
      } catch (error) {
        if (connection.signal.aborted) {
          buffer.pendingDrain = undefined;
          return;
        }
        this.#log.warn({ error }, 'Discord messages are not stored yet, and will be tried again');
        await sleep(this.#clock, getRetryDelayMs(error, ++failureCount), connection.signal);
      }
    }
    this.#buffers.delete(chatId);
    if (buffer.skipped)
      this.#cursors.advanceCursor(connection.host, chatId, buffer.skipped.lastId, buffer.skipped.count);
  }

  async #storeNextBatch(chatId: string, buffer: ChatBuffer, { host, reader }: DiscordConnection): Promise<void> {
    if (buffer.backfillAfterId !== undefined) {
      const { events, ids, next } = await reader.fetchMissedMessages(chatId, buffer.backfillAfterId);
      if (events.length > 0) await host.receive(events);
      const lastId = ids.at(-1);
      if (lastId) this.#cursors.advanceCursor(host, chatId, lastId, ids.length - events.length);
      buffer.backfillAfterId = next;
      return;
    }
    const batch = buffer.events.slice(0, STORE_BATCH_SIZE);
    const events: InboundEvent[] = [];
    for (const event of batch)
      events.push(...(event.type === 'message' ? [event] : await reader.translateLiveEvent(event)));
    await host.receive(events);
    buffer.events.splice(0, batch.length);
    this.#eventCount -= batch.length;
  }
}
