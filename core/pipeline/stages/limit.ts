import type { Transaction } from '../../../store/store.ts';
import { getWorkspaceSettings } from '../../config/settings.ts';
import { createMessageTooLongError, createQueueFullError, createRateLimitError } from '../../i18n/errors/limits.ts';
import type { Refusal } from '../../i18n/refusal.ts';
import type { Keyring } from '../../secrets/keyring.ts';
import { type Batch, type BatchDependencies, findBatch, getMessageBytes } from '../batching.ts';
import type { InboxWorker } from '../worker.ts';
import type { RegisteredMessage } from './register.ts';

export interface LimitDependencies extends BatchDependencies {
  readonly keyring: Keyring;
}

/** The rate, size or queue limit that a message exceeds. */
interface LimitViolation {
  refusal: Refusal;
  retryAfterSeconds?: number;
  /** An earlier message got this refusal. Replying to each one would keep two bots in a loop. */
  alreadyNotified?: boolean;
}

export interface LimitedMessage extends RegisteredMessage {
  /** The inbox rows that precede the message. `parked`: the first is suspended for an approval. */
  partition: { length: number; parked: boolean };
  /** It is a command that runs in the ingestion transaction. */
  bypassesQueue: boolean;
  /** The queued row that the message joins. */
  batch: Batch | undefined;
  violation: LimitViolation | undefined;
}

async function checkMessageLimits(
  tx: Transaction,
  { config, clock, keyring }: LimitDependencies,
  { route: { workspace }, message }: RegisteredMessage,
  queueLength: number,
): Promise<LimitViolation | undefined> {
  const { messagesPerMinute, messagesPerHour } = getWorkspaceSettings(config, workspace);
  const { sender, sentAt } = message;
  const now = clock.now();
  const activity = tx.workspace(workspace.tenant).activity(sender.id);
  const messageCounts = await activity.countMessage(Math.min(Math.round(sentAt), now), now, () =>
    keyring.getPseudonymOrUserId(tx, workspace.tenant, sender.id),
  );
  if (messageCounts.hasPausedReminders) await tx.workspace(workspace.tenant).reminders(sender.id).resumePaused();
  const alreadyNotified = messageCounts.hour > messagesPerHour + 1 || messageCounts.minute > messagesPerMinute + 1;
  if (messageCounts.hour > messagesPerHour)
    return { refusal: createRateLimitError(messagesPerHour, 'hour'), retryAfterSeconds: 3600, alreadyNotified };
  if (messageCounts.minute > messagesPerMinute)
    return { refusal: createRateLimitError(messagesPerMinute, 'minute'), retryAfterSeconds: 60, alreadyNotified };
  const { message_bytes, waiting_messages } = config.limits;
  if (getMessageBytes(message) > message_bytes) return { refusal: createMessageTooLongError(message_bytes) };
  // `queueLength` includes the running row, which `waiting_messages` does not count.
  return queueLength > waiting_messages ? { refusal: createQueueFullError(waiting_messages) } : undefined;
}

/** Counts the message against its sender's rate limits, and checks its size and the length of its partition. */
export async function limitMessage(
  tx: Transaction,
  dependencies: LimitDependencies,
  worker: InboxWorker,
  registered: RegisteredMessage,
): Promise<LimitedMessage> {
  const { invocation, partitionKey, message, envelope } = registered;
  const partition = await tx.inbox.getPartitionState(partitionKey);
  const candidateBatch =
    invocation || partition.length === 0 ? undefined : await findBatch(tx, dependencies, registered);
  const batch = candidateBatch && worker.tryReserveRow(candidateBatch.row) ? candidateBatch : undefined;
  // It adds no turn, and a batch has at most the size of one message, so it is not counted.
  if (batch?.isContinuation) return { ...registered, partition, bypassesQueue: false, batch, violation: undefined };
  // An approval can take minutes, and must not block commands.
  const bypassesQueue = Boolean(
    invocation && (invocation.immediate || (partition.parked && !invocation.usesExternalIo)),
  );
  // A sender who is over the limit must still be able to stop their own turns. Without a role the command is refused, and
  // could be repeated without limit.
  const isExempt =
    invocation?.name === 'stop' &&
    !envelope.origin.denialReason &&
    (await tx.inbox.lockUserTurns(partitionKey, message.sender.id)).length > 0;
  const violation = isExempt
    ? undefined
    : await checkMessageLimits(tx, dependencies, registered, bypassesQueue || batch ? 0 : partition.length);
  return { ...registered, partition, bypassesQueue, batch, violation };
}
