// The entry point of a worker thread that runs statements on its own read-only connection.
import { parentPort, workerData } from 'node:worker_threads';
import Database from 'better-sqlite3';
import { estimateRowSize, MAX_BATCH_ROWS, MAX_BATCH_SIZE } from '../row-batch.ts';

export interface SnapshotWorkerData {
  path: string;
  lockTimeoutMs: number;
}

export type SnapshotRequest =
  | { type: 'begin' | 'end' | 'close' }
  | { type: 'query'; cursorId: number; sql: string; parameters: readonly unknown[] }
  | { type: 'fetch'; cursorId: number };

export interface RowBatch {
  rows: unknown[];
  isLast: boolean;
}

/** Structured cloning would drop an error's `code`. */
export type SnapshotResponse = RowBatch | { code: string | undefined; message: string };

const EMPTY_BATCH: RowBatch = { rows: [], isLast: true };
const { path, lockTimeoutMs } = workerData as SnapshotWorkerData;
const cursors = new Map<number, IterableIterator<object>>();
let database: Database.Database | undefined;

/** `temp_store` keeps its default, so that a large sort spills to a temporary file. */
function getDatabase(): Database.Database {
  database ??= new Database(path, { readonly: true, timeout: lockTimeoutMs });
  return database;
}

function fetchBatch(cursorId: number): RowBatch {
  const cursor = cursors.get(cursorId);
  if (!cursor) throw new Error(`Cursor ${cursorId} is closed`);
  const rows: object[] = [];
  for (let size = 0; rows.length < MAX_BATCH_ROWS && size < MAX_BATCH_SIZE; ) {
    const { done, value } = cursor.next();
    if (done) {
      cursors.delete(cursorId);
      return { rows, isLast: true };
    }
    rows.push(value);
    size += estimateRowSize(value);
  }
  return { rows, isLast: false };
}

function handleRequest(request: SnapshotRequest): RowBatch {
  switch (request.type) {
    case 'begin':
      // The snapshot starts at the first read, not at BEGIN.
      getDatabase().exec('begin; select 1 from sqlite_master limit 1');
      return EMPTY_BATCH;
    case 'query': {
      const statement = getDatabase().prepare<unknown[], object>(request.sql);
      if (!statement.readonly) throw new Error('A snapshot is read-only');
      cursors.set(request.cursorId, statement.iterate(...request.parameters));
      return fetchBatch(request.cursorId);
    }
    case 'fetch':
      return fetchBatch(request.cursorId);
    case 'end':
      for (const cursor of cursors.values()) cursor.return?.();
      cursors.clear();
      if (database?.inTransaction) database.exec('rollback');
      return EMPTY_BATCH;
    case 'close':
      database?.close();
      return EMPTY_BATCH;
  }
}

function buildResponse(request: SnapshotRequest): SnapshotResponse {
  try {
    return handleRequest(request);
  } catch (error) {
    return { code: error instanceof Database.SqliteError ? error.code : undefined, message: (error as Error).message };
  }
}

parentPort?.on('message', (request: SnapshotRequest) => parentPort?.postMessage(buildResponse(request)));
