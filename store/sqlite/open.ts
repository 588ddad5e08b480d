import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { type Engine, IncompatibleStoreError } from '../engine.ts';
import { applyMigrations, listPendingMigrations } from '../migrate.ts';
import { isBusyError } from './connection.ts';
import { LOCK_RETRY_DELAY_MS, LOCK_TIMEOUT_MS, SqliteEngine } from './engine.ts';

function openFile(path: string): Database.Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // SQLite would create the file world-readable. Its `-wal` and `-shm` files inherit this mode.
  closeSync(openSync(path, 'a', 0o600));
  return new Database(path, { timeout: LOCK_TIMEOUT_MS });
}

/** Retries, because when two processes open a new file at once SQLite fails one of them without waiting. */
async function switchToWal(database: Database.Database): Promise<void> {
  for (const deadline = performance.now() + LOCK_TIMEOUT_MS; ; await delay(LOCK_RETRY_DELAY_MS)) {
    try {
      return void database.pragma('journal_mode = wal');
    } catch (error) {
      if (!isBusyError(error) || performance.now() > deadline) throw error;
    }
  }
}

async function prepareDatabase(engine: Engine, database: Database.Database): Promise<void> {
  const tables = database.prepare("select name from sqlite_master where type = 'table'").pluck().all();
  if (tables.length > 0 && !tables.includes('migrations'))
    throw new IncompatibleStoreError(
      `SQLite database ${database.name} has no migrations table, so it is not a Foyer store`,
    );
  // Checked before any pragma, because switching to WAL already writes to the file.
  const needsMigration = tables.length === 0 || (await engine.read(listPendingMigrations)).length > 0;
  await switchToWal(database);
  for (const pragma of ['synchronous = full', 'secure_delete = on', 'temp_store = memory']) {
    database.pragma(pragma);
  }
  if (needsMigration) await engine.write((connection) => applyMigrations(connection, 'sqlite'));
  database.pragma('busy_timeout = 0');
}

/** Opens and migrates the file at `path`, or an in-memory database if `path` is undefined. */
export async function openSqlite(path: string | undefined): Promise<Engine> {
  const database = path === undefined ? new Database(':memory:') : openFile(path);
  const engine = new SqliteEngine(database);
  try {
    await prepareDatabase(engine, database);
    return engine;
  } catch (error) {
    database.close();
    throw error;
  }
}
