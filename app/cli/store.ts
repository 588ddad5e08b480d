import type { Command } from 'commander';
import type { RestoreOptions } from '../backup/restore.ts';
import type { CliContext } from './context.ts';

export function addStoreCommands(program: Command, cli: CliContext): void {
  program
    .command('backup <file>')
    .description('Save the whole store to one file, even while the server runs')
    .option('--overwrite', 'replace an earlier backup of that name')
    .action(async (file: string, { overwrite = false }: { overwrite?: boolean }) =>
      (await import('../backup/backup.ts')).runBackup(cli, file, overwrite),
    );
  program
    .command('restore <file>')
    .description('Restore the configured store from a backup, with the server stopped')
    .option('--confirm', 'replace the data that the store holds')
    .option('--revert <workspace...>', 'also undo the deletion of these workspaces, and their later restrictions')
    .option('--revert-all', 'undo every later restriction, erasures included')
    .action(async (file: string, options: RestoreOptions) =>
      (await import('../backup/restore.ts')).runRestore(cli, file, options),
    );
  program
    .command('store')
    .description('Move the store')
    .command('copy <url>')
    .description('Copy the SQLite store to an empty Postgres database, with the server stopped')
    .action(async (url: string) => (await import('../backup/copy.ts')).copyStore(cli, url));
}
