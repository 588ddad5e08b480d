import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import { listSecrets, removeSecret, setSecret } from '../../core/operations/secrets.ts';
import type { CliContext } from './context.ts';
import { formatTable, formatUtcMinute } from './format.ts';

const STDIN_HINT = 'The value is read from standard input, as in: foyer secret set W NAME < key.txt';

async function readSecretValue({ io }: CliContext, name: string): Promise<string> {
  if (!io.stdin.isTTY) {
    const value = await text(io.stdin);
    if (!value.trim()) throw new FoyerError('no_value', `Nothing was stored. ${STDIN_HINT}`);
    return value;
  }
  const { isCancel, password } = await import('@clack/prompts');
  const input = await password({ message: `Value of ${name}`, input: io.stdin, output: io.stderr });
  if (isCancel(input)) throw new FoyerError('cancelled', 'Nothing was stored.');
  return input;
}

export function addSecretCommands(program: Command, cli: CliContext): void {
  const group = program.command('secret').description("Manage a workspace's encrypted secrets");

  group
    .command('set <workspace> <name>')
    .description('Store a secret, read from standard input. A name such as OPENAI_API_KEY overrides that provider key')
    .showHelpAfterError(STDIN_HINT)
    .action(async (workspace: string, name: string) =>
      cli.runOperation(
        setSecret,
        { workspace, name, value: await readSecretValue(cli, name) },
        (result) => `Stored ${result.name} for ${result.workspace_id}.`,
      ),
    );

  group
    .command('list <workspace>')
    .description(listSecrets.summary)
    .action((workspace: string) =>
      cli.runOperation(listSecrets, { workspace }, (secrets) =>
        formatTable(
          ['NAME', 'UPDATED (UTC)'],
          secrets.map((row) => [row.name, formatUtcMinute(row.updated_at)]),
          `No secrets. Store one with: foyer secret set ${workspace} NAME`,
        ),
      ),
    );

  group
    .command('remove <workspace> <name>')
    .description(removeSecret.summary)
    .action((workspace: string, name: string) =>
      cli.runOperation(
        removeSecret,
        { workspace, name },
        (result) => `Removed ${result.name} from ${result.workspace_id}.`,
      ),
    );
}
