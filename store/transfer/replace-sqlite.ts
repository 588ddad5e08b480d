import { existsSync, linkSync, renameSync, rmSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { getSqliteErrorCode } from '../sqlite/connection.ts';
import { renameAtomically } from './atomic-file.ts';
import { TransferError } from './checksum.ts';
import { buildHasDataQuery, listDataTables, openExclusively } from './sqlite-file.ts';

/** SQLite would apply a leftover side file to the new database. */
const SIDE_FILE_SUFFIXES = ['-wal', '-shm', '-journal'];

/** Returns undefined if `read` finds the file corrupt, which is the usual reason for a restore. */
function ignoreCorruption<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!/^SQLITE_(CORRUPT|NOTADB)/.test(getSqliteErrorCode(error))) throw error;
    return undefined;
  }
}

const isEmpty = (store: Database.Database): boolean => !store.prepare(buildHasDataQuery(listDataTables(store))).get();

/**
 * Atomically replaces the store at `path` with `tempPath`. Returns the path of the preserved old store, if it had data.
 */
export function replaceSqlite(tempPath: string, path: string, { replace }: { replace: boolean }): string | undefined {
  const exists = existsSync(path);
  const oldStore = exists ? ignoreCorruption(() => openExclusively(path)) : undefined;
  try {
    const hasData = exists && !(oldStore && ignoreCorruption(() => isEmpty(oldStore)));
    if (hasData && !replace) throw new TransferError('holds_data', `The store at ${path} holds data`);
    // Checkpoints the write-ahead log, so that the old file is complete without it.
    const isCheckpointed =
      ignoreCorruption(() => oldStore?.pragma('journal_mode = delete', { simple: true })) === 'delete';
    const preservedPath = `${path}.before-restore-${new Date().toISOString().replace(/[-:.]/g, '')}`;
    if (hasData) linkSync(path, preservedPath);
    for (const suffix of SIDE_FILE_SUFFIXES.filter((each) => existsSync(path + each))) {
      if (isCheckpointed) rmSync(path + suffix);
      else renameSync(path + suffix, preservedPath + suffix);
    }
    renameAtomically(tempPath, path);
    return hasData ? preservedPath : undefined;
  } finally {
    oldStore?.close();
  }
}
