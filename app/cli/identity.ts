import type { Command } from 'commander';
import { readUtf8File, resolvePath } from '../../core/config/source.ts';
import { parseChannel } from '../../core/contracts/ids.ts';
import { streamUserExport } from '../../core/operations/exports.ts';
import { importMembers } from '../../core/operations/member-import.ts';
import { assignMember, removeMember } from '../../core/operations/members.ts';
import { eraseUser } from '../../core/operations/personal-data.ts';
import { getUserInfo, listProfiles, setProfile } from '../../core/operations/profiles.ts';
import type { CliContext } from './context.ts';
import { formatFields, formatTable, formatUtcMinute } from './format.ts';
import {
  addPagingOptions,
  appendPagingHint,
  type PageOptions,
  requireConfirmation,
  resolvePageOptions,
} from './options.ts';
import { printStreamedJson } from './stream-json.ts';

export function addIdentityCommands(program: Command, cli: CliContext): void {
  const identity = program.command('identity').description('Manage users and their roles');
  const addWorkspaceScopedCommand = (command: string): Command =>
    identity.command(command).requiredOption('--workspace <id>', 'the workspace');

  addPagingOptions(identity.command('list'))
    .description('List memberships')
    .option('--workspace <id>', 'in this workspace only')
    .action((options: PageOptions & { workspace?: string }) =>
      cli.runOperation(
        listProfiles,
        { workspace: options.workspace, ...resolvePageOptions(options, cli.json) },
        (page) => {
          const rows = page.rows.map((row) => [
            row.user_id,
            row.display_name,
            row.workspace_id,
            row.role,
            row.source,
            formatUtcMinute(row.last_seen_at),
          ]);
          const emptyText = 'No members yet. Users join with their first message, or with: foyer identity assign';
          return appendPagingHint(
            formatTable(['USER', 'NAME', 'WORKSPACE', 'ROLE', 'SOURCE', 'LAST SEEN (UTC)'], rows, emptyText),
            page,
            options,
          );
        },
        (page) => page.rows,
      ),
    );

  identity
    .command('info <user>')
    .description(getUserInfo.summary)
    .action((user: string) =>
      cli.runOperation(getUserInfo, { user }, (profiles) =>
        profiles.length > 0
          ? profiles.map((profile) => formatFields({ ...profile })).join('\n\n')
          : `${user} is in no workspace. Add them with: foyer identity assign ${user} --workspace W --role R`,
      ),
    );

  addWorkspaceScopedCommand('assign <user>')
    .description(assignMember.summary)
    .requiredOption('--role <role>', 'owner, admin, member or guest')
    .action((user: string, options: { workspace: string; role: string }) =>
      cli.runOperation(
        assignMember,
        { user, ...options },
        ({ user_id, role, workspace_id, readmitted, direct_chat }) => {
          const prefix = readmitted ? `Readmitted ${user_id}. ` : '';
          const assigned = `${user_id} is now ${role} of ${workspace_id}`;
          if (!parseChannel(user_id))
            return `${prefix}The service user ${assigned}. A person's id looks like telegram:501.`;
          if (direct_chat === 'here') return `${prefix}${assigned}, and their direct chat goes there.`;
          const offer = ` Their direct chat stays where it is, until they send: /workspace switch ${workspace_id}`;
          return `${prefix}${assigned}.${direct_chat === 'elsewhere' ? offer : ''}`;
        },
      ),
    );

  addWorkspaceScopedCommand('remove <user>')
    .description(removeMember.summary)
    .action((user: string, options: { workspace: string }) =>
      cli.runOperation(removeMember, { user, ...options }, (result) =>
        result.was_member
          ? `Removed ${result.user_id} from ${result.workspace_id}. To readmit them, use: foyer identity assign`
          : `${result.user_id} was not a member of ${result.workspace_id}, and now cannot join. To admit them, use: foyer identity assign`,
      ),
    );

  identity
    .command('set <user>')
    .description(setProfile.summary)
    .requiredOption('--key <key>', 'display_name, language, timezone, verbosity, model, or a key for metadata')
    .requiredOption('--value <value>', 'the value to store')
    .option('--workspace <id>', 'in this workspace only')
    .action((user: string, options: { key: string; value: string; workspace?: string }) =>
      cli.runOperation(setProfile, { user, ...options }, (result) => {
        const scope = result.workspace_id ? `in ${result.workspace_id}` : 'as the default for all their workspaces';
        return `Set ${result.metadata ? 'metadata ' : ''}${options.key.trim()} of ${result.user_id} ${scope}.`;
      }),
    );

  identity
    .command('export <user>')
    .description(`${streamUserExport.summary}, as JSON`)
    .action((user: string) => printStreamedJson(cli, streamUserExport, { user }));

  identity
    .command('erase <user>')
    .description(eraseUser.summary)
    .option('--confirm', 'confirm this irreversible change')
    .action((user: string, { confirm }: { confirm?: boolean }) => {
      requireConfirmation(confirm, `This erases ${user} from every workspace.`);
      return cli.runLongOperation('Erasing', eraseUser, { user }, (result) => `Erased ${result.user_id}.`);
    });

  addWorkspaceScopedCommand('import <file>')
    .description(`${importMembers.summary}. Columns: user_id, role, and any profile fields`)
    .action((file: string, options: { workspace: string }) =>
      cli.runLongOperation(
        'Importing',
        importMembers,
        { ...options, csv: readUtf8File(resolvePath(file, cli.io.cwd, cli.io.env)) },
        (result) => {
          const metadataNote =
            result.metadata_columns.length > 0 ? ` Stored as metadata: ${result.metadata_columns.join(', ')}.` : '';
          const notMovedNote =
            result.not_moved > 0
              ? ` Direct chats that stay in another workspace until their users switch: ${result.not_moved}.`
              : '';
          return `Imported into ${result.workspace_id}: ${result.added} added, ${result.updated} updated.${metadataNote}${notMovedNote}`;
        },
      ),
    );
}
