import { getDisplayWidth } from '../../core/text/width.ts';

type Cell = string | number | null | undefined;

/** Aligned columns under `headings`, or `emptyText` if `rows` is empty. */
export function formatTable(headings: string[], rows: Cell[][], emptyText: string): string {
  if (rows.length === 0) return emptyText;
  const cells = [headings, ...rows].map((row) => row.map((cell) => String(cell ?? '-').replace(/\s+/g, ' ')));
  const widths = headings.map((_, column) =>
    cells.reduce((maxWidth, row) => Math.max(maxWidth, getDisplayWidth(row[column] ?? '')), 0),
  );
  const padCell = (cell: string, column: number): string =>
    cell + ' '.repeat((widths[column] ?? 0) - getDisplayWidth(cell));
  return cells.map((row) => row.map(padCell).join('  ').trimEnd()).join('\n');
}

/** One key and its value per line. */
export function formatFields(values: Record<string, unknown>): string {
  const width = Math.max(...Object.keys(values).map((key) => key.length));
  const formatValue = (value: unknown): string =>
    typeof value === 'string' && !value.includes('\n') ? value : JSON.stringify(value);
  return Object.entries(values)
    .map(([key, value]) => `${key.padEnd(width)}  ${formatValue(value ?? '-')}`)
    .join('\n');
}

/** Formats an ISO timestamp as `yyyy-mm-dd hh:mm`, in UTC. */
export const formatUtcMinute = (iso: string | null): string | undefined => iso?.slice(0, 16).replace('T', ' ');
