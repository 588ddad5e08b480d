import Database from 'better-sqlite3';
import type { Engine } from '../engine.ts';
import { iterateCursor } from '../postgres/cursor.ts';
import { openPostgres } from '../postgres/engine.ts';
import type { Connection } from '../query.ts';
import { withAuditUnlocked } from '../scoped/audit-log.ts';
import { openSqlite } from '../sqlite/open.ts';
import { NodeRepository } from '../unscoped/nodes.ts';
import {
  assertSameChecksums,
  computeTableChecksum,
  computeTableChecksums,
  findDifferingTable,
  type ProgressCallback,
  quoteIdentifiers,
  type Row,
  type Table,
  type TableChecksum,
  type TableChecksums,
  TransferError,
} from './checksum.ts';
import { buildHasDataQuery, listDataTables, NODE_TABLES, readSqlite, withDatabase } from './sqlite-file.ts';

/** One statement may have to empty a large table. */
const TRANSFER_OPTIONS = { connections: 1, connectTimeoutMs: 15_000, queryTimeoutMs: 3_600_000 };
/** Disk I/O on the SQLite side can keep this transaction idle for longer than a node's timeout allows. */
const EXTEND_IDLE_TIMEOUT_SQL = "set local idle_in_transaction_session_timeout = '10min'";

async function withPostgres<T>(url: string, work: (engine: Engine) => Promise<T>): Promise<T> {
  const engine = await openPostgres(url, TRANSFER_OPTIONS);
  try {
    return await work(engine);
  } finally {
    await engine.close();
  }
}

async function* readPostgres(connection: Connection, { name, columns }: Table): AsyncGenerator<Row[]> {
  const sql = `select ${quoteIdentifiers(...columns)} from ${quoteIdentifiers(name)}`;
  for await (const rows of iterateCursor(connection, sql, [])) yield (rows as object[]).map(Object.values);
}

interface ColumnInfo {
  name: string;
  whole: boolean;
  sequence: string | null;
  last: number | null;
}

function describeColumns(connection: Connection, table: Table): Promise<ColumnInfo[]> {
  return connection.execute(
    `select attname as name, atttypid in ('int4'::regtype, 'int8'::regtype) as whole, sequence,
       pg_sequence_last_value(sequence::regclass) as last
     from pg_attribute, pg_get_serial_sequence($1::text, attname) sequence
     where attrelid = $1::text::regclass and attnum > 0 and not attisdropped`,
    [quoteIdentifiers(table.name)],
  ) as Promise<ColumnInfo[]>;
}

async function dumpTable(
  connection: Connection,
  table: Table,
  target: Database.Database,
  progress: ProgressCallback,
): Promise<TableChecksum> {
  const { name, columns } = table;
  const insert = target.prepare(`insert into ${quoteIdentifiers(name)} values (${columns.map(() => '?').join(', ')})`);
  const read = await computeTableChecksum(readPostgres(connection, table), (batch, rows) => {
    for (const row of batch) insert.run(row);
    progress('copying', name, rows);
  });
  // Copies the sequence value, since the row with the highest id may have been deleted.
  for (const { last } of await describeColumns(connection, table)) {
    if (last === null) continue;
    target.prepare('delete from sqlite_sequence where name = ?').run(name);
    target.prepare('insert into sqlite_sequence values (?, cast(? as integer))').run(name, last);
  }
  return read;
}

/**
 * Writes a consistent snapshot of the Postgres store to the SQLite file `tempPath`, and returns the checksums of the
 * rows read. It does not block writers.
 */
export async function dumpPostgres(url: string, tempPath: string, progress: ProgressCallback): Promise<TableChecksums> {
  await (await openSqlite(tempPath)).close();
  const dump = async (connection: Connection, target: Database.Database): Promise<TableChecksums> => {
    const checksums: TableChecksums = {};
    target.exec('pragma journal_mode = delete; begin');
    await connection.execute(`begin isolation level repeatable read read only; ${EXTEND_IDLE_TIMEOUT_SQL}`, []);
    for (const table of listDataTables(target))
      checksums[table.name] = await dumpTable(connection, table, target, progress);
    await connection.execute('commit', []);
    target.exec('commit');
    return checksums;
  };
  return withDatabase(new Database(tempPath), (target) =>
    withPostgres(url, (engine) => engine.read((connection) => dump(connection, target))),
  );
}

export interface LoadResult {
  tables: TableChecksums;
  /** How many values held a NUL character, which Postgres cannot store. Each NUL became U+FFFD. */
  nulValues: number;
  /** The target's contents before the load. */
  found: 'nothing' | 'the same' | 'other data';
}

/** Reads a SQLite store, converting each value to what Postgres will store. */
class SqliteSource {
  nulValues = 0;
  readonly #database: Database.Database;
  readonly #target: Connection;

  constructor(database: Database.Database, target: Connection) {
    this.#database = database;
    this.#target = target;
  }

  async *read(table: Table): AsyncGenerator<Row[]> {
    const columnInfos = await describeColumns(this.#target, table);
    const isIntegerColumn = table.columns.map((column) => columnInfos.find(({ name }) => name === column)?.whole);
    const convertValue = (value: unknown, column: number): unknown => {
      // SQLite keeps a fraction even in an integer column.
      if (typeof value === 'number' && isIntegerColumn[column]) return Math.round(value);
      if (typeof value !== 'string' || !value.includes('\0')) return value;
      this.nulValues++;
      return value.replaceAll('\0', '\ufffd');
    };
    for (const batch of readSqlite(this.#database, table)) yield batch.map((row) => row.map(convertValue));
  }

  getLastId({ name }: Table): number {
    const last = this.#database.prepare<[string], number>('select seq from sqlite_sequence where name = ?');
    return last.pluck().get(name) ?? 0;
  }
}

async function loadTable(
  connection: Connection,
  source: SqliteSource,
  table: Table,
  progress: ProgressCallback,
): Promise<TableChecksum> {
  const name = quoteIdentifiers(table.name);
  const columns = quoteIdentifiers(...table.columns);
  const insert = `insert into ${name} (${columns}) select ${columns} from json_populate_recordset(null::${name}, $1)`;
  const toRecord = (row: Row): object => Object.fromEntries(table.columns.map((column, i) => [column, row[i]]));
  const sent = await computeTableChecksum(source.read(table), async (batch, rows) => {
    await connection.execute(insert, [JSON.stringify(batch.map(toRecord))]);
    progress('copying', table.name, rows);
  });
  // Only advances the sequence, since a rollback does not revert `setval`.
  for (const { sequence, last } of await describeColumns(connection, table)) {
    const id = source.getLastId(table);
    if (sequence && id > (last ?? 0)) await connection.execute('select setval($1, $2)', [sequence, id]);
  }
  return sent;
}

async function deleteAllRows(connection: Connection, tables: readonly Table[]): Promise<void> {
  const names = [...NODE_TABLES, ...tables.map(({ name }) => name).filter((name) => name !== 'audit_unlock')];
  await withAuditUnlocked(connection, 'erasure', async () => {
    for (const name of names) await connection.execute(`delete from ${quoteIdentifiers(name)}`, []);
  });
}

/**
 * Without statistics, a lookup may scan all of a workspace's rows. `analyze` requires the tables' owner, so this
 * leaves the restricted role.
 */
async function gatherStatistics(connection: Connection, tables: readonly Table[]): Promise<void> {
  await connection.execute(`set local role none; analyze ${quoteIdentifiers(...tables.map(({ name }) => name))}`, []);
}

/**
 * Copies a SQLite store into Postgres and verifies the copy, in one transaction. Different data in the target is
 * overwritten only with `replace`.
 */
export function loadPostgres(
  database: Database.Database,
  url: string,
  { replace, progress }: { replace: boolean; progress: ProgressCallback },
): Promise<LoadResult> {
  const tables = listDataTables(database);
  const load = async (connection: Connection): Promise<LoadResult> => {
    await connection.acquireExclusiveLock();
    await connection.execute(EXTEND_IDLE_TIMEOUT_SQL, []);
    const liveNode = (await new NodeRepository(connection).listAll()).find((node) => node.expires_at > Date.now());
    if (liveNode) {
      throw new TransferError(
        'in_use',
        `A server is running on that database (process ${liveNode.pid} on ${liveNode.host}), or was killed in the last ten seconds`,
      );
    }
    const source = new SqliteSource(database, connection);
    const checksumTarget = (): Promise<TableChecksums> =>
      computeTableChecksums(tables, (table) => readPostgres(connection, table), progress);
    const hasData = (await connection.execute(buildHasDataQuery(tables), [])).length > 0;
    if (hasData && !replace) {
      // An earlier run may have been interrupted after its commit.
      const sourceChecksums = await computeTableChecksums(tables, (table) => source.read(table), progress);
      if (findDifferingTable(sourceChecksums, await checksumTarget()))
        throw new TransferError('holds_data', 'That database holds other data');
      return { tables: sourceChecksums, nulValues: source.nulValues, found: 'the same' };
    }
    await deleteAllRows(connection, tables);
    const sent: TableChecksums = {};
    for (const table of tables) sent[table.name] = await loadTable(connection, source, table, progress);
    assertSameChecksums(sent, await checksumTarget());
    await gatherStatistics(connection, tables);
    return { tables: sent, nulValues: source.nulValues, found: hasData ? 'other data' : 'nothing' };
  };
  return withPostgres(url, (engine) => engine.write(load));
}
