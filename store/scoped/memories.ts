import { type RawBuilder, sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';
import type { Page } from './audit-log.ts';

interface MemoryOwner {
  userId: string;
  audience: string;
}

export interface Memory {
  key: string;
  value: string;
}

export type MemorySignature = Pick<Tables['memories'], 'key' | 'updated_at' | 'signature'>;
export type UnindexedMemory = Omit<Tables['memories'], 'tenant' | 'updated_at' | 'signature'>;
/** The position of a memory in the order of `listRecent`. */
export type MemoryCursor = Pick<MemorySignature, 'key' | 'updated_at'>;

type ByOwner<Params = unknown> = Scoped<MemoryOwner & Params>;
const toOwnerColumns = (p: ByOwner): { tenant: string; user_id: string; audience: string } => ({
  tenant: p.tenant,
  user_id: p.userId,
  audience: p.audience,
});

/** The `updated_at` up to which the user's memories are erased, and wait for a purge job to delete them. */
const selectErasedUntil = (p: ByOwner): RawBuilder<number> =>
  sql`(select coalesce(max(last_memory_at), -1) from purge_jobs where tenant = ${p.tenant} and user_id = ${p.userId})`;

const selectRecent = defineScopedQuery((db, p: ByOwner<Page>) =>
  db
    .selectFrom('memories')
    .select(['key', 'value'])
    .where((eb) => eb.and(toOwnerColumns(p)))
    .where('updated_at', '>', selectErasedUntil(p))
    .orderBy('updated_at', 'desc')
    .orderBy('key', 'desc')
    .limit(p.limit)
    .offset(p.offset),
);

const countMemories = defineScopedQuery((db, p: ByOwner) =>
  db
    .selectFrom('memories')
    .select((eb) => eb.fn.countAll<number>().as('count'))
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId)
    .where('updated_at', '>', selectErasedUntil(p)),
);

const upsertMemory = defineScopedQuery((db, p: ByOwner<Memory & { signature: string; now: number }>) => {
  // A new memory must not be taken for an erased one, even if the clock has stepped back.
  const erasedUntil = selectErasedUntil(p);
  const updated_at = sql<number>`case when ${erasedUntil} < ${p.now} then ${p.now} else ${erasedUntil} + 1 end`;
  const content = { value: p.value, signature: p.signature, updated_at };
  return db
    .insertInto('memories')
    .values({ ...toOwnerColumns(p), key: p.key, ...content })
    .onConflict((conflict) => conflict.columns(['tenant', 'user_id', 'audience', 'key']).doUpdateSet(content));
});

const selectSignatures = defineScopedQuery((db, p: ByOwner<MemoryCursor & { limit: number }>) =>
  db
    .selectFrom('memories')
    .select(['key', 'updated_at', 'signature'])
    .where((eb) => eb.and(toOwnerColumns(p)))
    .where('updated_at', '>', selectErasedUntil(p))
    .where((eb) => eb(eb.refTuple('updated_at', 'key'), '<', eb.tuple(p.updated_at, p.key)))
    .orderBy('updated_at', 'desc')
    .orderBy('key', 'desc')
    .limit(p.limit),
);

const selectValue = defineScopedQuery((db, p: ByOwner<{ key: string }>) =>
  db
    .selectFrom('memories')
    .select('value')
    .where((eb) => eb.and({ ...toOwnerColumns(p), key: p.key })),
);

const selectUnindexed = defineScopedQuery((db, p: Scoped<{ limit: number }>) =>
  db
    .selectFrom('memories')
    .select(['user_id', 'audience', 'key', 'value'])
    .where('tenant', '=', p.tenant)
    .where('signature', 'is', null)
    .limit(p.limit),
);

const updateSignature = defineScopedQuery((db, p: Scoped<UnindexedMemory & { signature: string }>) =>
  db
    .updateTable('memories')
    .set({ signature: p.signature })
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.user_id, audience: p.audience, key: p.key }))
    .where('signature', 'is', null)
    .returning('key'),
);

const deleteMemory = defineScopedQuery((db, p: ByOwner<{ key: string }>) =>
  db
    .deleteFrom('memories')
    .where((eb) => eb.and({ ...toOwnerColumns(p), key: p.key }))
    .where('updated_at', '>', selectErasedUntil(p))
    .returning('key'),
);

/** One user's memories for one audience. */
export class MemoryRepository {
  readonly #scope: TenantScope;
  readonly #owner: MemoryOwner;

  constructor(scope: TenantScope, owner: MemoryOwner) {
    this.#scope = scope;
    this.#owner = owner;
  }

  listRecent({ limit, offset }: Page): Promise<Memory[]> {
    return selectRecent(this.#scope, { limit, offset, ...this.#owner });
  }

  /** Counts the user's memories across all audiences. */
  async count(): Promise<number> {
    return (await countMemories(this.#scope, this.#owner))[0]?.count ?? 0;
  }

  async add(memory: Memory, signature: string, now: number): Promise<void> {
    await upsertMemory(this.#scope, { ...this.#owner, ...memory, signature, now });
  }

  async delete(key: string): Promise<boolean> {
    return (await deleteMemory(this.#scope, { ...this.#owner, key })).length > 0;
  }

  /** Newest first, starting after `cursor`. */
  listSignatures(cursor: MemoryCursor | undefined, limit: number): Promise<MemorySignature[]> {
    const { key = '', updated_at = Number.MAX_SAFE_INTEGER } = cursor ?? {};
    return selectSignatures(this.#scope, { ...this.#owner, key, updated_at, limit });
  }

  /** In the order of `keys`, without those that do not exist. */
  async findByKeys(keys: readonly string[]): Promise<Memory[]> {
    const memories: Memory[] = [];
    for (const key of keys)
      for (const { value } of await selectValue(this.#scope, { ...this.#owner, key })) memories.push({ key, value });
    return memories;
  }
}

/** A workspace's memories that have no signature, since they predate `003-search-index`. */
export class UnindexedMemoryRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  list(limit: number): Promise<UnindexedMemory[]> {
    return selectUnindexed(this.#scope, { limit });
  }

  /** Returns false if the memory has been replaced or deleted since `list`. */
  async setSignature(memory: UnindexedMemory, signature: string): Promise<boolean> {
    return (await updateSignature(this.#scope, { ...memory, signature })).length > 0;
  }
}
