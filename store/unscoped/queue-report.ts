import { sql } from 'kysely';
import { type Connection, defineQuery, runDynamicQuery } from '../query.ts';
import type { Page } from '../scoped/audit-log.ts';
import { UNASSIGNED_NODE_ID } from './inbox.ts';
import type { OutboxRow } from './outbox.ts';

export interface QueueCount {
  account: string;
  /** Inbox rows are `waiting`, `parked` or `dead`. The other states belong to outbox rows. */
  state: 'waiting' | 'parked' | 'dead' | OutboxRow['state'];
  count: number;
  oldest: number;
}

const REPLY_COLUMNS = ['id', 'tenant', 'account', 'state', 'attempts', 'last_error', 'created_at'] as const;
/** An outbox row without its payload or recipient. */
export type QueuedReply = Pick<OutboxRow, (typeof REPLY_COLUMNS)[number]>;

const inboxState = sql<QueueCount['state']>`case
  when dead_at is not null then 'dead' when parked_until is not null then 'parked' else 'waiting' end`;

const selectCounts = defineQuery((db) => {
  const totals = [sql<number>`count(*)`.as('count'), sql<number>`min(created_at)`.as('oldest')] as const;
  return db
    .selectFrom('inbox')
    .select(['account', inboxState.as('state'), ...totals])
    .groupBy(['account', inboxState])
    .unionAll(
      db
        .selectFrom('outbox')
        .select(['account', 'state', ...totals])
        .groupBy(['account', 'state']),
    )
    .orderBy('account')
    .orderBy('state');
});

const selectReplyForUpdate = defineQuery((db, p: { id: number }) =>
  db.selectFrom('outbox').select(REPLY_COLUMNS).where('id', '=', p.id).forUpdate(),
);

const resetReply = defineQuery((db, p: { id: number }) =>
  db
    .updateTable('outbox')
    .set({ state: 'pending', node_id: UNASSIGNED_NODE_ID, attempts: 0, not_before: 0 })
    .where('id', '=', p.id),
);

const deleteIdleReply = defineQuery((db, p: { id: number }) =>
  db
    .deleteFrom('outbox')
    .where('id', '=', p.id)
    .where((eb) => eb('state', '!=', 'pending').or('node_id', 'not in', db.selectFrom('nodes').select('node_id')))
    .returning('id'),
);

/** The operator's view of both queues. It never reads a payload. */
export class QueueReportRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  listCounts(): Promise<QueueCount[]> {
    return selectCounts(this.#connection);
  }

  /** Failed and held replies, and every reply of `unconfiguredAccounts`, oldest first. */
  listUndeliverableReplies(unconfiguredAccounts: string[], { limit, offset }: Page): Promise<QueuedReply[]> {
    return runDynamicQuery(this.#connection, (db) =>
      db
        .selectFrom('outbox')
        .select(REPLY_COLUMNS)
        .where((eb) =>
          eb.or([eb('state', '!=', 'pending'), ...unconfiguredAccounts.map((name) => eb('account', '=', name))]),
        )
        .orderBy('id')
        .limit(limit)
        .offset(offset),
    );
  }

  /** Returns the row, and locks it until the transaction ends. */
  async lockReply(id: number): Promise<QueuedReply | undefined> {
    return (await selectReplyForUpdate(this.#connection, { id }))[0];
  }

  /** Makes the row pending and unclaimed. Parts that were already sent are not sent again. */
  async retryReply(id: number): Promise<void> {
    await resetReply(this.#connection, { id });
  }

  /** Returns false if a live node is sending the reply. */
  async deleteReply(id: number): Promise<boolean> {
    return (await deleteIdleReply(this.#connection, { id })).length > 0;
  }
}

export interface QueueDepth {
  queue: string;
  rows: number;
  /** When the oldest row was stored. */
  oldest: number | null;
}

const selectInboxDepth = defineQuery((db, p: { state: 'waiting' | 'parked' | 'dead' }) =>
  db
    .selectFrom('inbox')
    .select((eb) => [eb.fn.countAll<number>().as('rows'), eb.fn.min<number | null>('created_at').as('oldest')])
    .where(inboxState, '=', p.state),
);

const selectOutboxDepth = defineQuery((db, p: { state: 'pending' | 'held' | 'failed' }) =>
  db
    .selectFrom('outbox')
    .select((eb) => [eb.fn.countAll<number>().as('rows'), eb.fn.min<number | null>('created_at').as('oldest')])
    .where('state', '=', p.state),
);

/** Includes empty queues, so that their gauges fall to zero instead of disappearing. */
export async function readQueueDepths(connection: Connection): Promise<QueueDepth[]> {
  const counts = {
    inbox: await selectInboxDepth(connection, { state: 'waiting' }),
    approval: await selectInboxDepth(connection, { state: 'parked' }),
    dead: await selectInboxDepth(connection, { state: 'dead' }),
    outbox: await selectOutboxDepth(connection, { state: 'pending' }),
    held: await selectOutboxDepth(connection, { state: 'held' }),
    failed: await selectOutboxDepth(connection, { state: 'failed' }),
  };
  return Object.entries(counts).flatMap(([queue, rows]) => rows.map((row) => ({ queue, ...row })));
}
