import { statSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type Database from 'better-sqlite3';
import { type DatabaseCallback, type Engine, runInSavepoint } from '../engine.ts';
import { isBusyError, SqliteConnection } from './connection.ts';
import { SnapshotThreadPool } from './snapshot-pool.ts';

export const LOCK_TIMEOUT_MS = 5000;
export const LOCK_RETRY_DELAY_MS = 2;
/** SQLite cannot reuse its write-ahead log while snapshots overlap, so past this size a new one waits for the others. */
const MAX_WAL_BYTES = 64 * 1024 * 1024;
const SNAPSHOT_DRAIN_TIMEOUT_MS = 5000;

interface PendingWrite {
  work: DatabaseCallback<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  deadline: number;
  /** Set once another write's failure has rolled this one back. */
  usesSavepoint: boolean;
}

/**
 * Uses one connection, and commits all writes of one tick as a batch. A savepoint copies every page that its write
 * changes, so writes run in savepoints only after a failure in their batch.
 */
export class SqliteEngine implements Engine {
  readonly dialect = 'sqlite';
  readonly unknownCommitCount = 0;
  readonly #connection: SqliteConnection;
  /** Undefined for an in-memory database, which no other connection can open. */
  readonly #snapshots: SnapshotThreadPool | undefined;
  /** A reader prevented the last `truncateWal`. */
  #isTruncationPending = false;
  #pendingWrites: PendingWrite[] = [];
  #isBatchScheduled = false;
  #activeReadCount = 0;
  #activeBatch: Promise<void> | undefined;

  constructor(database: Database.Database) {
    this.#connection = new SqliteConnection(database);
    if (!database.memory) {
      const workerData = { path: database.name, lockTimeoutMs: LOCK_TIMEOUT_MS };
      this.#snapshots = new SnapshotThreadPool(workerData, this.#connection.builder);
    }
  }

  async read<T>(work: DatabaseCallback<T>): Promise<T> {
    // The connection is shared, so a read inside a batch would see uncommitted rows.
    while (this.#activeBatch) await this.#activeBatch;
    const connection = this.#connection;
    try {
      // Outside a transaction, each statement acquires and releases the read lock. Overlapping reads share one
      // transaction.
      if (this.#activeReadCount++ === 0) await connection.execute('begin', []);
      return await work(connection);
    } finally {
      if (--this.#activeReadCount === 0 && !this.#activeBatch) connection.endReadTransaction();
    }
  }

  async readSnapshot<T>(work: DatabaseCallback<T>): Promise<T> {
    if (!this.#snapshots) return this.read(work);
    const { database } = this.#connection;
    if ((statSync(`${database.name}-wal`, { throwIfNoEntry: false })?.size ?? 0) > MAX_WAL_BYTES) {
      const timeout = delay(SNAPSHOT_DRAIN_TIMEOUT_MS, undefined, { ref: false });
      await Promise.race([this.#snapshots.waitForActiveReads(), timeout]);
      await this.truncateWal().catch(() => {});
    }
    try {
      return await this.#snapshots.read(work);
    } finally {
      if (this.#isTruncationPending) await this.truncateWal().catch(() => {});
    }
  }

  write<T>(work: DatabaseCallback<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#pendingWrites.push({
        work,
        resolve,
        reject,
        deadline: performance.now() + LOCK_TIMEOUT_MS,
        usesSavepoint: false,
      });
      this.#scheduleBatch(setImmediate);
    });
  }

  listen(listener: (signal: string) => void): void {
    this.#connection.listener = listener;
  }

  async truncateWal(): Promise<void> {
    while (this.#activeBatch) await this.#activeBatch;
    this.#connection.endReadTransaction();
    const [result] = await this.#connection.execute('pragma wal_checkpoint(truncate)', []);
    this.#isTruncationPending = (result as { busy: number }).busy === 1;
  }

  async close(): Promise<void> {
    await this.#snapshots?.close();
    while (this.#isBatchScheduled) await delay(LOCK_RETRY_DELAY_MS);
    this.#connection.database.close();
  }

  #scheduleBatch(defer: (callback: () => void) => unknown): void {
    if (this.#isBatchScheduled || this.#pendingWrites.length === 0) return;
    this.#isBatchScheduled = true;
    defer(() => {
      this.#activeBatch = this.#commitBatch().then((locked) => {
        this.#activeBatch = undefined;
        this.#isBatchScheduled = false;
        this.#scheduleBatch(locked ? (callback) => setTimeout(callback, LOCK_RETRY_DELAY_MS) : setImmediate);
      });
    });
  }

  /**
   * Resolves to true if another process holds the write lock. The caller then retries on a timer, since SQLite's busy
   * timeout would block the event loop.
   */
  async #commitBatch(): Promise<boolean> {
    const connection = this.#connection;
    try {
      connection.endReadTransaction();
      await connection.execute('begin immediate', []);
    } catch (error) {
      const locked = error instanceof Error && isBusyError(error.cause);
      const mustReject = (write: PendingWrite): boolean => !locked || write.deadline <= now;
      const now = performance.now();
      for (const write of this.#pendingWrites.filter(mustReject)) write.reject(error);
      this.#pendingWrites = this.#pendingWrites.filter((write) => !mustReject(write));
      return locked;
    }
    const batch = this.#pendingWrites;
    this.#pendingWrites = [];
    const settlements: Array<() => void> = [];
    connection.inBatch = true;
    try {
      for (const write of batch) {
        try {
          const result = await (write.usesSavepoint ? runInSavepoint(connection, write.work) : write.work(connection));
          settlements.push(() => write.resolve(result));
        } catch (error) {
          if (write.usesSavepoint && connection.database.inTransaction) {
            settlements.push(() => write.reject(error));
            continue;
          }
          // The failure rolls back the whole batch, so the other writes run again.
          await connection.rollback();
          write.reject(error);
          const otherWrites = batch
            .filter((other) => other !== write)
            .map((other) => ({ ...other, usesSavepoint: true }));
          this.#pendingWrites = [...otherWrites, ...this.#pendingWrites];
          return false;
        }
      }
      await connection.execute('commit', []);
      for (const settle of settlements) settle();
    } catch (error) {
      await connection.rollback();
      for (const write of batch) write.reject(error);
    } finally {
      connection.inBatch = false;
    }
    return false;
  }
}
