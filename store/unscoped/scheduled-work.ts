import { type Connection, defineQuery, runDynamicQuery } from '../query.ts';
import type { Approval } from '../scoped/approvals.ts';
import type { ReservationRow } from '../scoped/ledger.ts';

const selectTenantsWithDueReminders = defineQuery((db, p: { now: number }) =>
  db
    .selectFrom('workspaces')
    .select('tenant')
    // A scalar subquery stops at the first row. Postgres may plan `exists` as a scan of all reminders.
    .where(
      (eb) =>
        eb
          .selectFrom('reminders')
          .select('not_before')
          .whereRef('reminders.tenant', '=', 'workspaces.tenant')
          .orderBy('not_before')
          .limit(1),
      '<=',
      p.now,
    ),
);

const selectOverdueTurns = defineQuery((db, p: { now: number }) =>
  db.selectFrom('inbox').select('id').where('parked_until', '<=', p.now),
);

const selectOrphanedReservations = defineQuery((db) =>
  db.selectFrom('reservations').selectAll().where('node_id', 'not in', db.selectFrom('nodes').select('node_id')),
);

const selectApproval = defineQuery((db, p: { id: string }) =>
  db.selectFrom('approvals').selectAll().where('approval_id', '=', p.id),
);

const selectDirectChats = defineQuery((db, p: { userId: string }) =>
  db
    .selectFrom('sessions')
    .select(['tenant', 'account', 'chat_id as chatId'])
    .where('tenant', 'in', db.selectFrom('memberships').select('tenant').where('user_id', '=', p.userId))
    .where('owner_id', '=', p.userId)
    .orderBy('created_at', 'desc'),
);

const selectSessionChat = defineQuery((db, p: { tenant: string; sessionId: string }) =>
  db.selectFrom('sessions').select('chat_id').where('tenant', '=', p.tenant).where('session_id', '=', p.sessionId),
);

/** Cross-workspace queries for work that no inbound message triggers, and for the chats in which to notify users. */
export class ScheduledWorkRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async listTenantsWithDueReminders(now: number): Promise<string[]> {
    return (await selectTenantsWithDueReminders(this.#connection, { now })).map((row) => row.tenant);
  }

  /** The owners of the `limit` reminders that have waited longest, in that order. `accounts` must not be empty. */
  async listDueReminderOwners(p: {
    tenant: string;
    accounts: string[];
    now: number;
    limit: number;
  }): Promise<string[]> {
    const rows = await runDynamicQuery(this.#connection, (db) =>
      db
        .selectFrom('reminders')
        .select('user_id')
        .where('tenant', '=', p.tenant)
        .where('account', 'in', p.accounts)
        .where('not_before', '<=', p.now)
        .orderBy('not_before')
        .limit(p.limit),
    );
    return [...new Set(rows.map((row) => row.user_id))];
  }

  /** The inbox ids of turns whose approvals have expired. */
  async listOverdueTurnIds(now: number): Promise<number[]> {
    return (await selectOverdueTurns(this.#connection, { now })).map((row) => row.id);
  }

  /** The reservations of nodes that died during a model call. */
  listOrphanedReservations(): Promise<ReservationRow[]> {
    return selectOrphanedReservations(this.#connection);
  }

  /** Unscoped, since an Admin may decide from a direct chat that currently routes to another workspace. */
  async findApproval(id: string): Promise<Approval | undefined> {
    return (await selectApproval(this.#connection, { id }))[0];
  }

  /** The user's direct chats in all their workspaces, newest first. */
  listDirectChats(userId: string): Promise<Array<{ tenant: string; account: string; chatId: string }>> {
    return selectDirectChats(this.#connection, { userId });
  }

  /** The session's current chat id, which changes when its group migrates. */
  async findSessionChatId(tenant: string, sessionId: string): Promise<string | undefined> {
    return (await selectSessionChat(this.#connection, { tenant, sessionId }))[0]?.chat_id;
  }
}
