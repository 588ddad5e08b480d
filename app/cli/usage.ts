import { type Command, InvalidArgumentError, Option } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import { executeAsOperator } from '../../core/operations/execute.ts';
import type { OperationDependencies } from '../../core/operations/operation.ts';
import { listDisplayNames, MAX_NAME_LOOKUPS } from '../../core/operations/profiles.ts';
import { getUsageColumns, reportAllUsage } from '../../core/operations/usage.ts';
import { type CliContext, createCliOperator } from './context.ts';
import { formatTable } from './format.ts';

interface UsageOptions {
  workspace?: string;
  by?: string;
  since?: string;
  until?: string;
  month?: { since: string; until: string };
  csv?: boolean;
}

function parseMonthRange(month: string): UsageOptions['month'] {
  if (!/^\d{4}-(0[1-9]|1[0-2])$/.test(month))
    throw new InvalidArgumentError('It must have the form yyyy-mm, like 2027-01.');
  const end = new Date(`${month}-01`);
  end.setUTCMonth(end.getUTCMonth() + 1);
  return { since: `${month}-01`, until: end.toISOString() };
}

type UsageReport = Awaited<ReturnType<typeof reportAllUsage.run>>;
type UsageRow = UsageReport[number];
type Amounts = Pick<
  UsageRow,
  'calls' | 'input_tokens' | 'output_tokens' | 'cost_usd' | 'own_key_cost_usd' | 'estimated_calls' | 'unpriced_calls'
>;

function formatNotes({ own_key_cost_usd, estimated_calls, unpriced_calls }: Amounts): string {
  const notes = [
    own_key_cost_usd && `${own_key_cost_usd.toFixed(4)} on its own key`,
    estimated_calls && `${estimated_calls} estimated`,
    unpriced_calls && `${unpriced_calls} without a price: add one under [prices]`,
  ];
  return notes.filter(Boolean).join(', ');
}

function sumAmounts(report: UsageReport): Amounts {
  const sumColumn = (key: keyof Amounts): number => report.reduce((total, row) => total + (row[key] ?? 0), 0);
  return {
    calls: sumColumn('calls'),
    input_tokens: sumColumn('input_tokens'),
    output_tokens: sumColumn('output_tokens'),
    cost_usd: report.some((row) => row.cost_usd !== null) ? sumColumn('cost_usd') : null,
    own_key_cost_usd: sumColumn('own_key_cost_usd'),
    estimated_calls: sumColumn('estimated_calls'),
    unpriced_calls: sumColumn('unpriced_calls'),
  };
}

function formatPeriod({ month, since, until }: UsageOptions): string {
  if (month) return `${month.since.slice(0, 'yyyy-mm'.length)} (UTC)`;
  const bounds = [since && `from ${since.trim()}`, until && `before ${until.trim()}`];
  return bounds.filter(Boolean).join(', ') || 'all time';
}

/** Rows of a deleted workspace get no name, because a newer workspace may have the same id. */
async function loadDisplayNames(
  dependencies: OperationDependencies,
  report: UsageReport,
): Promise<Map<UsageRow, string>> {
  const names = new Map<UsageRow, string>();
  for (const workspace of new Set(report.map((row) => row.workspace_id))) {
    const userRows = report.filter((row) => row.workspace_id === workspace && row.user_id && !row.deleted);
    for (let start = 0; start < userRows.length; start += MAX_NAME_LOOKUPS) {
      const batch = userRows.slice(start, start + MAX_NAME_LOOKUPS);
      const users = batch.flatMap((row) => row.user_id ?? []);
      const namesByUserId = new Map(
        Object.entries(
          await executeAsOperator(dependencies, createCliOperator(), listDisplayNames, { workspace, users }),
        ),
      );
      for (const row of batch) {
        const name = namesByUserId.get(row.user_id ?? '');
        if (name && name !== row.user_id) names.set(row, name);
      }
    }
  }
  return names;
}

function formatReport(report: UsageReport, by: string | undefined, names: ReadonlyMap<UsageRow, string>): string {
  if (report.length === 0) return 'No model calls match.';
  const groupHeadings = by === 'user' ? ['USER', 'NAME'] : by ? [by.toUpperCase()] : [];
  const formatAmounts = (row: Amounts): Array<string | number | undefined> => [
    row.calls,
    row.input_tokens,
    row.output_tokens,
    row.cost_usd?.toFixed(4),
    formatNotes(row),
  ];
  const rows = report.map((row) => [
    row.deleted ? `${row.workspace_id} (deleted)` : row.workspace_id,
    ...[row.user_id ?? row.model ?? row.day, names.get(row)].slice(0, groupHeadings.length),
    ...formatAmounts(row),
  ]);
  const total = ['TOTAL', ...groupHeadings.map(() => ''), ...formatAmounts(sumAmounts(report))];
  return formatTable(['WORKSPACE', ...groupHeadings, 'CALLS', 'INPUT', 'OUTPUT', 'USD', 'NOTES'], [...rows, total], '');
}

async function runUsageCommand(cli: CliContext, options: UsageOptions): Promise<void> {
  const { workspace, month, csv, ...filter } = options;
  if (csv && cli.json) throw new FoyerError('bad_usage', 'Give --csv or --json, not both.');
  const input = { id: workspace, ...filter, ...month };
  const by = filter.by?.trim().toLowerCase();
  if (cli.json) return cli.runOperation(reportAllUsage, input);
  if (csv) {
    const { toCsv } = await import('../../core/text/csv.ts');
    return cli.runOperation(reportAllUsage, input, (report) =>
      toCsv(report, [...getUsageColumns(by), 'deleted']).trimEnd(),
    );
  }
  await cli.withServices(async (services) => {
    const report = await executeAsOperator(services, createCliOperator(), reportAllUsage, input);
    cli.print(
      `Period: ${formatPeriod(options)}\n${formatReport(report, by, await loadDisplayNames(services, report))}`,
    );
  });
}

export function addUsageCommand(program: Command, cli: CliContext): void {
  program
    .command('usage')
    .description('Report model calls, tokens and cost')
    .option('--workspace <id>', 'only this workspace, even if it was deleted')
    .option('--by <group>', 'group by user, model or day')
    .addOption(
      new Option('--month <yyyy-mm>', 'in this month (UTC)').argParser(parseMonthRange).conflicts(['since', 'until']),
    )
    .option('--since <date>', 'start date (UTC) or time, inclusive')
    .option('--until <date>', 'end date (UTC) or time, exclusive')
    .option('--csv', 'print CSV')
    .action((options: UsageOptions) => runUsageCommand(cli, options));
}
