import { type RawBuilder, sql } from 'kysely';
import { iterateRawQuery, runRawQuery, type TenantScope } from '../query.ts';
import { TABLE_RULES } from './data-lifecycle.ts';

export type ExportedRow = Record<string, unknown>;
type TableRule = (typeof TABLE_RULES)[keyof typeof TABLE_RULES];

const TIMESTAMP_COLUMN_PATTERN = /(^|_)at$/;

function toExportedRow(row: ExportedRow, rule: TableRule, hiddenColumns: ReadonlySet<string>): ExportedRow {
  const exported: ExportedRow = {};
  for (const [name, value] of Object.entries(row)) {
    if (hiddenColumns.has(name)) continue;
    if (typeof value === 'string' && rule.jsonColumns?.includes(name)) exported[name] = JSON.parse(value);
    else if (typeof value === 'number' && TIMESTAMP_COLUMN_PATTERN.test(name))
      exported[name] = new Date(value).toISOString();
    else exported[name] = value;
  }
  return exported;
}

/** Reads a workspace's data, or one user's part of it, as `TABLE_RULES` specifies. */
export class TenantDataExport {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Yields non-empty batches. Those of one table are consecutive. With `userId`, only that user's rows. */
  async *iterateBatches(userId?: string): AsyncGenerator<{ table: string; rows: ExportedRow[] }> {
    for (const { table, rule, source } of this.#listSources(userId)) {
      const counterColumns = userId === undefined ? [] : (rule.counterColumns ?? []);
      const hiddenColumns = new Set(['tenant', ...(rule.hiddenColumns ?? []), ...counterColumns]);
      for await (const rows of iterateRawQuery(this.#scope, sql<ExportedRow>`select * from ${source}`))
        yield { table, rows: rows.map((row) => toExportedRow(row, rule, hiddenColumns)) };
    }
  }

  /** Whether `iterateBatches(userId)` would yield a row. */
  async hasUserRows(userId: string): Promise<boolean> {
    const conditions = [...this.#listSources(userId)].map(({ source }) => sql`exists (select 1 from ${source})`);
    return (await runRawQuery(this.#scope, sql`select 1 where ${sql.join(conditions, sql` or `)}`)).length > 0;
  }

  /** `source` is a table with a WHERE clause. */
  *#listSources(userId?: string): Generator<{ table: string; rule: TableRule; source: RawBuilder<unknown> }> {
    const { tenant } = this.#scope;
    for (const [table, rule] of Object.entries(TABLE_RULES)) {
      if (rule.isDerived) continue;
      const conditions =
        userId === undefined
          ? [rule.exportCondition ?? sql`true`]
          : rule.userConditions.map((buildCondition) => buildCondition(userId, tenant));
      for (const condition of conditions)
        yield { table, rule, source: sql`${sql.table(table)} where tenant = ${tenant} and ${condition}` };
    }
  }
}
