import { sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

/** What the triggers of `004-storage-usage` add to the size of each document and memory. */
export const ROW_OVERHEAD_BYTES = 200;

interface MemoryKey {
  userId: string;
  audience: string;
  key: string;
}

const selectUsedBytes = defineScopedQuery((db, p: Scoped<{ userId: string }>) =>
  db.selectFrom('storage_usage').select('bytes').where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

const selectMemoryBytes = defineScopedQuery((db, p: Scoped<MemoryKey>) =>
  db
    .selectFrom('memories')
    .select(sql<number>`octet_length(key) + octet_length(value) + coalesce(octet_length(signature), 0)`.as('bytes'))
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.userId, audience: p.audience, key: p.key })),
);

/** Reads the counters of a workspace's documents and memories. Only triggers write them. */
export class StorageUsageRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Serialises the workspace's quota checks until the transaction ends. */
  acquireLock(): Promise<void> {
    return this.#scope.connection.acquireLock(`storage ${this.#scope.tenant}`);
  }

  /** The size of the memories of `userId` or, without `userId`, of everything that the workspace stores. */
  async getUsedBytes(userId = ''): Promise<number> {
    return (await selectUsedBytes(this.#scope, { userId }))[0]?.bytes ?? 0;
  }

  /** The size of one memory, without `ROW_OVERHEAD_BYTES`. Undefined if it does not exist. */
  async findMemoryBytes(memory: MemoryKey): Promise<number | undefined> {
    return (await selectMemoryBytes(this.#scope, memory))[0]?.bytes;
  }
}
