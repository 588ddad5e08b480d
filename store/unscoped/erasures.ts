import { type Connection, defineQuery, runDynamicQuery } from '../query.ts';

const upsertErasure = defineQuery((db, p: { userHash: string; now: number }) =>
  db
    .insertInto('erasures')
    .values({ user_hash: p.userHash, erased_at: p.now })
    .onConflict((conflict) => conflict.column('user_hash').doUpdateSet({ erased_at: p.now })),
);

/** The times of recent erasures, by keyed hash, so that what a platform still holds of a user is not fetched again. */
export class ErasureRepository {
  readonly #connection: Connection;
  readonly #keyPrefix: string;

  /** `keyPrefix` is prepended to each stored hash. */
  constructor(connection: Connection, keyPrefix = '') {
    this.#connection = connection;
    this.#keyPrefix = keyPrefix;
  }

  async recordErasure(userHash: string, now: number): Promise<void> {
    await upsertErasure(this.#connection, { userHash: this.#keyPrefix + userHash, now });
  }

  /** `userHashes` must not be empty. */
  async getTimesByHash(userHashes: readonly string[]): Promise<Map<string, number>> {
    const keys = userHashes.map((userHash) => this.#keyPrefix + userHash);
    const rows = await runDynamicQuery(this.#connection, (db) =>
      db.selectFrom('erasures').selectAll().where('user_hash', 'in', keys),
    );
    return new Map(rows.map(({ user_hash, erased_at }) => [user_hash.slice(this.#keyPrefix.length), erased_at]));
  }
}
