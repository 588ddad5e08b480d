import type { Compilable, Kysely, RawBuilder } from 'kysely';
import type { Tables } from './tables.ts';

/** Kysely only compiles SQL. The engine executes it, since it batches commits and caches statements. */
export type QueryBuilder = Kysely<Tables>;

export type LockMode = 'shared' | 'exclusive';

export interface Connection {
  readonly builder: QueryBuilder;
  /** `tenant` restricts the statement to one workspace's rows through Postgres row-level security. */
  execute(sql: string, parameters: readonly unknown[], tenant?: string): Promise<unknown[]>;
  /** Like `execute`, in batches of rows. Only a snapshot has it, and it must finish one iteration before the next. */
  iterate?(sql: string, parameters: readonly unknown[], tenant?: string): AsyncIterable<unknown[]>;
  /** Acquires an advisory lock on `name` until the transaction ends. `mode` defaults to `exclusive`. */
  acquireLock(name: string, mode?: LockMode): Promise<void>;
  /** Waits for all other writes, and blocks new ones until the transaction ends. */
  acquireExclusiveLock(): Promise<void>;
  /** Publishes `text` to `Engine.listen` after the commit. Only Postgres reaches other processes. */
  publishSignal(text: string): Promise<void>;
}

/** A snapshot needs no locks, and has no commit to signal. */
export function createSnapshotConnection(reader: Pick<Connection, 'builder' | 'execute' | 'iterate'>): Connection {
  const noop = async (): Promise<void> => {};
  return { ...reader, acquireLock: noop, acquireExclusiveLock: noop, publishSignal: noop };
}

/** A connection that is bound to one workspace. */
export interface TenantScope {
  readonly connection: Connection;
  readonly tenant: string;
}

class Placeholder {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

type QueryFactory<Params, Row> = (db: QueryBuilder, params: Params) => Compilable<Row>;
type QueryRunner<Params, Row> = (connection: Connection, params: Params, tenant?: string) => Promise<Row[]>;

function compileOnce<Params, Row>(build: QueryFactory<never, Row>): QueryRunner<Params, Row> {
  let compiled: { builder: QueryBuilder; sql: string; parameters: readonly unknown[] } | undefined;
  return (connection, params, tenant) => {
    if (compiled?.builder !== connection.builder) {
      const placeholders = new Proxy({}, { get: (_, name) => new Placeholder(String(name)) });
      const { sql, parameters } = build(connection.builder, placeholders as never).compile();
      compiled = { builder: connection.builder, sql, parameters };
    }
    const values = compiled.parameters.map((parameter) => {
      if (!(parameter instanceof Placeholder)) return parameter;
      if (parameter.name === 'tenant' && tenant !== undefined) return tenant;
      return (params as Record<string, unknown>)[parameter.name] ?? null;
    });
    return connection.execute(compiled.sql, values, tenant) as Promise<Row[]>;
  };
}

/**
 * Defines a statement that is compiled once and executed many times. `build` receives placeholders, so it may pass its
 * parameters to Kysely but must not compute with them.
 */
export function defineQuery<Row, Params = void>(
  build: QueryFactory<Params, Row>,
): (connection: Connection, params: Params) => Promise<Row[]> {
  return compileOnce<Params, Row>(build);
}

/** The parameters of a scoped statement. Its `tenant` always comes from the scope, never from the caller. */
export type Scoped<Params = unknown> = Params & { tenant: string };

/** Like `defineQuery`, for one workspace's rows. */
export function defineScopedQuery<Row, Params extends Scoped>(
  build: QueryFactory<Params, Row>,
): (scope: TenantScope, params: Omit<Params, 'tenant'>) => Promise<Row[]> {
  const run = compileOnce<Omit<Params, 'tenant'>, Row>(build);
  return (scope, params) => run(scope.connection, params, scope.tenant);
}

const unpackTarget = (target: Connection | TenantScope): [Connection, string | undefined] =>
  'tenant' in target ? [target.connection, target.tenant] : [target, undefined];

/** Compiles and executes a statement whose structure depends on its input. */
export function runDynamicQuery<Row>(
  target: Connection | TenantScope,
  build: (db: QueryBuilder) => Compilable<Row>,
): Promise<Row[]> {
  const [connection, tenant] = unpackTarget(target);
  const { sql, parameters } = build(connection.builder).compile();
  return connection.execute(sql, parameters, tenant) as Promise<Row[]>;
}

/** Like `runDynamicQuery`, for a statement written with Kysely's `sql` tag. */
export function runRawQuery<Row>(target: Connection | TenantScope, statement: RawBuilder<Row>): Promise<Row[]> {
  return runDynamicQuery(target, (db) => ({ compile: () => statement.compile(db) }));
}

/** Like `runDynamicQuery`, in non-empty batches. Outside a snapshot, all rows are in one batch. */
export async function* iterateDynamicQuery<Row>(
  target: Connection | TenantScope,
  build: (db: QueryBuilder) => Compilable<Row>,
): AsyncGenerator<Row[]> {
  const [connection, tenant] = unpackTarget(target);
  const { sql, parameters } = build(connection.builder).compile();
  const batches = connection.iterate?.(sql, parameters, tenant) ?? [connection.execute(sql, parameters, tenant)];
  for await (const rows of batches) if (rows.length > 0) yield rows as Row[];
}

/** Like `iterateDynamicQuery`, for a statement written with Kysely's `sql` tag. */
export function iterateRawQuery<Row>(target: TenantScope, statement: RawBuilder<Row>): AsyncGenerator<Row[]> {
  return iterateDynamicQuery(target, (db) => ({ compile: () => statement.compile(db) }));
}
