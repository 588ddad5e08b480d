import { hash } from 'node:crypto';
import type { ScopedStore, TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { createMemoryNotConfiguredError, createMemoryUnavailableError } from '../i18n/errors/memory.ts';
import { describeDatabaseUrl, type TenantDatabasePool } from './tenant-databases.ts';

export interface MemoryStoreDependencies {
  /** Read on each use, since a reload replaces it. */
  readonly config: Config;
  readonly store: Store;
  readonly ownDatabases: TenantDatabasePool;
}

type AccessMode = 'read' | 'write';
/** Runs `work` in the main store: in a new transaction, or in one that is already open. */
export type TransactionRunner = <T>(access: AccessMode, work: (tx: Transaction) => Promise<T>) => Promise<T>;

/** Identifies a database independently of its credentials, so the id is safe to store. */
const getDatabaseId = (url: string): string => hash('sha256', describeDatabaseUrl(url), 'hex').slice(0, 16);

/**
 * The database for the workspace's memories. Undefined for the main store; without `url` if the URL is not configured.
 */
export function resolveMemoryLocation(
  config: Config,
  workspace: Workspace,
): { url?: string; databaseId?: string } | undefined {
  const { backend, url = config.env.DATABASE_URL } = getWorkspaceSettings(config, workspace).memory;
  if (backend !== 'postgres') return undefined;
  const mainStore = config.identity.profiles;
  if (
    mainStore.backend === 'postgres' &&
    getDatabaseId(url || mainStore.url || '') === getDatabaseId(mainStore.url ?? '')
  )
    return undefined;
  return url ? { url, databaseId: getDatabaseId(url) } : {};
}

/** Whether the workspace's memory backend is Postgres without a URL, which disables memories. */
export function isMemoryUrlMissing(config: Config, workspace: Workspace): boolean {
  const location = resolveMemoryLocation(config, workspace);
  return location !== undefined && !location.url;
}

/** Whether `workspace`'s settings point to another database than the one that has its existing memories. */
export async function wouldOrphanMemories(tx: Transaction, config: Config, workspace: Workspace): Promise<boolean> {
  const { externalMemories } = tx.workspace(workspace.tenant);
  const location = resolveMemoryLocation(config, workspace);
  await externalMemories.acquireLock();
  const currentDatabaseId = await externalMemories.findDatabaseId();
  if (!location) return currentDatabaseId !== undefined;
  // A missing URL makes the memories unavailable only until it is configured again.
  return (
    (await externalMemories.hasLocalMemories()) ||
    (currentDatabaseId !== undefined && currentDatabaseId !== (location.databaseId ?? currentDatabaseId))
  );
}

/** The URL of the workspace's external database, if that has memories of `userId` (of any user if undefined). */
export async function findTenantDatabaseUrl(
  tx: Transaction,
  config: Config,
  { workspace, userId }: { workspace: Workspace; userId?: string },
): Promise<string | undefined> {
  const currentDatabaseId = await tx.workspace(workspace.tenant).externalMemories.findDatabaseId(userId);
  if (currentDatabaseId === undefined) return undefined;
  const { url, databaseId } = resolveMemoryLocation(config, workspace) ?? {};
  if (!url || databaseId !== currentDatabaseId) throw createMemoryUnavailableError();
  return url;
}

/**
 * Runs `work` in the workspace's external database, if that has memories of `userId` (of any user if undefined). The
 * main transaction is not held open meanwhile, so an outage of that database delays no other workspace.
 */
export async function runInTenantDatabase<T>(
  tx: Transaction,
  dependencies: Omit<MemoryStoreDependencies, 'store'>,
  { workspace, userId }: { workspace: Workspace; userId?: string },
  access: AccessMode,
  work: (data: TenantRepositories) => Promise<T>,
): Promise<T | undefined> {
  const { externalMemories } = tx.workspace(workspace.tenant);
  const url = await findTenantDatabaseUrl(tx, dependencies.config, { workspace, userId });
  if (!url) return undefined;
  // An erasure is repeated if a memory was stored while it ran.
  const changeCount = access === 'write' ? await externalMemories.getChangeCount(userId) : '';
  return tx.runOutsideTransaction(`${access} ${workspace.tenant} ${userId} ${changeCount}`, () =>
    dependencies.ownDatabases.runTransaction(url, workspace.tenant, access, work),
  );
}

/** Re-reads the location, which may have changed during the turn, and locks it until `tx` ends. */
async function lockMemoryLocation(
  tx: Transaction,
  config: Config,
  workspace: Workspace,
): Promise<ReturnType<typeof resolveMemoryLocation>> {
  await tx.workspace(workspace.tenant).externalMemories.acquireLock();
  return resolveMemoryLocation(config, (await tx.workspaces.findByTenant(workspace.tenant)) ?? workspace);
}

/** No transaction spans both databases, so the main store records the write's start and end, which erasures check. */
async function writeToTenantDatabase<T>(
  { config, store, ownDatabases }: MemoryStoreDependencies,
  { workspace, userId, url }: { workspace: Workspace; userId: string; url: string },
  work: (data: TenantRepositories) => Promise<T>,
): Promise<T> {
  const { tenant } = workspace;
  const databaseId = getDatabaseId(url);
  // Checks connectivity first: an unreachable database must not be indexed, because it would block erasure.
  await ownDatabases.runTransaction(url, tenant, 'read', (tenantData) => tenantData.externalMemories.findDatabaseId());
  const changeCount = await store.write(async (tx) => {
    if ((await lockMemoryLocation(tx, config, workspace))?.databaseId !== databaseId)
      throw createMemoryUnavailableError();
    return tx.workspace(tenant).externalMemories.beginWrite(userId, databaseId);
  });
  const { result, remainingCount } = await ownDatabases.runTransaction(url, tenant, 'write', async (tenantData) => {
    await tenantData.externalMemories.acquireLock();
    return { result: await work(tenantData), remainingCount: await tenantData.memories(userId, '').count() };
  });
  const isStillIndexed = await store.write(async (tx) => {
    const { externalMemories } = tx.workspace(tenant);
    const isIndexed = await externalMemories.endWrite(userId);
    if (remainingCount === 0) await externalMemories.deleteIfUnchanged(userId, changeCount + 1);
    return isIndexed;
  });
  if (isStillIndexed) return result;
  await ownDatabases.runTransaction(url, tenant, 'write', (tenantData) => tenantData.lifecycle.eraseUser(userId));
  throw createMemoryUnavailableError();
}

/** A store for `userId`'s memories, in the main store or in the workspace's external database. */
export function createMemoryStore(
  dependencies: MemoryStoreDependencies,
  runInMainStore: TransactionRunner,
  workspace: Workspace,
  userId: string,
): ScopedStore {
  const { tenant } = workspace;
  return {
    read: (work) =>
      runInMainStore('read', async (tx) => {
        const externalResult =
          resolveMemoryLocation(dependencies.config, workspace) &&
          (await runInTenantDatabase(tx, dependencies, { workspace, userId }, 'read', work));
        return externalResult ?? work(tx.workspace(tenant));
      }),
    write: (work) =>
      runInMainStore('write', async (tx) => {
        const data = tx.workspace(tenant);
        const location = await lockMemoryLocation(tx, dependencies.config, workspace);
        if (!location) return work(data);
        const { url, databaseId } = location;
        if (!url || !databaseId) throw createMemoryNotConfiguredError();
        if (((await data.externalMemories.findDatabaseId()) ?? databaseId) !== databaseId)
          throw createMemoryUnavailableError();
        return tx.runOutsideTransaction(`store ${tenant} ${userId}`, () =>
          writeToTenantDatabase(dependencies, { workspace, userId, url }, work),
        );
      }),
  };
}
