import { z } from 'zod';
import type { Transaction } from '../../store/store.ts';
import type { DeadLetter } from '../../store/unscoped/dead-letters.ts';
import { type InboxRow, UNASSIGNED_NODE_ID } from '../../store/unscoped/inbox.ts';
import type { QueuedReply } from '../../store/unscoped/queue-report.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import { createIntegerSchema, createStrictObjectSchema } from '../common/schemas.ts';
import {
  createDeadLetterNotFoundError,
  createReplyHeldError,
  createReplyNotFoundError,
  createReplyPendingError,
} from '../i18n/errors/queue.ts';
import { decodeInboxPayload } from '../queue/codecs.ts';
import { addToInbox } from '../queue/inbox.ts';
import { WORK_AVAILABLE_SIGNAL } from '../queue/signals.ts';
import { defineOperation, fetchPage, paginationShape } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';

/** The HTTP and terminal accounts are built in. Their names contain a colon, which configured names cannot. */
const isAccountConfigured = ({ accounts }: { accounts: AccountRegistry }, account: string): boolean =>
  account.includes(':') || accounts.findConfigured(account) !== undefined;

const rowInputSchema = createStrictObjectSchema({
  id: createIntegerSchema(1),
  /** `id` is that of a dead-lettered message instead of a reply. */
  message: z.boolean().optional(),
});

export const listQueue = defineOperation({
  name: 'queue.list',
  summary: 'Count what is queued for each account, and list the stuck replies and dead-lettered messages',
  access: 'operator',
  readOnly: true,
  input: createStrictObjectSchema(paginationShape),
  run: (context, input) =>
    readInSnapshot(context, async ({ tx, dependencies, actor, now }) => {
      const { queue } = tx.maintenance;
      const getAgeSeconds = (at: number): number => Math.max(0, Math.floor((now - at) / 1000));
      const counts = (await queue.listCounts()).map(({ oldest, ...count }) => ({
        ...count,
        configured: isAccountConfigured(dependencies, count.account),
        oldest_seconds: getAgeSeconds(oldest),
      }));
      const unconfiguredAccounts = counts
        .filter((count) => !count.configured && count.state === 'pending')
        .map((count) => count.account);
      const ids = new Map((await tx.workspaces.listIncludingDeleted()).map(({ tenant, id }) => [tenant, id]));
      const describeRow = <Row extends Pick<DeadLetter, 'tenant' | 'account' | 'created_at'>>(row: Row) => {
        const { tenant, created_at, ...fields } = row;
        return {
          ...fields,
          workspace_id: ids.get(tenant) ?? null,
          configured: isAccountConfigured(dependencies, row.account),
          age_seconds: getAgeSeconds(created_at),
        };
      };
      const replies = await fetchPage(actor, input, async (page) =>
        (await queue.listUndeliverableReplies(unconfiguredAccounts, page)).map(({ last_error, ...reply }) =>
          describeRow({ ...reply, error: last_error }),
        ),
      );
      const messages = await fetchPage(actor, input, async (page) =>
        (await tx.maintenance.deadLetters.list(page)).map(({ payload, ...message }) =>
          describeRow({ ...message, request_id: decodeInboxPayload(payload).origin.requestId }),
        ),
      );
      return { counts, replies: replies.rows, messages: messages.rows, more: replies.more || messages.more };
    }),
});

async function deleteDeadLetter(tx: Transaction, id: number): Promise<InboxRow> {
  const row = await tx.maintenance.deadLetters.delete(id);
  if (!row) throw createDeadLetterNotFoundError();
  return row;
}

/** Appends the message to its conversation. It keeps its journal, so that no tool call runs twice. */
async function requeueDeadLetter(tx: Transaction, id: number, now: number): Promise<InboxRow> {
  const row = await deleteDeadLetter(tx, id);
  const job = await addToInbox(tx, decodeInboxPayload(row.payload), {
    kind: row.kind,
    nodeId: UNASSIGNED_NODE_ID,
    now,
  });
  if (row.journal !== null) await tx.inbox.setJournal(job.id, row.journal);
  return row;
}

async function requeueFailedReply(tx: Transaction, id: number): Promise<QueuedReply> {
  const reply = await tx.maintenance.queue.lockReply(id);
  if (!reply) throw createReplyNotFoundError();
  if (reply.state !== 'failed') throw reply.state === 'held' ? createReplyHeldError() : createReplyPendingError();
  await tx.maintenance.queue.retryReply(id);
  return reply;
}

export const retryQueueRow = defineOperation({
  name: 'queue.retry',
  summary: 'Send a failed reply again, or process a dead-lettered message again',
  access: 'operator',
  input: rowInputSchema,
  async run({ tx, dependencies, audit, now }, { id, message }) {
    const { tenant, account } = await (message ? requeueDeadLetter(tx, id, now) : requeueFailedReply(tx, id));
    await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
    await audit({ tenant, target: String(id), detail: message ? 'dead' : undefined });
    return { id, account, configured: isAccountConfigured(dependencies, account) };
  },
});

export const dropQueueRow = defineOperation({
  name: 'queue.drop',
  summary: 'Delete a stuck reply or a dead-lettered message',
  access: 'operator',
  input: rowInputSchema,
  async run({ tx, dependencies, audit }, { id, message }) {
    if (message) {
      const { tenant } = await deleteDeadLetter(tx, id);
      await audit({ tenant, target: String(id), detail: 'dead' });
      return { id };
    }
    const reply = await tx.maintenance.queue.lockReply(id);
    if (!reply) throw createReplyNotFoundError();
    const isDeliverable = reply.state === 'pending' && isAccountConfigured(dependencies, reply.account);
    if (isDeliverable || !(await tx.maintenance.queue.deleteReply(id))) throw createReplyPendingError();
    await audit({ tenant: reply.tenant, target: String(id), detail: reply.state });
    return { id };
  },
});

export const QUEUE_OPERATIONS = [listQueue, retryQueueRow, dropQueueRow] as const;
