import Database from 'better-sqlite3';
import { getSqliteErrorCode } from '../sqlite/connection.ts';
import { quoteIdentifiers, type Row, type Table, TransferError } from './checksum.ts';

export const MANIFEST_TABLE = 'backup_manifest';
/** Tables that describe running processes, and so are not copied. */
export const NODE_TABLES = ['nodes', 'account_leases'];
/** Tables that each database maintains for itself. Triggers fill `storage_usage` as the rows are copied. */
const INTERNAL_TABLES = [
  'migrations',
  'storage_usage',
  'sqlite_sequence',
  'sqlite_stat1',
  'sqlite_stat4',
  MANIFEST_TABLE,
];
/** Tables that opening a store populates. Any manual change to them also writes an audit row. */
const SEEDED_TABLES = ['workspaces', 'meta'];

const MAX_BATCH_ROWS = 1000;
const MAX_BATCH_CHARACTERS = 2 ** 20;
/** Long enough for a management command to finish. */
const EXCLUSIVE_LOCK_TIMEOUT_MS = 1000;

export function listTables(database: Database.Database): Table[] {
  const names = database.prepare<[], string>("select name from sqlite_master where type = 'table' order by 1");
  const columns = database.prepare<[string], string>('select name from pragma_table_info(?) order by cid').pluck();
  return names
    .pluck()
    .all()
    .map((name) => ({ name, columns: columns.all(name) }));
}

/**
 * The tables that are copied between databases. The list always comes from SQLite, since a Postgres schema may contain
 * other programs' tables.
 */
export const listDataTables = (database: Database.Database): Table[] =>
  listTables(database).filter(({ name }) => !INTERNAL_TABLES.includes(name) && !NODE_TABLES.includes(name));

/** A query that returns a row if the store holds more than what opening it creates. */
export function buildHasDataQuery(tables: readonly Table[]): string {
  const used = tables.filter(({ name }) => !SEEDED_TABLES.includes(name));
  return `select 1 where false ${used.map(({ name }) => `or exists (select 1 from ${quoteIdentifiers(name)})`).join(' ')}`;
}

export function* readSqlite(database: Database.Database, { name, columns }: Table): Generator<Row[]> {
  const rows = database.prepare<[], Row>(`select ${quoteIdentifiers(...columns)} from ${quoteIdentifiers(name)}`).raw();
  let batch: Row[] = [];
  let characters = 0;
  for (const row of rows.iterate()) {
    batch.push(row);
    for (const value of row) if (typeof value === 'string') characters += value.length;
    if (batch.length < MAX_BATCH_ROWS && characters < MAX_BATCH_CHARACTERS) continue;
    yield batch;
    batch = [];
    characters = 0;
  }
  if (batch.length > 0) yield batch;
}

/** Opens `path` with an exclusive lock. Throws `TransferError` if another process has it open, even an idle one. */
export function openExclusively(path: string): Database.Database {
  const database = new Database(path, { fileMustExist: true, timeout: EXCLUSIVE_LOCK_TIMEOUT_MS });
  try {
    database.exec('pragma locking_mode = exclusive; begin exclusive; commit');
    return database;
  } catch (error) {
    database.close();
    if (!getSqliteErrorCode(error).startsWith('SQLITE_BUSY')) throw error;
    throw new TransferError('in_use', `A running server, or another program, has ${path} open`);
  }
}

/** Runs `work`, and then closes `database`. */
export async function withDatabase<T>(
  database: Database.Database,
  work: (database: Database.Database) => T | Promise<T>,
): Promise<T> {
  try {
    return await work(database);
  } finally {
    database.close();
  }
}

/** What the backup, restore and copy commands report about a store. */
export interface StoreSummary {
  rows: number;
  /** Unanswered messages and unsent replies. */
  queued: { messages: number; replies: number };
  /** The workspaces that have memories in a database of their own. */
  own_memory_workspaces: string[];
}

export function summarizeStore(database: Database.Database): StoreSummary {
  const countRows = (from: string): number => Number(database.prepare(`select count(*) from ${from}`).pluck().get());
  const externalMemorySql =
    'select workspace_id from workspaces where tenant in (select tenant from memory_holders) order by 1';
  return {
    rows: listDataTables(database).reduce((sum, { name }) => sum + countRows(quoteIdentifiers(name)), 0),
    queued: {
      messages: countRows("inbox where kind <> 'summary'"),
      replies: countRows("outbox where state <> 'failed'"),
    },
    own_memory_workspaces: database.prepare<[], string>(externalMemorySql).pluck().all(),
  };
}
