import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

interface NewSecret {
  key: string;
  name: string;
  sealed: string;
  now: number;
}

type ByKey = Scoped<{ key: string }>;

const upsertSecret = defineScopedQuery((db, p: Scoped<NewSecret>) => {
  const value = { name: p.name, sealed: p.sealed, updated_at: p.now };
  return db
    .insertInto('secrets')
    .values({ tenant: p.tenant, key: p.key, ...value })
    .onConflict((conflict) => conflict.columns(['tenant', 'key']).doUpdateSet(value));
});

const selectCiphertext = defineScopedQuery((db, p: ByKey) =>
  db.selectFrom('secrets').select('sealed').where('tenant', '=', p.tenant).where('key', '=', p.key),
);

const selectNames = defineScopedQuery((db, p: Scoped) =>
  db.selectFrom('secrets').select(['name', 'updated_at']).where('tenant', '=', p.tenant).orderBy('key'),
);

const deleteSecret = defineScopedQuery((db, p: ByKey) =>
  db.deleteFrom('secrets').where('tenant', '=', p.tenant).where('key', '=', p.key).returning('key'),
);

/** Holds ciphertext only. `key` is the name in upper case. */
export class SecretRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async put(secret: NewSecret): Promise<void> {
    await upsertSecret(this.#scope, secret);
  }

  async findCiphertext(key: string): Promise<string | undefined> {
    return (await selectCiphertext(this.#scope, { key }))[0]?.sealed;
  }

  list(): Promise<Array<{ name: string; updated_at: number }>> {
    return selectNames(this.#scope, {});
  }

  async remove(key: string): Promise<boolean> {
    return (await deleteSecret(this.#scope, { key })).length > 0;
  }
}
