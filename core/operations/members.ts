import { z } from 'zod';
import type { Membership, MembershipOrigin } from '../../store/scoped/members.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { createStrictObjectSchema } from '../common/schemas.ts';
import { parseChannel, userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { hasMinRole, ROLES, type Role, roleSchema } from '../contracts/roles.ts';
import {
  createAlreadyMemberError,
  createLastOwnerError,
  createMemberNotFoundError,
  createOwnersOnlyError,
  createRoleChangedError,
  createRoleGrantedError,
  createSelfPromotionError,
  createUserRemovedError,
} from '../i18n/errors/general.ts';
import { moveDirectChat } from '../identity/direct-chat.ts';
import { assertRoleAssignable, findGrantedRole, wasRemoved } from '../identity/effective-role.ts';
import { cancelUserTurns } from '../queue/turn-cancellation.ts';
import { defineOperation, type OperationContext } from './operation.ts';

export async function isLastOwner({ tx }: OperationContext, tenant: string, userId: string): Promise<boolean> {
  const owners = await tx.workspace(tenant).members.listIdsByRole('owner', 2);
  return owners.length === 1 && owners[0] === userId;
}

/** Throws unless the actor may change `userId` to `role`. An undefined `role` means removal. */
async function assertRoleChangeAllowed(
  context: OperationContext<Workspace>,
  userId: string,
  membership: Membership | undefined,
  role?: Role,
): Promise<void> {
  const { actor, workspace, dependencies } = context;
  const grantedRole = findGrantedRole(dependencies.config, userId, workspace.id);
  if (actor.kind === 'person') {
    if ([role, membership?.role, grantedRole].includes('owner') && context.role !== 'owner')
      throw createOwnersOnlyError();
    if (role && userId === actor.userId && !hasMinRole(membership?.role, role)) throw createSelfPromotionError();
    if (role !== 'owner' && (await isLastOwner(context, workspace.tenant, userId)))
      throw createLastOwnerError(workspace.id);
  }
  // The grant would override the change, which would be reported as successful.
  if (grantedRole && !hasMinRole(role, grantedRole)) throw createRoleGrantedError(grantedRole);
}

export interface Assignment {
  previous_role: Role | null;
  source: Membership['source'];
  /** Whether the user's direct chat now goes to this workspace. Null if the assignment does not concern it. */
  direct_chat: 'here' | 'elsewhere' | null;
}

/** Removing and then assigning an arbitrary id must not enrol somebody who has never contacted the workspace. */
async function canBeReadmitted(
  { tx, dependencies, workspace }: OperationContext<Workspace>,
  userId: string,
): Promise<boolean> {
  const { tenant } = workspace;
  if (!(await wasRemoved(tx, dependencies, tenant, userId))) return false;
  const repositories = tx.workspace(tenant);
  return !(await repositories.members.isRemovedNonMember(userId)) || repositories.activity(userId).hasCounters();
}

/** Gives the role and readmits a removed person. For the operator, it also moves a direct chat out of the default workspace. */
export async function assignRole(
  context: OperationContext<Workspace>,
  userId: string,
  role: Role,
): Promise<Assignment> {
  const { tx, dependencies, actor, workspace, now } = context;
  const { tenant } = workspace;
  const { members } = tx.workspace(tenant);
  const membership = await members.find(userId);
  if (actor.kind === 'person' && !membership?.role && !(await canBeReadmitted(context, userId)))
    throw createMemberNotFoundError();
  assertRoleAssignable(userId, role);
  await assertRoleChangeAllowed(context, userId, membership, role);
  await tx.users.ensureUser(userId, now);
  const pseudonym = await dependencies.keyring.getPseudonymOrUserId(tx, tenant, userId);
  await members.deleteRemoval(userId, pseudonym);
  const isDemotion = membership?.role != null && !hasMinRole(role, membership.role);
  const demotion = await members.findDemotion(userId, pseudonym);
  if (demotion && demotion.role !== role) await members.deleteDemotion(userId, pseudonym);
  if (isDemotion || (demotion && !hasMinRole(role, demotion.role))) await members.markDemoted(userId, role, now);
  // A demotion must not extend access that was limited to a binding or a team.
  const keepsSource = isDemotion && (membership.source === 'binding' || membership.source === 'team');
  const origin: MembershipOrigin = keepsSource
    ? {
        source: membership.source,
        team: membership.team ?? undefined,
        teamAccount: membership.team_account ?? undefined,
      }
    : { source: 'assigned' };
  await members.setRole(userId, role, now, now, origin);
  let directChat: Assignment['direct_chat'] = null;
  if (actor.kind === 'operator' && !keepsSource) {
    directChat = (await moveDirectChat(tx, dependencies, userId, workspace)) ? 'here' : 'elsewhere';
    const isNewAccess = !membership?.role || membership.source === 'binding';
    if (directChat === 'elsewhere' && isNewAccess) await tx.users.setSwitchOffer(userId, tenant);
  }
  await context.audit({ target: userId, detail: `${membership?.role ?? 'none'} -> ${role}` });
  return { previous_role: membership?.role ?? null, source: origin.source, direct_chat: directChat };
}

const expectedRoleSchema = z.enum([...ROLES, 'none', 'removed']);

/** Throws unless the user's current state equals `expected` (optimistic concurrency check). */
async function assertExpectedRole(
  { tx, dependencies, workspace }: OperationContext<Workspace>,
  userId: string,
  expected: z.output<typeof expectedRoleSchema>,
  removed: boolean,
): Promise<void> {
  const storedRole = (await tx.workspace(workspace.tenant).members.find(userId))?.role;
  const grantedRole = findGrantedRole(dependencies.config, userId, workspace.id);
  const role = grantedRole && !hasMinRole(storedRole, grantedRole) ? grantedRole : storedRole;
  if (expected === (role ?? (removed ? 'removed' : 'none'))) return;
  if (!role) throw removed ? createUserRemovedError(userId) : createMemberNotFoundError();
  throw expected === 'none' || expected === 'removed'
    ? createAlreadyMemberError(userId, role)
    : createRoleChangedError(userId, role);
}

export const assignMember = defineOperation({
  name: 'identity.assign',
  summary: 'Give a user a role in a workspace, or readmit one who was removed',
  access: 'manage_users',
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    user: userIdSchema,
    role: roleSchema,
    expected_role: expectedRoleSchema.optional(),
  }),
  async run(context, { user, role, expected_role }) {
    const readmitted = await wasRemoved(context.tx, context.dependencies, context.workspace.tenant, user);
    if (expected_role) await assertExpectedRole(context, user, expected_role, readmitted);
    const assignment = await assignRole(context, user, role);
    return { user_id: user, workspace_id: context.workspace.id, role, ...assignment, readmitted };
  },
});

export const removeMember = defineOperation({
  name: 'identity.remove',
  summary: 'Remove a user from a workspace until they are assigned again',
  access: 'manage_users',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, user: userIdSchema }),
  async run(context, { user }) {
    const { members } = context.tx.workspace(context.workspace.tenant);
    const membership = await members.find(user);
    await assertRoleChangeAllowed(context, user, membership);
    if (membership) await members.remove(user, context.now);
    // A bare word is more likely a mistyped name than a service user, which cannot join by itself.
    else if (
      !parseChannel(user) ||
      (await wasRemoved(context.tx, context.dependencies, context.workspace.tenant, user))
    )
      throw createMemberNotFoundError();
    else await members.markRemoved(user, context.now, { wasMember: false });
    await cancelUserTurns(context.tx, context.dependencies, context.workspace.tenant, user);
    await context.audit({ detail: `${membership?.role ?? 'none'} -> none` });
    return { user_id: user, workspace_id: context.workspace.id, was_member: membership !== undefined };
  },
});
