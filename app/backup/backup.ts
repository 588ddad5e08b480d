import { existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { FoyerError } from '../../core/common/errors.ts';
import type { Config } from '../../core/config/config.ts';
import { renameAtomically, withTempFile } from '../../store/transfer/atomic-file.ts';
import { dumpSqlite, isBackup, writeManifest } from '../../store/transfer/backup-file.ts';
import type { ProgressCallback, TableChecksums } from '../../store/transfer/checksum.ts';
import { type StoreSummary, summarizeStore, withDatabase } from '../../store/transfer/sqlite-file.ts';
import type { CliContext } from '../cli/context.ts';
import type { StoreLocation } from '../open-store.ts';
import { getKeySource } from '../services.ts';
import {
  assertStoreFileExists,
  createProgressReporter,
  createTransferErrorHandler,
  describeStore,
  formatCount,
  getPersistentStore,
} from './transfer.ts';

async function assertTargetAvailable(file: string, overwrite: boolean): Promise<void> {
  if (!existsSync(dirname(file))) throw new FoyerError('no_folder', `The directory ${dirname(file)} does not exist.`);
  if (!existsSync(file)) return;
  // Prevents a mistyped name from overwriting the store or its master key.
  if (!(await isBackup(file)))
    throw new FoyerError('file_exists', `${file} exists and is not a backup. Choose another name.`);
  if (!overwrite) throw new FoyerError('file_exists', `${file} exists. Choose another name, or add --overwrite.`);
}

export async function dumpStore(
  { backend, url = '', path }: StoreLocation,
  tempPath: string,
  progress: ProgressCallback,
): Promise<TableChecksums> {
  if (backend === 'postgres') {
    return (await import('../../store/transfer/postgres-transfer.ts')).dumpPostgres(url, tempPath, progress);
  }
  assertStoreFileExists(path);
  await dumpSqlite(path, tempPath);
  return {};
}

function listExcludedData(config: Config, { own_memory_workspaces }: StoreSummary): string[] {
  const { variable, file = '' } = getKeySource(config);
  const keyLocation = variable ? 'FOYER_MASTER_KEY' : file;
  return [
    variable || existsSync(file)
      ? `the master key, in ${keyLocation}: restoring needs it`
      : `the master key, if the server has one: there is none in FOYER_MASTER_KEY or ${file}`,
    `the config file${config.path ? ` ${config.path}` : ''}, .env and the environment`,
    ...own_memory_workspaces.map((id) => `the memories of workspace ${id}, in its own Postgres database`),
  ];
}

export async function runBackup(cli: CliContext, name: string, overwrite: boolean): Promise<void> {
  const config = cli.loadConfig();
  const store = getPersistentStore(config);
  const file = resolve(cli.io.cwd, name);
  const progress = createProgressReporter(cli);
  await assertTargetAvailable(file, overwrite);
  const takenAt = new Date();
  const summary = await withTempFile(file, async (tempPath) => {
    await writeManifest(tempPath, takenAt, await dumpStore(store, tempPath, progress), progress);
    const saved = await withDatabase(new Database(tempPath), summarizeStore);
    // A concurrent backup may have created the file in the meantime.
    await assertTargetAvailable(file, overwrite);
    renameAtomically(tempPath, file);
    return saved;
  }).catch(createTransferErrorHandler(`Cannot back up ${describeStore(store)} to ${file}`, {}));

  const missing = listExcludedData(config, summary);
  const { size: bytes } = statSync(file);
  if (cli.json) return cli.printJson({ file, taken_at: takenAt, bytes, ...summary, not_contained: missing });
  cli.print(`Saved and checked ${file}: ${formatCount(summary.rows)} rows, ${(bytes / 1e6).toFixed(1)} MB.`);
  cli.print(`It holds every workspace's chats, unencrypted. It does not contain:\n- ${missing.join('\n- ')}`);
}
