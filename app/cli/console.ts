import type { Command } from 'commander';
import { createConsoleLink, LINK_LIFETIME_MINUTES } from '../../core/operations/console-link.ts';
import type { CliContext } from './context.ts';

export function addConsoleCommand(program: Command, cli: CliContext): void {
  program
    .command('console')
    .description('Print a one-time link that signs in to the web console as the operator')
    .action(() =>
      cli.runOperation(createConsoleLink, {}, ({ url }) => {
        cli.printDiagnostic(
          `Open this link while foyer start runs. It works once, within ${LINK_LIFETIME_MINUTES} minutes.`,
        );
        if (!cli.loadConfig().gateway.public_url)
          cli.printDiagnostic('To reach the console from another machine, set gateway.public_url.');
        return url;
      }),
    );
}
