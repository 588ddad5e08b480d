import type { Demotion, Membership } from '../../store/scoped/members.ts';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import type { Config } from '../config/config.ts';
import type { Audience } from '../contracts/identity-context.ts';
import { isTemporaryUserId } from '../contracts/ids.ts';
import { hasMinRole, minRole, type Role } from '../contracts/roles.ts';
import { createTemporaryIdError } from '../i18n/errors/members.ts';
import type { Keyring } from '../secrets/keyring.ts';

export interface RoleDependencies {
  /** A reload replaces it, so it is read at each use. */
  readonly config: Config;
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry;
}

/** A user's role in a workspace, and where it comes from. */
export interface EffectiveRole {
  role: Role;
  via: 'membership' | 'grant' | 'cross_access';
  readsMemberDocuments: boolean;
}

export interface RoleSubject {
  userId: string;
  /** From another organisation in a shared channel. */
  outsider?: boolean;
}

/** Throws if `userId` is temporary and `role` is above Member. Call it before storing a role. */
export function assertRoleAssignable(userId: string, role: Role): void {
  if (isTemporaryUserId(userId) && hasMinRole(role, 'admin')) throw createTemporaryIdError();
}

export function findGrantedRole(config: Config, userId: string, workspaceId: string): Role | undefined {
  let highestRole: Role | undefined;
  for (const grant of config.identity.cross_workspace.grants) {
    if (grant.user_id === userId && grant.workspaces.includes(workspaceId) && !hasMinRole(highestRole, grant.role)) {
      highestRole = grant.role;
    }
  }
  return highestRole;
}

export async function wasRemoved(
  tx: Transaction,
  { keyring }: { keyring: Keyring },
  tenant: string,
  userId: string,
): Promise<boolean> {
  return tx.workspace(tenant).members.wasRemoved(userId, await keyring.getPseudonymOrUserId(tx, tenant, userId));
}

/** The user's last demotion in the workspace, unless their role has been raised since. It survives erasure. */
export async function findDemotion(
  tx: Transaction,
  { keyring }: { keyring: Keyring },
  tenant: string,
  userId: string,
): Promise<Demotion | undefined> {
  return tx.workspace(tenant).members.findDemotion(userId, await keyring.getPseudonymOrUserId(tx, tenant, userId));
}

async function hasCrossAccess(
  tx: Transaction,
  dependencies: RoleDependencies,
  workspace: Workspace,
  userId: string,
): Promise<boolean> {
  if (!dependencies.config.identity.cross_workspace.admin_cross_access || workspace.origin !== 'operator') return false;
  const administersAnother = (await tx.users.listRoles(userId)).some(
    (other) => other.tenant !== workspace.tenant && other.origin === 'operator' && hasMinRole(other.role, 'admin'),
  );
  return administersAnother && !(await wasRemoved(tx, dependencies, workspace.tenant, userId));
}

interface RoleResolution {
  effectiveRole: EffectiveRole | undefined;
  membership: Membership | undefined;
}

/**
 * Resolves the role from the membership, grants and cross access. It is never cached, so a change applies from the next
 * message. Without `matchesBinding`, access that came from a group binding is ignored.
 */
export async function resolveEffectiveRole(
  tx: Transaction,
  dependencies: RoleDependencies,
  workspace: Workspace,
  { userId, outsider }: RoleSubject,
  matchesBinding?: (epoch: string) => boolean,
): Promise<RoleResolution> {
  const membership = await tx.workspace(workspace.tenant).members.find(userId);
  const access =
    membership &&
    (await resolveMembershipAccess(tx, dependencies.accounts, workspace, { userId, membership, matchesBinding }));
  let effectiveRole: EffectiveRole | undefined = access && { ...access, via: 'membership' };
  if (effectiveRole && outsider && membership?.assigned_at === null) {
    effectiveRole = { role: 'guest', via: 'membership', readsMemberDocuments: false };
  }
  const grantedRole = findGrantedRole(dependencies.config, userId, workspace.id);
  const grantOpensDocuments = hasMinRole(grantedRole, 'member');
  if (
    grantedRole &&
    (!hasMinRole(effectiveRole?.role, grantedRole) || (grantOpensDocuments && !effectiveRole?.readsMemberDocuments))
  ) {
    effectiveRole = { role: grantedRole, via: 'grant', readsMemberDocuments: grantOpensDocuments };
  }
  if (
    !outsider &&
    !hasMinRole(effectiveRole?.role, 'admin') &&
    (await hasCrossAccess(tx, dependencies, workspace, userId))
  ) {
    effectiveRole = { role: 'admin', via: 'cross_access', readsMemberDocuments: true };
  }
  if (effectiveRole && isTemporaryUserId(userId) && hasMinRole(effectiveRole.role, 'admin'))
    effectiveRole.role = 'member';
  return { effectiveRole, membership };
}

/** `resolveEffectiveRole` for the chat that `sender` wrote in, including an admission by that chat's binding. */
export function resolveChatRole(
  tx: Transaction,
  dependencies: RoleDependencies,
  workspace: Workspace,
  sender: RoleSubject & { tenant: string; audience: Audience; bindingEpoch?: string | null },
): Promise<RoleResolution> {
  const { tenant, audience, bindingEpoch } = sender;
  const inBoundGroup = tenant === workspace.tenant && audience.kind === 'group' && bindingEpoch !== null;
  // An origin stored without `bindingEpoch` does not identify its binding, so any admission matches.
  const matchesBinding = (epoch: string): boolean => epoch === (bindingEpoch ?? epoch);
  return resolveEffectiveRole(tx, dependencies, workspace, sender, inBoundGroup ? matchesBinding : undefined);
}

interface MembershipAccess {
  role: Role;
  readsMemberDocuments: boolean;
}

interface AccessQuery {
  userId: string;
  membership: Membership;
  /** Whether the binding with this epoch is the current chat's. Absent outside bound groups. */
  matchesBinding?: (epoch: string) => boolean;
}

const getRoleAccess = (role: Role): MembershipAccess => ({ role, readsMemberDocuments: hasMinRole(role, 'member') });

/** Whether the membership's team is still bound to the workspace, or its pinned account still serves the workspace. */
async function isTeamActive(
  tx: Transaction,
  accounts: AccountRegistry,
  workspace: Workspace,
  { team, team_account }: Membership,
): Promise<boolean> {
  if (team_account !== null && accounts.findConfigured(team_account)?.workspace === workspace.id) return true;
  return team !== null && (await tx.bindings.listByScope(team)).some(({ tenant }) => tenant === workspace.tenant);
}

/** What a stored membership allows, given its source. Undefined where the membership does not hold. */
export async function resolveMembershipAccess(
  tx: Transaction,
  accounts: AccountRegistry,
  workspace: Workspace,
  { userId, membership, matchesBinding }: AccessQuery,
): Promise<MembershipAccess | undefined> {
  const { role, source } = membership;
  if (!role) return undefined;
  if (source === 'assigned' || source === 'invited') return getRoleAccess(role);
  if (source === 'team' && (await isTeamActive(tx, accounts, workspace, membership))) return getRoleAccess(role);
  const admission =
    matchesBinding &&
    (await tx.workspace(workspace.tenant).members.listAdmissions(userId)).find(({ epoch }) => matchesBinding(epoch));
  const groupAccess = admission && getRoleAccess(minRole(role, admission.role));
  if (source !== 'first_contact') return groupAccess;
  return { role, readsMemberDocuments: groupAccess?.readsMemberDocuments ?? false };
}
