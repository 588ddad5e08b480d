import { type RawBuilder, sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import { PAUSED_NOT_BEFORE, UNINDEXED_NOT_BEFORE } from './reminders.ts';

type ByUser = Scoped<{ userId: string }>;

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;

/**
 * The assignments that count a message in one window. The window restarts if `sentAt` is `durationMs` or more from its
 * start, or if the start is over a minute after `now` because the wall clock stepped back.
 */
function advanceWindow(
  name: 'minute' | 'hour',
  durationMs: number,
  sentAt: RawBuilder<unknown>,
  now: number,
): Record<string, RawBuilder<number>> {
  const start = sql.ref(`activity.${name}_start`);
  const hasExpired = sql`abs(${sentAt} - ${start}) >= ${sql.lit(durationMs)} or ${start} - ${now} > ${sql.lit(MINUTE_MS)}`;
  return {
    [`${name}_start`]: sql`case when ${hasExpired} then ${sentAt} else ${start} end`,
    [`${name}_count`]: sql`case when ${hasExpired} then 1 else ${sql.ref(`activity.${name}_count`)} + 1 end`,
  };
}

const advanceWindows = (sentAt: RawBuilder<unknown>, now: number): Record<string, RawBuilder<number>> => ({
  ...advanceWindow('minute', MINUTE_MS, sentAt, now),
  ...advanceWindow('hour', HOUR_MS, sentAt, now),
});

const upsertCounters = defineScopedQuery((db, p: ByUser & { sentAt: number; now: number }) =>
  db
    .insertInto('activity')
    .values({
      tenant: p.tenant,
      user_id: p.userId,
      last_seen_at: p.now,
      minute_start: p.sentAt,
      minute_count: sql.lit(1),
      hour_start: p.sentAt,
      hour_count: sql.lit(1),
    })
    .onConflict((conflict) =>
      conflict
        .columns(['tenant', 'user_id'])
        .doUpdateSet({ last_seen_at: p.now, ...advanceWindows(sql.ref('excluded.hour_start'), p.now) }),
    )
    .returning(['minute_count as minute', 'hour_count as hour']),
);

const updateCounters = defineScopedQuery((db, p: ByUser & { sentAt: number; now: number }) =>
  db
    .updateTable('activity')
    .set({ last_seen_at: p.now, ...advanceWindows(sql.val(p.sentAt), p.now) })
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId)
    .returning((eb) => [
      'minute_count as minute',
      'hour_count as hour',
      eb
        .selectFrom('reminders')
        .select('reminder_id')
        .where((inner) => inner.and({ tenant: p.tenant, user_id: p.userId }))
        .where(UNINDEXED_NOT_BEFORE, '=', PAUSED_NOT_BEFORE)
        .limit(1)
        .as('pausedReminderId'),
    ]),
);

const incrementCounters = defineScopedQuery((db, p: ByUser & { now: number }) =>
  db
    .updateTable('activity')
    .set(advanceWindows(sql.val(p.now), p.now))
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId),
);

const selectCounters = defineScopedQuery((db, p: ByUser) =>
  db.selectFrom('activity').selectAll().where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

interface UndeliveredReplyFilter {
  account: string;
  chatId: string;
  minCount: number;
  now: number;
}

const selectUndeliveredReplies = defineScopedQuery((db, p: ByUser & UndeliveredReplyFilter) =>
  db
    .selectFrom('outbox')
    .select('id')
    .where('state', 'in', ['failed', 'held'])
    .where((eb) => eb.and({ account: p.account, chat_id: p.chatId, tenant: p.tenant, user_id: p.userId }))
    .where(
      'created_at',
      '>',
      db.selectFrom('activity').select('last_seen_at').where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
    )
    .where('created_at', '<=', p.now)
    .limit(p.minCount),
);

const rekeyCounters = defineScopedQuery((db, p: Scoped<{ from: string; to: string; since: number }>) =>
  db
    .updateTable('activity')
    .set({ user_id: p.to, refusal: null })
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.from)
    .where('last_seen_at', '>', p.since)
    .where(({ not, exists }) =>
      not(
        exists(db.selectFrom('activity').select('user_id').where('tenant', '=', p.tenant).where('user_id', '=', p.to)),
      ),
    ),
);

const selectLastRefusal = defineScopedQuery((db, p: ByUser) =>
  db.selectFrom('activity').select('refusal').where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

const updateLastRefusal = defineScopedQuery((db, p: ByUser & { refusal: string }) =>
  db.updateTable('activity').set({ refusal: p.refusal }).where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

/** One user's rate-limit counters and last refusal. */
export class ActivityRepository {
  readonly #scope: TenantScope;
  readonly #userId: string;

  constructor(scope: TenantScope, userId: string) {
    this.#scope = scope;
    this.#userId = userId;
  }

  /**
   * Counts one message, and returns how many the user has sent in the current minute and hour.
   * `getAlias` is called only for a user without counters, to resume any that `retainCounters` kept.
   */
  async countMessage(
    sentAt: number,
    now: number,
    getAlias: () => Promise<string>,
  ): Promise<{ minute: number; hour: number; hasPausedReminders?: boolean }> {
    const userId = this.#userId;
    const [existing] = await updateCounters(this.#scope, { userId, sentAt, now });
    if (existing) return { ...existing, hasPausedReminders: existing.pausedReminderId !== null };
    const alias = await getAlias();
    if (alias !== userId) await rekeyCounters(this.#scope, { from: alias, to: userId, since: 0 });
    const [counts] = await upsertCounters(this.#scope, { userId, sentAt, now });
    return counts ?? { minute: 1, hour: 1 };
  }

  /** Counts a reminder as a message, without changing when the user was last seen. */
  async countReminder(now: number): Promise<void> {
    await incrementCounters(this.#scope, { userId: this.#userId, now });
  }

  /** The end of the longest current window whose count has reached its entry in `limits`, if any. */
  async findFullWindowEnd(limits: { minute: number; hour: number }, now: number): Promise<number | undefined> {
    const [row] = await selectCounters(this.#scope, { userId: this.#userId });
    if (!row) return undefined;
    const windows = [
      { start: row.hour_start, durationMs: HOUR_MS, isFull: row.hour_count >= limits.hour },
      { start: row.minute_start, durationMs: MINUTE_MS, isFull: row.minute_count >= limits.minute },
    ];
    const window = windows.find(
      ({ start, durationMs, isFull }) => isFull && now - start < durationMs && start - now <= MINUTE_MS,
    );
    return window && window.start + window.durationMs;
  }

  /** Whether `minCount` replies to the user in the chat were refused or held since the user's last message. */
  async hasUndeliveredReplies(filter: UndeliveredReplyFilter): Promise<boolean> {
    return (await selectUndeliveredReplies(this.#scope, { ...filter, userId: this.#userId })).length >= filter.minCount;
  }

  /** Whether the user has addressed the bot in this workspace recently enough to have counters. */
  async hasCounters(): Promise<boolean> {
    return (await selectCounters(this.#scope, { userId: this.#userId })).length > 0;
  }

  /** For erasure: moves counters that may still limit the user to `alias`, without the last refusal. */
  async retainCounters(alias: string, now: number): Promise<void> {
    await rekeyCounters(this.#scope, { from: this.#userId, to: alias, since: now - HOUR_MS });
  }

  async getLastRefusal(): Promise<string | undefined> {
    return (await selectLastRefusal(this.#scope, { userId: this.#userId }))[0]?.refusal ?? undefined;
  }

  async setLastRefusal(json: string): Promise<void> {
    await updateLastRefusal(this.#scope, { userId: this.#userId, refusal: json });
  }
}
