import { sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

export type ReminderRow = Tables['reminders'];
type ByUser<Params = unknown> = Scoped<{ user_id: string } & Params>;

/** The `not_before` of a reminder that waits for its owner's next message. */
export const PAUSED_NOT_BEFORE = Number.MAX_SAFE_INTEGER;

/** For one user's rows. With the plain column, the planner picks `reminders_ready` and scans the whole workspace's. */
export const UNINDEXED_NOT_BEFORE = sql<number>`not_before + 0`;

const insertReminder = defineScopedQuery((db, p: Omit<ReminderRow, 'not_before'>) =>
  db.insertInto('reminders').values({
    tenant: p.tenant,
    reminder_id: p.reminder_id,
    user_id: p.user_id,
    audience: p.audience,
    account: p.account,
    origin: p.origin,
    text: p.text,
    cron: p.cron,
    timezone: p.timezone,
    is_local_time: p.is_local_time,
    due_at: p.due_at,
    not_before: p.due_at,
  }),
);

const selectReminders = defineScopedQuery((db, p: ByUser) =>
  db
    .selectFrom('reminders')
    .selectAll()
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.user_id)
    .orderBy('due_at'),
);

const deleteReminder = defineScopedQuery((db, p: ByUser<{ id: string; dueAt: number }>) =>
  db
    .deleteFrom('reminders')
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id, reminder_id: p.id, due_at: p.dueAt }))
    .returning('reminder_id'),
);

const updateNotBefore = defineScopedQuery((db, p: ByUser<{ id: string; dueAt: number; notBefore: number }>) =>
  db
    .updateTable('reminders')
    .set({ not_before: p.notBefore })
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id, reminder_id: p.id, due_at: p.dueAt })),
);

const deferDueReminders = defineScopedQuery((db, p: ByUser<{ now: number; notBefore: number }>) =>
  db
    .updateTable('reminders')
    .set({ not_before: p.notBefore })
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.user_id)
    .where(UNINDEXED_NOT_BEFORE, '<=', p.now),
);

const resumePausedReminders = defineScopedQuery((db, p: ByUser) =>
  db
    .updateTable('reminders')
    .set((eb) => ({ not_before: eb.ref('due_at') }))
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id }))
    .where(UNINDEXED_NOT_BEFORE, '=', PAUSED_NOT_BEFORE),
);

const updateSchedule = defineScopedQuery(
  (db, p: ByUser<{ id: string; dueAt: number; newDueAt: number; timezone: string }>) =>
    db
      .updateTable('reminders')
      .set({ due_at: p.newDueAt, not_before: p.newDueAt, timezone: p.timezone })
      .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id, reminder_id: p.id, due_at: p.dueAt })),
);

/** Deferred and paused rows are left alone: their timezone is checked when they are next examined. */
const defineTimezoneCheckQuery = (column: 'user_id' | 'timezone') =>
  defineScopedQuery((db, p: Scoped<{ value: string; now: number }>) =>
    db
      .updateTable('reminders')
      .set({ not_before: p.now })
      .where('tenant', '=', p.tenant)
      .where(column, '=', p.value)
      .where('is_local_time', '=', 1)
      .where(UNINDEXED_NOT_BEFORE, '>', p.now)
      .whereRef('not_before', '=', 'due_at'),
  );
const markUserReminders = defineTimezoneCheckQuery('user_id');
const markTimezoneReminders = defineTimezoneCheckQuery('timezone');

export async function requestWorkspaceTimezoneCheck(scope: TenantScope, timezone: string, now: number): Promise<void> {
  await markTimezoneReminders(scope, { value: timezone, now });
}

/** One user's reminders. */
export class ReminderRepository {
  readonly #scope: TenantScope;
  readonly #userId: string;

  constructor(scope: TenantScope, userId: string) {
    this.#scope = scope;
    this.#userId = userId;
  }

  async add(reminder: Omit<ReminderRow, 'tenant' | 'user_id' | 'not_before'>): Promise<void> {
    await insertReminder(this.#scope, { ...reminder, user_id: this.#userId });
  }

  /** Ordered by `due_at`. */
  list(): Promise<ReminderRow[]> {
    return selectReminders(this.#scope, { user_id: this.#userId });
  }

  async defer({ reminder_id: id, due_at: dueAt }: ReminderRow, notBefore: number): Promise<void> {
    await updateNotBefore(this.#scope, { user_id: this.#userId, id, dueAt, notBefore });
  }

  async deferAllDue(now: number, notBefore: number): Promise<void> {
    await deferDueReminders(this.#scope, { user_id: this.#userId, now, notBefore });
  }

  async reschedule({ reminder_id: id, due_at: dueAt }: ReminderRow, newDueAt: number, timezone: string): Promise<void> {
    await updateSchedule(this.#scope, { user_id: this.#userId, id, dueAt, newDueAt, timezone });
  }

  /** Has the scheduler examine the reminders before they are due, and move them to the user's current timezone. */
  async requestTimezoneCheck(now: number): Promise<void> {
    await markUserReminders(this.#scope, { value: this.#userId, now });
  }

  async resumePaused(): Promise<void> {
    await resumePausedReminders(this.#scope, { user_id: this.#userId });
  }

  /** Deletes the reminder. Returns false if another write already did, so that it fires once. */
  async consume({ reminder_id: id, due_at: dueAt }: ReminderRow): Promise<boolean> {
    return (await deleteReminder(this.#scope, { user_id: this.#userId, id, dueAt })).length > 0;
  }
}
