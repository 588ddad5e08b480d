import Database from 'better-sqlite3';
import {
  DummyDriver,
  Kysely,
  type LimitNode,
  type SelectModifierNode,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from 'kysely';
import { LRUCache } from 'lru-cache';
import { StoreUnavailableError } from '../engine.ts';
import type { Connection, QueryBuilder } from '../query.ts';

const MAX_CACHED_STATEMENTS = 500;
const TRANSIENT_ERROR_PATTERN = /^SQLITE_(BUSY|LOCKED|FULL|IOERR|READONLY|CANTOPEN|NOMEM|PROTOCOL)/;

export const getSqliteErrorCode = (error: unknown): string => (error instanceof Database.SqliteError ? error.code : '');

export function classifyError(error: unknown): unknown {
  return TRANSIENT_ERROR_PATTERN.test(getSqliteErrorCode(error))
    ? new StoreUnavailableError('the store is unavailable', { cause: error })
    : error;
}

export const isBusyError = (error: unknown): boolean => getSqliteErrorCode(error).startsWith('SQLITE_BUSY');

/**
 * SQLite plans a statement again on every execution when its limit is a bare parameter, so this emits `limit ? + 0`.
 */
class QueryCompiler extends SqliteQueryCompiler {
  protected override visitLimit(node: LimitNode): void {
    super.visitLimit(node);
    this.append(' + 0');
  }

  /** Writes run one at a time, so no row needs locking. */
  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (node.modifier !== 'ForUpdate' && node.modifier !== 'SkipLocked') super.visitSelectModifier(node);
  }
}

type PreparedStatement = (parameters: readonly unknown[]) => unknown[];

function prepareStatement(database: Database.Database, sql: string): PreparedStatement {
  const statement = database.prepare<unknown[], unknown[]>(sql);
  if (!statement.reader) {
    return (parameters) => {
      statement.run(...parameters);
      return [];
    };
  }
  // The driver's own row objects cost a third more: it looks each column's name up again for every row.
  const names = statement
    .raw()
    .columns()
    .map(({ name }) => name);
  const toRow = (values: unknown[]): object => {
    const row: Record<string, unknown> = {};
    names.forEach((name, index) => {
      row[name] = values[index];
    });
    return row;
  };
  return (parameters) => statement.all(...parameters).map(toRow);
}

export class SqliteConnection implements Connection {
  readonly builder: QueryBuilder = new Kysely({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new QueryCompiler(),
    },
  });
  readonly database: Database.Database;
  /** True while a batch's transaction should be open. SQLite may have rolled it back after an error. */
  inBatch = false;
  listener: ((signal: string) => void) | undefined;
  readonly #statements = new LRUCache<string, PreparedStatement>({ max: MAX_CACHED_STATEMENTS });

  constructor(database: Database.Database) {
    this.database = database;
  }

  async execute(sql: string, parameters: readonly unknown[]): Promise<unknown[]> {
    // A callback that swallowed the error must not continue in autocommit mode.
    if (this.inBatch && !this.database.inTransaction)
      throw new StoreUnavailableError('SQLite rolled back the transaction after an error');
    try {
      let statement = this.#statements.get(sql);
      if (!statement) {
        statement = prepareStatement(this.database, sql);
        this.#statements.set(sql, statement);
      }
      return statement(parameters);
    } catch (error) {
      throw classifyError(error);
    }
  }

  endReadTransaction(): void {
    if (this.database.inTransaction) this.database.exec('commit');
  }

  /** Rolls back, unless SQLite has already done so. */
  async rollback(): Promise<void> {
    if (this.database.inTransaction) await this.execute('rollback', []).catch(() => {});
  }

  // Every write is already exclusive.
  async acquireLock(): Promise<void> {}
  async acquireExclusiveLock(): Promise<void> {}

  /** Delivered within this process only, after the batch has ended. */
  async publishSignal(text: string): Promise<void> {
    setImmediate(() => this.listener?.(text));
  }
}
