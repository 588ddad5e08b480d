import { DummyDriver, Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from 'kysely';
import pg from 'pg';
import { StoreUnavailableError, TransactionRestart } from '../engine.ts';
import type { Connection, LockMode, QueryBuilder } from '../query.ts';
import { TABLE_RULES } from '../scoped/data-lifecycle.ts';

export const SIGNAL_CHANNEL = 'foyer';
const MAX_PREPARED_STATEMENTS = 500;
const TENANT_TABLE_PATTERN = new RegExp(`\\b(${Object.keys(TABLE_RULES).join('|')})\\b`);
/**
 * The SQLSTATEs of connection failures, read-only replicas, conflicts, exhausted resources, lock timeouts, shutdowns
 * and server I/O errors.
 */
const TRANSIENT_ERROR_PATTERN = /^(08|25006|25P03|40|53|55P03|57|58)/;

/** Wraps transient errors in `StoreUnavailableError`, including network and pool errors, which have no SQLSTATE. */
export function classifyError(error: unknown): unknown {
  const isPermanent = error instanceof pg.DatabaseError && !TRANSIENT_ERROR_PATTERN.test(error.code ?? '');
  return isPermanent ? error : new StoreUnavailableError('the store is unavailable', { cause: error });
}

/**
 * Shared by a pool's connections: the query builder, and a name for each statement, so that each connection prepares it
 * once.
 */
export class Statements {
  readonly builder: QueryBuilder = new Kysely({
    dialect: {
      createAdapter: () => new PostgresAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    },
  });
  readonly #statementsBySql = new Map<string, { name?: string; readsTenantTable: boolean }>();

  describeStatement(sql: string): { name?: string; readsTenantTable: boolean } {
    const cached = this.#statementsBySql.get(sql);
    if (cached) return cached;
    const readsTenantTable = TENANT_TABLE_PATTERN.test(sql);
    if (!sql.includes('$1') || this.#statementsBySql.size >= MAX_PREPARED_STATEMENTS) return { readsTenantTable };
    const statement = { name: `s${this.#statementsBySql.size}`, readsTenantTable };
    this.#statementsBySql.set(sql, statement);
    return statement;
  }
}

/** Postgres rejects NUL in text values. */
const replaceNulCharacters = (value: unknown): unknown =>
  typeof value === 'string' ? value.replaceAll('\0', '\ufffd') : value;

/** Wraps one client, and sets the row-level security scope before each statement that reads a tenant table. */
export class PostgresConnection implements Connection {
  readonly builder: QueryBuilder;
  /** Set by the engine for each write. */
  exclusivity: { held: boolean; requested: boolean } = { held: false, requested: false };
  readonly #client: pg.Client | pg.PoolClient;
  readonly #statements: Statements;
  #scope: string | undefined;
  /** Results that have not been awaited. A failure among them rejects the next `awaitPending`. */
  #pendingResults: Promise<unknown>[] = [];

  constructor(client: pg.Client | pg.PoolClient, statements: Statements) {
    this.builder = statements.builder;
    this.#client = client;
    this.#statements = statements;
  }

  async execute(sql: string, parameters: readonly unknown[], tenant?: string): Promise<unknown[]> {
    const { readsTenantTable } = this.#statements.describeStatement(sql);
    const scope = tenant === undefined ? '*' : `t:${tenant}`;
    // A rollback also reverts `foyer.scope`.
    if (sql.startsWith('rollback')) this.#scope = undefined;
    if (readsTenantTable && scope !== this.#scope) {
      this.#scope = scope;
      this.enqueueStatement("select set_config('foyer.scope', $1, false)", [scope]);
    }
    this.enqueueStatement(sql, parameters);
    return ((await this.awaitPending()) as pg.QueryResult).rows;
  }

  /** Sends a statement without awaiting its result. The client is pipelined, so it shares the next one's round trip. */
  enqueueStatement(sql: string, parameters: readonly unknown[] = []): void {
    this.#corkSocket();
    const { name } = this.#statements.describeStatement(sql);
    const result = this.#client.query({ name, text: sql, values: parameters.map(replaceNulCharacters) });
    result.catch(() => {});
    this.#pendingResults.push(result);
  }

  /** Awaits all enqueued statements. Throws the first failure, or returns the last result. */
  async awaitPending(): Promise<unknown> {
    try {
      return (await Promise.all(this.#pendingResults.splice(0))).at(-1);
    } catch (error) {
      this.#scope = undefined;
      throw classifyError(error);
    }
  }

  /** Never rejects: if the connection is lost, the server has already rolled back. */
  async rollback(): Promise<void> {
    await this.awaitPending().catch(() => {});
    await this.execute('rollback', []).catch(() => {});
  }

  async acquireLock(name: string, mode: LockMode = 'exclusive'): Promise<void> {
    const lockFunction = mode === 'shared' ? 'pg_advisory_xact_lock_shared' : 'pg_advisory_xact_lock';
    this.enqueueStatement(`select ${lockFunction}(hashtextextended($1, 0))`, [name]);
  }

  async acquireExclusiveLock(): Promise<void> {
    const { exclusivity } = this;
    if (exclusivity.held) return;
    // Restart instead of upgrading: two writes that both upgraded their shared lock would deadlock.
    exclusivity.requested = true;
    throw new TransactionRestart(async () => {});
  }

  async publishSignal(text: string): Promise<void> {
    this.enqueueStatement('select pg_notify($1, $2)', [SIGNAL_CHANNEL, text]);
  }

  /** Combines the statements of one tick into one socket write. */
  #corkSocket(): void {
    const { stream } = this.#client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
  }
}
