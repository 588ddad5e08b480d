import { type Cell, joinRunText, type Run } from './document.ts';

/** Returns the number of columns that `text` occupies in a monospace font. */
export type GetWidth = (text: string) => number;

/** A wider grid wraps in a chat window and loses its alignment. */
const MAX_GRID_COLUMNS = 60;
/** Longer text fits no column, and is slow to segment. */
const MAX_MEASURED_LENGTH = 240;
/** Headers are repeated for each row of a wide table, so they must be short. */
const MAX_LABEL_LENGTH = 40;

/**
 * Formats the table as aligned monospace text. Undefined if it is too wide, has a line break in a cell, or has
 * links or struck text, which a code block cannot show.
 */
export function formatTableGrid(rows: readonly Cell[][], getWidth: GetWidth): string | undefined {
  const widths: number[] = [];
  const measured: { text: string; width: number; alignRight: boolean }[][] = [];
  for (const row of rows) {
    if (
      row.some(({ runs }) =>
        runs.some(
          ({ text, marks }) => text.includes('\n') || marks.some(({ kind }) => kind === 'link' || kind === 'strike'),
        ),
      )
    )
      return undefined;
    measured.push(
      row.map(({ runs, alignRight }, column) => {
        const text = joinRunText(runs);
        const width = text.length > MAX_MEASURED_LENGTH ? text.length : getWidth(text);
        widths[column] = Math.max(widths[column] ?? 1, width);
        return { text, width, alignRight };
      }),
    );
    if (widths.reduce((sum, width) => sum + width + 3, -3) > MAX_GRID_COLUMNS) return undefined;
  }
  const lines = measured.map((row) =>
    row
      .map(({ text, width, alignRight }, column) => {
        const padding = ' '.repeat((widths[column] ?? width) - width);
        return alignRight ? padding + text : text + padding;
      })
      .join(' | ')
      .trimEnd(),
  );
  lines.splice(1, 0, widths.map((width) => '-'.repeat(width)).join('-+-'));
  return lines.join('\n');
}

/** Formats the table as one paragraph per row, with `header: value` lines if every header is short and has a value. */
export function formatTableRecords(rows: readonly Cell[][], separator: (text: string) => Run): Run[][] {
  const [header = [], ...body] = rows;
  const isFilled = (cell: Cell | undefined): boolean => joinRunText(cell?.runs ?? []) !== '';
  const joinRuns = (pieces: Run[][], text: string): Run[] =>
    pieces.flatMap((runs, index) => (index > 0 ? [separator(text), ...runs] : runs));
  const canLabel = header.every(
    ({ runs }, column) => joinRunText(runs).length <= MAX_LABEL_LENGTH && body.some((row) => isFilled(row[column])),
  );
  if (!canLabel) {
    const getCellRuns = (row: Cell[]): Run[][] => row.slice(0, row.findLastIndex(isFilled) + 1).map(({ runs }) => runs);
    return rows.map((row) => joinRuns(getCellRuns(row), ' | '));
  }
  const formatField = (cell: Cell, column: number): Run[][] => {
    const label = header[column];
    if (!isFilled(cell)) return [];
    return [label && isFilled(label) ? joinRuns([label.runs, cell.runs], ': ') : cell.runs];
  };
  return body.map((row) => joinRuns(row.flatMap(formatField), '\n'));
}
