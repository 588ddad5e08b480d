import type { AllFields } from '../../store/formats/versions.ts';
import type { Transaction } from '../../store/store.ts';
import type { InboxRow } from '../../store/unscoped/inbox.ts';
import type { Job } from '../common/scheduler.ts';
import { getPartitionKey, type InboundMessage, type MessageContent } from '../contracts/inbound.ts';
import type { Target } from '../contracts/outbound.ts';
import type { PendingRequest } from '../contracts/pending-request.ts';
import type { RequestOrigin } from '../identity/resolver.ts';
import { encodeInboxPayload } from './codecs.ts';

export interface BatchOptions {
  albumId?: string;
  /** The earliest start of the turn. Unless it is 0, later messages can join the row until the turn starts. */
  notBefore?: number;
}

/** Assigns the row to `entry.nodeId`. With `UNASSIGNED_NODE_ID`, the node that holds the account claims it. */
export async function addToInbox(
  tx: Transaction,
  envelope: Envelope,
  entry: { kind: InboxRow['kind']; nodeId: string; now: number } & BatchOptions,
): Promise<Job> {
  const { tenant, account, userId, sessionId = null } = envelope.origin;
  const partitionKey = getPartitionKey(account, envelope.chat);
  const id = await tx.inbox.add({
    tenant,
    account,
    lane: partitionKey,
    user_id: userId,
    session_id: sessionId,
    node_id: entry.nodeId,
    kind: entry.kind,
    payload: encodeInboxPayload(envelope),
    album_id: entry.albumId ?? null,
    not_before: entry.notBefore ?? 0,
    created_at: entry.now,
  });
  return { id, tenant, partitionKey };
}

/** Covers a batch's wait and the clock skew between nodes. */
const MAX_WAIT_MS = 10_000;

/** How long `row` still waits for further messages. 0 if the wall clock has stepped back since it was stored. */
export function getRemainingWaitMs(row: Pick<InboxRow, 'not_before'>, now: number): number {
  const remainingMs = row.not_before - now;
  return remainingMs > 0 && remainingMs <= MAX_WAIT_MS ? remainingMs : 0;
}

export type EnqueuedRequest = PendingRequest & { storedAt: number };

/** One of the messages of an inbox row. */
export type QueuedMessage = MessageContent & Pick<InboundMessage, 'messageId' | 'mayContinue'>;

/** Copies the fields of `QueuedMessage`. Absent fields are undefined, so that the copy overwrites them when spread. */
export function toQueuedMessage(message: QueuedMessage): AllFields<QueuedMessage> {
  const { text, quote, attachments, descriptions, forward, messageId, mayContinue } = message;
  return { text, quote, attachments, descriptions, forward, messageId, mayContinue };
}

/** The messages that the turn of `envelope` answers, oldest first. */
export const listMessages = (envelope: Envelope): QueuedMessage[] => [
  ...(envelope.earlierMessages ?? []),
  toQueuedMessage(envelope),
];

/** The decoded payload of an inbox row. In a batch, the fields of `QueuedMessage` are those of the latest message. */
export interface Envelope extends QueuedMessage, Pick<InboundMessage, 'chat'> {
  /** The other messages of the batch, oldest first. */
  earlierMessages?: QueuedMessage[];
  origin: RequestOrigin;
  target: Target;
  /** The workspace that the reply must name, because the operator moved the user there. */
  workspaceChangeNotice?: string;
  /** A workspace that the user was assigned to without being moved. The reply says that they may switch. */
  switchOffer?: string;
  /** When the message was sent, or the reminder was due. */
  sentAt?: number;
  /** `text` is a due reminder, not a message from the user. */
  isReminder?: true;
  /** On a summary row: the history window exceeded the model's context length. */
  contextOverflowed?: boolean;
  /** Selects the reply sink. */
  pendingRequest?: EnqueuedRequest;
}
