import { formatLocalTime } from '../common/clock.ts';
import { findUserIdProblem, parseChannel } from '../contracts/ids.ts';
import { getCommandFormatter } from '../delivery/account.ts';
import { EMPTY_LIST_TEXT } from '../i18n/commands/basics.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { describeInviteHint } from '../i18n/commands/hints.ts';
import {
  describeHandleMatch,
  describeNewInvite,
  describeNonMemberRemoval,
  describeOpenInvite,
  describeReadmission,
  describeRemoval,
  describeRevokedInvite,
  describeRevokeHint,
  describeRoleAssignment,
} from '../i18n/commands/members.ts';
import { createUnresolvedUserError } from '../i18n/errors/members.ts';
import { composeText, joinLines } from '../i18n/localized-text.ts';
import { ROLE_NAMES } from '../i18n/roles.ts';
import { buildProfile } from '../identity/profile.ts';
import { createInvite, listInvites, revokeInvite } from '../operations/invites.ts';
import { assignMember, removeMember } from '../operations/members.ts';
import { listProfiles } from '../operations/profiles.ts';
import type { ChatCommand, CommandContext, CommandResult } from './command.ts';
import { requestConfirmation } from './confirmation.ts';
import { renderPage } from './pagination.ts';

/**
 * Runs `action` for the user identified by id, mention or quoted message. A `@handle` can be reassigned unnoticed, so
 * the Admin must first confirm the id that it resolves to.
 */
async function withTargetUser(
  context: CommandContext,
  userArgument: string | undefined,
  buildCommand: (userId: string) => string,
  action: (userId: string) => Promise<CommandResult>,
): Promise<CommandResult> {
  if (userArgument === undefined) {
    const quotedUserId = context.envelope.quote?.userId;
    if (!quotedUserId) throw createUnresolvedUserError();
    return action(quotedUserId);
  }
  if (/^\d+$/.test(userArgument)) return action(`${context.actor.channel}:${userArgument}`);
  if (!userArgument.startsWith('@')) {
    // A word that is neither a platform id nor a service user's id is a display name, which is not unique.
    if (!parseChannel(userArgument) && findUserIdProblem(userArgument)) throw createUnresolvedUserError();
    return action(userArgument);
  }
  const { members } = context.tx.workspace(context.actor.tenant);
  const matchingIds = await members.listIdsByHandle(userArgument.slice(1).toLowerCase());
  const [userId, otherUserId] = matchingIds.filter((id) => id.startsWith(`${context.actor.channel}:`));
  if (!userId || otherUserId) throw createUnresolvedUserError();
  const userLabel = `${buildProfile(userId, (await members.find(userId)) ?? {}).display_name} (${userId})`;
  return requestConfirmation(context, buildCommand(userId), describeHandleMatch(userArgument, userLabel));
}

const usersCommand: ChatCommand = {
  name: 'users',
  usesExternalIo: true,
  usage: '[PAGE]',
  description: COMMAND_DESCRIPTIONS.users,
  permission: 'manage_users',
  private: true,
  run: (context) =>
    renderPage(
      context,
      'users',
      (page) => context.executeOperation(listProfiles, { workspace: context.workspace, ...page }),
      ({ user_id, role, display_name }) =>
        composeText(
          (localize) =>
            `${user_id} – ${localize(ROLE_NAMES[role ?? 'guest'])}${display_name === user_id ? '' : ` – ${display_name}`}`,
        ),
    ),
};

const assignCommand: ChatCommand = {
  name: 'assign',
  usage: 'USER owner|admin|member|guest',
  description: COMMAND_DESCRIPTIONS.assign,
  permission: 'manage_users',
  run(context) {
    const { words, workspace } = context;
    const minWordCount = context.envelope.quote ? 1 : 2;
    const requestedRole =
      (words.length >= minWordCount && words.length <= 2 && words.at(-1)) || context.throwUsageError();
    return withTargetUser(
      context,
      words.at(-2),
      (user) => `/assign ${user} ${requestedRole}`,
      async (user) => {
        const result = await context.executeOperation(assignMember, { workspace, user, role: requestedRole });
        const role = ROLE_NAMES[result.role];
        return {
          phrase: joinLines(result.readmitted && describeReadmission(user), describeRoleAssignment(user, role)),
        };
      },
    );
  },
};

const removeCommand: ChatCommand = {
  name: 'remove',
  usage: 'USER',
  description: COMMAND_DESCRIPTIONS.remove,
  permission: 'manage_users',
  run: (context) =>
    withTargetUser(
      context,
      context.words.length > 1 ? context.throwUsageError() : context.words[0],
      (user) => `/remove ${user}`,
      async (user) => {
        const { was_member } = await context.executeOperation(removeMember, { workspace: context.workspace, user });
        const undoCommand = `${context.formatCommand('assign')} ${user} member`;
        return {
          phrase: was_member ? describeRemoval(user, undoCommand) : describeNonMemberRemoval(user, undoCommand),
        };
      },
    ),
};

const inviteCommand: ChatCommand = {
  name: 'invite',
  usage: '[ROLE] [USES]',
  description: COMMAND_DESCRIPTIONS.invite,
  permission: 'manage_users',
  private: true,
  async run({ words, workspace, account, executeOperation, requireIdentity, throwUsageError }) {
    const counts = words.filter((word) => /^\d+$/.test(word));
    const roles = words.filter((word) => !counts.includes(word));
    if (counts.length > 1 || roles.length > 1) return throwUsageError();
    const invite = await executeOperation(createInvite, { workspace, role: roles[0], uses: Number(counts[0] ?? 1) });
    const expiry = formatLocalTime(invite.expires_at ?? 0, requireIdentity().timezone);
    return {
      phrase: joinLines(
        describeNewInvite(invite, workspace, expiry),
        `${getCommandFormatter(account, true)('join')} ${invite.code}`,
        account.adapter.inviteLink?.(invite.code),
      ),
    };
  },
};

const invitesCommand: ChatCommand = {
  name: 'invites',
  description: COMMAND_DESCRIPTIONS.invites,
  permission: 'manage_users',
  private: true,
  async run({ workspace, executeOperation, requireIdentity, formatCommand }) {
    const rows = (await executeOperation(listInvites, { workspace })).map((invite) => {
      const expiry = formatLocalTime(invite.expires_at ?? 0, requireIdentity().timezone);
      return describeOpenInvite(invite, expiry);
    });
    const revokeCommand = `${formatCommand('revoke')} ID`;
    return {
      phrase:
        rows.length > 0
          ? joinLines(...rows, describeRevokeHint(revokeCommand))
          : joinLines(EMPTY_LIST_TEXT, describeInviteHint(formatCommand)),
    };
  },
};

const revokeCommand: ChatCommand = {
  name: 'revoke',
  usage: 'ID',
  description: COMMAND_DESCRIPTIONS.revoke,
  permission: 'manage_users',
  async run({ words, workspace, executeOperation, throwUsageError }) {
    const { id } = await executeOperation(revokeInvite, { workspace, id: words[0] ?? throwUsageError() });
    return { phrase: describeRevokedInvite(id) };
  },
};

export const MEMBER_COMMANDS = [
  usersCommand,
  assignCommand,
  removeCommand,
  inviteCommand,
  invitesCommand,
  revokeCommand,
];
