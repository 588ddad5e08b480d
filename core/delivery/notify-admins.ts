import type { Transaction } from '../../store/store.ts';
import { UNASSIGNED_NODE_ID } from '../../store/unscoped/inbox.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import type { Clock } from '../common/clock.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { parseChannel } from '../contracts/ids.ts';
import type { Target } from '../contracts/outbound.ts';
import { hasMinRole } from '../contracts/roles.ts';
import type { CommandFormatter } from '../i18n/localized-text.ts';
import { findGrantedRole } from '../identity/effective-role.ts';
import { buildProfile } from '../identity/profile.ts';
import { addToOutbox, buildOutboundMessage, type SystemMessage } from '../queue/outbox.ts';
import { type Account, getCommandFormatter } from './account.ts';

export interface AdminNotificationDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly accounts: AccountRegistry<Account>;
}

interface AdminAudience {
  workspace: Workspace;
  except?: string;
}

const MAX_RECIPIENTS_PER_ROLE = 20;

/** Finds a direct chat with `userId` on an account that serves `workspace`. Prefers one that the user has used. */
async function findDirectTarget(
  tx: Transaction,
  { accounts }: AdminNotificationDependencies,
  workspace: Workspace,
  userId: string,
): Promise<{ account: string; target: Target } | undefined> {
  const usableAccounts = accounts
    .listConfigured(workspace.id)
    .filter(({ channel }) => channel === parseChannel(userId));
  const chats = (await tx.scheduledWork.listDirectChats(userId)).filter(({ account }) =>
    usableAccounts.some(({ name }) => name === account),
  );
  const chat = chats.find(({ tenant }) => tenant === workspace.tenant) ?? chats[0];
  if (chat) return { account: chat.account, target: { chatId: chat.chatId, direct: true, userId } };
  for (const { name } of usableAccounts.toSorted((a, b) => Number(!a.workspace) - Number(!b.workspace))) {
    const target = accounts.findRunning(name)?.adapter.privately?.({ chatId: '', direct: false, userId });
    if (target?.direct && !target.ephemeral) return { account: name, target };
  }
  return undefined;
}

interface AdminRecipient {
  userId: string;
  account: string;
  target: Target;
}

/** The Owners and Admins of `workspace` who can be sent a direct message. */
export async function listReachableAdmins(
  tx: Transaction,
  dependencies: AdminNotificationDependencies,
  { workspace, except }: AdminAudience,
): Promise<AdminRecipient[]> {
  const { config } = dependencies;
  const { members } = tx.workspace(workspace.tenant);
  const admins = new Set([
    ...(await members.listIdsByRole('owner', MAX_RECIPIENTS_PER_ROLE)),
    ...(await members.listIdsByRole('admin', MAX_RECIPIENTS_PER_ROLE)),
    ...config.identity.cross_workspace.grants
      .map((grant) => grant.user_id)
      .filter((userId) => hasMinRole(findGrantedRole(config, userId, workspace.id), 'admin')),
  ]);
  const recipients: AdminRecipient[] = [];
  for (const userId of admins) {
    const recipient = userId === except ? undefined : await findDirectTarget(tx, dependencies, workspace, userId);
    if (recipient) recipients.push({ ...recipient, userId });
  }
  return recipients;
}

/** Queues a direct message to each Owner and Admin in `audience`, and returns the number of reachable recipients. */
export async function notifyAdmins(
  tx: Transaction,
  dependencies: AdminNotificationDependencies,
  audience: AdminAudience & { approvalInboxId?: number },
  buildMessage: (formatCommand: CommandFormatter) => SystemMessage,
): Promise<number> {
  const { clock, accounts } = dependencies;
  const { tenant } = audience.workspace;
  const { members } = tx.workspace(tenant);
  const recipients = await listReachableAdmins(tx, dependencies, audience);
  for (const recipient of recipients) {
    const { userId } = recipient;
    const owner = { tenant, userId, approvalInboxId: audience.approvalInboxId };
    const { language } = buildProfile(
      userId,
      {
        ...(await members.find(userId)),
        ...(await tx.users.findUser(userId)),
      },
      getWorkspaceSettings(dependencies.config, audience.workspace),
    );
    const runningAccount = accounts.findRunning(recipient.account);
    const message = buildMessage(
      runningAccount ? getCommandFormatter(runningAccount, true) : (command) => `/${command}`,
    );
    const outboundMessage = { target: recipient.target, ...buildOutboundMessage(message, language) };
    if (runningAccount) await runningAccount.dispatcher.enqueueMessage(tx, owner, outboundMessage);
    else
      await addToOutbox(tx, outboundMessage, {
        ...owner,
        account: recipient.account,
        nodeId: UNASSIGNED_NODE_ID,
        now: clock.now(),
      });
  }
  return recipients.length;
}
