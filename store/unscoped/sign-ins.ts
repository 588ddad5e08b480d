import { type Connection, defineQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

export type SignIn = Tables['sign_ins'];
type Lookup = Pick<SignIn, 'kind'> & { hash: string; now: number };

const insertSignIn = defineQuery((db, p: SignIn) =>
  db.insertInto('sign_ins').values({
    tenant: p.tenant,
    token_hash: p.token_hash,
    kind: p.kind,
    user_id: p.user_id,
    stamp: p.stamp,
    expires_at: p.expires_at,
  }),
);

const selectSignIn = defineQuery((db, p: Lookup) =>
  db
    .selectFrom('sign_ins')
    .selectAll()
    .where((eb) => eb.and({ token_hash: p.hash, kind: p.kind }))
    .where('expires_at', '>', p.now),
);

const deleteSignIn = defineQuery((db, p: Lookup) =>
  db
    .deleteFrom('sign_ins')
    .where((eb) => eb.and({ token_hash: p.hash, kind: p.kind }))
    .where('expires_at', '>', p.now)
    .returningAll(),
);

const deleteUserSignIns = defineQuery((db, p: Pick<SignIn, 'kind' | 'tenant'> & { userId: string }) =>
  db.deleteFrom('sign_ins').where((eb) => eb.and({ tenant: p.tenant, user_id: p.userId, kind: p.kind })),
);

/** The console's one-time links and sessions. Unscoped, since a request carries only a token. */
export class SignInRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async add(signIn: SignIn): Promise<void> {
    await insertSignIn(this.#connection, signIn);
  }

  async find(kind: SignIn['kind'], hash: string, now: number): Promise<SignIn | undefined> {
    return (await selectSignIn(this.#connection, { kind, hash, now }))[0];
  }

  /** Deletes and returns the sign-in. Of several concurrent callers, only one receives it. */
  async consume(kind: SignIn['kind'], hash: string, now: number): Promise<SignIn | undefined> {
    return (await deleteSignIn(this.#connection, { kind, hash, now }))[0];
  }

  async deleteByUser(kind: SignIn['kind'], tenant: string, userId: string): Promise<void> {
    await deleteUserSignIns(this.#connection, { kind, tenant, userId });
  }
}
