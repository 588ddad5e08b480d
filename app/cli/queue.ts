import type { Command } from 'commander';
import { dropQueueRow, listQueue, retryQueueRow } from '../../core/operations/queue.ts';
import type { CliContext } from './context.ts';
import { formatTable } from './format.ts';
import {
  addPagingOptions,
  appendPagingHint,
  type PageOptions,
  parseWholeNumber,
  resolvePageOptions,
} from './options.ts';

type QueueReport = Awaited<ReturnType<typeof listQueue.run>>;

type RowOptions = { message?: true };

const SECONDS_BY_UNIT = Object.entries({ d: 86_400, h: 3600, min: 60 });

function formatAge(seconds: number): string {
  const [unit, unitSeconds] = SECONDS_BY_UNIT.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.floor(seconds / unitSeconds)} ${unit}`;
}

const formatAccount = ({ account, configured }: { account: string; configured: boolean }): string =>
  configured ? account : `${account} (not configured)`;

const formatRow = (id: number, isMessage: boolean | undefined): string => `${isMessage ? 'Message' : 'Reply'} ${id}`;

function formatQueue({ counts, replies, messages, more }: QueueReport, options: PageOptions): string {
  const countsTable = formatTable(
    ['ACCOUNT', 'STATE', 'COUNT', 'OLDEST'],
    counts.map((row) => [formatAccount(row), row.state, row.count, formatAge(row.oldest_seconds)]),
    'Nothing is queued.',
  );
  if (counts.length === 0) return countsTable;
  const repliesTable = formatTable(
    ['ID', 'STATE', 'WORKSPACE', 'ACCOUNT', 'AGE', 'ATTEMPTS', 'ERROR'],
    replies.map((row) => [
      row.id,
      row.state,
      row.workspace_id,
      formatAccount(row),
      formatAge(row.age_seconds),
      row.attempts,
      row.error,
    ]),
    'No reply is failed or held.',
  );
  const messagesTable = formatTable(
    ['MESSAGE', 'STATE', 'WORKSPACE', 'ACCOUNT', 'AGE', 'CRASHES', 'REFERENCE'],
    messages.map((row) => [
      row.id,
      'dead',
      row.workspace_id,
      formatAccount(row),
      formatAge(row.age_seconds),
      row.crash_count,
      row.request_id,
    ]),
    '',
  );
  const tables = messages.length > 0 ? `${repliesTable}\n\n${messagesTable}` : repliesTable;
  return `${countsTable}\n\n${appendPagingHint(tables, { rows: [...replies, ...messages], more }, options)}`;
}

export function addQueueCommand(program: Command, cli: CliContext): void {
  const queue = addPagingOptions(program.command('queue'))
    .description('Show the queued messages, the replies that could not be sent, and the dead-lettered messages')
    .action((options: PageOptions) =>
      cli.runOperation(listQueue, resolvePageOptions(options, cli.json), (result) => formatQueue(result, options)),
    );
  const addRowCommand = (name: string, description: string): Command =>
    queue
      .command(name)
      .description(description)
      .argument('<id>', 'the id that "foyer queue" shows', parseWholeNumber)
      .option('--message', 'the id is that of a dead-lettered message, not of a reply');
  addRowCommand('retry', retryQueueRow.summary).action((id: number, { message }: RowOptions) =>
    cli.runOperation(retryQueueRow, { id, message }, ({ account, configured }) =>
      configured
        ? `${formatRow(id, message)} is queued again.`
        : `${formatRow(id, message)} is queued again, and waits until the account ${account} is configured.`,
    ),
  );
  addRowCommand('drop', dropQueueRow.summary).action((id: number, { message }: RowOptions) =>
    cli.runOperation(dropQueueRow, { id, message }, () => `${formatRow(id, message)} is deleted.`),
  );
}
