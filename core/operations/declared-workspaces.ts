import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { createRandomId } from '../common/ids.ts';
import { type Config, listDeclaredWorkspaceIds, listReferencedWorkspaceIds } from '../config/config.ts';
import { wouldOrphanMemories } from '../memory/memory-location.ts';

export async function insertWorkspace(
  tx: Transaction,
  id: string,
  now: number,
  createdBy?: string,
): Promise<Workspace> {
  const workspace: Workspace = {
    tenant: createRandomId(12),
    id,
    origin: createdBy ? 'chat' : 'operator',
    settings: '{}',
  };
  await tx.workspaces.create(workspace, createdBy, now);
  return workspace;
}

/** The workspaces that the config file declares or pins an account to, and that are not yet created or were deleted. */
async function findAbsentWorkspaces(
  tx: Transaction,
  config: Config,
): Promise<{ missing: string[]; deleted: string[] }> {
  const allRecords = await tx.workspaces.listIncludingDeleted();
  const declaredIds = listDeclaredWorkspaceIds(config);
  const pinnedIds = config.accounts.flatMap((account) => account.workspace ?? []);
  const absent = { missing: [] as string[], deleted: [] as string[] };
  for (const id of new Set([...declaredIds, ...pinnedIds])) {
    const records = allRecords.filter((workspace) => workspace.id === id);
    if (records.some(({ deletedAt }) => deletedAt === null)) continue;
    // A deleted workspace that was made from chat only shared the id of the declared one.
    const wasDeleted = records.some(({ origin }) => origin === 'operator' || !declaredIds.includes(id));
    absent[wasDeleted && id !== config.identity.default_workspace ? 'deleted' : 'missing'].push(id);
  }
  return absent;
}

/** The workspaces to create for the file. Each is created once: only `workspace create` undoes a deletion. */
export async function findMissingWorkspaces(tx: Transaction, config: Config): Promise<string[]> {
  return (await findAbsentWorkspaces(tx, config)).missing;
}

/** The deleted workspaces that the file still declares or pins an account to. */
export async function findDeletedWorkspaces(tx: Transaction, config: Config): Promise<string[]> {
  return (await findAbsentWorkspaces(tx, config)).deleted;
}

/** Tells the operator what the file still configures for the deleted workspace `id`, and both fixes. */
export function describeDeletedWorkspace(config: Config, id: string): string {
  const accounts = config.accounts.filter(({ workspace }) => workspace === id).map(({ name }) => name);
  const tables = [
    ...(config.workspaces.has(id) ? [`[workspaces.${id}]`] : []),
    ...accounts.map((name) => `[channels.${name}]`),
  ];
  return [
    `Workspace ${id} is deleted, but the config file still declares it.`,
    ...accounts.map((name) => `The account ${name} is pinned to it, and stays silent.`),
    `Remove ${tables.join(' and ')} from the file, or run: foyer workspace create ${id}`,
  ].join(' ');
}

/** Conflicts between the config file and the store that make it unsafe to start. */
export async function findConfigConflicts(tx: Transaction, config: Config): Promise<string[]> {
  const liveWorkspaces = await tx.workspaces.listActive();
  const ids = new Set([
    ...liveWorkspaces.map((workspace) => workspace.id),
    ...(await findMissingWorkspaces(tx, config)),
  ]);
  ids.delete(config.identity.default_workspace);
  if (!config.identity.enabled && ids.size > 0) {
    return [`identity.enabled: false allows one workspace only. Delete or drop the others: ${[...ids].join(', ')}`];
  }
  const memoryConflicts: string[] = [];
  for (const workspace of liveWorkspaces) {
    if (!(await wouldOrphanMemories(tx, config, workspace))) continue;
    memoryConflicts.push(
      `workspaces.${workspace.id}.memory: it holds memories in another place, which this would strand. Put the old setting back`,
    );
  }
  if (memoryConflicts.length > 0) return memoryConflicts;
  // Otherwise a user who created that id from chat would own the accounts, tools and grants configured for it.
  const referencedIds = listReferencedWorkspaceIds(config);
  return liveWorkspaces
    .filter(
      ({ id, origin }) => origin === 'chat' && referencedIds.has(id) && !config.workspaces.get(id)?.made_from_chat,
    )
    .map(
      ({ id }) =>
        `workspace ${id} was made from chat and has its own Owner. If the file means that one, set ` +
        `workspaces.${id}.made_from_chat = true; if not, run: foyer workspace delete ${id} --confirm`,
    );
}
