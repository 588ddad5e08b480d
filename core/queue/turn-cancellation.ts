import type { Transaction } from '../../store/store.ts';
import { type InboxRow, UNASSIGNED_NODE_ID } from '../../store/unscoped/inbox.ts';
import type { Clock } from '../common/clock.ts';
import { STOPPED_TEXT } from '../i18n/conversation.ts';
import type { RoleDependencies } from '../identity/effective-role.ts';
import { resolveCaller } from '../identity/resolver.ts';
import { decodeInboxPayload } from './codecs.ts';
import type { Envelope } from './inbox.ts';
import { addToOutbox, buildSystemContent, type OutboundMessage } from './outbox.ts';
import { TURNS_CANCELLED_SIGNAL, WORK_AVAILABLE_SIGNAL } from './signals.ts';

/** Replaces the preview `handle`. Its target omits the sender, who may have been erased. */
export function createStopNotice({ target }: Envelope, handle: string, language: string): OutboundMessage {
  const { chatId, threadId, direct } = target;
  return {
    target: { chatId, threadId, direct },
    content: buildSystemContent(STOPPED_TEXT, language),
    replaces: handle,
  };
}

/**
 * Deletes the inbox rows, so that their turns cannot commit, and signals every node to abort them.
 * The node that runs a turn replaces its preview. The preview of a turn that no node holds is replaced here.
 */
export async function cancelTurns(
  tx: Transaction,
  { clock }: { clock: Clock },
  rows: readonly InboxRow[],
): Promise<void> {
  if (rows.length === 0) return;
  const nodeIds = new Set((await tx.nodes.listAll()).map((node) => node.node_id));
  for (const listedRow of rows) {
    const row = (await tx.inbox.deleteRow(listedRow.id)) ?? listedRow;
    const { tenant, account, preview } = row;
    await tx.workspace(tenant).approvals.detachFromTurn(row.id);
    if (preview === null || nodeIds.has(row.node_id)) continue;
    const envelope = decodeInboxPayload(row.payload);
    const stopNotice = createStopNotice(envelope, preview, envelope.origin.language ?? 'en');
    await addToOutbox(tx, stopNotice, { tenant, account, nodeId: UNASSIGNED_NODE_ID, now: clock.now() });
  }
  await tx.publishSignal(TURNS_CANCELLED_SIGNAL);
  // For the stop notices, and for the rows that were queued behind a suspended turn.
  await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
}

/**
 * Cancels the started turns of `userId` in `tenant`, for a removal or, before its rows are deleted, an erasure.
 * A turn later in its partition is refused when the worker reaches it, with a notice.
 * Group summaries are cancelled too, since their input may quote the user. The group's next turn queues a new one.
 */
export async function cancelUserTurns(
  tx: Transaction,
  dependencies: { clock: Clock },
  tenant: string,
  userId: string,
): Promise<void> {
  const partitions = Map.groupBy(await tx.inbox.listTurns(tenant), (row) => row.lane);
  const rows = [...partitions.values()]
    .flatMap((partitionRows) => partitionRows.slice(0, 1))
    .filter(
      (row) => row.user_id === userId || (row.kind === 'summary' && !decodeInboxPayload(row.payload).chat.direct),
    );
  await cancelTurns(tx, dependencies, rows);
}

/** Whether the binding of `scopeId` routed the chat: it contains the chat, and no narrower scope is bound to `tenant`. */
async function isRoutedThrough(tx: Transaction, { chat }: Envelope, tenant: string, scopeId: string): Promise<boolean> {
  if (chat.direct || !chat.places.includes(scopeId)) return false;
  for (const narrowerScopeId of chat.places.slice(0, chat.places.indexOf(scopeId))) {
    if ((await tx.bindings.listByScope(narrowerScopeId)).some((binding) => binding.tenant === tenant)) return false;
  }
  return true;
}

/** Call after `scopeId` is unbound from `tenant`. Cancels the turns in it, and those whose sender lost access with it. */
export async function cancelScopeTurns(
  tx: Transaction,
  dependencies: RoleDependencies & { clock: Clock },
  tenant: string,
  scopeId: string,
): Promise<void> {
  const rows: InboxRow[] = [];
  for (const row of await tx.inbox.listTurns(tenant)) {
    const envelope = decodeInboxPayload(row.payload);
    const isRoutedThroughScope = await isRoutedThrough(tx, envelope, tenant, scopeId);
    if (isRoutedThroughScope || !(await resolveCaller(tx, dependencies, envelope.origin))?.context) rows.push(row);
  }
  await cancelTurns(tx, dependencies, rows);
}
