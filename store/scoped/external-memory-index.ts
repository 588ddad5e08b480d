import { sql } from 'kysely';
import { defineScopedQuery, runDynamicQuery, type Scoped, type TenantScope } from '../query.ts';

type ByUser = Scoped<{ userId: string }>;

const INCREMENT_CHANGES = { changes: sql<number>`memory_holders.changes + 1` };

const selectUserDatabase = defineScopedQuery((db, p: ByUser) =>
  db.selectFrom('memory_holders').select('home').where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

const selectAnyDatabase = defineScopedQuery((db, p: Scoped) =>
  db.selectFrom('memory_holders').select('home').where('tenant', '=', p.tenant).limit(1),
);

const selectAnyMemory = defineScopedQuery((db, p: Scoped) =>
  db.selectFrom('memories').select('key').where('tenant', '=', p.tenant).limit(1),
);

const upsertUser = defineScopedQuery((db, p: ByUser & { databaseId: string }) =>
  db
    .insertInto('memory_holders')
    .values({ tenant: p.tenant, user_id: p.userId, home: p.databaseId, changes: 1 })
    .onConflict((conflict) => conflict.columns(['tenant', 'user_id']).doUpdateSet(INCREMENT_CHANGES))
    .returning('changes'),
);

const incrementChanges = defineScopedQuery((db, p: ByUser) =>
  db
    .updateTable('memory_holders')
    .set(INCREMENT_CHANGES)
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId)
    .returning('changes'),
);

const deleteUnchanged = defineScopedQuery((db, p: ByUser & { changeCount: number }) =>
  db
    .deleteFrom('memory_holders')
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.userId, changes: p.changeCount })),
);

/** Records which users have memories in the workspace's own database, so that it is never queried for other users. */
export class ExternalMemoryIndex {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** The id of the database that holds the memories of `userId` or, without `userId`, of any user. */
  async findDatabaseId(userId?: string): Promise<string | undefined> {
    return (
      await (userId === undefined ? selectAnyDatabase(this.#scope, {}) : selectUserDatabase(this.#scope, { userId }))
    )[0]?.home;
  }

  async hasLocalMemories(): Promise<boolean> {
    return (await selectAnyMemory(this.#scope, {})).length > 0;
  }

  /**
   * Blocks other writes that store a memory in this workspace or change its memory database, until the transaction
   * ends.
   */
  acquireLock(): Promise<void> {
    return this.#scope.connection.acquireLock(`memories ${this.#scope.tenant}`);
  }

  /** A counter that changes whenever the memories of `userId` or, without `userId`, of any user may have changed. */
  async getChangeCount(userId?: string): Promise<number> {
    const { tenant } = this.#scope;
    const [row] = await runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('memory_holders')
        .select((eb) => eb.fn.sum<number>('changes').as('changes'))
        .where((eb) => eb.and({ tenant, user_id: userId })),
    );
    return row?.changes ?? 0;
  }

  /** Call before writing to the external database. Returns the new change count. */
  async beginWrite(userId: string, databaseId: string): Promise<number> {
    return Number((await upsertUser(this.#scope, { userId, databaseId }))[0]?.changes);
  }

  /** Call after writing to the external database. Returns false if the user was erased in the meantime. */
  async endWrite(userId: string): Promise<boolean> {
    return (await incrementChanges(this.#scope, { userId })).length > 0;
  }

  /** Deletes the user's entry if its change count still equals `changeCount`. */
  async deleteIfUnchanged(userId: string, changeCount: number): Promise<void> {
    await deleteUnchanged(this.#scope, { userId, changeCount });
  }
}
