import { type Command, InvalidArgumentError } from 'commander';
import { formatBytes } from '../../core/common/byte-size.ts';
import { describeBindingAccess } from '../../core/i18n/bindings.ts';
import { bindWorkspace, unbindWorkspace } from '../../core/operations/bindings.ts';
import { streamWorkspaceExport } from '../../core/operations/exports.ts';
import { createInvite, listInvites, revokeInvite } from '../../core/operations/invites.ts';
import { configureWorkspace, getSettings } from '../../core/operations/settings.ts';
import {
  createWorkspace,
  deleteWorkspace,
  getWorkspaceInfo,
  listWorkspaces,
} from '../../core/operations/workspaces.ts';
import type { CliContext } from './context.ts';
import { formatFields, formatTable, formatUtcMinute } from './format.ts';
import { parseWholeNumber, requireConfirmation } from './options.ts';
import { printStreamedJson } from './stream-json.ts';

function collectKeyValuePair(pair: string, pairs: Record<string, string> = {}): Record<string, string> {
  const separatorIndex = pair.indexOf('=');
  if (separatorIndex < 1) throw new InvalidArgumentError('It must be KEY=VALUE.');
  return { ...pairs, [pair.slice(0, separatorIndex).trim()]: pair.slice(separatorIndex + 1) };
}

type DeletionResult = Awaited<ReturnType<typeof deleteWorkspace.run>>;

function describeDeletion({ workspace_id: id, warning }: DeletionResult): string {
  const deleted = `Deleted ${id}. Its places stay silent until they are bound again.`;
  return warning ? `${deleted}\n${warning}` : deleted;
}

function addLifecycleCommands(group: Command, cli: CliContext): void {
  group
    .command('list')
    .description('List the workspaces')
    .action(() =>
      cli.runOperation(listWorkspaces, {}, (workspaces) =>
        formatTable(
          ['WORKSPACE', 'NAME', 'MEMBERS', 'CREATED BY'],
          workspaces.map((row) => [row.workspace_id, row.display_name, row.members, row.origin]),
          '',
        ),
      ),
    );

  group
    .command('info <workspace>')
    .description(getWorkspaceInfo.summary)
    .action((workspace: string) =>
      cli.runOperation(
        getWorkspaceInfo,
        { workspace },
        ({ workspace_id, tag, origin, members, places, accounts, storage, settings }) =>
          formatFields({
            workspace_id,
            tag,
            made_by: origin,
            members: Object.entries(members)
              .map(([role, count]) => `${count} ${role}`)
              .join(', '),
            places:
              places
                .map(({ place, first_contact }) => (first_contact ? `${place} (${first_contact})` : place))
                .join(', ') || '-',
            pinned_accounts: accounts.join(', ') || '-',
            storage: `${formatBytes(storage.used_bytes)} of ${storage.limit_bytes === null ? 'unlimited' : formatBytes(storage.limit_bytes)}`,
            ...settings,
          }),
      ),
    );

  group
    .command('create <workspace>')
    .description('Create a workspace')
    .option('--display-name <name>', 'the name that people see')
    .action((id: string, { displayName }: { displayName?: string }) =>
      cli.runOperation(
        createWorkspace,
        { id, display_name: displayName },
        ({ workspace_id }) =>
          `Workspace ${workspace_id} is ready. Invite its Owner with: foyer workspace invite ${workspace_id} --role owner`,
      ),
    );

  group
    .command('config <workspace>')
    .description("Show or change a workspace's settings")
    .option('--set <key=value>', 'store a setting; repeatable', collectKeyValuePair)
    .option('--unset <key>', 'remove a stored setting; repeatable', (key, keys: string[] = []) => [...keys, key])
    .action((workspace: string, changes: { set?: Record<string, string>; unset?: string[] }) =>
      changes.set || changes.unset
        ? cli.runOperation(
            configureWorkspace,
            { workspace, ...changes },
            (settings) => `Saved. From the next message:\n${formatFields(settings)}`,
          )
        : cli.runOperation(getSettings, { workspace }, formatFields),
    );

  group
    .command('export <workspace>')
    .description(`${streamWorkspaceExport.summary}, as JSON`)
    .action((workspace: string) => printStreamedJson(cli, streamWorkspaceExport, { workspace }));

  group
    .command('delete <workspace>')
    .description(deleteWorkspace.summary)
    .option('--confirm', 'confirm this irreversible change')
    .action((workspace: string, { confirm }: { confirm?: boolean }) => {
      requireConfirmation(confirm, `This deletes ${workspace} with its members, chats, memories and secrets.`);
      return cli.runLongOperation('Deleting', deleteWorkspace, { workspace }, describeDeletion);
    });
}

function addAccessCommands(group: Command, cli: CliContext): void {
  group
    .command('bind <workspace> <place>')
    .description(bindWorkspace.summary)
    .option('--first-contact <role>', 'the role of new users in that place: member, guest or invite')
    .action((workspace: string, place: string, { firstContact }: { firstContact?: string }) =>
      cli.runOperation(
        bindWorkspace,
        { workspace, place, first_contact: firstContact },
        (result) =>
          `${result.place} ${result.already_bound ? 'already' : 'now'} belongs to ${result.workspace_id}.` +
          (result.first_contact ? ` First contact there: ${result.first_contact}.` : '') +
          `\n${describeBindingAccess(result).en}`,
      ),
    );

  group
    .command('unbind <place>')
    .description(unbindWorkspace.summary)
    .action((place: string) =>
      cli.runOperation(unbindWorkspace, { place }, (result) => `${result.place} is no longer bound.`),
    );

  group
    .command('invite <workspace>')
    .description(createInvite.summary)
    .option('--role <role>', 'the role that it grants (default: member)')
    .option('--uses <n>', 'the maximum number of uses (default: 1)', parseWholeNumber)
    .option('--days <n>', 'days until it expires (default: 7)', parseWholeNumber)
    .action((workspace: string, options: { role?: string; uses?: number; days?: number }) =>
      cli.runOperation(createInvite, { workspace, ...options }, (invite) =>
        [
          `Invite ${invite.id}: ${invite.role} of ${invite.workspace_id}, uses: ${invite.uses_left}, until ${formatUtcMinute(invite.expires_at)} UTC.`,
          'They send this to the bot in a direct chat (on Slack, start it with /foyer join):',
          `/join ${invite.code}`,
        ].join('\n'),
      ),
    );

  group
    .command('invites <workspace>')
    .description(listInvites.summary)
    .action((workspace: string) =>
      cli.runOperation(listInvites, { workspace }, (invites) =>
        formatTable(
          ['ID', 'ROLE', 'USES LEFT', 'ISSUER', 'EXPIRES (UTC)'],
          invites.map((row) => [
            row.id,
            row.role,
            row.uses_left,
            row.issuer ?? 'operator',
            formatUtcMinute(row.expires_at),
          ]),
          `No open invites. Create one with: foyer workspace invite ${workspace}`,
        ),
      ),
    );

  group
    .command('revoke <workspace> <id>')
    .description(revokeInvite.summary)
    .action((workspace: string, id: string) =>
      cli.runOperation(revokeInvite, { workspace, id }, (result) => `Revoked invite ${result.id}.`),
    );
}

export function addWorkspaceCommands(program: Command, cli: CliContext): void {
  const group = program.command('workspace').description('Manage workspaces, their settings, places and invites');
  addLifecycleCommands(group, cli);
  addAccessCommands(group, cli);
}
