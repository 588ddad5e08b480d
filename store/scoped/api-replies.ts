import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

type ByKey = Scoped<{ userId: string; keyHash: string }>;

interface ApiReplyRow {
  requestHash: string;
  reply: string;
}

const selectReply = defineScopedQuery((db, p: ByKey) =>
  db
    .selectFrom('api_replies')
    .select(['request_hash as requestHash', 'reply'])
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId)
    .where('key_hash', '=', p.keyHash),
);

const upsertReply = defineScopedQuery((db, p: ByKey & ApiReplyRow & { now: number }) => {
  const row = { request_hash: p.requestHash, reply: p.reply, created_at: p.now };
  return db
    .insertInto('api_replies')
    .values({ tenant: p.tenant, user_id: p.userId, key_hash: p.keyHash, ...row })
    .onConflict((conflict) => conflict.columns(['tenant', 'user_id', 'key_hash']).doUpdateSet(row));
});

const selectInboxRow = defineScopedQuery((db, p: Scoped<{ userId: string; inboxId: number }>) =>
  db
    .selectFrom('inbox')
    .select('id')
    .where('id', '=', p.inboxId)
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId),
);

/** The stored status of one user's HTTP requests, for repeated requests and for polling. */
export class ApiReplyRepository {
  readonly #scope: TenantScope;
  readonly #userId: string;

  constructor(scope: TenantScope, userId: string) {
    this.#scope = scope;
    this.#userId = userId;
  }

  async find(keyHash: string): Promise<ApiReplyRow | undefined> {
    return (await selectReply(this.#scope, { userId: this.#userId, keyHash }))[0];
  }

  /** Like `find`, but first locks `keyHash`, so that duplicates of the request wait until the transaction ends. */
  async findAndLock(keyHash: string): Promise<ApiReplyRow | undefined> {
    const { connection, tenant } = this.#scope;
    await connection.acquireLock(`reply ${tenant} ${this.#userId} ${keyHash}`);
    return this.find(keyHash);
  }

  async upsert(keyHash: string, row: ApiReplyRow, now: number): Promise<void> {
    await upsertReply(this.#scope, { userId: this.#userId, keyHash, ...row, now });
  }

  /** Whether the user's row `inboxId` is still in the inbox. */
  async isQueued(inboxId: number): Promise<boolean> {
    return (await selectInboxRow(this.#scope, { userId: this.#userId, inboxId })).length > 0;
  }
}
