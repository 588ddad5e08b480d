import type { MembershipOrigin } from '../../store/scoped/members.ts';
import type { Transaction } from '../../store/store.ts';
import type { Binding } from '../../store/unscoped/bindings.ts';
import type { User } from '../../store/unscoped/users.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { FoyerError } from '../common/errors.ts';
import type { AccountSettings } from '../config/accounts.ts';
import type { Config } from '../config/config.ts';
import type { Chat, Person } from '../contracts/inbound.ts';
import type { FirstContact } from '../contracts/roles.ts';

/** The workspace that a message runs in, and the rules for registering its sender. */
export interface Route {
  workspace: Workspace;
  /**
   * The role for an unregistered sender. `choose` registers nobody: the user selected this workspace, or a deleted one.
   */
  enrollmentPolicy: FirstContact | 'choose';
  /** The source that a newcomer's membership gets. Absent with `choose`. */
  membershipOrigin?: MembershipOrigin;
  /** The epoch of the group's nearest binding, if it has one. */
  bindingEpoch?: string;
  /**
   * No turn may run. With `silent`, only `/bind` is processed; with `lost`, the user is asked to select a workspace.
   */
  blocked?: 'silent' | 'lost';
  /** Changes whenever the group is bound or unbound. */
  epoch: string;
  /** When `epoch` last changed, if it has. */
  epochStartedAt?: number;
  /** The group is bound to the workspace, or belongs to the team that installed its pinned account. */
  trusted: boolean;
}

export async function getDefaultWorkspace(tx: Transaction, config: Config): Promise<Workspace> {
  const workspace = await tx.workspaces.findById(config.identity.default_workspace);
  if (!workspace) throw new FoyerError('no_default_workspace', 'The default workspace is missing: restart Foyer');
  return workspace;
}

/**
 * The binding of the most specific scope in `scopeIds`. A pinned account sees its own bindings and its workspace's;
 * other accounts see the shared ones.
 */
async function findBinding(
  tx: Transaction,
  scopeIds: readonly string[],
  pinned?: { account: string; tenant: string },
): Promise<{ binding?: Binding & { tenant: string }; epoch: string; epochStartedAt: number }> {
  let epoch = '';
  let epochStartedAt = 0;
  for (const scopeId of scopeIds) {
    for (const binding of await tx.bindings.listByScope(scopeId)) {
      const { account, tenant } = binding;
      const isShared = account === '' && (!pinned || tenant === null || tenant === pinned.tenant);
      if (!isShared && account !== pinned?.account) continue;
      epoch += binding.epoch;
      epochStartedAt = Math.max(epochStartedAt, binding.changed_at);
      if (tenant !== null) return { binding: { ...binding, tenant }, epoch, epochStartedAt };
    }
  }
  return { epoch, epochStartedAt };
}

const isTrustedChat = (binding: Binding | undefined, chat: Chat): boolean =>
  binding !== undefined && (!chat.shared || binding.place === chat.places[0]);

function resolveMembershipOrigin(binding: Binding | undefined, sender: Person): MembershipOrigin {
  if (!binding) return { source: 'first_contact' };
  return binding.place === sender.team ? { source: 'team', team: sender.team } : { source: 'binding' };
}

async function resolvePinnedRoute(
  tx: Transaction,
  config: Config,
  account: AccountSettings,
  workspace: Workspace,
  { sender, chat }: { sender: Person; chat: Chat },
): Promise<Route> {
  const match = await findBinding(tx, chat.places, { account: account.name, tenant: workspace.tenant });
  const binding = match.binding?.tenant === workspace.tenant ? match.binding : undefined;
  const isDefault = workspace.id === config.identity.default_workspace;
  const inInstallationTeam = chat.home !== undefined && chat.places.includes(chat.home);
  const fromInstallationTeam = chat.home !== undefined && sender.team === chat.home;
  const defaultPolicy = isDefault ? config.identity.first_contact : fromInstallationTeam ? 'member' : 'invite';
  const accountPolicy = account.firstContact ?? defaultPolicy;
  const enrollmentPolicy = binding?.first_contact ?? accountPolicy;
  // A channel's own `first_contact` must not decide the access to the whole workspace.
  const admittedAsTeam = fromInstallationTeam && enrollmentPolicy === accountPolicy;
  return {
    workspace,
    enrollmentPolicy,
    membershipOrigin: admittedAsTeam
      ? { source: 'team', team: sender.team, teamAccount: account.name }
      : resolveMembershipOrigin(binding, sender),
    bindingEpoch: binding?.epoch,
    blocked: chat.direct || isDefault || inInstallationTeam || binding ? undefined : 'silent',
    epoch: match.epoch,
    epochStartedAt: match.epochStartedAt,
    trusted: isTrustedChat(binding, chat) || (inInstallationTeam && !chat.shared),
  };
}

/** Applies the routing rules in order. Returns undefined if the account's or the request's workspace was deleted. */
export async function resolveRoute(
  tx: Transaction,
  config: Config,
  account: AccountSettings,
  message: { sender: Person; chat: Chat; exchange?: { tenant: string } },
  user: User | undefined,
): Promise<Route | undefined> {
  if (message.exchange) {
    // The API key or sign-in determines the workspace, and no user is registered.
    const workspace = await tx.workspaces.findByTenant(message.exchange.tenant);
    return workspace && { workspace, enrollmentPolicy: 'choose', epoch: '', trusted: false };
  }
  if (account.workspace !== undefined) {
    const workspace = await tx.workspaces.findById(account.workspace);
    return workspace && resolvePinnedRoute(tx, config, account, workspace, message);
  }
  const { sender, chat } = message;
  if (chat.direct && user?.chosenTenant) {
    const chosenWorkspace = await tx.workspaces.findByTenant(user.chosenTenant);
    const workspace = chosenWorkspace ?? (await getDefaultWorkspace(tx, config));
    return {
      workspace,
      enrollmentPolicy: 'choose',
      blocked: chosenWorkspace ? undefined : 'lost',
      epoch: '',
      trusted: false,
    };
  }
  const scopeIds = chat.direct ? (sender.team ? [sender.team] : []) : chat.places;
  const { binding, epoch, epochStartedAt } = await findBinding(tx, scopeIds);
  const boundWorkspace = binding && (await tx.workspaces.findByTenant(binding.tenant));
  return {
    workspace: boundWorkspace ?? (await getDefaultWorkspace(tx, config)),
    enrollmentPolicy: binding?.first_contact ?? account.firstContact ?? config.identity.first_contact,
    membershipOrigin: resolveMembershipOrigin(binding, sender),
    bindingEpoch: chat.direct ? undefined : binding?.epoch,
    // Chats bound to a deleted workspace must not fall back to the default workspace.
    blocked: binding && !boundWorkspace ? (chat.direct ? 'lost' : 'silent') : undefined,
    epoch: chat.direct ? '' : epoch,
    epochStartedAt,
    trusted: isTrustedChat(binding, chat),
  };
}
