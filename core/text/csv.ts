import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { stringify } from 'csv-stringify/sync';

const ROWS_PER_CHUNK = 500;

/** Formats `rows` as CSV. A value that a spreadsheet would evaluate as a formula gets a leading quote. */
export function toCsv(rows: readonly object[], columns: readonly string[], header = true): string {
  // Plain decimals, since some programs read 1e-7 as text.
  const { format } = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 9 });
  return stringify([...rows], {
    header,
    columns,
    escape_formulas: true,
    cast: { number: format, boolean: String },
  });
}

/** Yields the text of `toCsv` in chunks, and lets the event loop run between them. */
export async function* iterateCsv(rows: readonly object[], columns: readonly string[]): AsyncGenerator<string> {
  yield toCsv(rows.slice(0, ROWS_PER_CHUNK), columns);
  for (let start = ROWS_PER_CHUNK; start < rows.length; start += ROWS_PER_CHUNK) {
    await yieldToEventLoop();
    yield toCsv(rows.slice(start, start + ROWS_PER_CHUNK), columns, false);
  }
}
