import { type DatabaseCallback, IncompatibleStoreError } from '../engine.ts';
import { applyMigrations, listPendingMigrations } from '../migrate.ts';
import type { Connection } from '../query.ts';

/** Superusers bypass row-level security, so their connections switch to this role. */
export const RESTRICTED_ROLE = 'foyer_confined';

interface DatabaseState {
  unconfined: boolean;
  migrated: boolean;
  encoding: string;
}

async function queryFirstRow<Row>(connection: Connection, sql: string): Promise<Row> {
  return (await connection.execute(sql, []))[0] as Row;
}

const readDatabaseState = (connection: Connection): Promise<DatabaseState> =>
  queryFirstRow(
    connection,
    `select rolsuper or rolbypassrls as unconfined, current_setting('server_encoding') as encoding,
       exists (select from pg_tables where schemaname = current_schema() and tablename = 'migrations') as migrated
     from pg_roles where rolname = current_user`,
  );

async function hasRestrictedRoleGrants(connection: Connection): Promise<boolean> {
  const { granted } = await queryFirstRow<{ granted: boolean | null }>(
    connection,
    `select bool_and(has_table_privilege(role.oid, class.oid, 'insert') and pg_has_role(role.oid, 'member')) as granted
     from pg_roles role, pg_class class
     where rolname = '${RESTRICTED_ROLE}' and relkind = 'r' and relnamespace = current_schema()::text::regnamespace`,
  );
  return granted === true;
}

async function grantRestrictedRole(connection: Connection): Promise<void> {
  // Roles are server-wide, so a node of another database may be creating this one concurrently.
  const statements = `do $$ begin
    begin create role ${RESTRICTED_ROLE} nologin; exception when duplicate_object or unique_violation then null; end;
    if not pg_has_role('${RESTRICTED_ROLE}', 'member') then grant ${RESTRICTED_ROLE} to current_user; end if;
    execute format('grant usage on schema %I to ${RESTRICTED_ROLE}', current_schema());
    execute format('grant select, insert, update, delete on all tables in schema %I to ${RESTRICTED_ROLE}', current_schema());
    execute format('grant usage, update on all sequences in schema %I to ${RESTRICTED_ROLE}', current_schema());
  end $$`;
  await connection.execute(statements, []).catch((cause: unknown) => {
    throw new IncompatibleStoreError(
      `the login role bypasses row-level security and cannot create the role ${RESTRICTED_ROLE}. Use a role without BYPASSRLS`,
      { cause },
    );
  });
}

/**
 * Applies pending migrations, once even if several nodes start together. Returns whether connections must switch to
 * `RESTRICTED_ROLE`.
 */
export async function prepareDatabase(
  connection: Connection,
  runWithoutTimeout: (work: DatabaseCallback<void>) => Promise<void>,
): Promise<boolean> {
  const { unconfined, migrated, encoding } = await readDatabaseState(connection);
  if (encoding !== 'UTF8')
    throw new IncompatibleStoreError(
      `the database's encoding is ${encoding}. Create the database with ENCODING 'UTF8'`,
    );
  const isUpToDate = migrated && (await listPendingMigrations(connection)).length === 0;
  if (isUpToDate && (!unconfined || (await hasRestrictedRoleGrants(connection)))) return unconfined;
  // A migration's duration grows with the data, and so does the wait for another node's.
  await runWithoutTimeout(async (migrator) => {
    await migrator.execute('begin', []);
    await migrator.acquireLock('migrations');
    await applyMigrations(migrator, 'postgres');
    if (unconfined) await grantRestrictedRole(migrator);
    await migrator.execute('commit', []);
  });
  return unconfined;
}
