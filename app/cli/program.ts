import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import { resolvePackagePath } from '../../core/common/package-path.ts';
import { Redactor } from '../../core/common/redactor.ts';
import { addAuditCommand } from './audit.ts';
import { addConsoleCommand } from './console.ts';
import { CliContext, type ProcessIo } from './context.ts';
import { addDoctorCommand } from './doctor.ts';
import { addIdentityCommands } from './identity.ts';
import { addInitCommand } from './init.ts';
import { addIsolationCommand } from './isolation.ts';
import { addKeyCommands } from './key.ts';
import { addKnowledgeCommands } from './knowledge.ts';
import { addQueueCommand } from './queue.ts';
import { addSecretCommands } from './secret.ts';
import { addStoreCommands } from './store.ts';
import { addUsageCommand } from './usage.ts';
import { addWorkspaceCommands } from './workspace.ts';

const MESSAGES_BY_ERROR_CODE: ReadonlyMap<string, string> = new Map([
  ['no_such_workspace', 'There is no such workspace. List them with: foyer workspace list'],
  ['no_such_member', 'That user is not in this workspace. List its members with: foyer identity list --workspace W'],
  ['unknown_user', 'There is no such user. List them with: foyer identity list'],
  ['not_bound', "That place is not bound. See a workspace's places with: foyer workspace info W"],
]);

const HELP_HINT = 'Add --help to see the usage.';

/** commander quotes excess arguments, and one of them may be a secret that belonged on standard input. */
const omitExcessArguments = (message: string): string => message.replace(/( but got \d+): .*\./s, '$1.');

function readPackageVersion(): string {
  return JSON.parse(readFileSync(resolvePackagePath('package.json'), 'utf8')).version;
}

function buildProgram(io: ProcessIo): { program: Command; cli: CliContext } {
  const program = new Command('foyer')
    .description('One AI agent for many people and organisations')
    .version(readPackageVersion())
    .option('--config <file>', 'the config file')
    .option('--json', 'print JSON')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      // With --json, the error that follows is printed instead.
      writeErr: (text) => cli.json || io.stderr.write(text),
      outputError: (text, write) => write(omitExcessArguments(text)),
    })
    .showHelpAfterError(HELP_HINT)
    .exitOverride();
  const cli: CliContext = new CliContext(io, program);
  // The runtime is loaded on demand, so that management commands start quickly.
  program
    .command('start')
    .description('Run the configured accounts; with nothing configured, chat in the terminal')
    .action(async () => (await import('./start.ts')).runStartCommand(cli));
  program
    .command('chat')
    .description('Chat in the terminal')
    .option('-m, --message <text>', 'send one message, print the reply and exit')
    .action(async ({ message }: { message?: string }) =>
      (await import('./chat.ts')).runChatCommand(cli, cli.loadConfig(), { message }),
    );
  addInitCommand(program, cli);
  addDoctorCommand(program, cli);
  addIdentityCommands(program, cli);
  addWorkspaceCommands(program, cli);
  addSecretCommands(program, cli);
  addKnowledgeCommands(program, cli);
  addUsageCommand(program, cli);
  addAuditCommand(program, cli);
  addQueueCommand(program, cli);
  addStoreCommands(program, cli);
  addKeyCommands(program, cli);
  addConsoleCommand(program, cli);
  addIsolationCommand(program, cli);
  return { program, cli };
}

/** When the subcommand is missing, commander shows the help and has no message. */
function createUsageError({ code, message }: CommanderError): FoyerError {
  const reason =
    code === 'commander.help' ? 'a command is missing' : omitExcessArguments(message).replace(/^error: /, '');
  return new FoyerError('bad_usage', `${reason}\n${HELP_HINT}`);
}

/** Resolves to the exit code. */
export async function runCommandLine(args: readonly string[], io: ProcessIo): Promise<number> {
  const { program, cli } = buildProgram(io);
  try {
    await program.parseAsync(args, { from: 'user' });
    return 0;
  } catch (thrown) {
    if (thrown instanceof CommanderError && (thrown.exitCode === 0 || !cli.json)) return thrown.exitCode;
    const error = thrown instanceof CommanderError ? createUsageError(thrown) : thrown;
    const redactor = new Redactor();
    for (const secret of cli.secrets) redactor.add(secret);
    const code = error instanceof FoyerError ? error.code : 'failed';
    const message = redactor.redact(MESSAGES_BY_ERROR_CODE.get(code) ?? describeError(error));
    cli.printDiagnostic(cli.json ? JSON.stringify({ error: { code, message } }) : `foyer: ${message}`);
    return 1;
  }
}
