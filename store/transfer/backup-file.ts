import Database from 'better-sqlite3';
import { IncompatibleStoreError } from '../engine.ts';
import { type BackupManifest, decodeBackupManifest, encodeBackupManifest } from '../formats/codecs.ts';
import { getSqliteErrorCode } from '../sqlite/connection.ts';
import {
  assertSameChecksums,
  computeTableChecksums,
  findDifferingTable,
  type ProgressCallback,
  type TableChecksums,
  TransferError,
} from './checksum.ts';
import { listTables, MANIFEST_TABLE, NODE_TABLES, readSqlite, withDatabase } from './sqlite-file.ts';

const openReadOnly = (path: string): Database.Database => new Database(path, { readonly: true, fileMustExist: true });

/** Writes a consistent snapshot of `path` to `tempPath`, without free pages. It does not block writers. */
export function dumpSqlite(path: string, tempPath: string): Promise<void> {
  return withDatabase(
    new Database(path, { fileMustExist: true }),
    (store) => void store.prepare('vacuum into ?').run(tempPath),
  );
}

function verifyAndChecksumTables(database: Database.Database, progress: ProgressCallback): Promise<TableChecksums> {
  const integrityResult = database.pragma('integrity_check(1)', { simple: true });
  if (integrityResult !== 'ok') throw new Database.SqliteError(String(integrityResult), 'SQLITE_CORRUPT');
  const tables = listTables(database).filter(({ name }) => name !== MANIFEST_TABLE);
  return computeTableChecksums(tables, (table) => readSqlite(database, table), progress);
}

/**
 * Turns a dump into a backup by adding a manifest. `expected` has the source's checksums, if the dump was copied row by
 * row.
 */
export function writeManifest(
  tempPath: string,
  takenAt: Date,
  expected: TableChecksums,
  progress: ProgressCallback,
): Promise<void> {
  return withDatabase(new Database(tempPath), async (database) => {
    // Without a write-ahead log the backup is a single file, which can be opened on a read-only disk.
    database.pragma('journal_mode = delete');
    for (const table of NODE_TABLES) database.exec(`delete from ${table}`);
    const tables = await verifyAndChecksumTables(database, progress);
    assertSameChecksums(expected, tables);
    database.exec(`drop table if exists ${MANIFEST_TABLE}; create table ${MANIFEST_TABLE} (json text not null)`);
    database
      .prepare(`insert into ${MANIFEST_TABLE} values (?)`)
      .run(encodeBackupManifest({ takenAt: takenAt.toISOString(), tables }));
  });
}

function readManifest(database: Database.Database): BackupManifest {
  const names = listTables(database).map(({ name }) => name);
  if (!names.includes(MANIFEST_TABLE)) {
    const problem = names.includes('memberships') ? "is a store's own file, not a backup" : 'is not a Foyer backup';
    throw new TransferError('bad_backup', `The file ${problem}`);
  }
  const json = database.prepare<[], string>(`select json from ${MANIFEST_TABLE}`).pluck().get();
  try {
    return decodeBackupManifest(json ?? '');
  } catch (cause) {
    if (cause instanceof IncompatibleStoreError) throw new TransferError('bad_backup', cause.message);
    throw new TransferError('bad_backup', 'The backup is damaged: its manifest cannot be read');
  }
}

export async function isBackup(path: string): Promise<boolean> {
  try {
    await withDatabase(openReadOnly(path), readManifest);
    return true;
  } catch {
    return false;
  }
}

/** Verifies a copy of a backup against its manifest, and drops the manifest table. Returns the time of the backup. */
export async function verifyAndRemoveManifest(tempPath: string, progress: ProgressCallback): Promise<string> {
  try {
    return await withDatabase(new Database(tempPath), async (database) => {
      const { takenAt, tables } = readManifest(database);
      const table = findDifferingTable(tables, await verifyAndChecksumTables(database, progress));
      if (table) throw new TransferError('bad_backup', `The backup is damaged: the table ${table} fails its checksum`);
      database.exec(`drop table ${MANIFEST_TABLE}`);
      return takenAt;
    });
  } catch (cause) {
    if (getSqliteErrorCode(cause) === 'SQLITE_NOTADB')
      throw new TransferError('bad_backup', 'The file is not a Foyer backup');
    if (!getSqliteErrorCode(cause).startsWith('SQLITE_CORRUPT')) throw cause;
    throw new TransferError('bad_backup', 'The backup is damaged', { cause });
  }
}
