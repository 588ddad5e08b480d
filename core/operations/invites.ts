import type { Invite } from '../../store/scoped/invites.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import type { Clock } from '../common/clock.ts';
import { DAY_MS, formatIsoTime } from '../common/clock.ts';
import { createRandomId, hashToken } from '../common/ids.ts';
import { createIntegerSchema, createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { hasMinRole, minRole, type Role, roleSchema } from '../contracts/roles.ts';
import {
  createCountLimitError,
  createInvalidInviteError,
  createNotFoundError,
  createOwnersOnlyError,
  createSenderRemovedError,
} from '../i18n/errors/general.ts';
import { evaluateAccess } from '../identity/authorization.ts';
import type { RoleDependencies } from '../identity/effective-role.ts';
import {
  assertRoleAssignable,
  findDemotion,
  resolveEffectiveRole,
  resolveMembershipAccess,
  wasRemoved,
} from '../identity/effective-role.ts';
import { syncSenderProfile } from '../identity/registration.ts';
import { getDefaultWorkspace } from '../identity/routing.ts';
import { defineOperation, isWorkspaceRestricted, type OperationContext } from './operation.ts';

const MAX_OPEN_INVITES = 1000;

const hashInviteCode = (code: string): string => hashToken(code.toLowerCase());

const canIssueInvite = (issuerRole: Role | undefined, role: Role): boolean =>
  evaluateAccess({ subject: { role: issuerRole }, action: 'manage_users' }).effect === 'allow' &&
  hasMinRole(issuerRole, role);

export interface InviteView {
  id: string;
  role: Role;
  uses_left: number;
  issuer: string | null;
  expires_at: string | null;
}

const toInviteView = (invite: Omit<Invite, 'tenant'>): InviteView => ({
  id: invite.invite_id,
  role: invite.role,
  uses_left: invite.uses_left,
  issuer: invite.issuer_id,
  expires_at: formatIsoTime(invite.expires_at),
});

async function insertInvite(
  tx: Transaction,
  tenant: string,
  fields: Omit<Invite, 'tenant' | 'invite_id' | 'code_hash'>,
): Promise<InviteView & { code: string }> {
  const code = createRandomId(20);
  const invite = { ...fields, invite_id: createRandomId(6), code_hash: hashInviteCode(code) };
  await tx.workspace(tenant).invites.create(invite);
  return { ...toInviteView(invite), code };
}

const hasOwner = async (tx: Transaction, tenant: string): Promise<boolean> =>
  (await tx.workspace(tenant).members.listIdsByRole('owner', 1)).length > 0;

/** A one-time code that makes its user the Owner of the default workspace, if that has none. */
export function createBootstrapInvite(dependencies: {
  store: Store;
  config: Config;
  clock: Clock;
}): Promise<string | undefined> {
  return dependencies.store.write(async (tx) => {
    const { tenant } = await getDefaultWorkspace(tx, dependencies.config);
    if (await hasOwner(tx, tenant)) return undefined;
    const now = dependencies.clock.now();
    const fields = { role: 'owner', uses_left: 1, issuer_id: null, founding: 1 } as const;
    const { id, code } = await insertInvite(tx, tenant, { ...fields, created_at: now, expires_at: now + DAY_MS });
    const auditFields = {
      tenant,
      action: 'invite.create',
      target: id,
      outcome: 'ok',
      detail: 'owner, at start-up',
    } as const;
    await writeAuditEntry(tx, dependencies, { channel: 'cli', requestId: createRandomId(16) }, auditFields);
    return code;
  });
}

const listOpenInvites = async ({ tx, workspace, now }: OperationContext<Workspace>): Promise<Invite[]> =>
  (await tx.workspace(workspace.tenant).invites.listUsable(now)).filter((invite) => !invite.founding);

export const createInvite = defineOperation({
  name: 'invite.create',
  summary: 'Make an invite code. It is shown once',
  access: 'manage_users',
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    role: roleSchema.default('member'),
    uses: createIntegerSchema(1).max(1_000_000, 'must be at most 1000000').default(1),
    days: createIntegerSchema(1).max(365, 'must be at most 365').default(7),
  }),
  async run(context, { role, uses, days }) {
    const { tx, actor, workspace, now } = context;
    if (actor.kind === 'person' && !canIssueInvite(context.role, role)) throw createOwnersOnlyError();
    if ((await listOpenInvites(context)).length >= MAX_OPEN_INVITES) throw createCountLimitError(MAX_OPEN_INVITES);
    const invite = await insertInvite(tx, workspace.tenant, {
      role,
      uses_left: uses,
      issuer_id: actor.kind === 'person' ? actor.userId : null,
      founding: 0,
      created_at: now,
      expires_at: now + days * DAY_MS,
    });
    await context.audit({ target: invite.id, detail: `${role}, ${uses} uses` });
    return { workspace_id: workspace.id, ...invite };
  },
});

export const listInvites = defineOperation({
  name: 'invite.list',
  summary: 'List the open invites, without their codes',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  run: async (context) => (await listOpenInvites(context)).map(toInviteView),
});

export const revokeInvite = defineOperation({
  name: 'invite.revoke',
  summary: 'Revoke an invite',
  access: 'manage_users',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, id: nonEmptyStringSchema.toLowerCase() }),
  async run(context, { id }) {
    const invite = (await listOpenInvites(context)).find((candidate) => candidate.invite_id === id);
    if (!invite) throw createNotFoundError();
    if (context.actor.kind === 'person' && !canIssueInvite(context.role, invite.role)) throw createOwnersOnlyError();
    await context.tx.workspace(context.workspace.tenant).invites.revoke(id);
    await context.audit({ target: id });
    return { id };
  },
});

/** Returns undefined for every failure, so that an unusable code reveals nothing about its workspace. */
export async function findUsableInvite(
  tx: Transaction,
  dependencies: RoleDependencies & { clock: Clock },
  code: string,
  userId: string,
): Promise<{ invite: Invite; workspace: Workspace } | undefined> {
  const invite = await tx.users.findUsableInvite(hashInviteCode(code), dependencies.clock.now());
  const workspace = invite && (await tx.workspaces.findByTenant(invite.tenant));
  if (!invite || !workspace || invite.issuer_id === userId) return undefined;
  if (invite.founding && (await hasOwner(tx, workspace.tenant))) return undefined;
  if (invite.issuer_id !== null) {
    const { effectiveRole } = await resolveEffectiveRole(tx, dependencies, workspace, { userId: invite.issuer_id });
    if (!canIssueInvite(effectiveRole?.role, invite.role)) return undefined;
  }
  return { invite, workspace };
}

export const joinWorkspace = defineOperation({
  name: 'workspace.join',
  summary: 'Use an invite code',
  access: 'self',
  input: createStrictObjectSchema({ user: userIdSchema, code: nonEmptyStringSchema }),
  async run(context, { user, code }) {
    const { tx, dependencies, actor, now } = context;
    const requireUsableInvite = async (): Promise<{ invite: Invite; workspace: Workspace }> => {
      const usable = await findUsableInvite(tx, dependencies, code, user);
      if (!usable || (isWorkspaceRestricted(actor) && actor.tenant !== usable.workspace.tenant))
        throw createInvalidInviteError();
      return usable;
    };
    await tx.locks.lockWorkspaceManagement((await requireUsableInvite()).workspace.tenant);
    // Read again, since the previous holder of the lock may have used or revoked the invite.
    const { invite, workspace } = await requireUsableInvite();
    const { tenant } = workspace;
    const { members, invites } = tx.workspace(tenant);
    if (await wasRemoved(tx, dependencies, tenant, user)) throw createSenderRemovedError();
    await tx.users.ensureUser(user, now);
    const membership = await members.find(user);
    // An invite created before a demotion must not undo it.
    const demotion = await findDemotion(tx, dependencies, tenant, user);
    const predatesDecision = invite.created_at <= Math.max(membership?.assigned_at ?? 0, demotion?.demoted_at ?? 0);
    const raisesRole = !hasMinRole(membership?.role, invite.role) && !predatesDecision;
    const access =
      membership && (await resolveMembershipAccess(tx, dependencies.accounts, workspace, { userId: user, membership }));
    // A Guest's invite must not turn a Member's narrower source into access to documents for Members.
    const upgradesSource =
      !access ||
      (membership?.source !== 'assigned' && membership?.source !== 'invited' && hasMinRole(invite.role, access.role));
    if (raisesRole || upgradesSource) {
      const invitedRole = raisesRole ? invite.role : minRole(invite.role, membership?.role ?? demotion?.role);
      assertRoleAssignable(user, invitedRole);
      await members.setRole(user, invitedRole, membership?.assigned_at ?? null, now, { source: 'invited' });
      if (demotion && !hasMinRole(demotion.role, invitedRole)) {
        await members.deleteDemotion(user, await dependencies.keyring.getPseudonymOrUserId(tx, tenant, user));
      }
      await invites.decrementUses(invite.invite_id);
      const bootstrapInvites = invite.founding ? (await invites.listUsable(now)).filter((other) => other.founding) : [];
      for (const other of bootstrapInvites) await invites.revoke(other.invite_id);
    }
    await syncSenderProfile(context, workspace);
    if (!isWorkspaceRestricted(actor)) await tx.users.setChosenWorkspace(user, tenant, actor.kind === 'operator');
    const role =
      (await resolveEffectiveRole(tx, dependencies, workspace, { ...actor, userId: user })).effectiveRole?.role ??
      invite.role;
    await context.audit({ tenant, detail: `${membership?.role ?? 'none'} -> ${role}, invite ${invite.invite_id}` });
    return {
      workspace_id: workspace.id,
      display_name: getWorkspaceSettings(dependencies.config, workspace).displayName,
      role,
    };
  },
});
