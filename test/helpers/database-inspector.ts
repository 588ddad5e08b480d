import Database from 'better-sqlite3';
import type { ProjectDeployment } from './deployment.ts';
import { runPsql } from './postgres.ts';

type Row = Record<string, unknown>;

/** The part of better-sqlite3's statement that tests use. */
export interface Statement {
  all(...parameters: unknown[]): unknown[];
  get(...parameters: unknown[]): unknown;
  /** Gives each row's first column instead of the row. */
  pluck(): Statement;
}

/** Direct access to a deployment's database, on either backend. Parameters are written `?`. */
export interface DatabaseInspector {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  /** Every row of every table. Throws if there are no tables, so that no check passes on the wrong database. */
  contents(): Record<string, Row[]>;
  close(): void;
}

function requireTables(tables: string[]): string[] {
  if (tables.length === 0) throw new Error('Foyer has never opened this database');
  return tables;
}

function openSqliteInspector(path: string): DatabaseInspector {
  const db = new Database(path, { fileMustExist: true });
  db.pragma('synchronous = off');
  const listTablesSql = "select name from sqlite_schema where type = 'table' and name not like 'sqlite%' order by name";
  return {
    prepare: (sql) => db.prepare(sql),
    exec: (sql) => void db.exec(sql),
    contents: () =>
      Object.fromEntries(
        requireTables(db.prepare<[], string>(listTablesSql).pluck().all()).map((table) => [
          table,
          db.prepare<[], Row>(`select * from ${table}`).all(),
        ]),
      ),
    close: () => void db.close(),
  };
}

const toSqlLiteral = (value: unknown): string =>
  typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value);

const wrapInJsonAggregate = (select: string): string =>
  `(select coalesce(json_agg(found), '[]') from (${select}) found)`;

/** `url` must name a superuser, who bypasses row-level security. */
export function openPostgresInspector(url: string): DatabaseInspector {
  const prepare = (sql: string, mapRow = (row: Row): unknown => row): Statement => {
    const all = (...parameters: unknown[]): unknown[] => {
      const boundSql = sql.replaceAll('?', () => toSqlLiteral(parameters.shift()));
      return JSON.parse(runPsql(url, `select ${wrapInJsonAggregate(boundSql)}`)).map(mapRow);
    };
    return { all, get: (...given) => all(...given)[0], pluck: () => prepare(sql, (row) => Object.values(row)[0]) };
  };
  return {
    prepare: (sql) => prepare(sql),
    exec: (sql) => void runPsql(url, sql),
    contents() {
      const listTablesSql = "select tablename from pg_tables where schemaname = 'public' order by tablename";
      const tables = requireTables(runPsql(url, listTablesSql).split('\n').filter(Boolean));
      const columns = tables.map((table) => `${wrapInJsonAggregate(`select * from ${table}`)} as ${table}`);
      return prepare(`select ${columns.join()}`).get() as Record<string, Row[]>;
    },
    close() {},
  };
}

export const openDatabaseInspector = (deployment: ProjectDeployment): DatabaseInspector =>
  deployment.postgres ? openPostgresInspector(deployment.postgres) : openSqliteInspector(deployment.database);
