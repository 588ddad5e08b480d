import { type Connection, defineQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

/** The operator's keys have the empty tenant. */
export type ApiKeyRow = Tables['api_keys'];

const insertKey = defineQuery((db, p: ApiKeyRow) =>
  db.insertInto('api_keys').values({
    tenant: p.tenant,
    key_id: p.key_id,
    key_hash: p.key_hash,
    user_id: p.user_id,
    created_at: p.created_at,
    expires_at: p.expires_at,
  }),
);

const selectValidKey = defineQuery((db, p: { keyHash: string; now: number }) =>
  db
    .selectFrom('api_keys')
    .select(['tenant', 'user_id'])
    .where('key_hash', '=', p.keyHash)
    .where((eb) => eb.or([eb('expires_at', 'is', null), eb('expires_at', '>', p.now)])),
);

const selectAllKeys = defineQuery((db) =>
  db.selectFrom('api_keys').selectAll().orderBy('created_at').orderBy('key_id'),
);

const deleteKey = defineQuery((db, p: { id: string }) => db.deleteFrom('api_keys').where('key_id', '=', p.id));

/** Unscoped, since the key determines a request's workspace. */
export class ApiKeyRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async add(row: ApiKeyRow): Promise<void> {
    await insertKey(this.#connection, row);
  }

  async findValid(keyHash: string, now: number): Promise<Pick<ApiKeyRow, 'tenant' | 'user_id'> | undefined> {
    return (await selectValidKey(this.#connection, { keyHash, now }))[0];
  }

  listAll(): Promise<ApiKeyRow[]> {
    return selectAllKeys(this.#connection);
  }

  async remove(id: string): Promise<void> {
    await deleteKey(this.#connection, { id });
  }
}
