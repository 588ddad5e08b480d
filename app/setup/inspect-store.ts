import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import { FoyerError } from '../../core/common/errors.ts';
import type { DiagnosticResult } from '../../core/contracts/platform.ts';
import { describeDatabaseUrl } from '../../core/memory/tenant-databases.ts';
import { type Engine, IncompatibleStoreError } from '../../store/engine.ts';
import { listPendingMigrations } from '../../store/migrate.ts';
import { type Connection, createSnapshotConnection, type QueryBuilder } from '../../store/query.ts';
import { TABLE_RULES } from '../../store/scoped/data-lifecycle.ts';
import { Store } from '../../store/store.ts';
import { reportFailure, reportOk, reportWarning } from './check.ts';

// `openStore` creates and migrates a database. These functions use connections on which the database rejects writes.

/** Yields findings, and returns the store if it needs no migration. The store closes when `closeSignal` aborts. */
export type Inspection = AsyncGenerator<DiagnosticResult, Store | undefined>;

const CONNECT_TIMEOUT_MS = 10_000;

function createReadOnlyStore(dialect: Engine['dialect'], connection: Connection): Store {
  const noop = async (): Promise<void> => {};
  return new Store({
    dialect,
    unknownCommitCount: 0,
    read: (work) => work(connection),
    readSnapshot: (work) => work(connection),
    write: () => Promise.reject(new IncompatibleStoreError('the store was opened read-only')),
    listen: noop,
    truncateWal: noop,
    close: noop,
  });
}

async function* inspectSchemaVersion(location: string, dialect: Engine['dialect'], connection: Connection): Inspection {
  const pending = await listPendingMigrations(connection);
  if (pending.length === 0) {
    yield reportOk(`${location} is up to date`);
    return createReadOnlyStore(dialect, connection);
  }
  yield reportWarning(`${location} is from an older Foyer, so its contents were not checked. foyer start migrates it`);
  return undefined;
}

/** The message of `cause` is printed after this one. */
const wrapStoreError = (location: string, cause: unknown): Error =>
  cause instanceof IncompatibleStoreError
    ? new FoyerError('bad_store', `Cannot use ${location}`, { cause })
    : new Error(`Cannot use ${location}`, { cause });

const findExistingAncestor = (path: string): string => (existsSync(path) ? path : findExistingAncestor(dirname(path)));

/** `builder` can come from any SQLite connection. */
export async function* inspectSqlite(path: string, builder: QueryBuilder, closeSignal: AbortSignal): Inspection {
  try {
    // SQLite keeps its log beside the file.
    for (const candidate of [path, dirname(path)]) accessSync(findExistingAncestor(candidate), constants.W_OK);
    const database = existsSync(path) ? new Database(path, { fileMustExist: true }) : undefined;
    closeSignal.addEventListener('abort', () => database?.close());
    // Unlike a file opened read-only, this leaves no side files behind.
    database?.pragma('query_only = on');
    const tables = database?.prepare("select name from sqlite_master where type = 'table'").pluck().all() ?? [];
    if (!database || tables.length === 0) return void (yield reportOk(`foyer start will create ${path}`));
    if (!tables.includes('migrations')) {
      throw new IncompatibleStoreError(
        'the database has no migrations table, so it belongs to another program. Change identity.profiles.path',
      );
    }
    const execute = async (sql: string, values: readonly unknown[]): Promise<unknown[]> =>
      database.prepare(sql).all(...values);
    return yield* inspectSchemaVersion(path, 'sqlite', createSnapshotConnection({ builder, execute }));
  } catch (cause) {
    throw wrapStoreError(path, cause);
  }
}

interface DatabaseProperties {
  encoding: string;
  replica: boolean;
  may_create: boolean | null;
  /** The role has BYPASSRLS and cannot switch to the restricted role. */
  bypasses_row_security: boolean;
}

interface TableProperties {
  name: string;
  writable: boolean;
  has_row_security: boolean;
}

const DATABASE_PROPERTIES_SQL = `select current_setting('server_encoding') as encoding,
    current_setting('transaction_read_only')::boolean as replica,
    has_schema_privilege(current_schema(), 'create') as may_create,
    rolbypassrls and not (rolsuper or rolcreaterole
      or exists (select from pg_roles lesser where rolname = $1 and pg_has_role(lesser.oid, 'member'))) as bypasses_row_security
  from pg_roles where rolname = current_user`;

const TABLE_PROPERTIES_SQL = `select relname as name, has_table_privilege(oid, 'insert') as writable,
    relrowsecurity and relforcerowsecurity and exists (select from pg_policy where polrelid = pg_class.oid) as has_row_security
  from pg_class where relkind = 'r' and relnamespace = (select oid from pg_namespace where nspname = current_schema())`;

function* inspectTableSecurity(tables: TableProperties[]): Generator<DiagnosticResult> {
  const foyerTables = tables.filter(({ name }) => Object.hasOwn(TABLE_RULES, name));
  const listTablesWithout = (property: 'writable' | 'has_row_security'): string =>
    foyerTables.flatMap((table) => (table[property] ? [] : [table.name])).join(', ');
  if (listTablesWithout('writable'))
    yield reportFailure(`The database role may not write to ${listTablesWithout('writable')}. Connect as their owner`);
  yield listTablesWithout('has_row_security')
    ? reportFailure(
        `Row-level security is not enforced on ${listTablesWithout('has_row_security')}. Run ALTER TABLE … ENABLE ROW LEVEL SECURITY, ` +
          'FORCE ROW LEVEL SECURITY on each, and recreate any policy that was dropped',
      )
    : reportOk(`Row-level security is enforced on ${foyerTables.length} tables`);
}

export async function* inspectPostgres(url: string, closeSignal: AbortSignal): Inspection {
  const [{ default: pg }, { PostgresConnection, Statements }, { RESTRICTED_ROLE }] = await Promise.all([
    import('pg'),
    import('../../store/postgres/connection.ts'),
    import('../../store/postgres/setup.ts'),
  ]);
  const location = describeDatabaseUrl(url);
  const timeouts = { connectionTimeoutMillis: CONNECT_TIMEOUT_MS, query_timeout: CONNECT_TIMEOUT_MS };
  const config = { connectionString: url, pipeline: true, ...timeouts };
  try {
    closeSignal.throwIfAborted();
    const client = new pg.Client(config).on('error', () => {});
    closeSignal.addEventListener('abort', () => void client.end().catch(() => {}));
    await client.connect();
    const [properties] = (await client.query<DatabaseProperties>(DATABASE_PROPERTIES_SQL, [RESTRICTED_ROLE])).rows;
    await client.query('set default_transaction_read_only = on');
    const tables = (await client.query<TableProperties>(TABLE_PROPERTIES_SQL)).rows;
    if (properties?.encoding !== 'UTF8')
      throw new IncompatibleStoreError("the database encoding is not UTF8. Create it with ENCODING 'UTF8'");
    if (properties.replica) yield reportFailure(`${location} is read-only. Connect to the primary server`);
    if (properties.bypasses_row_security)
      yield reportFailure('The database role bypasses row-level security. Use a role without BYPASSRLS');
    if (!tables.some(({ name }) => name === 'migrations')) {
      return void (yield properties.may_create
        ? reportOk(`${location} is reachable, and Foyer will create its tables`)
        : reportFailure(`The database role may not create tables in ${location}. Grant it CREATE on the schema`));
    }
    const store = yield* inspectSchemaVersion(location, 'postgres', new PostgresConnection(client, new Statements()));
    yield* inspectTableSecurity(tables);
    return store;
  } catch (cause) {
    throw wrapStoreError(location, cause);
  }
}
