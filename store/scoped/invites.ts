import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

export type Invite = Tables['invites'];

const insertInvite = defineScopedQuery((db, p: Invite) =>
  db.insertInto('invites').values({
    tenant: p.tenant,
    invite_id: p.invite_id,
    code_hash: p.code_hash,
    role: p.role,
    uses_left: p.uses_left,
    issuer_id: p.issuer_id,
    founding: p.founding,
    created_at: p.created_at,
    expires_at: p.expires_at,
  }),
);

const selectUsable = defineScopedQuery((db, p: Scoped<{ now: number }>) =>
  db
    .selectFrom('invites')
    .selectAll()
    .where('tenant', '=', p.tenant)
    .where('uses_left', '>', 0)
    .where('expires_at', '>', p.now)
    .orderBy('expires_at'),
);

const decrementUses = defineScopedQuery((db, p: Scoped<{ inviteId: string }>) =>
  db
    .updateTable('invites')
    .set((eb) => ({ uses_left: eb('uses_left', '-', 1) }))
    .where('tenant', '=', p.tenant)
    .where('invite_id', '=', p.inviteId),
);

const deleteInvite = defineScopedQuery((db, p: Scoped<{ inviteId: string }>) =>
  db.deleteFrom('invites').where('tenant', '=', p.tenant).where('invite_id', '=', p.inviteId),
);

export class InviteRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async create(invite: Omit<Invite, 'tenant'>): Promise<void> {
    await insertInvite(this.#scope, invite);
  }

  /** The invites that have uses left and have not expired. */
  listUsable(now: number): Promise<Invite[]> {
    return selectUsable(this.#scope, { now });
  }

  async decrementUses(inviteId: string): Promise<void> {
    await decrementUses(this.#scope, { inviteId });
  }

  async revoke(inviteId: string): Promise<void> {
    await deleteInvite(this.#scope, { inviteId });
  }
}
