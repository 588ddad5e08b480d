import { isDeepStrictEqual } from 'node:util';
import type { Transaction } from '../../store/store.ts';
import type { InboxRow } from '../../store/unscoped/inbox.ts';
import type { Clock } from '../common/clock.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { Handler } from '../contracts/handler.ts';
import type { InboundMessage, MessageContent } from '../contracts/inbound.ts';
import type { Route } from '../identity/routing.ts';
import { decodeInboxPayload, encodeInboxPayload } from '../queue/codecs.ts';
import { type Envelope, getRemainingWaitMs, listMessages, toQueuedMessage } from '../queue/inbox.ts';

// A batch is one inbox row with several messages. A message joins it in the transaction that records its deduplication
// key, so a crash can neither lose nor repeat it.

export interface BatchDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly extensions: { handler?: Handler };
}

/** The fields of the stages' output that batching reads. */
interface BatchCandidate {
  message: InboundMessage & { sender: { id: string } };
  route: Route;
  partitionKey: string;
  existingSessionId: string | undefined;
  receivedAt: number;
}

/** A queued row that a message can join. */
export interface Batch {
  row: InboxRow;
  envelope: Envelope;
  /** The message is a further part of an album, a paste or a run of forwards, which the rate limit has counted. */
  isContinuation: boolean;
}

/** How long an album item, a forward or a text at the platform's length limit waits for the next message. */
const CONTINUATION_WAIT_MS = 1000;
/** Messages that arrive later than this after the first do not extend the wait. */
const MAX_WAIT_EXTENSION_MS = 9000;
const MAX_BATCH_MESSAGES = 100;
const MAX_BATCH_FILES = 100;

const sumValues = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** The size that `limits.message_bytes` applies to. */
export const getMessageBytes = ({ text, descriptions = [] }: Pick<MessageContent, 'text' | 'descriptions'>): number =>
  Buffer.byteLength(text + descriptions.join(''));

/** Whether the text of `messages` and of their quotes fits in one turn. */
export const isWithinBatchBytes = ({ limits }: Config, messages: MessageContent[]): boolean =>
  sumValues(messages.map((message) => getMessageBytes(message) + getMessageBytes(message.quote ?? { text: '' }))) <=
  limits.message_bytes;

/** A turn's files share the limits of one message. An album is not split to meet them. */
function isWithinFileLimits({ limits }: Config, messages: MessageContent[]): boolean {
  const files = messages.flatMap(({ attachments = [], quote }) => [...attachments, ...(quote?.attachments ?? [])]);
  return files.length <= MAX_BATCH_FILES && sumValues(files.map(({ size = 0 }) => size)) <= limits.attachment_bytes;
}

/** An open HTTP request, or a native command with a response token, needs a reply of its own. */
const requiresOwnReply = (request: object | undefined, token?: string, messageId?: string): boolean =>
  request !== undefined || (token !== undefined && messageId === undefined);

/** The items of an album are merged even if this is false. */
const isBatchable = ({ config, extensions }: BatchDependencies, { message, route }: BatchCandidate): boolean =>
  !extensions.handler &&
  !requiresOwnReply(message.exchange, message.token, message.messageId) &&
  getWorkspaceSettings(config, route.workspace).agent.batch_messages;

const isSameAlbum = (row: InboxRow, { albumId }: InboundMessage): boolean =>
  albumId !== undefined && row.album_id === albumId;

const isAwaitingRemainder = (row: InboxRow, envelope: Envelope, now: number): boolean =>
  envelope.mayContinue === true && getRemainingWaitMs(row, now) > 0;

/** The fields of `origin` from which a turn's identity context is resolved. */
const getAccessFields = ({ origin }: Envelope): unknown[] => [
  origin.tenant,
  origin.audience,
  origin.bindingEpoch,
  origin.denialReason,
  Boolean(origin.workspaceRestricted),
  Boolean(origin.outsider),
];

/** The sender's latest turn in the message's session, unless a command is queued after it. */
async function findLatestTurn(tx: Transaction, candidate: BatchCandidate): Promise<InboxRow | undefined> {
  const { partitionKey, message, existingSessionId } = candidate;
  if (existingSessionId === undefined) return undefined;
  const row = await tx.inbox.lockLatestTurnOrCommand(partitionKey, message.sender.id);
  return row?.kind === 'turn' && row.session_id === existingSessionId ? row : undefined;
}

/** Whether an unaddressed message is the rest of an album or of a paste that addressed the bot. */
export async function continuesWaitingMessage(
  tx: Transaction,
  dependencies: BatchDependencies,
  candidate: BatchCandidate,
): Promise<boolean> {
  const { partitionKey, message, existingSessionId, receivedAt } = candidate;
  if (existingSessionId === undefined) return false;
  const row = await tx.inbox.findLatestOpenTurn(partitionKey, message.sender.id);
  if (row?.session_id !== existingSessionId) return false;
  if (isSameAlbum(row, message)) return true;
  return isAwaitingRemainder(row, decodeInboxPayload(row.payload), receivedAt) && isBatchable(dependencies, candidate);
}

/** Returns the row that the message may join if its turn has not started. The caller must hold the partition's lock. */
export async function findBatch(
  tx: Transaction,
  dependencies: BatchDependencies,
  candidate: BatchCandidate & { envelope: Envelope },
): Promise<Batch | undefined> {
  const { config } = dependencies;
  const { message, receivedAt } = candidate;
  const canBatch = isBatchable(dependencies, candidate);
  if (!canBatch && message.albumId === undefined) return undefined;
  const row = await findLatestTurn(tx, candidate);
  if (!row) return undefined;
  const envelope = decodeInboxPayload(row.payload);
  const { isReminder, pendingRequest, target } = envelope;
  if (isReminder || requiresOwnReply(pendingRequest, target.token, target.replyTo)) return undefined;
  if (!isDeepStrictEqual(getAccessFields(envelope), getAccessFields(candidate.envelope))) return undefined;

  const queuedMessages = listMessages(envelope);
  const messages = [...queuedMessages, message];
  if (messages.length > MAX_BATCH_MESSAGES || !isWithinBatchBytes(config, messages)) return undefined;
  if (isSameAlbum(row, message)) return { row, envelope, isContinuation: true };
  if (!canBatch || !isWithinFileLimits(config, messages)) return undefined;
  const isFurtherForward = message.forward !== undefined && queuedMessages.some(({ forward }) => forward);
  return { row, envelope, isContinuation: isFurtherForward || isAwaitingRemainder(row, envelope, receivedAt) };
}

/**
 * The `not_before` of a new row. A row behind others gets its arrival time: it waits for nothing, but is open to
 * messages that arrive on any node.
 */
export function getNotBefore(dependencies: BatchDependencies, candidate: BatchCandidate, isQueued: boolean): number {
  const { message, receivedAt } = candidate;
  if (message.albumId !== undefined) return receivedAt + CONTINUATION_WAIT_MS;
  const expectsContinuation = message.mayContinue || message.forward;
  if (!(expectsContinuation || isQueued) || !isBatchable(dependencies, candidate)) return 0;
  return expectsContinuation ? receivedAt + CONTINUATION_WAIT_MS : receivedAt;
}

/** Appends the message to `batch`. The turn replies to the latest message that is not a continuation. */
export function appendToBatch(
  tx: Transaction,
  dependencies: BatchDependencies,
  { row, envelope, isContinuation }: Batch,
  candidate: BatchCandidate & { envelope: Envelope },
): Promise<void> {
  const { message, receivedAt } = candidate;
  const mayExtendWait = receivedAt - row.created_at <= MAX_WAIT_EXTENSION_MS;
  const notBefore = mayExtendWait ? getNotBefore(dependencies, candidate, true) : receivedAt;
  return tx.inbox.updateBatch({
    id: row.id,
    payload: encodeInboxPayload({
      ...envelope,
      ...toQueuedMessage(message),
      earlierMessages: listMessages(envelope),
      target: isContinuation ? envelope.target : candidate.envelope.target,
    }),
    album_id: message.albumId ?? row.album_id,
    not_before: Math.max(notBefore, receivedAt + getRemainingWaitMs(row, receivedAt)),
  });
}
