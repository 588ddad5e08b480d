import pLimit, { type LimitFunction } from 'p-limit';

/** Each running snapshot uses a worker thread on SQLite, and a connection on Postgres. */
export const MAX_CONCURRENT_SNAPSHOTS = 3;
export const MAX_SNAPSHOTS_PER_KEY = 32;

/** `MAX_SNAPSHOTS_PER_KEY` snapshot reads with the same key are already running or waiting. */
export class SnapshotQueueFullError extends Error {
  override readonly name = 'SnapshotQueueFullError';
}

/** Runs one snapshot read at a time for each key. Keys get the free slots in rotation. */
export class SnapshotQueue {
  readonly #limitConcurrency = pLimit(MAX_CONCURRENT_SNAPSHOTS);
  readonly #queuesByKey = new Map<string, { limit: LimitFunction; size: number }>();

  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const queue = this.#queuesByKey.getOrInsertComputed(key, () => ({ limit: pLimit(1), size: 0 }));
    if (queue.size >= MAX_SNAPSHOTS_PER_KEY)
      throw new SnapshotQueueFullError(`${MAX_SNAPSHOTS_PER_KEY} snapshot reads are already queued for this key`);
    queue.size++;
    try {
      // A key has at most one entry in the shared queue, and its next read joins at the end.
      return await queue.limit(() => this.#limitConcurrency(work));
    } finally {
      if (--queue.size === 0) this.#queuesByKey.delete(key);
    }
  }
}
