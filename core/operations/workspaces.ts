import type { Transaction } from '../../store/store.ts';
import type { Workspace, WorkspaceRecord } from '../../store/unscoped/workspaces.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import { createRandomId } from '../common/ids.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { type Config, listDeclaredWorkspaceIds, listReferencedWorkspaceIds } from '../config/config.ts';
import { overlayShape } from '../config/overlay.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { hasMinRole, ROLES, type Role } from '../contracts/roles.ts';
import {
  createDefaultWorkspaceError,
  createNameTakenError,
  createOperatorOnlyError,
  createRoleRequiredError,
  createSingleWorkspaceError,
  createUserWorkspaceLimitError,
  createWorkspaceLimitError,
  createWorkspaceNotFoundError,
  createWorkspaceRestrictedError,
} from '../i18n/errors/general.ts';
import type { Refusal } from '../i18n/refusal.ts';
import { evaluateAccess } from '../identity/authorization.ts';
import type { RoleDependencies } from '../identity/effective-role.ts';
import { assertRoleAssignable, findGrantedRole, resolveEffectiveRole, wasRemoved } from '../identity/effective-role.ts';
import { registerMember, syncSenderProfile } from '../identity/registration.ts';
import type { Caller } from '../identity/resolver.ts';
import { getDefaultWorkspace } from '../identity/routing.ts';
import { runInTenantDatabase } from '../memory/memory-location.ts';
import { cancelTurns } from '../queue/turn-cancellation.ts';
import { describeDeletedWorkspace, findDeletedWorkspaces, insertWorkspace } from './declared-workspaces.ts';
import { defineOperation, isWorkspaceRestricted, type OperationContext } from './operation.ts';
import { startPurgeJobs } from './purge-jobs.ts';
import { describeSettings, updateSettings } from './settings.ts';
import { readInSnapshot } from './snapshot-read.ts';

const MAX_WORKSPACES_PER_CREATOR = 3;

export interface WorkspaceSummary {
  workspace_id: string;
  display_name: string;
  origin: Workspace['origin'];
}

export const summarizeWorkspace = (config: Config, workspace: Workspace): WorkspaceSummary => ({
  workspace_id: workspace.id,
  display_name: getWorkspaceSettings(config, workspace).displayName,
  origin: workspace.origin,
});

const listPinnedAccounts = (accounts: AccountRegistry, { id }: Workspace): string[] =>
  accounts
    .listConfigured()
    .filter((account) => account.workspace === id)
    .map(({ name }) => name);

/** The refusal that prevents `person` from creating any workspace, if there is one. */
export async function findCreationRefusal(
  tx: Transaction,
  dependencies: RoleDependencies,
  person: Caller,
): Promise<Refusal | undefined> {
  const { config } = dependencies;
  if (!config.identity.enabled) return createSingleWorkspaceError();
  if (person.workspaceRestricted) return createWorkspaceRestrictedError();
  if (!config.identity.allow_workspace_creation) return createOperatorOnlyError();
  const { effectiveRole } = await resolveEffectiveRole(tx, dependencies, await getDefaultWorkspace(tx, config), person);
  return hasMinRole(effectiveRole?.role, 'member')
    ? undefined
    : createRoleRequiredError('member', effectiveRole?.role ?? 'guest');
}

function assertCanCreateWorkspace(config: Config, person: Caller, id: string, liveWorkspaces: WorkspaceRecord[]): void {
  if (
    liveWorkspaces.filter((workspace) => workspace.createdBy === person.userId).length >= MAX_WORKSPACES_PER_CREATOR
  ) {
    throw createUserWorkspaceLimitError(MAX_WORKSPACES_PER_CREATOR);
  }
  if (listReferencedWorkspaceIds(config).has(id)) throw createNameTakenError(id);
}

export const createWorkspace = defineOperation({
  name: 'workspace.create',
  summary: 'Make a workspace. A person who makes one becomes its Owner',
  access: 'self',
  input: createStrictObjectSchema({
    id: workspaceIdSchema,
    display_name: overlayShape.display_name,
    user: userIdSchema.optional(),
  }),
  async run(context, { id, display_name, user }) {
    const { tx, dependencies, actor, now } = context;
    const { config } = dependencies;
    const creator = actor.kind === 'person' ? actor : undefined;
    if (!config.identity.enabled && id !== config.identity.default_workspace) throw createSingleWorkspaceError();
    const refusal = creator && (await findCreationRefusal(tx, dependencies, creator));
    if (refusal) throw refusal;
    await tx.locks.lockWorkspaceCreation();
    const adoptable = creator ? undefined : await tx.workspaces.findById(id);
    if (adoptable) await tx.locks.lockWorkspaceManagement(adoptable.tenant);
    const liveWorkspaces = await tx.workspaces.listActive();
    if (creator) assertCanCreateWorkspace(config, creator, id, liveWorkspaces);
    const existing = liveWorkspaces.find((workspace) => workspace.id === id);
    // The config file may have created it before the operator's command. That holds only while it is unused.
    const createdByConfig = existing?.origin === 'operator' && listReferencedWorkspaceIds(config).has(id);
    if (existing && !(createdByConfig && (await tx.workspaces.isEmpty(existing)))) throw createNameTakenError(id);
    const maxWorkspaces = config.identity.max_workspaces;
    if (!existing && liveWorkspaces.length >= maxWorkspaces) throw createWorkspaceLimitError(maxWorkspaces);

    let workspace = existing ?? (await insertWorkspace(tx, id, now, creator?.userId));
    if (display_name)
      workspace = await updateSettings({ ...context, workspace }, { display_name: JSON.stringify(display_name) }, []);
    if (user) {
      assertRoleAssignable(user, 'owner');
      await tx.users.ensureUser(user, now);
      await tx.workspace(workspace.tenant).members.setRole(user, 'owner', now, now);
      await syncSenderProfile(context, workspace);
    }
    await context.audit({ tenant: workspace.tenant, target: user ?? id });
    return summarizeWorkspace(config, workspace);
  },
});

type WorkspaceListRow = WorkspaceSummary & { role?: Role; members?: number };

async function listWithMemberCounts({ tx, dependencies }: OperationContext): Promise<WorkspaceListRow[]> {
  const rows: WorkspaceListRow[] = [];
  for (const workspace of await tx.workspaces.listActive()) {
    const counts = Object.values(await tx.workspace(workspace.tenant).members.countByRole());
    const members = counts.reduce((sum, count) => sum + count, 0);
    rows.push({ ...summarizeWorkspace(dependencies.config, workspace), members });
  }
  return rows;
}

/** Any user can call this, so it runs no statement for a workspace in which `userId` cannot have a role. */
async function listAccessibleWorkspaces(
  { tx, dependencies, actor }: OperationContext,
  userId: string,
): Promise<WorkspaceListRow[]> {
  const { config } = dependencies;
  const memberships = await tx.users.listRoles(userId);
  const memberTenants = new Set(memberships.map(({ tenant }) => tenant));
  const mayHaveCrossAccess =
    config.identity.cross_workspace.admin_cross_access &&
    memberships.some(({ origin, role }) => origin === 'operator' && hasMinRole(role, 'admin'));
  const rows: WorkspaceListRow[] = [];
  for (const workspace of isWorkspaceRestricted(actor) ? [actor.workspace] : await tx.workspaces.listActive()) {
    if (!memberTenants.has(workspace.tenant) && !mayHaveCrossAccess && !findGrantedRole(config, userId, workspace.id))
      continue;
    const { effectiveRole } = await resolveEffectiveRole(tx, dependencies, workspace, { ...actor, userId });
    if (effectiveRole) rows.push({ ...summarizeWorkspace(config, workspace), role: effectiveRole.role });
  }
  return rows;
}

export const listWorkspaces = defineOperation({
  name: 'workspace.list',
  summary: 'List all workspaces, or those that one user may enter',
  access: 'self',
  readOnly: true,
  input: createStrictObjectSchema({ user: userIdSchema.optional() }),
  run: (context, { user }) =>
    user === undefined ? readInSnapshot(context, listWithMemberCounts) : listAccessibleWorkspaces(context, user),
});

export const getWorkspaceInfo = defineOperation({
  name: 'workspace.info',
  summary: 'Show the members, places, accounts, storage and settings of a workspace',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run(context) {
    const { tx, dependencies, actor, role, workspace } = context;
    const { accounts, config } = dependencies;
    const seesSettings =
      actor.kind === 'operator' || evaluateAccess({ subject: { role }, action: 'manage_workspace' }).effect === 'allow';
    const counts = await readInSnapshot(context, (snapshot) =>
      snapshot.tx.workspace(workspace.tenant).members.countByRole(),
    );
    const bindings = await tx.bindings.listByTenant(workspace.tenant);
    const { storageBytes } = getWorkspaceSettings(config, workspace);
    return {
      ...summarizeWorkspace(config, workspace),
      // The id used in logs, metrics and spans.
      tag: workspace.tenant,
      members: Object.fromEntries(ROLES.toReversed().map((role) => [role, counts[role] ?? 0])),
      places: bindings.map(({ place, first_contact }) => ({ place, first_contact })),
      accounts: listPinnedAccounts(accounts, workspace),
      storage: {
        used_bytes: await tx.workspace(workspace.tenant).storage.getUsedBytes(),
        limit_bytes: Number.isFinite(storageBytes) ? storageBytes : null,
      },
      settings: seesSettings ? describeSettings(getWorkspaceSettings(config, workspace)) : {},
    };
  },
});

export const switchWorkspace = defineOperation({
  name: 'workspace.switch',
  summary: "Choose the workspace of a user's direct chat",
  access: 'self',
  input: createStrictObjectSchema({ user: userIdSchema, id: workspaceIdSchema }),
  async run(context, { user, id }) {
    const { tx, dependencies, actor } = context;
    const { config } = dependencies;
    if (isWorkspaceRestricted(actor)) throw createWorkspaceRestrictedError();
    const workspace = await tx.workspaces.findById(id);
    if (!workspace || !(await tx.workspaces.lockAgainstDeletion(workspace.tenant)))
      throw createWorkspaceNotFoundError();
    let role = (await resolveEffectiveRole(tx, dependencies, workspace, { ...actor, userId: user })).effectiveRole
      ?.role;
    if (!role) {
      // A user who was assigned elsewhere before their first message was never registered in the default workspace.
      const account = actor.kind === 'person' ? dependencies.accounts.findConfigured(actor.account) : undefined;
      const firstContact = account?.firstContact ?? config.identity.first_contact;
      const acceptsNewMembers =
        id === config.identity.default_workspace && !(await wasRemoved(tx, dependencies, workspace.tenant, user));
      if (!acceptsNewMembers || firstContact === 'invite') throw createWorkspaceNotFoundError();
      role = actor.kind === 'person' && actor.outsider ? 'guest' : firstContact;
      role = await registerMember(tx, dependencies, workspace, { ...actor, userId: user, role });
    }
    await tx.users.ensureUser(user, context.now);
    await syncSenderProfile(context, workspace);
    await tx.users.setChosenWorkspace(user, workspace.tenant, actor.kind === 'operator');
    await context.audit({ tenant: workspace.tenant });
    return { ...summarizeWorkspace(config, workspace), role };
  },
});

export const deleteWorkspace = defineOperation({
  name: 'workspace.delete',
  summary: 'Delete a workspace, but for its usage and audit rows',
  access: 'manage_workspace',
  exclusive: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run({ tx, dependencies, actor, workspace, now, audit }) {
    const { config } = dependencies;
    if (actor.kind === 'person' && workspace.origin === 'operator') throw createOperatorOnlyError();
    if (workspace.id === config.identity.default_workspace) throw createDefaultWorkspaceError();
    await runInTenantDatabase(tx, dependencies, { workspace }, 'write', (repositories) =>
      repositories.lifecycle.deleteAll(),
    );
    const turns = await tx.inbox.listTurns(workspace.tenant);
    const job = await tx.workspace(workspace.tenant).purge.beginDeletion(createRandomId(16));
    // After `beginDeletion`, which would delete the stop notices from the outbox.
    await cancelTurns(tx, dependencies, turns);
    await tx.workspaces.markDeleted(workspace.tenant, now);
    await audit({ target: workspace.id });
    const declared = listDeclaredWorkspaceIds(config).includes(workspace.id);
    const stillConfigured = (await findDeletedWorkspaces(tx, config)).includes(workspace.id);
    const warning = stillConfigured ? describeDeletedWorkspace(config, workspace.id) : undefined;
    await startPurgeJobs(tx, dependencies, [job]);
    return {
      workspace_id: workspace.id,
      still_declared: declared,
      accounts: listPinnedAccounts(dependencies.accounts, workspace),
      warning,
    };
  },
});
