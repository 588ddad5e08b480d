import { sql } from 'kysely';
import { type Connection, defineQuery, runRawQuery } from '../query.ts';

/**
 * A user with rows in a workspace has one in at least one of these tables, or in `audit`. The first five have an index
 * on `user_id`, and the others are small.
 */
const USER_TABLES = [
  'memberships',
  'removals',
  'activity',
  'spend',
  'group_messages',
  'api_keys',
  'inbox',
  'purge_jobs',
];

const defineNextAuditTenantQuery = (column: 'actor' | 'target') =>
  defineQuery((db, p: { userId: string; after: string }) =>
    db
      .selectFrom('audit')
      .select((eb) => eb.fn.min<string | null>('tenant').as('tenant'))
      .where(column, '=', p.userId)
      .where('tenant', '>', p.after),
  );
const NEXT_AUDIT_TENANT_QUERIES = [defineNextAuditTenantQuery('actor'), defineNextAuditTenantQuery('target')];

/** The keys of the workspaces, deleted ones included, that may have rows about `userId`. It reads no other's rows. */
export async function listUserTenants(connection: Connection, userId: string): Promise<string[]> {
  const selections = [
    ...USER_TABLES.map((table) => sql`select tenant from ${sql.table(table)} where user_id = ${userId}`),
    sql`select tenant from workspaces where created_by = ${userId}`,
    // Usage outlives a deleted workspace's memberships, and possibly its audit rows.
    sql`select tenant from workspaces w where deleted_at is not null
      and (select min(at) from usage where usage.tenant = w.tenant and user_id = ${userId}) is not null`,
  ];
  const rows = await runRawQuery<{ tenant: string }>(connection, sql`${sql.join(selections, sql` union `)}`);
  const tenants = new Set(rows.map(({ tenant }) => tenant));
  // One index lookup for each tenant, instead of reading all of the user's audit rows.
  for (const selectNextTenant of NEXT_AUDIT_TENANT_QUERIES) {
    for (let after: string | null | undefined = ''; typeof after === 'string'; ) {
      after = (await selectNextTenant(connection, { userId, after }))[0]?.tenant;
      if (after) tenants.add(after);
    }
  }
  return [...tenants];
}
