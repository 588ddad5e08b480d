import { existsSync } from 'node:fs';
import Database from 'better-sqlite3';
import { FoyerError } from '../../core/common/errors.ts';
import { createRandomId } from '../../core/common/ids.ts';
import type { Config } from '../../core/config/config.ts';
import { resolveCaller } from '../../core/identity/resolver.ts';
import { executeAsOperator, executeOperation } from '../../core/operations/execute.ts';
import { eraseUser } from '../../core/operations/personal-data.ts';
import { finishPurgeJobs } from '../../core/operations/purge-jobs.ts';
import { deleteWorkspace } from '../../core/operations/workspaces.ts';
import type { Services } from '../../core/runtime/services.ts';
import { Keyring } from '../../core/secrets/keyring.ts';
import { IncompatibleStoreError } from '../../store/engine.ts';
import { getSqliteErrorCode } from '../../store/sqlite/connection.ts';
import { openSqlite } from '../../store/sqlite/open.ts';
import { withTempFile } from '../../store/transfer/atomic-file.ts';
import type { ProgressCallback } from '../../store/transfer/checksum.ts';
import { type ChangeCounts, type Erasure, RestrictionMerge } from '../../store/transfer/restrictions.ts';
import { withDatabase } from '../../store/transfer/sqlite-file.ts';
import { getKeySource, openServices } from '../services.ts';
import { dumpStore } from './backup.ts';

export interface CarryOver {
  /** `diverged`: the replaced store lacks part of the backup's history, so only dated restrictions were kept. */
  state: 'complete' | 'diverged' | 'unreadable' | 'unrelated' | 'reverted';
  counts: ChangeCounts;
}

interface CarryOverOptions {
  config: Config;
  takenAt: string;
  /** Ids of the workspaces that keep the backup's state. */
  revertedIds: readonly string[];
  progress: ProgressCallback;
}

const createOperator = () => ({ kind: 'operator', channel: 'cli', requestId: createRandomId(16) }) as const;

/** Returns false if the store is damaged, or was written by a newer version or another program. */
async function writeSnapshot(path: string, { config, progress }: CarryOverOptions): Promise<boolean> {
  try {
    await dumpStore(config.identity.profiles, path, progress);
    await (await openSqlite(path)).close();
    return true;
  } catch (error) {
    if (error instanceof IncompatibleStoreError || /^SQLITE_(CORRUPT|NOTADB)/.test(getSqliteErrorCode(error)))
      return false;
    throw error;
  }
}

/** An erasure from one workspace is repeated as it was requested: by the user, restricted to that workspace. */
function repeatErasure(services: Services, { userId, tenant }: Erasure): Promise<void> {
  return services.store.write(async (tx) => {
    const operator = createOperator();
    const origin = {
      channel: operator.channel,
      requestId: operator.requestId,
      userId,
      account: '',
      audience: { kind: 'direct' },
      workspaceRestricted: true,
    } as const;
    const actor = tenant === null ? operator : await resolveCaller(tx, services, { ...origin, tenant });
    if (!actor) return;
    if (tenant !== null) {
      const { lifecycle, members } = tx.workspace(tenant);
      if (!(await lifecycle.hasUserData(userId))) return;
      // The backup may show them as the last Owner, who cannot erase themselves.
      if ((await members.find(userId))?.role === 'owner') await members.setRole(userId, 'member', null, 0);
    }
    const outcome = await executeOperation(tx, services, actor, eraseUser, { user: userId });
    if (!outcome.ok) throw outcome.refusal;
  });
}

async function applyRestrictions(tempPath: string, merge: RestrictionMerge, config: Config): Promise<ChangeCounts> {
  const deletedIds = merge.listDeletedWorkspaces();
  const erasures = merge.listErasures();
  const counts = merge.applyRules();
  const profiles = { ...config.identity.profiles, backend: 'sqlite', path: tempPath } as const;
  const opened = await openServices({ ...config, identity: { ...config.identity, profiles } });
  const services = { ...opened, config, keyring: new Keyring(getKeySource(config)) };
  try {
    for (const erasure of erasures) {
      await repeatErasure(services, erasure);
      await finishPurgeJobs(services, { userId: erasure.userId });
    }
    merge.applyTotals();
    for (const workspace of deletedIds)
      await executeAsOperator(services, createOperator(), deleteWorkspace, { workspace });
  } finally {
    await services.ownDatabases.close();
    await services.store.engine.close();
  }
  if (erasures.length > 0) counts['erased users'] = new Set(erasures.map(({ userId }) => userId)).size;
  if (deletedIds.length > 0) counts['deleted workspaces'] = deletedIds.length;
  return counts;
}

/**
 * Applies to `tempPath`, a migrated backup, the restrictions made since the backup in the configured store. That store
 * is only read.
 */
export async function carryOverRestrictions(tempPath: string, options: CarryOverOptions): Promise<CarryOver> {
  const { config, takenAt, revertedIds } = options;
  const { backend, path } = config.identity.profiles;
  if (backend === 'sqlite' && !existsSync(path)) return { state: 'unrelated', counts: {} };
  return withTempFile(tempPath, async (snapshot) => {
    if (!(await writeSnapshot(snapshot, options))) return { state: 'unreadable', counts: {} };
    return withDatabase(new Database(tempPath), async (database): Promise<CarryOver> => {
      const ids = database.prepare('select workspace_id from workspaces where deleted_at is null').pluck().all();
      const unknownId = revertedIds.find((id) => !ids.includes(id));
      if (unknownId) throw new FoyerError('invalid_input', `--revert: the backup has no workspace ${unknownId}.`);
      const merge = new RestrictionMerge(database, snapshot, Date.parse(takenAt), revertedIds);
      if (!merge.isRelated) return { state: 'unrelated', counts: {} };
      const counts = await applyRestrictions(tempPath, merge, config);
      return { state: merge.continuesBackup ? 'complete' : 'diverged', counts };
    });
  });
}

const ROLLBACK_WARNING =
  'Erasures, deletions, removals, revocations and spending since the backup are undone. Repeat what must hold before you start the server.';

export function describeCarryOver({ state, counts }: CarryOver): string[] {
  if (state === 'reverted') return [`--revert-all: ${ROLLBACK_WARNING}`];
  if (state === 'unreadable') return [`The replaced store could not be read. ${ROLLBACK_WARNING}`];
  if (state === 'unrelated') return [`The replaced store was empty, or another deployment's. ${ROLLBACK_WARNING}`];
  const summary = Object.entries(counts).map(([label, count]) => `${label}: ${count}`);
  return [
    `Erasures, other restrictions and spending were carried over from the replaced store (${summary.join(', ') || 'no changes'}).`,
    state === 'diverged'
      ? "The replaced store lacks part of the backup's history, so bindings, settings, reminders and document audiences are the backup's. Check them."
      : 'To undo a deletion or another restriction in a workspace, restore again with --revert WORKSPACE.',
  ];
}
