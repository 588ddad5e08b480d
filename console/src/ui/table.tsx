import type { ComponentChildren, VNode } from 'preact';
import { useConsole } from '../context.ts';
import { formatCount } from '../format.ts';
import type { Action } from '../hooks.ts';

export const PAGE_SIZE = 25;

export interface Column<Row> {
  heading: string;
  cell(row: Row): ComponentChildren;
  /** `actions` has its heading for screen readers only. */
  kind?: 'number' | 'time' | 'actions';
}

interface Props<Row> {
  rows: readonly Row[];
  columns: Column<NoInfer<Row>>[];
  /** Keeps the focus with its row when the list changes. */
  getRowKey?(row: Row): string;
  empty: VNode;
}

/** On a phone each row becomes a block, with the headings beside its cells. */
export function Table<Row>({ rows, columns, getRowKey, empty }: Props<Row>): VNode {
  if (rows.length === 0) return empty;
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ heading, kind }) => (
            <th key={heading} scope="col" class={kind}>
              <span>{heading}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={getRowKey?.(row) ?? index}>
            {columns.map(({ heading, cell, kind }) => (
              <td key={heading} class={kind} data-heading={heading}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface PagerProps {
  page: number;
  more: boolean;
  /** The total row count, if known. */
  total?: number;
  onPageChange(page: number): void;
}

export function Pager({ page, more, total, onPageChange }: PagerProps): VNode | null {
  if (page === 1 && !more) return null;
  function changePage(offset: number): void {
    onPageChange(page + offset);
    scrollTo(0, 0);
  }
  const pageCountSuffix = total === undefined ? '' : ` of ${formatCount(Math.max(page, Math.ceil(total / PAGE_SIZE)))}`;
  return (
    <nav class="pager" aria-label="Pages of the list">
      <span class="muted">
        Page {formatCount(page)}
        {pageCountSuffix}
      </span>
      <button type="button" disabled={page === 1} onClick={() => changePage(-1)}>
        Previous
      </button>
      <button type="button" disabled={!more} onClick={() => changePage(1)}>
        Next
      </button>
    </nav>
  );
}

/** A destructive action on one row. */
export function RemoveButton({
  label = 'Remove',
  itemName,
  onClick,
}: {
  label?: string;
  itemName: string;
  onClick(): void;
}): VNode {
  return (
    <button type="button" class="plain destructive" aria-label={`${label} ${itemName}`} onClick={onClick}>
      {label}
    </button>
  );
}

/** A column of Remove buttons. Each asks for confirmation, showing `consequence`, then calls `remove`. */
export function useRemovalColumn(
  action: Action,
  consequence: string,
  remove: (name: string) => Promise<unknown>,
): Column<{ name: string }> {
  const { confirm } = useConsole();
  async function confirmRemoval(name: string): Promise<string | undefined> {
    const body = `${consequence} This cannot be undone.`;
    if (!(await confirm({ title: `Remove ${name}?`, body, action: 'Remove', danger: true }))) return undefined;
    await remove(name);
    return `Removed ${name}.`;
  }
  return {
    heading: 'Actions',
    kind: 'actions',
    cell: ({ name }) => <RemoveButton itemName={name} onClick={() => action.run(() => confirmRemoval(name))} />,
  };
}
