import { defineScopedQuery, type QueryBuilder, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

/**
 * A supervised tool call. Its `state` is one of:
 * - `pending`: undecided. `denied`, `expired`: refused by the approver, or by the timeout.
 * - `approved`: about to run. `deferred`: approved, and waiting for its MCP server. `started`: passed to the tool.
 * - `withdrawn`, `stopped`: its turn ended before the decision, or between the approval and the start.
 * - `forbidden`, `changed`, `unavailable`: cancelled by the gate, by a changed definition, or by an unreachable server.
 */
export type Approval = Tables['approvals'];
export type ApprovalState = Approval['state'];

/** The `inbox_id` of an approval whose turn has ended. */
const ENDED_TURN_INBOX_ID = 0;
const MAX_FINISHED_ROWS = 100;

const insertApproval = defineScopedQuery((db, p: Omit<Approval, 'state'>) =>
  db.insertInto('approvals').values({
    tenant: p.tenant,
    approval_id: p.approval_id,
    inbox_id: p.inbox_id,
    user_id: p.user_id,
    tool: p.tool,
    arguments: p.arguments,
    approver: p.approver,
    state: 'pending',
    expires_at: p.expires_at,
  }),
);

const selectByTurn = defineScopedQuery((db, p: Scoped<{ inboxId: number }>) =>
  db.selectFrom('approvals').selectAll().where('tenant', '=', p.tenant).where('inbox_id', '=', p.inboxId),
);

const selectWithTurn = (db: QueryBuilder, tenant: string) =>
  db
    .selectFrom('approvals')
    .leftJoin('inbox', (join) =>
      join.onRef('inbox.id', '=', 'approvals.inbox_id').onRef('inbox.tenant', '=', 'approvals.tenant'),
    )
    .selectAll('approvals')
    .select('inbox.id as turn_id')
    .where('approvals.tenant', '=', tenant);

const selectById = defineScopedQuery((db, p: Scoped<{ id: string }>) =>
  selectWithTurn(db, p.tenant).where('approval_id', '=', p.id),
);

const selectPending = defineScopedQuery((db, p: Scoped<{ now: number }>) =>
  selectWithTurn(db, p.tenant)
    .where('inbox.id', 'is not', null)
    .where('state', '=', 'pending')
    .where('expires_at', '>', p.now)
    .orderBy('expires_at'),
);

const selectFinished = defineScopedQuery((db, p: Scoped<{ now: number }>) =>
  selectWithTurn(db, p.tenant)
    .where('approver', '=', 'admins')
    .where((eb) => eb.or([eb('inbox.id', 'is', null), eb('state', '<>', 'pending'), eb('expires_at', '<=', p.now)]))
    .orderBy('expires_at', 'desc')
    .limit(MAX_FINISHED_ROWS),
);

const selectTurnForUpdate = defineScopedQuery((db, p: Scoped<{ inboxId: number }>) =>
  db
    .selectFrom('inbox')
    .select(['payload', 'journal'])
    .where('tenant', '=', p.tenant)
    .where('id', '=', p.inboxId)
    .forUpdate(),
);

const updateState = defineScopedQuery((db, p: Scoped<{ id: string; state: ApprovalState }>) =>
  db.updateTable('approvals').set({ state: p.state }).where('tenant', '=', p.tenant).where('approval_id', '=', p.id),
);

const detachFromTurn = defineScopedQuery((db, p: Scoped<{ inboxId: number }>) =>
  db
    .updateTable('approvals')
    .set({ inbox_id: ENDED_TURN_INBOX_ID, arguments: '' })
    .where('tenant', '=', p.tenant)
    .where('inbox_id', '=', p.inboxId),
);

const deleteUnsentRequests = defineScopedQuery((db, p: Scoped<{ inboxId: number }>) =>
  db.deleteFrom('outbox').where('approval_inbox_id', '=', p.inboxId).where('tenant', '=', p.tenant),
);

const countUnapproved = defineScopedQuery((db, p: Scoped<{ userId: string; expiresAfter: number }>) =>
  db
    .selectFrom('approvals')
    .select((eb) => eb.fn.countAll<number>().as('count'))
    .where((eb) => eb.and({ tenant: p.tenant, user_id: p.userId, approver: 'admins' }))
    .where('expires_at', '>', p.expiresAfter)
    .where('state', 'in', ['pending', 'denied']),
);

/** Applies what the stored `state` does not record: the timeout, and the end of the turn. */
function withEffectiveState({ turn_id, ...approval }: Approval & { turn_id: number | null }, now: number): Approval {
  let { state } = approval;
  if (state === 'pending' && approval.expires_at <= now) state = 'expired';
  else if (turn_id === null && state === 'pending') state = 'withdrawn';
  else if (turn_id === null && (state === 'approved' || state === 'deferred')) state = 'stopped';
  return { ...approval, state };
}

export class ApprovalRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async add(approval: Omit<Approval, 'tenant' | 'state'>): Promise<void> {
    await insertApproval(this.#scope, approval);
  }

  /** The number of the user's calls that were put to the Admins and are pending, denied, expired or withdrawn. */
  async countUnapproved(userId: string, expiresAfter: number): Promise<number> {
    return (await countUnapproved(this.#scope, { userId, expiresAfter }))[0]?.count ?? 0;
  }

  /** The turn's approvals, with their stored states. */
  listByTurn(inboxId: number): Promise<Approval[]> {
    return selectByTurn(this.#scope, { inboxId });
  }

  /** The approval, with its effective state at `now`. */
  async findById(id: string, now: number): Promise<Approval | undefined> {
    const [row] = await selectById(this.#scope, { id });
    return row && withEffectiveState(row, now);
  }

  listPending(now: number): Promise<Approval[]> {
    return selectPending(this.#scope, { now });
  }

  /** The newest approvals for Admins that are no longer pending, with their effective states at `now`. */
  async listFinished(now: number): Promise<Approval[]> {
    return (await selectFinished(this.#scope, { now })).map((row) => withEffectiveState(row, now));
  }

  /** Locks the turn's inbox row, which serialises all changes to its approvals. Undefined if the turn has ended. */
  async lockTurn(inboxId: number): Promise<{ payload: string; journal: string | null } | undefined> {
    return (await selectTurnForUpdate(this.#scope, { inboxId }))[0];
  }

  /** The transaction must hold the lock on the turn's inbox row. */
  async setState(id: string, state: ApprovalState): Promise<void> {
    await updateState(this.#scope, { id, state });
  }

  /**
   * Drops the arguments of an ended turn's approvals, and withdraws their unsent requests. The rows stay, so that a late
   * approver learns the outcome.
   */
  async detachFromTurn(inboxId: number): Promise<void> {
    await detachFromTurn(this.#scope, { inboxId });
    await deleteUnsentRequests(this.#scope, { inboxId });
  }
}
