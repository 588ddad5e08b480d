import type { Membership, MembershipOrigin } from '../../store/scoped/members.ts';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Clock } from '../common/clock.ts';
import { parseChannel } from '../contracts/ids.ts';
import type { Person } from '../contracts/inbound.ts';
import { hasMinRole, minRole, type Role } from '../contracts/roles.ts';
import type { AccessDenialReason } from '../i18n/errors/general.ts';
import { decodeProfileLayer, encodeProfileLayer } from './codecs.ts';
import type { RoleDependencies } from './effective-role.ts';
import { type EffectiveRole, findDemotion, resolveEffectiveRole, wasRemoved } from './effective-role.ts';
import { buildPlatformLayer, mergeProfileLayers } from './profile.ts';
import type { Caller } from './resolver.ts';
import type { Route } from './routing.ts';

export interface RegistrationDependencies extends RoleDependencies {
  readonly clock: Clock;
}

export interface RequestMetadata {
  channel: string;
  requestId: string;
}

interface Registration extends RequestMetadata {
  userId: string;
  role: 'member' | 'guest';
  /** Defaults to the source `first_contact`. */
  origin?: MembershipOrigin;
}

/**
 * Creates the membership, or widens its source to `registration.origin`, and returns the role. An existing role is
 * never raised. Concurrent registrations and assignments leave one membership, and never lower an assigned role.
 */
export async function registerMember(
  tx: Transaction,
  dependencies: RegistrationDependencies,
  workspace: Workspace,
  registration: Registration,
): Promise<Role> {
  const { userId, channel, requestId } = registration;
  // A terminal user can read the database directly, so a narrower source would protect nothing.
  const origin: MembershipOrigin =
    parseChannel(userId) === 'cli' ? { source: 'assigned' } : (registration.origin ?? { source: 'first_contact' });
  const at = dependencies.clock.now();
  const { members, audit } = tx.workspace(workspace.tenant);
  let role = minRole(registration.role, (await findDemotion(tx, dependencies, workspace.tenant, userId))?.role);
  await tx.users.ensureUser(userId, at);
  if (!(await members.grantInitialRole(userId, role, at, origin))) {
    const existing = await members.find(userId);
    if (!existing?.role) return role;
    if (!isWidenedBy(existing, origin)) return existing.role;
    role = minRole(role, existing.role);
    await members.replaceOrigin(userId, { role: existing.role, source: existing.source }, role, origin);
  }
  const action = 'identity.register';
  await audit.append({ at, actor: userId, channel, requestId, action, target: userId, outcome: 'ok', detail: role });
  return role;
}

/** Whether `origin` replaces the membership's source. Called for a `team` source only after that team was unbound. */
function isWidenedBy({ source }: Membership, origin: MembershipOrigin): boolean {
  return (
    source !== 'assigned' &&
    source !== 'invited' &&
    origin.source !== 'binding' &&
    (source !== origin.source || source === 'team')
  );
}

/** Whether registering with `role` through the route gives more access in this chat than `membership` does. */
function offersMoreAccess(
  effectiveRole: EffectiveRole,
  membership: Membership | undefined,
  { membershipOrigin: origin }: Route,
  role: Role,
): boolean {
  if (effectiveRole.via !== 'membership' || !origin || origin.source === 'first_contact') return false;
  if (membership?.source !== 'first_contact' && membership?.source !== 'binding') return false;
  if (origin.source === 'team') return hasMinRole(role, membership.role ?? role);
  return !effectiveRole.readsMemberDocuments && hasMinRole(minRole(role, membership.role), 'member');
}

/** Merges the profile that the platform reports for `person` over `storedJson`. */
function mergePlatformProfile(
  person: Person,
  storedJson: string | undefined,
): { platformProfile: string; handle: string | undefined } {
  const handle = person.handle?.toLowerCase();
  return {
    platformProfile: encodeProfileLayer(
      mergeProfileLayers(decodeProfileLayer(storedJson), buildPlatformLayer(person)),
      handle,
    ),
    handle,
  };
}

/** Stores the platform profile of a command's sender in a workspace where they have a role but have sent no message. */
export async function syncSenderProfile(
  { tx, actor, now }: { tx: Transaction; actor: Caller | { kind: 'operator' }; now: number },
  { tenant }: Workspace,
): Promise<void> {
  if (actor.kind !== 'person' || !actor.sender || parseChannel(actor.userId) !== actor.channel) return;
  const { members } = tx.workspace(tenant);
  const membership = await members.find(actor.userId);
  if (!membership) {
    // A grant gives a role without a membership row, so the row that stores the profile is created here.
    await tx.users.ensureUser(actor.userId, now);
    await members.grantInitialRole(actor.userId, null, now);
  }
  const { platformProfile, handle } = mergePlatformProfile(actor.sender, membership?.seen);
  await members.setPlatformProfile(actor.userId, platformProfile, handle);
}

/**
 * Registers `person` if `route` allows it, and updates their platform profile. Returns the reason if they have no
 * access.
 */
export async function registerSender(
  tx: Transaction,
  dependencies: RegistrationDependencies,
  route: Route,
  person: Person,
  request: RequestMetadata,
): Promise<AccessDenialReason | undefined> {
  if (route.blocked) return 'mustChoose';
  const { workspace, enrollmentPolicy } = route;
  const userId = person.id;
  const repositories = tx.workspace(workspace.tenant);
  const at = dependencies.clock.now();
  const { bindingEpoch, membershipOrigin: origin } = route;
  const matchesBinding = bindingEpoch === undefined ? undefined : (epoch: string): boolean => epoch === bindingEpoch;
  const subject = { userId, outsider: person.outsider };
  const { effectiveRole, membership } = await resolveEffectiveRole(
    tx,
    dependencies,
    workspace,
    subject,
    matchesBinding,
  );
  const enrollsSender = enrollmentPolicy === 'member' || enrollmentPolicy === 'guest';
  const offeredRole = enrollsSender ? (person.outsider ? 'guest' : enrollmentPolicy) : undefined;
  if (!effectiveRole) {
    if (enrollmentPolicy === 'choose') return 'mustChoose';
    if (await wasRemoved(tx, dependencies, workspace.tenant, userId)) return 'removed';
    if (!offeredRole) return 'inviteOnly';
  }
  if (offeredRole && (!effectiveRole || offersMoreAccess(effectiveRole, membership, route, offeredRole))) {
    await registerMember(tx, dependencies, workspace, { ...request, userId, role: offeredRole, origin });
    if (origin?.source === 'binding' && bindingEpoch)
      await repositories.members.putAdmission(userId, bindingEpoch, offeredRole);
  } else if (effectiveRole && effectiveRole.via !== 'membership') {
    await tx.users.ensureUser(userId, at);
    if (!membership) await repositories.members.grantInitialRole(userId, null, at);
    await repositories.audit.append({
      ...request,
      at,
      actor: userId,
      action: 'workspace.enter',
      outcome: 'ok',
      detail: effectiveRole.via,
    });
  }
  // A channel other than the user id's own (HTTP, for example) has no profile data, and must not clear the handle.
  if (parseChannel(userId) !== request.channel) return undefined;
  const { platformProfile, handle } = mergePlatformProfile(person, membership?.seen);
  if (platformProfile === membership?.seen) return undefined;
  await repositories.members.setPlatformProfile(userId, platformProfile, handle);
  if (membership && person.timezone && person.timezone !== decodeProfileLayer(membership.seen).timezone)
    await repositories.reminders(userId).requestTimezoneCheck(at);
  return undefined;
}
