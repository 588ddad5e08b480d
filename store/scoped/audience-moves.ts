import { sql } from 'kysely';
import { defineScopedQuery, runDynamicQuery, type Scoped, type TenantScope } from '../query.ts';

/** The maximum number of memories that one transaction moves. */
export const MOVE_STEP_ROW_COUNT = 100;

const updateAudience = defineScopedQuery((db, p: Scoped<{ user_id: string; key: string; from: string; to: string }>) =>
  db
    .updateTable('memories')
    .set({ audience: p.to })
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id, audience: p.from, key: p.key })),
);

/** Moves a group's memories and reminders when its scope id changes. */
export class AudienceMoveRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Moves the reminders, queues the move of the memories behind earlier ones, and runs one step. */
  async beginMove(from: string, to: string): Promise<void> {
    const scope = this.#scope;
    const { tenant } = scope;
    await this.#lockQueue();
    await runDynamicQuery(scope, (db) =>
      db.updateTable('reminders').set({ audience: to }).where('tenant', '=', tenant).where('audience', '=', from),
    );
    const position = sql<number>`(select coalesce(max(position), 0) + 1 from audience_moves where tenant = ${tenant})`;
    await runDynamicQuery(scope, (db) =>
      db.insertInto('audience_moves').values({ tenant, position, from_audience: from, to_audience: to }),
    );
    await this.runStep();
  }

  /** Advances the oldest queued move. */
  async runStep(): Promise<void> {
    const scope = this.#scope;
    const { tenant } = scope;
    await this.#lockQueue();
    const [move] = await runDynamicQuery(scope, (db) =>
      db.selectFrom('audience_moves').selectAll().where('tenant', '=', tenant).orderBy('position').limit(1),
    );
    if (!move) return;
    if ((await this.moveMemories(move.from_audience, move.to_audience, MOVE_STEP_ROW_COUNT)) === MOVE_STEP_ROW_COUNT)
      return;
    await runDynamicQuery(scope, (db) =>
      db.deleteFrom('audience_moves').where((eb) => eb.and({ tenant, position: move.position })),
    );
  }

  /** Returns the number of memories moved. One that already exists under `to` is newer, and takes precedence. */
  async moveMemories(from: string, to: string, maxRowCount = Number.MAX_SAFE_INTEGER): Promise<number> {
    const scope = this.#scope;
    const { tenant } = scope;
    const keys = await runDynamicQuery(scope, (db) =>
      db
        .selectFrom('memories')
        .select(['user_id', 'key'])
        .where((eb) => eb.and({ tenant, audience: from }))
        .where(
          sql<boolean>`not exists (select 1 from memories newer where newer.tenant = ${tenant}
            and newer.user_id = memories.user_id and newer.audience = ${to} and newer.key = memories.key)`,
        )
        .limit(maxRowCount),
    );
    for (const key of keys) await updateAudience(scope, { ...key, from, to });
    return keys.length;
  }

  #lockQueue(): Promise<void> {
    return this.#scope.connection.acquireLock(`audience moves ${this.#scope.tenant}`);
  }
}
