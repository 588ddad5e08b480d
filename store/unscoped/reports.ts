import { type Compilable, type RawBuilder, sql } from 'kysely';
import { type Connection, iterateDynamicQuery, type QueryBuilder, runDynamicQuery } from '../query.ts';
import { type AuditFilter, type AuditRow, type Page, selectAudit } from '../scoped/audit-log.ts';
import type { MembershipSource, StoredRole } from '../tables.ts';
import { type QueueDepth, readQueueDepths } from './queue-report.ts';

export interface ProfileRow {
  tenant: string;
  user_id: string;
  role: StoredRole | null;
  source: MembershipSource;
  seen: string;
  profile: string;
  defaults: string;
  created_at: number;
  last_seen_at: number | null;
}

export interface ProfileFilter extends Page {
  tenant?: string;
  userId?: string;
  role?: StoredRole;
  /** Part of an id, a handle or the display name. */
  search?: string;
}

/**
 * Replaces NUL escapes first: Postgres cannot parse JSON that contains one, and any user can put one in a preference.
 */
const extractDisplayName = (layer: string): RawBuilder<string> =>
  sql`json(replace(nullif(${sql.ref(layer)}, '{}'), ${'\\u0000'}, ${'\\u0020'})) ->> 'display_name'`;

function matchSearch(search: string): RawBuilder<boolean> {
  const lower = search.toLowerCase();
  const capitalised = lower.replace(/(?<!\S)\S/gu, (letter) => letter.toUpperCase());
  // Both databases fold ASCII case only, so other letters are tried in the usual capitalisations of a name.
  const caseVariants = [search, lower, capitalised, search.toUpperCase()].map((variant) =>
    variant.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).replace(/[!%_]/g, '!$&'),
  );
  const name = sql`coalesce(${sql.join(['profile', 'defaults', 'seen'].map(extractDisplayName))}, '')`;
  const searched = sql`lower(m.user_id || ' @' || coalesce(handle, '') || ' ' || ${name})`;
  const conditions = [...new Set(caseVariants)].map((variant) => sql`${searched} like ${`%${variant}%`} escape '!'`);
  return sql`(${sql.join(conditions, sql` or `)})`;
}

/** Without `userId`, selects only users who have a role. */
function selectProfiles(
  db: QueryBuilder,
  { tenant, userId, role, search, limit, offset }: ProfileFilter,
): Compilable<ProfileRow> {
  return db
    .selectFrom('memberships as m')
    .innerJoin('users', 'users.user_id', 'm.user_id')
    .leftJoin('activity', (join) =>
      join.onRef('activity.tenant', '=', 'm.tenant').onRef('activity.user_id', '=', 'm.user_id'),
    )
    .select(['m.tenant', 'm.user_id', 'role', 'source', 'seen', 'profile', 'defaults', 'm.created_at', 'last_seen_at'])
    .where((eb) => eb.and({ 'm.tenant': tenant, 'm.user_id': userId, role }))
    .$if(search !== undefined, (rows) => rows.where(matchSearch(search ?? '')))
    .$if(userId === undefined, (rows) => rows.where('role', 'is not', null))
    .orderBy('m.user_id')
    .orderBy('m.tenant')
    .limit(limit)
    .offset(offset);
}

/** Listings that can span workspaces. Only the operator may leave `tenant` out. */
export class ReportRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async findProfile(tenant: string, userId: string): Promise<ProfileRow | undefined> {
    const filter = { tenant, userId, limit: 1, offset: 0 };
    return (await runDynamicQuery(this.#connection, (db) => selectProfiles(db, filter)))[0];
  }

  iterateProfiles(filter: ProfileFilter): AsyncGenerator<ProfileRow[]> {
    return iterateDynamicQuery(this.#connection, (db) => selectProfiles(db, filter));
  }

  /** User ids in descending order of tokens used since `since`. */
  async listTopUsers(tenant: string, since: number, limit: number): Promise<string[]> {
    const rows = await runDynamicQuery({ connection: this.#connection, tenant }, (db) =>
      db
        .selectFrom('usage')
        .select('user_id')
        .where('tenant', '=', tenant)
        .where('at', '>=', since)
        .groupBy('user_id')
        .orderBy(sql`sum(input_tokens + output_tokens)`, 'desc')
        .orderBy('user_id')
        .limit(limit),
    );
    return rows.map((row) => row.user_id);
  }

  listQueueDepths(): Promise<QueueDepth[]> {
    return readQueueDepths(this.#connection);
  }

  iterateAuditEntries(filter: AuditFilter, tenants?: string[]): AsyncGenerator<AuditRow[]> {
    return iterateDynamicQuery(this.#connection, (db) =>
      selectAudit(db, filter).$if(tenants !== undefined, (rows) => rows.where('tenant', 'in', tenants ?? [])),
    );
  }
}
