import { describeNextPage, EMPTY_LIST_TEXT } from '../i18n/commands/basics.ts';
import { joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import type { PagedResult } from '../operations/operation.ts';
import type { CommandContext, CommandResult } from './command.ts';

const PAGE_SIZE = 20;

/** Renders the page whose number is the command's first argument, followed by the command for the next page. */
export async function renderPage<Row>(
  context: CommandContext,
  command: string,
  fetchPage: (page: { page: number; limit: number }) => Promise<PagedResult<Row>>,
  formatRow: (row: Row) => LocalizedText | string,
): Promise<CommandResult> {
  const page = Number(context.words[0] ?? 1);
  if (!Number.isInteger(page) || page < 1 || page > 1_000_000) return context.throwUsageError();
  const { rows, more } = await fetchPage({ page, limit: PAGE_SIZE });
  const nextPageCommand = `${context.formatCommand(command)} ${page + 1}`;
  const footer = more && describeNextPage(nextPageCommand);
  return { phrase: rows.length === 0 ? EMPTY_LIST_TEXT : joinLines(...rows.map(formatRow), footer) };
}
