import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

export type PendingImportRow = Omit<Tables['pending_imports'], 'tenant'>;

const upsertRow = defineScopedQuery((db, p: Scoped<PendingImportRow>) =>
  db
    .insertInto('pending_imports')
    .values({ tenant: p.tenant, user_id: p.user_id, role: p.role, profile: p.profile })
    .onConflict((conflict) =>
      conflict.columns(['tenant', 'user_id']).doUpdateSet({ role: p.role, profile: p.profile }),
    ),
);

const deleteFirstRows = defineScopedQuery((db, p: Scoped<{ limit: number }>) => {
  const userIds = db.selectFrom('pending_imports').select('user_id').where('tenant', '=', p.tenant).limit(p.limit);
  return db
    .deleteFrom('pending_imports')
    .where('tenant', '=', p.tenant)
    .where('user_id', 'in', userIds)
    .returning(['user_id', 'role', 'profile']);
});

/** The rows of an accepted member import that have not been applied yet. */
export class PendingImportRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async addRows(rows: Iterable<PendingImportRow>): Promise<void> {
    for (const row of rows) await upsertRow(this.#scope, row);
  }

  /** Removes and returns up to `limit` rows. */
  takeRows(limit: number): Promise<PendingImportRow[]> {
    return deleteFirstRows(this.#scope, { limit });
  }
}
