import type { Command } from 'commander';
import { searchAudit, streamAuditSearch } from '../../core/operations/audit.ts';
import type { CliContext } from './context.ts';
import { formatTable, formatUtcMinute } from './format.ts';
import { addPagingOptions, appendPagingHint, type PageOptions, resolvePageOptions } from './options.ts';
import { printStreamedJson } from './stream-json.ts';

type AuditOptions = PageOptions & Partial<Record<'workspace' | 'actor' | 'action' | 'since', string>>;

export function addAuditCommand(program: Command, cli: CliContext): void {
  addPagingOptions(program.command('audit'))
    .description('Read the audit log, newest first')
    .option('--workspace <id>', 'only this workspace, even if it was deleted')
    .option('--actor <user>', 'only this user id, or "operator"')
    .option('--action <name>', 'only this action, such as identity.assign')
    .option('--since <date>', 'start date (UTC) or time, inclusive')
    .action(({ workspace, ...options }: AuditOptions) => {
      const input = { id: workspace, ...options, ...resolvePageOptions(options, cli.json) };
      if (cli.json) return printStreamedJson(cli, streamAuditSearch, input);
      return cli.runOperation(searchAudit, input, (page) => {
        const rows = page.rows.map((row) => [
          formatUtcMinute(row.at),
          row.workspace_id,
          row.actor,
          row.action,
          row.target,
          row.outcome,
          row.detail,
        ]);
        const headings = ['AT (UTC)', 'WORKSPACE', 'ACTOR', 'ACTION', 'TARGET', 'OUTCOME', 'DETAIL'];
        return appendPagingHint(formatTable(headings, rows, 'No audit rows match.'), page, options);
      });
    });
}
