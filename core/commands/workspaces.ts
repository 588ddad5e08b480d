import type { Role } from '../contracts/roles.ts';
import { describeBindingAccess } from '../i18n/bindings.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { describeJoinHint, describeWorkspaceHint } from '../i18n/commands/hints.ts';
import {
  describeCreatedWorkspace,
  describeDeletionWarning,
  describeExistingBinding,
  describeNewBinding,
  describeRemovedBinding,
  describeSwitchHint,
  describeWorkspaceDeletion,
  describeWorkspaceSwitch,
  NO_WORKSPACES_TEXT,
  WORKSPACE_LIST_HEADING,
} from '../i18n/commands/workspaces.ts';
import {
  createGroupsOnlyError,
  createOperatorOnlyError,
  createWorkspaceNotFoundError,
} from '../i18n/errors/general.ts';
import { composeText, joinLines } from '../i18n/localized-text.ts';
import { ROLE_NAMES } from '../i18n/roles.ts';
import { assertPermission, evaluateAccess } from '../identity/authorization.ts';
import { bindWorkspace, unbindWorkspace } from '../operations/bindings.ts';
import { joinWorkspace } from '../operations/invites.ts';
import {
  createWorkspace,
  deleteWorkspace,
  findCreationRefusal,
  listWorkspaces,
  switchWorkspace,
} from '../operations/workspaces.ts';
import type { ChatCommand, CommandContext, CommandResult } from './command.ts';
import { requestConfirmation } from './confirmation.ts';
import { confirmAfterPurge } from './purge-reply.ts';

interface WorkspaceEntry {
  workspace_id: string;
  display_name: string;
}

const formatWorkspaceLabel = ({ workspace_id: id, display_name: name }: WorkspaceEntry): string =>
  name === id ? id : `${id} (${name})`;

const buildSwitchResult = (entry: WorkspaceEntry & { role: Role }): CommandResult => ({
  phrase: describeWorkspaceSwitch(formatWorkspaceLabel(entry), ROLE_NAMES[entry.role]),
  workspaceChanged: true,
});

async function runListSubcommand({ actor, executeOperation, formatCommand }: CommandContext): Promise<CommandResult> {
  const entries = await executeOperation(listWorkspaces, { user: actor.userId });
  if (entries.length === 0) {
    return { phrase: joinLines(NO_WORKSPACES_TEXT, describeJoinHint(formatCommand)) };
  }
  const rows = entries.map((entry) => {
    const bullet = entry.workspace_id === actor.context?.workspaceId ? '▸' : '•';
    return composeText(
      (localize) => `${bullet} ${formatWorkspaceLabel(entry)} – ${localize(ROLE_NAMES[entry.role ?? 'guest'])}`,
    );
  });
  return {
    phrase: joinLines(
      WORKSPACE_LIST_HEADING,
      ...rows,
      !actor.workspaceRestricted && describeSwitchHint(`${formatCommand('workspace')} switch NAME`),
    ),
  };
}

async function runCreateSubcommand(
  { actor, executeOperation, formatCommand }: CommandContext,
  id: string,
): Promise<CommandResult> {
  await executeOperation(createWorkspace, { id, user: actor.userId });
  return {
    phrase: describeCreatedWorkspace(id, `${formatCommand('workspace')} switch ${id}`),
  };
}

async function runDeleteSubcommand(context: CommandContext, requestedId: string | undefined): Promise<CommandResult> {
  const { workspace: id, actor } = context;
  // An argument that names another workspace must not delete the current one.
  if (requestedId !== undefined && requestedId !== id) throw createWorkspaceNotFoundError();
  if (!context.confirmed) {
    assertPermission(context.requireIdentity().role, 'manage_workspace');
    if (actor.workspace.origin === 'operator') throw createOperatorOnlyError();
    return requestConfirmation(context, `/workspace delete ${id}`, describeDeletionWarning(id));
  }
  await context.executeOperation(deleteWorkspace, { workspace: id });
  const confirmation = joinLines(describeWorkspaceDeletion(id), describeWorkspaceHint(context.formatCommand));
  return confirmAfterPurge(context, { tenant: actor.tenant }, confirmation);
}

const workspaceCommand: ChatCommand = {
  name: 'workspace',
  usage: '[switch NAME | create NAME | delete]',
  async getUsage({ tx, dependencies, actor }) {
    const isOwner =
      evaluateAccess({ subject: { role: actor.context?.role }, action: 'manage_workspace' }).effect === 'allow';
    const forms = [
      !actor.workspaceRestricted && 'switch NAME',
      !(await findCreationRefusal(tx, dependencies, actor)) && 'create NAME',
      isOwner && actor.workspace.origin === 'chat' && 'delete',
    ].filter(Boolean);
    return forms.length > 0 ? `[${forms.join(' | ')}]` : undefined;
  },
  description: COMMAND_DESCRIPTIONS.workspace,
  permission: 'none',
  private: true,
  immediate: true,
  async run(context) {
    // Mobile keyboards capitalize words, and workspace ids are lowercase.
    const [subcommand = 'list', id, ...extraWords] = context.words.map((word) => word.toLowerCase());
    if (subcommand === 'list') return runListSubcommand(context);
    if (extraWords.length > 0) return context.throwUsageError();
    if (subcommand === 'delete') return runDeleteSubcommand(context, id);
    if (subcommand === 'create' && id) return runCreateSubcommand(context, id);
    if (subcommand !== 'switch' || !id) return context.throwUsageError();
    return buildSwitchResult(await context.executeOperation(switchWorkspace, { user: context.actor.userId, id }));
  },
};

const joinCommand: ChatCommand = {
  name: 'join',
  usage: 'CODE',
  description: COMMAND_DESCRIPTIONS.join,
  permission: 'none',
  private: true,
  immediate: true,
  run: async ({ actor, words, executeOperation, throwUsageError }) =>
    buildSwitchResult(
      await executeOperation(joinWorkspace, { user: actor.userId, code: words[0] ?? throwUsageError() }),
    ),
};

function requireGroupScopeId({ actor }: CommandContext): string {
  if (actor.audience.kind !== 'group') throw createGroupsOnlyError();
  return actor.audience.place;
}

const bindCommand: ChatCommand = {
  name: 'bind',
  usage: 'WORKSPACE [member|guest|invite]',
  description: COMMAND_DESCRIPTIONS.bind,
  permission: 'manage_workspace',
  authorizedByOperation: true,
  needsChatAdmin: true,
  async run(context) {
    const [requestedId, first_contact] = context.words;
    const scopeId = requireGroupScopeId(context);
    const binding = await context.executeOperation(bindWorkspace, {
      workspace: requestedId?.toLowerCase() ?? context.throwUsageError(),
      place: scopeId,
      first_contact,
    });
    const { workspace_id: id } = binding;
    const heading = binding.already_bound ? describeExistingBinding(id) : describeNewBinding(id);
    return { phrase: joinLines(heading, describeBindingAccess(binding)) };
  },
};

const unbindCommand: ChatCommand = {
  name: 'unbind',
  description: COMMAND_DESCRIPTIONS.unbind,
  permission: 'manage_workspace',
  async run(context) {
    const { workspace: id } = context;
    await context.executeOperation(unbindWorkspace, { workspace: id, place: requireGroupScopeId(context) });
    return {
      phrase: describeRemovedBinding(id),
    };
  },
};

export const WORKSPACE_COMMANDS = [workspaceCommand, joinCommand, bindCommand, unbindCommand];
