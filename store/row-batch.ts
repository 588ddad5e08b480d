/** A cursor returns rows in batches that the event loop can process in a few milliseconds. */
export const MAX_BATCH_ROWS = 500;
/** In the unit of `estimateRowSize`. */
export const MAX_BATCH_SIZE = 256 * 1024;

/** The total length of the row's strings. */
export function estimateRowSize(row: object): number {
  return Object.values(row).reduce((size, value) => size + (typeof value === 'string' ? value.length : 0), 0);
}
