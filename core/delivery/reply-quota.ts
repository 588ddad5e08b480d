import { hash } from 'node:crypto';
import type { Store, Transaction } from '../../store/store.ts';
import type { OutboxRow } from '../../store/unscoped/outbox.ts';
import type { Clock } from '../common/clock.ts';
import type { Adapter, ReplyQuota } from '../contracts/adapter.ts';
import { getPartitionKey, type InboundMessage } from '../contracts/inbound.ts';
import { MENTION_RESERVED_LENGTH } from '../contracts/outbound.ts';
import { describeHeldRemainder } from '../i18n/conversation.ts';
import { localizeText } from '../i18n/localized-text.ts';
import { decodeOutboxPayload, encodeOutboxPayload } from '../queue/codecs.ts';
import type { NodeLease } from '../queue/node-lease.ts';
import type { OutboundMessage, OutboxPayload } from '../queue/outbox.ts';
import { renderPlain } from '../text/markdown/render.ts';

interface ReplyQuotaDependencies {
  readonly store: Store;
  readonly clock: Clock;
}

const MAX_MERGED_MESSAGES = 20;
const UNLIMITED_SIZE = { max: Number.MAX_SAFE_INTEGER, unit: 'utf16' } as const;

const measureText = (text: string, { unit }: ReplyQuota['size']): number =>
  unit === 'bytes' ? Buffer.byteLength(text) : text.length;

/** A direct chat's id is its user's, so quota rows store a hash. */
const hashChatId = (account: string, chatId: string): string =>
  hash('sha256', `${account} ${chatId}`, 'base64url').slice(0, 22);

export async function addReplyQuota(
  tx: Transaction,
  account: string,
  { chat, messageId, token }: InboundMessage,
  quota: ReplyQuota,
  now: number,
): Promise<void> {
  if (messageId === undefined) return;
  const key = hashChatId(account, chat.id);
  if (quota.replacesEarlier) await tx.replyQuotas.deleteByChat(key);
  await tx.replyQuotas.add({ chat_key: key, message_id: messageId, token: token ?? null, used: 0, granted_at: now });
}

/** Deletes the quota that the platform reported as exhausted. The message then reserves another slot, or is held. */
export async function releaseReplySlot(tx: Transaction, row: OutboxRow): Promise<void> {
  const { reservedSlot, ...message } = decodeOutboxPayload(row.payload);
  if (reservedSlot) await tx.replyQuotas.delete(hashChatId(row.account, row.chat_id), reservedSlot.replyTo);
  await tx.outbox.setPayload({ id: row.id, nodeId: row.node_id }, encodeOutboxPayload(message));
}

async function renderAsPlainText({ content, file }: OutboundMessage): Promise<string> {
  const parts = await renderPlain(content, UNLIMITED_SIZE);
  if (file) parts.push(...(await renderPlain({ text: file.content, format: 'plain' }, UNLIMITED_SIZE)));
  return parts.join('\n');
}

/** Returns the first part that fits `max`, and the `length` of `text` that it covers. */
async function cutFirstPart(
  text: string,
  { max, unit }: ReplyQuota['size'],
): Promise<{ part: string; length: number }> {
  const [part = ''] = await renderPlain({ text: text.slice(0, 2 * max), format: 'plain' }, { max, unit });
  return { part, length: Math.max(0, text.indexOf(part)) + part.length };
}

/** Appends the same user's later messages to `message`, while the text is shorter than one reply. */
async function mergeLaterMessages(
  row: OutboxRow,
  message: OutboundMessage,
  laterRows: readonly OutboxRow[],
  { size }: ReplyQuota,
): Promise<{ text: string; mergedIds: number[] }> {
  let text = await renderAsPlainText(message);
  const mergedIds: number[] = [];
  for (const next of laterRows) {
    if (next.tenant !== row.tenant || next.user_id !== row.user_id || next.node_id !== row.node_id) break;
    if (measureText(text, size) >= size.max) break;
    text += `\n\n${await renderAsPlainText(decodeOutboxPayload(next.payload))}`;
    mergedIds.push(next.id);
  }
  return { text, mergedIds };
}

/**
 * Reserves one reply for `message` and stores exactly what will be sent, so that a retry repeats it with the same `sequence`.
 * With no reply left, the row is held until the chat's next message.
 */
export async function reserveReplySlot(
  { store, clock }: ReplyQuotaDependencies,
  lease: NodeLease,
  adapter: Adapter,
  row: OutboxRow,
  message: OutboxPayload,
): Promise<void> {
  const { target } = message;
  const quota = adapter.allowance?.(target.direct);
  if (!quota) return;
  const laterRows = await store.read((tx) => tx.outbox.listFollowing(row, MAX_MERGED_MESSAGES));
  const { text, mergedIds } = await mergeLaterMessages(row, message, laterRows, quota);
  const moreHint = `\n\n${localizeText(describeHeldRemainder(adapter.spell?.('more', target.direct) ?? '/more'), message.language ?? 'en')}`;
  // Whether it is the last reply allowed is known only inside the write, which cannot wait for rendering.
  const max = quota.size.max - (target.mention && row.parts_sent === 0 ? MENTION_RESERVED_LENGTH : 0);
  const fullPart = await cutFirstPart(text, { ...quota.size, max });
  const shortenedPart = await cutFirstPart(text, {
    ...quota.size,
    max: max - measureText(moreHint, quota.size),
  });

  await lease.writeWithRetry(async (tx) => {
    const claim = { id: row.id, nodeId: lease.id };
    const key = hashChatId(row.account, row.chat_id);
    const openQuotas = await tx.replyQuotas.listAvailable(key, quota.replies, clock.now() - quota.windowMs);
    // Prefers the quota of `target.replyTo`, then the one whose window ends first.
    const quotaRow = openQuotas.find(({ message_id }) => message_id === target.replyTo) ?? openQuotas[0];
    if (!quotaRow) return tx.outbox.hold(claim);
    const { message_id: replyTo, token, used } = quotaRow;
    const isAnswering = await tx.inbox.hasActiveTurn(
      getPartitionKey(row.account, { id: row.chat_id, threadId: target.threadId }),
      row.user_id ?? '',
    );
    const hasMore = laterRows.length > mergedIds.length || text.slice(fullPart.length).trim() !== '' || isAnswering;
    const selectedPart =
      hasMore && openQuotas.length === 1 && used + 1 === quota.replies
        ? { ...shortenedPart, part: shortenedPart.part + moreHint }
        : fullPart;
    const reservedSlot = { ...selectedPart, replyTo, token: token ?? undefined, sequence: used + 1 };
    const payload: OutboxPayload = { ...message, content: { text, format: 'plain' }, file: undefined, reservedSlot };
    if (!(await tx.outbox.setPayload(claim, encodeOutboxPayload(payload)))) return;
    await tx.replyQuotas.incrementUsed(key, replyTo);
    for (const id of mergedIds) await tx.outbox.finish({ ...claim, id });
  });
}

/** Returns the payload without its reserved part, or undefined if no text remains. */
export function getUnsentRemainder({ reservedSlot, ...message }: OutboxPayload): OutboxPayload | undefined {
  const text = message.content.text.slice(reservedSlot?.length).replace(/^\n+/, '');
  return text.trim() ? { ...message, content: { text, format: 'plain' } } : undefined;
}
