import { hash } from 'node:crypto';

/** Values in the order of the table's columns. */
export type Row = unknown[];
export type Batches = Iterable<Row[]> | AsyncIterable<Row[]>;

export interface Table {
  name: string;
  columns: string[];
}

export interface TableChecksum {
  rows: number;
  checksum: number;
}
export type TableChecksums = Record<string, TableChecksum>;

/** Receives the number of rows of `table` that have been processed. */
export type ProgressCallback = (stage: 'copying' | 'checking', table: string, rows: number) => void;

/** A backup, restore or copy was rejected. The message states the cause. */
export class TransferError extends Error {
  override readonly name = 'TransferError';
  readonly reason: 'in_use' | 'holds_data' | 'bad_backup' | 'mismatch';

  constructor(reason: TransferError['reason'], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

export const quoteIdentifiers = (...names: string[]): string =>
  names.map((name) => `"${name.replaceAll('"', '""')}"`).join(', ');

/** 52 bits, so that the sum of two hashes is exact in a double. */
const HASH_DIGITS = 13;

/** The checksum is a sum of row hashes, so that it does not depend on the order of the rows. */
export async function computeTableChecksum(
  batches: Batches,
  onBatch?: (batch: Row[], rows: number) => unknown,
): Promise<TableChecksum> {
  let rows = 0;
  let checksum = 0;
  for await (const batch of batches) {
    for (const row of batch) {
      const digest = hash('sha256', JSON.stringify(row), 'hex').slice(0, HASH_DIGITS);
      checksum = (checksum + Number.parseInt(digest, 16)) % 16 ** HASH_DIGITS;
    }
    rows += batch.length;
    await onBatch?.(batch, rows);
  }
  return { rows, checksum };
}

export async function computeTableChecksums(
  tables: readonly Table[],
  read: (table: Table) => Batches,
  progress: ProgressCallback,
): Promise<TableChecksums> {
  const checksums: TableChecksums = {};
  for (const table of tables) {
    checksums[table.name] = await computeTableChecksum(read(table), (_, rows) =>
      progress('checking', table.name, rows),
    );
  }
  return checksums;
}

/** The first table in `expected` that is missing from `actual` or differs there. */
export function findDifferingTable(expected: TableChecksums, actual: TableChecksums): string | undefined {
  return Object.entries(expected).find(
    ([name, { rows, checksum }]) => actual[name]?.rows !== rows || actual[name].checksum !== checksum,
  )?.[0];
}

export function assertSameChecksums(read: TableChecksums, written: TableChecksums): void {
  const table = findDifferingTable(read, written);
  if (table) throw new TransferError('mismatch', `The copy of the table ${table} differs from the original`);
}
