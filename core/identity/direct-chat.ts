import type { Transaction } from '../../store/store.ts';
import type { User } from '../../store/unscoped/users.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import type { Config } from '../config/config.ts';
import type { RoleDependencies } from './effective-role.ts';
import { resolveEffectiveRole } from './effective-role.ts';
import type { RequestOrigin } from './resolver.ts';
import { getDefaultWorkspace } from './routing.ts';

/** The tenant that a Slack team binding routes the direct chat of `userId` to, if they have chosen no workspace. */
async function findTeamTenant(tx: Transaction, accounts: AccountRegistry, userId: string): Promise<string | undefined> {
  const team = /^(slack:[^:]+):/.exec(userId)?.[1];
  if (!team) return undefined;
  const binding = (await tx.bindings.listByScope(team)).find(({ account }) => account === '');
  if (binding) return binding.tenant ?? undefined;
  // On Enterprise Grid the id names the organisation rather than the team, so the latest session is the only evidence.
  const isSharedAccount = (name: string): boolean =>
    accounts.listConfigured().some((account) => account.name === name && !account.workspace);
  return (await tx.scheduledWork.listDirectChats(userId)).find(({ account }) => isSharedAccount(account))?.tenant;
}

/**
 * Points the user's direct chat at `workspace` if it is in the default one, and returns whether it now goes there.
 * Moving it from any other workspace would store a message meant for one client in another's.
 */
export async function moveDirectChat(
  tx: Transaction,
  { config, accounts }: { config: Config; accounts: AccountRegistry },
  userId: string,
  { tenant }: Workspace,
): Promise<boolean> {
  const chosenTenant = (await tx.users.findUser(userId))?.chosenTenant;
  if (chosenTenant === tenant) return true;
  const currentTenant = chosenTenant ?? (await findTeamTenant(tx, accounts, userId));
  if (
    currentTenant !== undefined &&
    currentTenant !== tenant &&
    currentTenant !== (await getDefaultWorkspace(tx, config)).tenant
  )
    return false;
  await tx.users.setChosenWorkspace(userId, tenant, true);
  return true;
}

/** Clears the user's pending switch offer, and returns its workspace id if they can still switch there. */
export async function takeSwitchOffer(
  tx: Transaction,
  dependencies: RoleDependencies,
  origin: RequestOrigin,
  user: User | undefined,
): Promise<string | undefined> {
  // A pinned account must not learn the name of another workspace.
  if (!user?.offeredTenant || origin.workspaceRestricted || origin.audience.kind !== 'direct') return undefined;
  await tx.users.setSwitchOffer(origin.userId, null);
  const workspace =
    user.offeredTenant === origin.tenant ? undefined : await tx.workspaces.findByTenant(user.offeredTenant);
  return workspace && (await resolveEffectiveRole(tx, dependencies, workspace, origin)).effectiveRole
    ? workspace.id
    : undefined;
}
