import type { Connection } from '../query.ts';
import { estimateRowSize, MAX_BATCH_ROWS, MAX_BATCH_SIZE } from '../row-batch.ts';

/** Row sizes are unknown before the first fetch. */
const INITIAL_BATCH_ROWS = 8;

/**
 * Reads a statement's rows through a server-side cursor, in the open transaction of `connection`. The connection must
 * not run a statement for another tenant meanwhile, since row-level security is evaluated at each fetch.
 */
export async function* iterateCursor(
  connection: Connection,
  sql: string,
  parameters: readonly unknown[],
  tenant?: string,
): AsyncGenerator<unknown[]> {
  await connection.execute(`declare snapshot_rows no scroll cursor for ${sql}`, parameters, tenant);
  for (let rowCount = INITIAL_BATCH_ROWS; ; ) {
    const rows = (await connection.execute(`fetch ${rowCount} from snapshot_rows`, [])) as object[];
    yield rows;
    if (rows.length < rowCount) break;
    const largestRowSize = Math.max(1, ...rows.map(estimateRowSize));
    rowCount = Math.min(rowCount * 2, MAX_BATCH_ROWS, Math.ceil(MAX_BATCH_SIZE / largestRowSize));
  }
  await connection.execute('close snapshot_rows', []);
}
