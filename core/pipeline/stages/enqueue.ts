import type { Transaction } from '../../../store/store.ts';
import type { AccountRegistry } from '../../accounts/account-registry.ts';
import type { CommandDispatcher } from '../../commands/dispatcher.ts';
import { createRandomId } from '../../common/ids.ts';
import { getCommandFormatter } from '../../delivery/account.ts';
import { describeQueuedBehindApproval } from '../../i18n/approvals.ts';
import { createAccessDeniedError, createAwaitingApprovalError } from '../../i18n/errors/general.ts';
import type { Refusal } from '../../i18n/refusal.ts';
import { takeSwitchOffer } from '../../identity/direct-chat.ts';
import { resolveCaller } from '../../identity/resolver.ts';
import { buildSystemContent } from '../../queue/outbox.ts';
import type { Keyring } from '../../secrets/keyring.ts';
import { appendToBatch, type BatchDependencies, getNotBefore } from '../batching.ts';
import { isRemovedUserInGroup, rejectMessage } from '../reject-message.ts';
import type { InboxWorker } from '../worker.ts';
import type { LimitedMessage } from './limit.ts';

export interface EnqueueDependencies extends BatchDependencies {
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry;
}

/** Sets `origin.sessionId`, and creates the session if necessary. */
async function assignSession(tx: Transaction, limited: LimitedMessage): Promise<void> {
  const { account, message, existingSessionId, sessionKey, violation, receivedAt } = limited;
  const { origin } = limited.envelope;
  // A flood in which each message names a new session must not create a row for each.
  if (origin.denialReason || (!existingSessionId && violation?.alreadyNotified)) return;
  const { sessions } = tx.workspace(origin.tenant);
  origin.sessionId = existingSessionId ?? (await sessions.create(sessionKey, createRandomId(20), receivedAt));
  if (account.adapter.backfills && message.messageId)
    await sessions.setLastMessage(origin.sessionId, message.messageId, message.sentAt);
}

/** Moves the user's pending workspace notices to the envelope, so that the reply shows them once. */
async function attachWorkspaceNotices(
  tx: Transaction,
  dependencies: EnqueueDependencies,
  { envelope, route: { workspace }, user, invocation }: LimitedMessage,
): Promise<void> {
  const { origin } = envelope;
  if (origin.denialReason) return;
  if (user?.announce && !origin.workspaceRestricted && origin.audience.kind === 'direct') {
    await tx.users.setChosenWorkspace(origin.userId, workspace.tenant, false);
    if ((await tx.workspaces.listIncludingDeleted()).length > 1) envelope.workspaceChangeNotice = workspace.id;
  }
  // The command may be the switch that the offer suggests.
  if (!invocation) envelope.switchOffer = await takeSwitchOffer(tx, dependencies, origin, user);
}

function findRefusal({
  violation,
  envelope,
  invocation,
  partition,
  bypassesQueue,
  sink,
}: LimitedMessage): Refusal | undefined {
  const { denialReason } = envelope.origin;
  // A chat's administrator may still bind it. `runQueuedCommand` refuses anybody else.
  const isCommandAllowed = invocation && (!isRemovedUserInGroup(envelope) || (invocation.needsChatAdmin && !violation));
  // This precedes `violation`, because alternating refusals would defeat the cooldown of the notice.
  if (denialReason && !isCommandAllowed && !(violation && sink.policy.requiresReply))
    return createAccessDeniedError(denialReason);
  if (violation) return violation.refusal;
  const isDeferred = partition.parked && !bypassesQueue;
  return isDeferred && !sink.policy.supportsDeferredMessages ? createAwaitingApprovalError() : undefined;
}

async function addToQueue(
  tx: Transaction,
  dependencies: EnqueueDependencies,
  worker: InboxWorker,
  limited: LimitedMessage,
): Promise<void> {
  const { account, message, envelope, partition, invocation, sink } = limited;
  const { origin, target, chat } = envelope;
  if (partition.parked && partition.length === 1) {
    const notice = describeQueuedBehindApproval(getCommandFormatter(account, chat.direct));
    await account.dispatcher.enqueueMessage(tx, origin, {
      target,
      content: buildSystemContent(notice, origin.language ?? 'en'),
    });
  }
  const inboxId = invocation
    ? await worker.enqueueRow(tx, envelope, 'command')
    : await worker.enqueueRow(tx, envelope, 'turn', {
        albumId: message.albumId,
        notBefore: getNotBefore(dependencies, limited, partition.length > 0),
      });
  await sink.reportQueued(tx, envelope, inboxId);
}

/** Adds the message to the inbox, unless it is refused or is a command that bypasses the queue. */
export async function enqueueMessage(
  tx: Transaction,
  dependencies: EnqueueDependencies,
  { commands, worker }: { commands: CommandDispatcher; worker: InboxWorker },
  limited: LimitedMessage,
): Promise<void> {
  const { account, envelope, sink, violation, invocation, bypassesQueue, batch } = limited;
  const retryAfterSeconds = violation?.retryAfterSeconds;
  await assignSession(tx, limited);
  if (violation?.alreadyNotified) {
    const { code, kind, message } = violation.refusal;
    return sink.reportDropped(tx, { code, kind, retryAfterSeconds, message });
  }
  if (batch && !violation) return appendToBatch(tx, dependencies, batch, limited);
  if (!violation) await attachWorkspaceNotices(tx, dependencies, limited);
  const refusal = findRefusal(limited);
  if (!refusal && !bypassesQueue) return addToQueue(tx, dependencies, worker, limited);
  const caller = await resolveCaller(tx, dependencies, envelope.origin);
  if (!caller) return;
  if (refusal) await rejectMessage(tx, dependencies, { account, envelope, sink, caller }, refusal, retryAfterSeconds);
  else if (invocation) await commands.run(tx, { account, envelope, actor: caller, worker }, invocation);
}
