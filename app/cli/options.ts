import { type Command, InvalidArgumentError } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import type { PagedResult } from '../../core/operations/operation.ts';

export function parseWholeNumber(text: string): number {
  if (!/^\s*\d+\s*$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function requireConfirmation(confirmed: boolean | undefined, consequence: string): void {
  if (!confirmed)
    throw new FoyerError('not_confirmed', `${consequence} It cannot be undone: add --confirm to proceed.`);
}

export interface PageOptions {
  page?: number;
  limit?: number;
}

export function addPagingOptions(command: Command): Command {
  return command
    .option('--page <n>', 'the page number', parseWholeNumber)
    .option('--limit <n>', 'rows per page (default: 50, or all with --json and no --page)', parseWholeNumber);
}

/** With `json` and no `page`, selects all rows, so that a script does not mistake the first page for the full list. */
export function resolvePageOptions({ page, limit }: PageOptions, json: boolean): PageOptions {
  return { page, limit: limit ?? (json && page === undefined ? 2 ** 31 : undefined) };
}

export function appendPagingHint(
  text: string,
  { rows, more }: PagedResult<unknown>,
  { page = 1 }: PageOptions,
): string {
  if (rows.length === 0 && page > 1) return `Page ${page} is past the end.`;
  return more ? `${text}\nThere is more: add --page ${page + 1}` : text;
}
