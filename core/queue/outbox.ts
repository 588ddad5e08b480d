import type { Transaction } from '../../store/store.ts';
import { createRandomId } from '../common/ids.ts';
import type { Job } from '../common/scheduler.ts';
import type { Button, Content, OutboundFile, Target } from '../contracts/outbound.ts';
import type { RequestFailure } from '../contracts/pending-request.ts';
import { type LocalizedText, localizeText } from '../i18n/localized-text.ts';
import { encodeOutboxPayload } from './codecs.ts';

/** A message to be sent through the outbox. */
export interface OutboundMessage {
  target: Target;
  content: Content;
  buttons?: Button[];
  file?: OutboundFile;
  /** The handle of the preview that it replaces. */
  replaces?: string;
  /** The recipient's language, for text that the outbox appends. */
  language?: string;
  /** Set if `content` reports an error. */
  failure?: RequestFailure;
}

export interface OutboxPayload extends OutboundMessage {
  key: string;
  /** The request id of the inbound message. */
  requestId?: string;
  /** Under a reply quota: the `part` being sent, and the `length` of the text that it covers. */
  reservedSlot?: { part: string; length: number; replyTo: string; token?: string; sequence: number };
}

/** One of Foyer's own messages, before its language is known. */
export interface SystemMessage {
  phrase: LocalizedText;
  buttons?: Array<{ label: LocalizedText; command: string }>;
}

export const buildSystemContent = (phrase: LocalizedText, language: string): Content => ({
  text: localizeText(phrase, language),
  format: 'plain',
});

export function buildOutboundMessage(
  { phrase, buttons }: SystemMessage,
  language: string,
): Omit<OutboundMessage, 'target'> {
  return {
    content: buildSystemContent(phrase, language),
    buttons: buttons?.map(({ label, command }) => ({ label: localizeText(label, language), command })),
    language,
  };
}

export interface OutboxOwner {
  tenant: string;
  userId?: string;
  requestId?: string;
  /** For an approval request: the inbox id of its turn. The request is withdrawn if that turn ends before it is sent. */
  approvalInboxId?: number;
}

/** Assigns the row to `entry.nodeId`. With `UNASSIGNED_NODE_ID`, the node that holds the account claims it. */
export async function addToOutbox(
  tx: Transaction,
  message: OutboundMessage,
  entry: OutboxOwner & { account: string; nodeId: string; now: number },
): Promise<Job> {
  const { tenant, userId = null, account } = entry;
  const payload: OutboxPayload = { key: createRandomId(16), requestId: entry.requestId, ...message };
  const id = await tx.outbox.add({
    tenant,
    account,
    chat_id: message.target.chatId,
    user_id: userId,
    node_id: entry.nodeId,
    payload: encodeOutboxPayload(payload),
    created_at: entry.now,
    approval_inbox_id: entry.approvalInboxId ?? null,
  });
  return { id, tenant, partitionKey: message.target.chatId };
}
