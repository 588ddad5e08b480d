import type { Log } from '../../core/common/log.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import { createLruCache } from '../shared/cache.ts';
import { PAGE_SIZE } from './history.ts';
import { getSnowflakeTime } from './ids.ts';

export const MAX_BACKFILLED_CHATS = 5000;
/** Bounds the duration of a shutdown. */
const MAX_CURSORS_PER_SAVE = 200;

/**
 * Advances each chat's stored backfill cursor past messages that were not stored: once per `PAGE_SIZE` of them, and at
 * shutdown. After a crash, a backfill therefore rereads at most one page.
 */
export class BackfillCursors {
  readonly #log: Log;
  readonly #unsavedCursors = createLruCache<{ chatId: string; messageId: string; messageCount: number }>(
    MAX_BACKFILLED_CHATS,
  );
  #pendingSave: Promise<void> = Promise.resolve();
  #isSaveQueued = false;

  constructor(log: Log) {
    this.#log = log;
  }

  /** Every message of the chat up to `messageId` must be stored or discarded. */
  advanceCursor(host: AdapterHost, chatId: string, messageId: string, skippedCount: number): void {
    const messageCount = (this.#unsavedCursors.get(chatId)?.messageCount ?? 0) + skippedCount;
    this.#unsavedCursors.set(chatId, { chatId, messageId, messageCount });
    if (messageCount < PAGE_SIZE || this.#isSaveQueued) return;
    this.#isSaveQueued = true;
    void this.saveCursors(host, PAGE_SIZE);
  }

  /** Saves the cursors that skip at least `minMessageCount` messages. A failure only lengthens the next backfill. */
  saveCursors(host: AdapterHost, minMessageCount = 1): Promise<void> {
    this.#pendingSave = this.#pendingSave
      .then(async () => {
        this.#isSaveQueued = false;
        const cursors = [...this.#unsavedCursors.values()]
          .filter(({ messageCount }) => messageCount >= minMessageCount)
          .sort((a, b) => b.messageCount - a.messageCount)
          .slice(0, MAX_CURSORS_PER_SAVE);
        for (const { chatId } of cursors) this.#unsavedCursors.delete(chatId);
        for (const { chatId, messageId } of cursors)
          await host.saveChatCursor({ chatId, messageId, sentAt: getSnowflakeTime(messageId) });
      })
      .catch((error: unknown) => this.#log.warn({ error }, 'could not save the Discord backfill cursors'));
    return this.#pendingSave;
  }
}
