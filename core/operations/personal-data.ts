import type { PurgeJob } from '../../store/scoped/purge.ts';
import type { Workspace, WorkspaceRecord } from '../../store/unscoped/workspaces.ts';
import { DEPLOYMENT_TENANT } from '../audit/audit-writer.ts';
import { settleByEstimate } from '../budget/reservation.ts';
import { createRandomId } from '../common/ids.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { ERASED_ACTOR, userIdSchema } from '../contracts/ids.ts';
import { createLastOwnerError, createUserNotFoundError } from '../i18n/errors/general.ts';
import { findDemotion } from '../identity/effective-role.ts';
import { runInTenantDatabase } from '../memory/memory-location.ts';
import { cancelUserTurns } from '../queue/turn-cancellation.ts';
import { isLastOwner } from './members.ts';
import { defineOperation, isWorkspaceRestricted, type OperationContext } from './operation.ts';
import { startPurgeJobs } from './purge-jobs.ts';

export interface TenantRecord {
  tenant: string;
  id: string | null;
  live: boolean;
}

const getRestrictedWorkspace = ({ actor }: OperationContext): Workspace | undefined =>
  isWorkspaceRestricted(actor) ? actor.workspace : undefined;

/** The tenants that may contain rows of `userId`, by workspace id; for a pinned account, only its own workspace. */
export async function listReachableTenants(context: OperationContext, userId: string): Promise<TenantRecord[]> {
  const { tx } = context;
  const restrictedWorkspace = getRestrictedWorkspace(context);
  if (restrictedWorkspace) return [{ ...restrictedWorkspace, live: true }];
  const workspaces: WorkspaceRecord[] = [];
  for (const tenant of await tx.users.listTenants(userId)) {
    const workspace = await tx.workspaces.findIncludingDeleted(tenant);
    if (workspace) workspaces.push(workspace);
  }
  workspaces.sort((a, b) => (a.id === b.id ? a.createdAt - b.createdAt : a.id < b.id ? -1 : 1));
  return [
    ...workspaces.map(({ tenant, id, deletedAt }) => ({ tenant, id, live: deletedAt === null })),
    { tenant: DEPLOYMENT_TENANT, id: null, live: false },
  ];
}

async function eraseExternalMemories(
  { tx, dependencies }: OperationContext,
  tenant: string,
  userId: string,
): Promise<void> {
  const workspace = await tx.workspaces.findByTenant(tenant);
  if (workspace)
    await runInTenantDatabase(tx, dependencies, { workspace, userId }, 'write', (data) =>
      data.lifecycle.eraseUser(userId),
    );
}

/** Keeps a demotion, or an assignment as Guest, under the user's keyed hash, so that first contact cannot undo it. */
async function retainDemotion({ tx, dependencies }: OperationContext, tenant: string, userId: string): Promise<void> {
  const { members } = tx.workspace(tenant);
  const membership = await members.find(userId);
  const assignedAsGuestAt = membership?.role === 'guest' ? membership.assigned_at : null;
  const demotion =
    assignedAsGuestAt === null
      ? await findDemotion(tx, dependencies, tenant, userId)
      : ({ role: 'guest', demoted_at: assignedAsGuestAt } as const);
  if (demotion)
    await members.markDemoted(
      await dependencies.keyring.computePseudonym(tx, tenant, userId),
      demotion.role,
      demotion.demoted_at,
    );
}

/** Keeps the user's restrictions under their pseudonym, makes the rest unreadable, and returns the job that removes it. */
async function beginTenantErasure(context: OperationContext, tenant: string, userId: string): Promise<PurgeJob> {
  const { tx, dependencies, now } = context;
  const repositories = tx.workspace(tenant);
  const pseudonym = await dependencies.keyring.computePseudonym(tx, tenant, userId);
  if (await repositories.members.wasRemoved(userId, userId)) await repositories.members.markRemoved(pseudonym, now);
  await retainDemotion(context, tenant, userId);
  await repositories.ledger.moveTotals(userId, pseudonym);
  await repositories.activity(userId).retainCounters(pseudonym, now);
  return repositories.purge.beginErasure(createRandomId(16), userId, pseudonym);
}

/** Refuses a person who is a workspace's last Owner. Their roles cannot change while the erasure holds their lock. */
async function assertNotLastOwner(context: OperationContext, tenants: TenantRecord[], userId: string): Promise<void> {
  const { tx } = context;
  for (const { tenant, id, live } of tenants) {
    if (!live || (await tx.workspace(tenant).members.find(userId))?.role !== 'owner') continue;
    await tx.locks.lockWorkspaceManagement(tenant);
    if (id && (await isLastOwner(context, tenant, userId))) throw createLastOwnerError(id);
  }
}

export const eraseUser = defineOperation({
  name: 'identity.erase',
  summary: 'Erase a user, but for restrictions and spend under a keyed hash',
  access: 'self',
  exclusive: true,
  input: createStrictObjectSchema({ user: userIdSchema }),
  async run(context, { user }) {
    const { tx, dependencies, actor } = context;
    const anonymizedFields = { target: ERASED_ACTOR, actor: actor.kind === 'person' ? ERASED_ACTOR : undefined };
    await tx.users.lockUser(user);
    const record = await tx.users.findUser(user);
    const tenants: TenantRecord[] = [];
    for (const candidate of await listReachableTenants(context, user)) {
      await tx.workspaces.clearCreator(candidate.tenant, user);
      if (await tx.workspace(candidate.tenant).lifecycle.hasUserData(user)) tenants.push(candidate);
    }
    // Checked before any deletion, because deletions in a tenant database cannot be rolled back.
    if (actor.kind === 'person') await assertNotLastOwner(context, tenants, user);
    for (const { tenant } of tenants) {
      await cancelUserTurns(tx, dependencies, tenant, user);
      await tx.workspace(tenant).purge.deleteActiveRows(user);
      // From here on, no turn can write for the user in `tenant`.
      await eraseExternalMemories(context, tenant, user);
    }
    // Settled in all tenants first, because a call in one workspace can be charged to another.
    for (const { tenant } of tenants)
      await settleByEstimate(tx, dependencies, await tx.workspace(tenant).ledger.listReservations(user));
    const jobs: PurgeJob[] = [];
    const erasedFrom: string[] = [];
    for (const { tenant, id, live } of tenants) {
      jobs.push(await beginTenantErasure(context, tenant, user));
      if (!live) continue;
      await context.audit({ ...anonymizedFields, tenant });
      erasedFrom.push(id ?? '');
    }
    if (!record && erasedFrom.length === 0) throw createUserNotFoundError();
    if (erasedFrom.length === 0) await context.audit(anonymizedFields);
    // A pinned account must not delete a user record that has state outside its workspace.
    const restrictedWorkspace = getRestrictedWorkspace(context);
    const usedElsewhere =
      restrictedWorkspace &&
      ((await tx.users.listRoles(user)).length > 0 ||
        record?.defaults !== '{}' ||
        (record.chosenTenant ?? restrictedWorkspace.tenant) !== restrictedWorkspace.tenant);
    if (!usedElsewhere) await tx.users.deleteUser(user);
    // Also covers the workspaces that store nothing about the user, but can fetch their messages as group context.
    const userHash = await dependencies.keyring.computePseudonym(
      tx,
      restrictedWorkspace?.tenant ?? DEPLOYMENT_TENANT,
      user,
    );
    await tx.erasures.recordErasure(userHash, context.now);
    await startPurgeJobs(tx, dependencies, jobs);
    return { user_id: user, workspaces: erasedFrom };
  },
});
