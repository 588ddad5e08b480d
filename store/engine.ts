import type { Connection } from './query.ts';

/** A transient failure: the database is locked, full or unreachable. The caller may retry. */
export class StoreUnavailableError extends Error {
  override readonly name = 'StoreUnavailableError';
}

/** The connection failed during the commit, so the write may or may not be durable. */
export class CommitOutcomeUnknownError extends StoreUnavailableError {}

/** Rolls back the transaction, which runs again after `prepare` resolves. Code that catches it must rethrow it. */
export class TransactionRestart extends StoreUnavailableError {
  readonly prepare: () => Promise<void>;

  constructor(prepare: () => Promise<void>) {
    super('The transaction must restart');
    this.prepare = prepare;
  }
}

/** This build cannot use the database or a value in it. Retrying does not help. */
export class IncompatibleStoreError extends Error {
  override readonly name = 'IncompatibleStoreError';
}

/** May be run more than once, and must await nothing except its own statements. */
export type DatabaseCallback<T> = (connection: Connection) => Promise<T>;

/** The operations that differ between SQLite and Postgres. The repositories are shared. */
export interface Engine {
  readonly dialect: 'sqlite' | 'postgres';
  /** The number of commits whose outcome is unknown. Their `afterCommit` callbacks never ran. */
  readonly unknownCommitCount: number;
  read<T>(work: DatabaseCallback<T>): Promise<T>;
  /** Runs `work` on a read-only snapshot, without using the event loop or the connections of `read` and `write`. */
  readSnapshot<T>(work: DatabaseCallback<T>): Promise<T>;
  /** Runs `work` atomically. Its changes are durable once the promise resolves. */
  write<T>(work: DatabaseCallback<T>): Promise<T>;
  /** Runs `work` in autocommit mode on a connection outside the pool. Absent if the engine has no pool. */
  runOnReservedConnection?<T>(work: DatabaseCallback<T>): Promise<T>;
  /** Subscribes to `Connection.publishSignal` in all processes. Delivery is best-effort. */
  listen(listener: (signal: string) => void): void;
  /** Removes copies of deleted rows from the write-ahead log, where the engine supports it. */
  truncateWal(): Promise<void>;
  close(): Promise<void>;
}

/** Runs `work` in a savepoint of the open transaction, so that a failure rolls back only its own changes. */
export async function runInSavepoint<T>(connection: Connection, work: DatabaseCallback<T>): Promise<T> {
  await connection.execute('savepoint work', []);
  try {
    const result = await work(connection);
    await connection.execute('release work', []);
    return result;
  } catch (error) {
    // On a full disk SQLite may have rolled back the whole transaction, including the savepoint.
    await connection
      .execute('rollback to work', [])
      .then(() => connection.execute('release work', []))
      .catch(() => {});
    throw error;
  }
}
