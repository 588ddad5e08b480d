import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';
import type { MembershipSource, StoredRole, Tables } from '../tables.ts';

export type Membership = Omit<Tables['memberships'], 'tenant' | 'user_id' | 'handle' | 'created_at'>;
export type Demotion = Pick<Tables['demotions'], 'role' | 'demoted_at'>;
type AdmittedRole = Tables['admissions']['role'];

/** `team` and `teamAccount` are set only with the source `team`. */
export interface MembershipOrigin {
  source: MembershipSource;
  team?: string;
  teamAccount?: string;
}

type ByUser = Scoped<{ userId: string }>;

const selectMembership = defineScopedQuery((db, p: ByUser) =>
  db
    .selectFrom('memberships')
    .select(['role', 'assigned_at', 'seen', 'profile', 'source', 'team', 'team_account'])
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId),
);

const ASSIGNED_ORIGIN: MembershipOrigin = { source: 'assigned' };

type Access = MembershipOrigin & { role: StoredRole | null };
type NewMember = ByUser & Access & { assignedAt: number | null; now: number };
const toAccessColumns = (p: Access) => ({ role: p.role, source: p.source, team: p.team, team_account: p.teamAccount });
const buildMembershipRow = (p: NewMember) => ({
  tenant: p.tenant,
  user_id: p.userId,
  ...toAccessColumns(p),
  assigned_at: p.assignedAt,
  seen: '{}',
  handle: null,
  profile: '{}',
  created_at: p.now,
});

const upsertIfNoRole = defineScopedQuery((db, p: NewMember) =>
  db
    .insertInto('memberships')
    .values(buildMembershipRow(p))
    .onConflict((conflict) =>
      conflict.columns(['tenant', 'user_id']).doUpdateSet(toAccessColumns(p)).where('memberships.role', 'is', null),
    )
    .returning('role'),
);

const upsertRole = defineScopedQuery((db, p: NewMember) =>
  db
    .insertInto('memberships')
    .values(buildMembershipRow(p))
    .onConflict((conflict) =>
      conflict.columns(['tenant', 'user_id']).doUpdateSet({ ...toAccessColumns(p), assigned_at: p.assignedAt }),
    ),
);

const updateOrigin = defineScopedQuery(
  (db, p: ByUser & Access & { previousRole: StoredRole; previousSource: MembershipSource }) =>
    db
      .updateTable('memberships')
      .set(toAccessColumns(p))
      .where('tenant', '=', p.tenant)
      .where('user_id', '=', p.userId)
      .where('role', '=', p.previousRole)
      .where('source', '=', p.previousSource),
);

const selectActiveAdmissions = defineScopedQuery((db, p: ByUser) =>
  db
    .selectFrom('admissions')
    .select(['epoch', 'role'])
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId)
    .where('epoch', 'in', db.selectFrom('bindings').select('epoch').where('tenant', '=', p.tenant)),
);

const upsertAdmission = defineScopedQuery((db, p: ByUser & { epoch: string; role: AdmittedRole }) =>
  db
    .insertInto('admissions')
    .values({ tenant: p.tenant, user_id: p.userId, epoch: p.epoch, role: p.role })
    .onConflict((conflict) => conflict.columns(['tenant', 'user_id', 'epoch']).doUpdateSet({ role: p.role })),
);

const selectDemotion = defineScopedQuery((db, p: ByUser & { alias: string }) =>
  db
    .selectFrom('demotions')
    .select(['role', 'demoted_at'])
    .where('tenant', '=', p.tenant)
    .where('user_id', 'in', [p.userId, p.alias])
    .orderBy('demoted_at', 'desc'),
);

const upsertDemotion = defineScopedQuery((db, p: ByUser & Demotion) => {
  const demotion = { role: p.role, demoted_at: p.demoted_at };
  return db
    .insertInto('demotions')
    .values({ tenant: p.tenant, user_id: p.userId, ...demotion })
    .onConflict((conflict) => conflict.columns(['tenant', 'user_id']).doUpdateSet(demotion));
});

const deleteDemotion = defineScopedQuery((db, p: ByUser & { alias: string }) =>
  db.deleteFrom('demotions').where('tenant', '=', p.tenant).where('user_id', 'in', [p.userId, p.alias]),
);

const updatePlatformProfile = defineScopedQuery((db, p: ByUser & { seen: string; handle: string | undefined }) =>
  db
    .updateTable('memberships')
    .set({ seen: p.seen, handle: p.handle })
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId),
);

const updateProfile = defineScopedQuery((db, p: ByUser & { profile: string }) =>
  db
    .updateTable('memberships')
    .set({ profile: p.profile })
    .where('tenant', '=', p.tenant)
    .where('user_id', '=', p.userId),
);

const deleteMembership = defineScopedQuery((db, p: ByUser) =>
  db.deleteFrom('memberships').where('tenant', '=', p.tenant).where('user_id', '=', p.userId),
);

const selectByRole = defineScopedQuery((db, p: Scoped<{ role: StoredRole; limit: number }>) =>
  db
    .selectFrom('memberships')
    .select('user_id')
    .where('tenant', '=', p.tenant)
    .where('role', '=', p.role)
    .limit(p.limit),
);

const selectByHandle = defineScopedQuery((db, p: Scoped<{ handle: string }>) =>
  db.selectFrom('memberships').select('user_id').where('tenant', '=', p.tenant).where('handle', '=', p.handle),
);

const countByRole = defineScopedQuery((db, p: Scoped) =>
  db
    .selectFrom('memberships')
    .select((eb) => ['role', eb.fn.countAll<number>().as('count')])
    .where('tenant', '=', p.tenant)
    .where('role', 'is not', null)
    .groupBy('role'),
);

const insertRemoval = defineScopedQuery((db, p: ByUser & { now: number; wasMember: number }) =>
  db
    .insertInto('removals')
    .values({ tenant: p.tenant, user_id: p.userId, removed_at: p.now, was_member: p.wasMember })
    .onConflict((conflict) => conflict.doNothing()),
);

const selectRemoval = defineScopedQuery((db, p: ByUser & { alias: string }) =>
  db
    .selectFrom('removals')
    .select('was_member')
    .where('tenant', '=', p.tenant)
    .where('user_id', 'in', [p.userId, p.alias]),
);

const deleteRemoval = defineScopedQuery((db, p: ByUser & { alias: string }) =>
  db.deleteFrom('removals').where('tenant', '=', p.tenant).where('user_id', 'in', [p.userId, p.alias]),
);

/**
 * A workspace's memberships. An `alias` is the keyed hash under which an erased user's removal or demotion is stored.
 */
export class MemberRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async find(userId: string): Promise<Membership | undefined> {
    return (await selectMembership(this.#scope, { userId }))[0];
  }

  /** Gives `role` to a user who has none, and returns whether it did. It never changes an existing role. */
  async grantInitialRole(
    userId: string,
    role: StoredRole | null,
    now: number,
    origin = ASSIGNED_ORIGIN,
  ): Promise<boolean> {
    return (await upsertIfNoRole(this.#scope, { ...origin, userId, role, assignedAt: null, now })).length > 0;
  }

  async setRole(
    userId: string,
    role: StoredRole,
    assignedAt: number | null,
    now: number,
    origin = ASSIGNED_ORIGIN,
  ): Promise<void> {
    await upsertRole(this.#scope, { ...origin, userId, role, assignedAt, now });
  }

  /** Does nothing if a concurrent write has changed the role or source since `previous` was read. */
  async replaceOrigin(
    userId: string,
    previous: { role: StoredRole; source: MembershipSource },
    role: StoredRole,
    origin: MembershipOrigin,
  ): Promise<void> {
    await updateOrigin(this.#scope, {
      ...origin,
      userId,
      role,
      previousRole: previous.role,
      previousSource: previous.source,
    });
  }

  /** The user's admissions whose bindings still exist. */
  listAdmissions(userId: string): Promise<Array<{ epoch: string; role: AdmittedRole }>> {
    return selectActiveAdmissions(this.#scope, { userId });
  }

  async putAdmission(userId: string, epoch: string, role: AdmittedRole): Promise<void> {
    await upsertAdmission(this.#scope, { userId, epoch, role });
  }

  async findDemotion(userId: string, alias: string): Promise<Demotion | undefined> {
    return (await selectDemotion(this.#scope, { userId, alias }))[0];
  }

  async markDemoted(userId: string, role: StoredRole, demotedAt: number): Promise<void> {
    await upsertDemotion(this.#scope, { userId, role, demoted_at: demotedAt });
  }

  async deleteDemotion(userId: string, alias: string): Promise<void> {
    await deleteDemotion(this.#scope, { userId, alias });
  }

  async setPlatformProfile(userId: string, seen: string, handle: string | undefined): Promise<void> {
    await updatePlatformProfile(this.#scope, { userId, seen, handle });
  }

  async setProfile(userId: string, profile: string): Promise<void> {
    await updateProfile(this.#scope, { userId, profile });
  }

  async listIdsByRole(role: StoredRole, limit: number): Promise<string[]> {
    return (await selectByRole(this.#scope, { role, limit })).map((row) => row.user_id);
  }

  async listIdsByHandle(handle: string): Promise<string[]> {
    return (await selectByHandle(this.#scope, { handle })).map((row) => row.user_id);
  }

  async countByRole(): Promise<Partial<Record<StoredRole, number>>> {
    return Object.fromEntries((await countByRole(this.#scope, {})).map((row) => [row.role, row.count]));
  }

  async remove(userId: string, now: number): Promise<void> {
    await deleteMembership(this.#scope, { userId });
    await this.markRemoved(userId, now);
  }

  async markRemoved(userId: string, now: number, { wasMember = true } = {}): Promise<void> {
    await insertRemoval(this.#scope, { userId, now, wasMember: Number(wasMember) });
  }

  async isRemovedNonMember(userId: string): Promise<boolean> {
    return (await selectRemoval(this.#scope, { userId, alias: userId }))[0]?.was_member === 0;
  }

  async wasRemoved(userId: string, alias: string): Promise<boolean> {
    return (await selectRemoval(this.#scope, { userId, alias })).length > 0;
  }

  async deleteRemoval(userId: string, alias: string): Promise<void> {
    await deleteRemoval(this.#scope, { userId, alias });
  }
}
