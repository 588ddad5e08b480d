import type { Command } from 'commander';
import { OPERATOR_ACTOR } from '../../core/contracts/ids.ts';
import { createKey, listKeys, revokeKey } from '../../core/operations/keys.ts';
import type { CliContext } from './context.ts';
import { formatTable, formatUtcMinute } from './format.ts';
import { parseWholeNumber } from './options.ts';

interface CreateOptions {
  workspace?: string;
  operator?: boolean;
  role?: string;
  user?: string;
  days?: number;
}

export function addKeyCommands(program: Command, cli: CliContext): void {
  const group = program.command('key').description('Manage API keys');

  group
    .command('create')
    .description(createKey.summary)
    .option('--workspace <id>', "the key's workspace")
    .option('--role <role>', 'its role in the workspace (default: member)')
    .option('--user <name>', 'act as this service user, which several keys can share')
    .option('--operator', 'create an operator key, for the whole admin API and /metrics; it cannot chat')
    .option('--days <n>', 'expire after this many days', parseWholeNumber)
    .action((options: CreateOptions) =>
      cli.runOperation(createKey, options, ({ id, key, user_id, workspace_id, role, expires_at }) => {
        const identity = workspace_id ? `${user_id}, ${role} in ${workspace_id}` : 'the operator';
        const expiry = expires_at ? `, until ${formatUtcMinute(expires_at)} UTC` : '';
        // The key alone goes to standard output, so that a script can capture it.
        cli.printDiagnostic(`Key ${id} acts as ${identity}${expiry}. Copy it now: it is not shown again.`);
        return key;
      }),
    );

  group
    .command('list')
    .description(listKeys.summary)
    .action(() =>
      cli.runOperation(listKeys, {}, (keys) =>
        formatTable(
          ['ID', 'USER', 'WORKSPACE', 'ROLE', 'CREATED (UTC)', 'EXPIRES (UTC)'],
          keys.map((key) => [
            key.id,
            key.user_id,
            key.workspace_id ?? 'all',
            key.role ?? (key.user_id === OPERATOR_ACTOR ? '-' : 'removed'),
            formatUtcMinute(key.created_at),
            key.expires_at ? formatUtcMinute(key.expires_at) : 'never',
          ]),
          'No keys. Create one with: foyer key create --workspace W',
        ),
      ),
    );

  group
    .command('revoke <id>')
    .description(revokeKey.summary)
    .action((id: string) =>
      cli.runOperation(revokeKey, { id }, (result) => `Revoked key ${result.id} of ${result.user_id}.`),
    );
}
