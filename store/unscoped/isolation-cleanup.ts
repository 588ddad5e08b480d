import { type RawBuilder, sql } from 'kysely';
import { type Connection, runDynamicQuery, runRawQuery } from '../query.ts';
import { withAuditUnlocked } from '../scoped/audit-log.ts';
import { TABLE_RULES } from '../scoped/data-lifecycle.ts';

/**
 * An isolation check has a tag such as `isolation-7kq2…`, and its tenant keys and accounts are named `<tag>.<n>`.
 * No real tenant key or account name can hold a dot.
 */
export const RUN_PREFIX = 'isolation-';
const RUN_TAG_PATTERN = new RegExp(`^(${RUN_PREFIX}\\w+)\\.`);

/** A range condition, which unlike `like` uses the column's index. */
const matchPrefix = (column: string, prefix: string): RawBuilder<boolean> =>
  sql`(${sql.ref(column)} >= ${prefix} and ${sql.ref(column)} < ${`${prefix}~`})`;

const extractRunTags = (rows: Array<{ name: string }>): string[] =>
  rows.flatMap(({ name }) => RUN_TAG_PATTERN.exec(name)?.[1] ?? []);

/** The tags of the checks that have rows in the store and no live node. */
export async function listAbandonedRuns(connection: Connection): Promise<string[]> {
  const tenants = await runDynamicQuery(connection, (db) =>
    db.selectFrom('workspaces').select('tenant as name').where(matchPrefix('tenant', RUN_PREFIX)),
  );
  const leases = await runDynamicQuery(connection, (db) =>
    db
      .selectFrom('account_leases')
      .leftJoin('nodes', 'nodes.node_id', 'account_leases.node_id')
      .select(['account as name', 'nodes.node_id as holder']),
  );
  const running = extractRunTags(leases.filter(({ holder }) => holder !== null));
  return [...new Set(extractRunTags([...tenants, ...leases]))].filter((tag) => !running.includes(tag));
}

/** Deletes every row of one check. Its user ids and scope ids start with `tag` or with `<channel>:<tag>`. */
export async function purgeRun(connection: Connection, tag: string, channel: string): Promise<void> {
  const deleteRows = (table: string, condition: RawBuilder<boolean>): Promise<unknown> =>
    runRawQuery(connection, sql`delete from ${sql.table(table)} where ${condition}`);
  const matchRunPrefix = (column: string): RawBuilder<boolean> =>
    sql`(${matchPrefix(column, tag)} or ${matchPrefix(column, `${channel}:${tag}`)})`;

  // A workspace that was created again under one of the check's ids has a random tenant key.
  const workspaces = await runDynamicQuery(connection, (db) =>
    db.selectFrom('workspaces').select('tenant').where(matchPrefix('workspace_id', tag)),
  );
  const untagged = workspaces.filter(({ tenant }) => !tenant.startsWith(`${tag}.`));
  const conditions = [
    matchPrefix('tenant', `${tag}.`),
    ...untagged.map(({ tenant }) => sql<boolean>`tenant = ${tenant}`),
  ];

  await withAuditUnlocked(connection, 'erasure', async () => {
    for (const table of [...Object.keys(TABLE_RULES), 'workspaces'])
      for (const condition of conditions) await deleteRows(table, condition);
    // Deployment-wide audit rows.
    await deleteRows('audit', sql`tenant = '' and (${matchRunPrefix('actor')} or request_id = ${tag})`);
  });
  // An unbound scope has a row without a tenant.
  await deleteRows('bindings', matchRunPrefix('place'));
  await deleteRows('api_keys', matchPrefix('key_id', `${tag}.`));
  await deleteRows('users', matchRunPrefix('user_id'));
  await deleteRows('receipts', matchPrefix('key_hash', `${tag}.`));
  await deleteRows('erasures', matchPrefix('user_hash', `${tag}.`));
  await deleteRows('account_leases', matchPrefix('account', `${tag}.`));
}
