import { chmodSync, copyFileSync, existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { DEPLOYMENT_TENANT } from '../../core/audit/audit-writer.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { createRandomId } from '../../core/common/ids.ts';
import { OPERATOR_ACTOR } from '../../core/contracts/ids.ts';
import { Keyring } from '../../core/secrets/keyring.ts';
import { openSqlite } from '../../store/sqlite/open.ts';
import { Store, type Transaction } from '../../store/store.ts';
import { withTempFile } from '../../store/transfer/atomic-file.ts';
import { verifyAndRemoveManifest } from '../../store/transfer/backup-file.ts';
import { replaceSqlite } from '../../store/transfer/replace-sqlite.ts';
import { type StoreSummary, summarizeStore, withDatabase } from '../../store/transfer/sqlite-file.ts';
import type { CliContext } from '../cli/context.ts';
import { getKeySource } from '../services.ts';
import { type CarryOver, carryOverRestrictions, describeCarryOver } from './carry-over.ts';
import {
  createProgressReporter,
  createTransferErrorHandler,
  describeStore,
  formatCount,
  getPersistentStore,
  STOP_SERVER_ADVICE,
} from './transfer.ts';

/** Opening the file migrates it. */
async function writeToStoreFile(tempPath: string, work: (tx: Transaction) => Promise<void>): Promise<void> {
  const store = new Store(await openSqlite(tempPath));
  try {
    await store.write(work);
  } finally {
    await store.engine.close();
  }
}

function auditRestore(tx: Transaction, takenAt: string): Promise<void> {
  return tx.workspace(DEPLOYMENT_TENANT).audit.append({
    at: Date.now(),
    actor: OPERATOR_ACTOR,
    channel: 'cli',
    requestId: createRandomId(16),
    action: 'store.restore',
    outcome: 'ok',
    detail: `from a backup of ${takenAt}`,
  });
}

function describeConsequences({
  queued,
  own_memory_workspaces,
  carried_over,
}: StoreSummary & { carried_over: CarryOver }): string[] {
  return [
    `Still queued: ${formatCount(queued.messages)} messages and ${formatCount(queued.replies)} replies. The next start answers and sends them, and fires reminders that are due.`,
    'Chats, members and other data added after the backup are gone.',
    ...describeCarryOver(carried_over),
    ...own_memory_workspaces.map((id) => `The memories of workspace ${id}, in its own database, are not rolled back.`),
  ];
}

export interface RestoreOptions {
  confirm?: boolean;
  /** Ids of the workspaces whose later restrictions are undone. */
  revert?: string[];
  revertAll?: boolean;
}

export async function runRestore(cli: CliContext, name: string, options: RestoreOptions): Promise<void> {
  const { confirm: replace = false, revert: revertedIds = [], revertAll } = options;
  const config = cli.loadConfig();
  const store = getPersistentStore(config);
  const file = resolve(cli.io.cwd, name);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new FoyerError('no_file', `There is no file ${file}.`);
  const progress = createProgressReporter(cli);
  // Resolves a symbolic link, so that its target is replaced and the link remains.
  const path = existsSync(store.path) ? realpathSync(store.path) : store.path;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });

  const installStore = async (tempPath: string): Promise<string | undefined> => {
    if (store.backend === 'sqlite') return replaceSqlite(tempPath, path, { replace });
    const { loadPostgres } = await import('../../store/transfer/postgres-transfer.ts');
    await withDatabase(new Database(tempPath), (source) =>
      loadPostgres(source, store.url ?? '', { replace, progress }),
    );
    return undefined;
  };
  const oldDataAdvice =
    store.backend === 'sqlite' ? 'the old file is kept beside it' : 'run "foyer backup" first to keep it';
  const result = await withTempFile(path, async (tempPath) => {
    copyFileSync(file, tempPath);
    chmodSync(tempPath, 0o600);
    const takenAt = await verifyAndRemoveManifest(tempPath, progress);
    await writeToStoreFile(tempPath, (tx) => new Keyring(getKeySource(config)).verifyMasterKey(tx));
    // Without `replace`, only an empty store is replaced.
    const carried_over: CarryOver =
      replace && !revertAll
        ? await carryOverRestrictions(tempPath, { config, takenAt, revertedIds, progress })
        : { state: revertAll ? 'reverted' : 'unrelated', counts: {} };
    await writeToStoreFile(tempPath, (tx) => auditRestore(tx, takenAt));
    const summary = await withDatabase(new Database(tempPath), summarizeStore);
    return { taken_at: takenAt, ...summary, carried_over, kept_aside: (await installStore(tempPath)) ?? null };
  }).catch(
    createTransferErrorHandler(`Cannot restore ${file} into ${describeStore(store)}`, {
      in_use: STOP_SERVER_ADVICE,
      holds_data: `Add --confirm to replace it; ${oldDataAdvice}.`,
    }),
  );

  const notes = describeConsequences(result);
  if (cli.json) return cli.printJson({ ...result, notes });
  cli.print(`Restored ${describeStore(store)} to ${result.taken_at}: ${formatCount(result.rows)} rows.`);
  if (result.kept_aside) cli.print(`The old store is kept as ${result.kept_aside}. Delete it when you are sure.`);
  for (const note of notes) cli.print(`- ${note}`);
}
