import { type Selectable, sql } from 'kysely';
import { type Connection, defineQuery } from '../query.ts';
import type { Tables } from '../tables.ts';
import { type Claim, type QueueEntry, UNASSIGNED_NODE_ID } from './inbox.ts';

export type OutboxRow = Selectable<Tables['outbox']>;
type NewOutboxRow = Pick<
  OutboxRow,
  'tenant' | 'account' | 'chat_id' | 'user_id' | 'node_id' | 'payload' | 'created_at' | 'approval_inbox_id'
>;
export type DeliveryProgress = Pick<OutboxRow, 'state' | 'parts_sent' | 'attempts' | 'last_error' | 'not_before'>;

const PENDING = sql.lit('pending' as const);

const insertRow = defineQuery((db, p: NewOutboxRow) =>
  db
    .insertInto('outbox')
    .values({
      tenant: p.tenant,
      account: p.account,
      chat_id: p.chat_id,
      user_id: p.user_id,
      node_id: p.node_id,
      state: PENDING,
      payload: p.payload,
      parts_sent: sql.lit(0),
      attempts: sql.lit(0),
      not_before: sql.lit(0),
      created_at: p.created_at,
      approval_inbox_id: p.approval_inbox_id,
    })
    .returning('id'),
);

const selectChatHead = defineQuery((db, p: Claim) =>
  db
    .selectFrom('outbox as mine')
    .innerJoin('outbox as first', (join) =>
      join
        .on('first.state', '=', PENDING)
        .onRef('first.account', '=', 'mine.account')
        .onRef('first.chat_id', '=', 'mine.chat_id'),
    )
    .selectAll('first')
    .where('mine.id', '=', p.id)
    .where('mine.node_id', '=', p.nodeId)
    .where('mine.state', '=', PENDING)
    .orderBy('first.id')
    .limit(1),
);

const updateProgress = defineQuery((db, p: Claim & DeliveryProgress) =>
  db
    .updateTable('outbox')
    .set({
      state: p.state,
      parts_sent: p.parts_sent,
      attempts: p.attempts,
      last_error: p.last_error,
      not_before: p.not_before,
    })
    .where('id', '=', p.id)
    .where('node_id', '=', p.nodeId),
);

const selectFollowingRows = defineQuery((db, p: Pick<OutboxRow, 'id' | 'account' | 'chat_id'> & { limit: number }) =>
  db
    .selectFrom('outbox')
    .selectAll()
    .where('state', '=', PENDING)
    .where('account', '=', p.account)
    .where('chat_id', '=', p.chat_id)
    .where('id', '>', p.id)
    .orderBy('id')
    .limit(p.limit),
);

const updatePayload = defineQuery((db, p: Claim & { payload: string }) =>
  db
    .updateTable('outbox')
    // The new payload may include other messages, so the row must no longer be withdrawn.
    .set({ payload: p.payload, approval_inbox_id: null })
    .where('id', '=', p.id)
    .where('node_id', '=', p.nodeId)
    .returning('id'),
);

const holdRow = defineQuery((db, p: Claim) =>
  db.updateTable('outbox').set({ state: 'held' }).where('id', '=', p.id).where('node_id', '=', p.nodeId),
);

const claimHeldRows = defineQuery((db, p: { account: string; chatId: string; nodeId: string }) =>
  db
    .updateTable('outbox')
    .set({ state: PENDING, node_id: p.nodeId })
    .where((eb) => eb.and({ state: 'held', account: p.account, chat_id: p.chatId }))
    .returning(['id', 'tenant', 'chat_id']),
);

const releaseRow = defineQuery((db, p: Claim) =>
  db.updateTable('outbox').set({ node_id: UNASSIGNED_NODE_ID }).where('id', '=', p.id).where('node_id', '=', p.nodeId),
);

const releasePendingRows = defineQuery((db, p: { account: string; nodeId: string }) =>
  db
    .updateTable('outbox')
    .set({ node_id: UNASSIGNED_NODE_ID })
    .where('state', '=', PENDING)
    .where('account', '=', p.account)
    .where('node_id', '=', p.nodeId),
);

const deleteClaimedRow = defineQuery((db, p: Claim) =>
  db.deleteFrom('outbox').where('id', '=', p.id).where('node_id', '=', p.nodeId),
);

const claimOrphanedRows = defineQuery((db, p: { account: string; nodeId: string }) =>
  db
    .updateTable('outbox')
    .set({ node_id: p.nodeId })
    .where(
      'id',
      'in',
      db
        .selectFrom('outbox')
        .select('id')
        .where('state', '=', PENDING)
        .where('account', '=', p.account)
        .where('node_id', 'not in', db.selectFrom('nodes').select('node_id'))
        .forUpdate()
        .skipLocked(),
    )
    .returning(['id', 'tenant', 'chat_id']),
);

function toQueueEntry(row: Pick<OutboxRow, 'id' | 'tenant' | 'chat_id'>): QueueEntry {
  return { id: row.id, tenant: row.tenant, partitionKey: row.chat_id };
}

export class OutboxRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async add(row: NewOutboxRow): Promise<number> {
    return Number((await insertRow(this.#connection, row))[0]?.id);
  }

  /** The first pending row in the claimed row's chat, whichever node holds it. Undefined if the claim is lost. */
  async findChatHead(claim: Claim): Promise<OutboxRow | undefined> {
    return (await selectChatHead(this.#connection, claim))[0];
  }

  async recordProgress(claim: Claim, progress: DeliveryProgress): Promise<void> {
    await updateProgress(this.#connection, { ...progress, ...claim });
  }

  /** The pending rows that follow `row` in its chat. */
  listFollowing(row: Pick<OutboxRow, 'id' | 'account' | 'chat_id'>, limit: number): Promise<OutboxRow[]> {
    return selectFollowingRows(this.#connection, { ...row, limit });
  }

  /** Returns false if the claim is lost. */
  async setPayload(claim: Claim, payload: string): Promise<boolean> {
    return (await updatePayload(this.#connection, { ...claim, payload })).length > 0;
  }

  async hold(claim: Claim): Promise<void> {
    await holdRow(this.#connection, claim);
  }

  /** Claims the chat's held rows and makes them pending again. */
  async claimHeldRows(account: string, chatId: string, nodeId: string): Promise<QueueEntry[]> {
    return (await claimHeldRows(this.#connection, { account, chatId, nodeId })).map(toQueueEntry);
  }

  async release(claim: Claim): Promise<void> {
    await releaseRow(this.#connection, claim);
  }

  async releaseAccountRows(account: string, nodeId: string): Promise<void> {
    await releasePendingRows(this.#connection, { account, nodeId });
  }

  async finish(claim: Claim): Promise<void> {
    await deleteClaimedRow(this.#connection, claim);
  }

  /** Claims the account's pending rows that no live node holds. */
  async claimOrphanedRows(account: string, nodeId: string): Promise<QueueEntry[]> {
    return (await claimOrphanedRows(this.#connection, { account, nodeId })).map(toQueueEntry);
  }
}
