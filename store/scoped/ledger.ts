import { type RawBuilder, sql } from 'kysely';
import { defineScopedQuery, runDynamicQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

export type SpendTotal = Omit<Tables['spend'], 'tenant'>;
export type UsageRow = Omit<Tables['usage'], 'tenant'>;
export type ReservationRow = Tables['reservations'];

/** The amounts to add to the totals. Each may be negative. */
export type SpendDelta = Pick<SpendTotal, (typeof AMOUNT_COLUMNS)[number]>;
const AMOUNT_COLUMNS = ['tokens', 'cost', 'held_tokens', 'held_cost'] as const;
const TOTAL_COLUMNS = ['period', 'user_id', ...AMOUNT_COLUMNS, 'warned'] as const;

export interface Periods {
  day: string;
  month: string;
}

export interface UsageFilter {
  /** The maximum number of groups. */
  limit?: number;
  by?: 'user' | 'model' | 'day';
  userId?: string;
  since?: number;
  until?: number;
}

export interface UsageSum {
  /** The user, the `provider/model`, or the day as a count of days since 1970. */
  group: string | number;
  calls: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost: number | null;
  own_key_cost: number | null;
  estimated_calls: number;
  unpriced_calls: number;
}

const GROUP_EXPRESSIONS = { user: sql`user_id`, model: sql`provider || '/' || model`, day: sql`at / 86400000` };

const upsertTotals = defineScopedQuery((db, p: Scoped<Periods & SpendDelta & { userId: string }>) => {
  const amounts = { tokens: p.tokens, cost: p.cost, held_tokens: p.held_tokens, held_cost: p.held_cost };
  const row = { tenant: p.tenant, ...amounts, warned: sql.lit(0) };
  const sums = AMOUNT_COLUMNS.map((name) => [name, sql`${sql.ref(`spend.${name}`)} + ${sql.ref(`excluded.${name}`)}`]);
  return db
    .insertInto('spend')
    .values([
      { ...row, period: p.month, user_id: sql.lit('') },
      { ...row, period: p.day, user_id: sql.lit('') },
      { ...row, period: p.day, user_id: p.userId },
    ])
    .onConflict((conflict) => conflict.columns(['tenant', 'period', 'user_id']).doUpdateSet(Object.fromEntries(sums)))
    .returning(TOTAL_COLUMNS);
});

const selectTotal = defineScopedQuery((db, p: Scoped<{ period: string; userId: string }>) =>
  db
    .selectFrom('spend')
    .select(TOTAL_COLUMNS)
    .where((eb) => eb.and({ tenant: p.tenant, period: p.period, user_id: p.userId })),
);

const markWarned = defineScopedQuery((db, p: Scoped<{ period: string }>) =>
  db
    .updateTable('spend')
    .set({ warned: 1 })
    .where((eb) => eb.and({ tenant: p.tenant, period: p.period, user_id: '', warned: 0 }))
    .returning('period'),
);

const insertReservation = defineScopedQuery((db, p: ReservationRow) =>
  db
    .insertInto('reservations')
    .values({ tenant: p.tenant, call_id: p.call_id, user_id: p.user_id, node_id: p.node_id, terms: p.terms }),
);

const deleteReservation = defineScopedQuery((db, p: Scoped<{ callId: string }>) =>
  db.deleteFrom('reservations').where('tenant', '=', p.tenant).where('call_id', '=', p.callId).returning('call_id'),
);

const selectReservations = defineScopedQuery((db, p: Scoped<{ userId: string }>) =>
  db.selectFrom('reservations').selectAll().where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

const insertUsage = defineScopedQuery((db, p: Tables['usage']) =>
  db.insertInto('usage').values({
    tenant: p.tenant,
    user_id: p.user_id,
    at: p.at,
    call_id: p.call_id,
    session_id: p.session_id,
    provider: p.provider,
    model: p.model,
    input_tokens: p.input_tokens,
    output_tokens: p.output_tokens,
    cached_tokens: p.cached_tokens,
    cost: p.cost,
    estimated: p.estimated,
    own_key: p.own_key,
  }),
);

/** One workspace's spending: totals for the budgets, calls in flight, and a row for each call made. */
export class LedgerRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Adds to the workspace's month and day and to the user's day in one statement, and returns the three totals. */
  addToTotals(periods: Periods, userId: string, delta: SpendDelta): Promise<SpendTotal[]> {
    return upsertTotals(this.#scope, { userId, ...periods, ...delta });
  }

  /** Without `userId`, returns the workspace's total. */
  async getTotal(period: string, userId = ''): Promise<SpendTotal | undefined> {
    return (await selectTotal(this.#scope, { period, userId }))[0];
  }

  /** Returns true only on the first call for `period`. */
  async markWarned(period: string): Promise<boolean> {
    return (await markWarned(this.#scope, { period })).length > 0;
  }

  async addReservation(reservation: Omit<ReservationRow, 'tenant'>): Promise<void> {
    await insertReservation(this.#scope, reservation);
  }

  /** Deletes the reservation. Returns false if it was already deleted, so that a call is settled once. */
  async releaseReservation(callId: string): Promise<boolean> {
    return (await deleteReservation(this.#scope, { callId })).length > 0;
  }

  listReservations(userId: string): Promise<ReservationRow[]> {
    return selectReservations(this.#scope, { userId });
  }

  async recordUsage(usage: UsageRow): Promise<void> {
    await insertUsage(this.#scope, usage);
  }

  /** Adds the daily totals of the user id `from` to those of `to`, and deletes the former. */
  async moveTotals(from: string, to: string, period?: string): Promise<void> {
    const { tenant } = this.#scope;
    const moved = await runDynamicQuery(this.#scope, (db) =>
      db
        .deleteFrom('spend')
        .where((eb) => eb.and({ tenant, period, user_id: from }))
        .returning(TOTAL_COLUMNS),
    );
    for (const row of moved) {
      await runDynamicQuery(this.#scope, (db) =>
        db
          .insertInto('spend')
          .values({ ...row, tenant, user_id: to })
          .onConflict((conflict) =>
            conflict.columns(['tenant', 'period', 'user_id']).doUpdateSet((eb) => ({
              tokens: eb('spend.tokens', '+', row.tokens),
              cost: eb('spend.cost', '+', row.cost),
            })),
          ),
      );
    }
  }

  async sumUsage({ by, userId, limit, since = 0, until = Number.MAX_SAFE_INTEGER }: UsageFilter): Promise<UsageSum[]> {
    const { tenant } = this.#scope;
    const sum = (expression: string): RawBuilder<number> => sql`cast(sum(${sql.raw(expression)}) as bigint)`;
    const rows = await runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('usage')
        .select([
          (by ? GROUP_EXPRESSIONS[by] : sql`''`).$castTo<string | number>().as('group'),
          sql<number>`count(*)`.as('calls'),
          sum('input_tokens').as('input_tokens'),
          sum('output_tokens').as('output_tokens'),
          sum('cached_tokens').as('cached_tokens'),
          sum('cost').as('cost'),
          sum('cost * own_key').as('own_key_cost'),
          sum('estimated').as('estimated_calls'),
          sql<number>`count(*) - count(cost)`.as('unpriced_calls'),
        ])
        .where((eb) => eb.and({ tenant, user_id: userId }))
        .where('at', '>=', since)
        .where('at', '<', until)
        .$if(by !== undefined, (grouped) => grouped.groupBy(sql`1`).orderBy(sql`1`))
        .$if(limit !== undefined, (grouped) => grouped.limit(limit ?? 0)),
    );
    return rows.filter((row) => row.calls > 0);
  }
}
