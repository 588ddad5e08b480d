import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

interface ConfirmationKey {
  id: string;
  account: string;
}

const insertConfirmation = defineScopedQuery(
  (db, p: Scoped<ConfirmationKey & { userId: string; command: string; expiresAt: number }>) =>
    db.insertInto('confirmations').values({
      tenant: p.tenant,
      id: p.id,
      user_id: p.userId,
      account: p.account,
      command: p.command,
      expires_at: p.expiresAt,
    }),
);

const deleteUnexpired = defineScopedQuery((db, p: Scoped<ConfirmationKey & { userId: string; now: number }>) =>
  db
    .deleteFrom('confirmations')
    .where('tenant', '=', p.tenant)
    .where('id', '=', p.id)
    .where('user_id', '=', p.userId)
    .where('account', '=', p.account)
    .where('expires_at', '>', p.now)
    .returning('command'),
);

/** Destructive commands that one user has yet to confirm. */
export class ConfirmationRepository {
  readonly #scope: TenantScope;
  readonly #userId: string;

  constructor(scope: TenantScope, userId: string) {
    this.#scope = scope;
    this.#userId = userId;
  }

  async create(key: ConfirmationKey, command: string, expiresAt: number): Promise<void> {
    await insertConfirmation(this.#scope, { ...key, userId: this.#userId, command, expiresAt });
  }

  /** Deletes the confirmation and returns its command. Undefined if it is missing or expired. */
  async consume(key: ConfirmationKey, now: number): Promise<string | undefined> {
    return (await deleteUnexpired(this.#scope, { ...key, userId: this.#userId, now }))[0]?.command;
  }
}
