import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { CommitOutcomeUnknownError, type DatabaseCallback, type Engine, StoreUnavailableError } from '../engine.ts';
import { createSnapshotConnection } from '../query.ts';
import { MAX_CONCURRENT_SNAPSHOTS } from '../snapshot-queue.ts';
import { classifyError, PostgresConnection, SIGNAL_CHANNEL, Statements } from './connection.ts';
import { iterateCursor } from './cursor.ts';
import { prepareDatabase, RESTRICTED_ROLE } from './setup.ts';

export interface PostgresOptions {
  connections: number;
  connectTimeoutMs: number;
  queryTimeoutMs: number;
  /** Decides which caller gets the next of the `connections`. Without it, they are served in arrival order. */
  acquireConnectionPermit?(): Promise<Disposable>;
}

const MAX_DEADLOCK_RETRIES = 3;
const LISTEN_RETRY_DELAY_MS = 1000;
/** Every write holds this advisory lock in shared mode, so that one in exclusive mode runs alone, as on SQLite. */
const WRITE_LOCK_KEY = "hashtextextended('writers', 0)";
/**
 * These timeouts release a paused node's locks, and fail the statements that wait for them, well before its lease
 * expires.
 */
const SESSION_SETUP_SQL = "set idle_in_transaction_session_timeout = '5s'; set lock_timeout = '3s'; set jit = off";
/** A snapshot blocks no write, and an export leaves it idle while the output is consumed. */
const BEGIN_SNAPSHOT_SQL =
  "begin isolation level repeatable read read only; set local idle_in_transaction_session_timeout = '10min'; select";

const isDeadlock = (error: unknown): boolean =>
  error instanceof StoreUnavailableError && error.cause instanceof pg.DatabaseError && error.cause.code === '40P01';

function buildClientConfig(url: string, { connectTimeoutMs, queryTimeoutMs }: PostgresOptions): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  // Times, counts and money all fit in a double.
  for (const oid of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(oid, Number);
  const timeouts = { connectionTimeoutMillis: connectTimeoutMs, query_timeout: queryTimeoutMs };
  return {
    connectionString: url,
    ...timeouts,
    types,
    pipeline: true,
    keepAlive: true,
    fallback_application_name: 'foyer',
  };
}

function createPool(config: pg.ClientConfig, max: number): pg.Pool {
  // A broken connection already fails its own statements. An unhandled `error` event would end the process.
  return new pg.Pool({ ...config, max, idleTimeoutMillis: 60_000 })
    .on('error', () => {})
    .on('connect', (client) => client.on('error', () => {}));
}

/** Closes `client` without waiting for the server, which may never respond. */
function destroyClient(client: pg.Client): void {
  client.end().catch(() => {});
  client.connection.stream.destroy();
}

/** A pool of connections. Each write is a transaction of its own, at READ COMMITTED. */
class PostgresEngine implements Engine {
  readonly dialect = 'postgres';
  unknownCommitCount = 0;
  readonly #config: pg.ClientConfig;
  readonly #pool: pg.Pool;
  readonly #acquireConnectionPermit: PostgresOptions['acquireConnectionPermit'];
  readonly #reservedPool: pg.Pool;
  readonly #snapshotPool: pg.Pool;
  readonly #sessionSetupSql: string;
  readonly #statements = new Statements();
  readonly #connections = new WeakMap<pg.PoolClient, PostgresConnection>();
  readonly #closeController = new AbortController();
  readonly #activeOperations = new Set<Promise<unknown>>();
  #listening: Promise<void> | undefined;

  constructor(config: pg.ClientConfig, options: PostgresOptions, useRestrictedRole: boolean) {
    this.#config = config;
    this.#sessionSetupSql = useRestrictedRole ? `${SESSION_SETUP_SQL}; set role ${RESTRICTED_ROLE}` : SESSION_SETUP_SQL;
    this.#pool = createPool(config, options.connections);
    this.#acquireConnectionPermit = options.acquireConnectionPermit;
    this.#reservedPool = createPool(config, 1);
    this.#snapshotPool = createPool(config, MAX_CONCURRENT_SNAPSHOTS);
  }

  read<T>(work: DatabaseCallback<T>): Promise<T> {
    return this.#withConnection(work);
  }

  readSnapshot<T>(work: DatabaseCallback<T>): Promise<T> {
    return this.#withConnection(async (connection) => {
      try {
        await connection.execute(BEGIN_SNAPSHOT_SQL, []);
        return await work(
          createSnapshotConnection({
            builder: connection.builder,
            execute: (...statement) => connection.execute(...statement),
            iterate: (...statement) => iterateCursor(connection, ...statement),
          }),
        );
      } finally {
        await connection.rollback();
      }
    }, this.#snapshotPool);
  }

  async write<T>(work: DatabaseCallback<T>): Promise<T> {
    const exclusivity = { held: false, requested: false };
    for (let deadlockCount = 0; ; ) {
      try {
        return await this.#withConnection((connection) => this.#runTransaction(connection, exclusivity, work));
      } catch (error) {
        if (exclusivity.requested && !exclusivity.held) exclusivity.held = true;
        else if (!isDeadlock(error) || ++deadlockCount > MAX_DEADLOCK_RETRIES) throw error;
      }
    }
  }

  runOnReservedConnection<T>(work: DatabaseCallback<T>): Promise<T> {
    return this.#withConnection(work, this.#reservedPool);
  }

  listen(listener: (signal: string) => void): void {
    this.#listening ??= this.#listen(listener);
  }

  /** Does nothing: autovacuum reclaims deleted rows on its own schedule. */
  async truncateWal(): Promise<void> {}

  async close(): Promise<void> {
    this.#closeController.abort();
    await Promise.allSettled([...this.#activeOperations, this.#listening]);
    await Promise.all([this.#pool.end(), this.#reservedPool.end(), this.#snapshotPool.end()]);
  }

  async #runTransaction<T>(
    connection: PostgresConnection,
    exclusivity: PostgresConnection['exclusivity'],
    work: DatabaseCallback<T>,
  ): Promise<T> {
    connection.exclusivity = exclusivity;
    let result: T;
    try {
      const lock = exclusivity.held ? 'pg_advisory_xact_lock' : 'pg_advisory_xact_lock_shared';
      connection.enqueueStatement(`begin isolation level read committed; select ${lock}(${WRITE_LOCK_KEY})`);
      result = await work(connection);
      await connection.awaitPending();
    } catch (error) {
      await connection.rollback();
      throw error;
    }
    // Unlike a bare COMMIT, this fails if `work` swallowed an error that had already aborted the transaction.
    await connection.execute('select; commit', []).catch(async (error: unknown) => {
      await connection.rollback();
      if (!(error instanceof StoreUnavailableError)) throw error;
      this.unknownCommitCount++;
      throw new CommitOutcomeUnknownError('the store is unavailable', { cause: error.cause });
    });
    return result;
  }

  #withConnection<T>(work: (connection: PostgresConnection) => Promise<T>, pool = this.#pool): Promise<T> {
    const running = this.#runWithClient(pool, work).finally(() => this.#activeOperations.delete(running));
    this.#activeOperations.add(running);
    return running;
  }

  async #runWithClient<T>(pool: pg.Pool, work: (connection: PostgresConnection) => Promise<T>): Promise<T> {
    const throwUnavailable = (cause: unknown): never => {
      throw new StoreUnavailableError('the store is unavailable', { cause });
    };
    using _permit = pool === this.#pool ? await this.#acquireConnectionPermit?.().catch(throwUnavailable) : undefined;
    const client = await pool.connect().catch(throwUnavailable);
    let connection = this.#connections.get(client);
    let isBroken = !connection;
    try {
      if (!connection) {
        connection = new PostgresConnection(client, this.#statements);
        await connection.execute(this.#sessionSetupSql, []);
        this.#connections.set(client, connection);
        isBroken = false;
      }
      const result = await work(connection);
      await connection.awaitPending();
      return result;
    } catch (error) {
      isBroken ||= error instanceof StoreUnavailableError && error.cause !== undefined && !isDeadlock(error);
      throw error;
    } finally {
      client.release(isBroken);
    }
  }

  async #listen(listener: (signal: string) => void): Promise<void> {
    const { signal } = this.#closeController;
    while (!signal.aborted) {
      const client = new pg.Client(this.#config);
      const { promise: ended, resolve } = Promise.withResolvers<void>();
      const end = (): void => resolve();
      signal.addEventListener('abort', end);
      client
        .on('error', end)
        .on('end', end)
        .on('notification', ({ payload = '' }) => listener(payload));
      void client
        .connect()
        .then(() => client.query(`listen ${SIGNAL_CHANNEL}`))
        .catch(end);
      await ended;
      signal.removeEventListener('abort', end);
      destroyClient(client);
      await delay(LISTEN_RETRY_DELAY_MS, undefined, { signal }).catch(() => {});
    }
  }
}

async function withClient<T>(config: pg.ClientConfig, work: DatabaseCallback<T>): Promise<T> {
  const client = new pg.Client(config).on('error', () => {});
  try {
    await client.connect().catch((error: unknown) => Promise.reject(classifyError(error)));
    return await work(new PostgresConnection(client, new Statements()));
  } finally {
    destroyClient(client);
  }
}

/** Connects to `url` and applies pending migrations. */
export async function openPostgres(url: string, options: PostgresOptions): Promise<Engine> {
  const config = buildClientConfig(url, options);
  const useRestrictedRole = await withClient(config, (connection) =>
    prepareDatabase(connection, (work) => withClient({ ...config, query_timeout: undefined }, work)),
  );
  return new PostgresEngine(config, options, useRestrictedRole);
}
