import { sleep } from '../common/clock.ts';
import { Refusal } from '../i18n/refusal.ts';
import { resolveMemoryLocation } from '../memory/memory-location.ts';
import { indexMemoryBatch } from '../memory/memory-search.ts';
import type { Services } from './services.ts';
import { createWorkspaceStore } from './workspace-store.ts';

const MAINTENANCE_INTERVAL_MS = 10 * 60_000;

/** Does one unit of work. Returns true if more remains. */
type MaintenanceTask = () => Promise<boolean>;

async function listMainStoreTasks({ store, documentIndexer }: Services): Promise<MaintenanceTask[]> {
  const tenants = await store.read((tx) => tx.indexBacklog.listTenants());
  return tenants.flatMap((tenant) => [
    () => createWorkspaceStore(store, tenant).write(indexMemoryBatch),
    async () => (await documentIndexer.reindexNext(tenant)) || documentIndexer.compact(tenant, true).then(() => false),
  ]);
}

async function listOwnDatabaseTasks({ store, config, ownDatabases }: Services): Promise<MaintenanceTask[]> {
  const holders = await store.read((tx) => tx.indexBacklog.listExternalMemoryLocations());
  return holders.map(({ tenant, home }) => async () => {
    const workspace = await store.read((tx) => tx.workspaces.findByTenant(tenant));
    const { url, databaseId } = (workspace && resolveMemoryLocation(config, workspace)) ?? {};
    if (!url || databaseId !== home) return false;
    return ownDatabases.runTransaction(url, tenant, 'write', indexMemoryBatch);
  });
}

/** Runs `tasks` round-robin, so that a long or failing one blocks no other. */
async function runTasks({ log }: Services, tasks: readonly MaintenanceTask[], signal: AbortSignal): Promise<void> {
  const queue = [...tasks];
  for (let task = queue.shift(); task && !signal.aborted; task = queue.shift()) {
    const hasMore = await task().catch((error: unknown) => {
      // A refusal means a deleted workspace, a shutdown, or a failure of a workspace's database, which is logged there.
      if (!(error instanceof Refusal)) log.error({ error }, 'index maintenance failed');
    });
    if (hasMore) queue.push(task);
  }
}

/** Indexes the documents and memories that need it, and deletes the rows of interrupted and removed documents. */
export async function maintainIndexes(services: Services, signal: AbortSignal): Promise<void> {
  await runTasks(services, await listMainStoreTasks(services), signal);
}

/** Runs `maintainIndexes` immediately and at intervals. Workspaces' own databases are indexed once, at the start. */
export async function runIndexMaintenanceLoop(services: Services, signal: AbortSignal): Promise<void> {
  const logFailure = (error: unknown): void => services.log.error({ error }, 'index maintenance failed');
  const ownDatabaseIndexing = listOwnDatabaseTasks(services)
    .then((tasks) => runTasks(services, tasks, signal))
    .catch(logFailure);
  signal.addEventListener('abort', () => void services.documentIndexer.interrupt());
  while (!signal.aborted) {
    await maintainIndexes(services, signal).catch(logFailure);
    await sleep(services.clock, MAINTENANCE_INTERVAL_MS, signal);
  }
  await Promise.all([ownDatabaseIndexing, services.documentIndexer.waitUntilIdle()]);
}
