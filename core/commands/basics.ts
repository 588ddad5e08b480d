import { writeAuditEntry } from '../audit/audit-writer.ts';
import { formatLocalTime } from '../common/clock.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { getPartitionKey } from '../contracts/inbound.ts';
import {
  describeIdentity,
  describeLocale,
  describeRefusalTime,
  HELP_INTRO_TEXT,
  NO_HELD_REPLY_TEXT,
  NO_REFUSAL_TEXT,
} from '../i18n/commands/basics.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { appendErrorHint } from '../i18n/commands/hints.ts';
import { NOTHING_TO_STOP_TEXT, SESSION_RESET_TEXT, STOPPED_TEXT } from '../i18n/conversation.ts';
import { createAccessDeniedError } from '../i18n/errors/general.ts';
import { composeText, joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import { ROLE_NAMES } from '../i18n/roles.ts';
import { assertPermission } from '../identity/authorization.ts';
import { decodeLastRefusal } from '../identity/codecs.ts';
import type { ChatCommand, CommandContext } from './command.ts';

const describeAccessDenial = ({ actor, formatCommand }: CommandContext): LocalizedText =>
  appendErrorHint(createAccessDeniedError(actor.denialReason), formatCommand, actor);

const helpCommand: ChatCommand = {
  name: 'help',
  description: COMMAND_DESCRIPTIONS.help,
  permission: 'none',
  async run(context) {
    const rows: LocalizedText[] = [];
    for (const command of context.listAvailableCommands()) {
      const usage = command.getUsage ? await command.getUsage(context) : command.usage;
      rows.push(
        composeText(
          (localize) =>
            `${context.formatCommand(command.name)}${usage ? ` ${usage}` : ''} – ${localize(command.description)}`,
        ),
      );
    }
    return { phrase: joinLines(context.actor.context ? HELP_INTRO_TEXT : describeAccessDenial(context), ...rows) };
  },
};

const whoamiCommand: ChatCommand = {
  name: 'whoami',
  description: COMMAND_DESCRIPTIONS.whoami,
  permission: 'none',
  async run(context) {
    const { context: identity, userId, workspace } = context.actor;
    if (!identity) return { phrase: joinLines(`ID: ${userId}`, describeAccessDenial(context)) };
    const { displayName: workspaceName } = getWorkspaceSettings(context.dependencies.config, workspace);
    const workspaceLabel = workspaceName === workspace.id ? workspaceName : `${workspace.id} (${workspaceName})`;
    const { displayName, language, timezone } = identity;
    const role = ROLE_NAMES[identity.role];
    // Personal settings are not shown in a group.
    const localeLines = identity.audience.kind === 'direct' && describeLocale(language, timezone);
    // Some platforms show a group's id nowhere, and the operator needs it to bind the group.
    const scopeLine = identity.audience.kind === 'group' && `Place: ${identity.audience.place}`;
    return {
      phrase: joinLines(`ID: ${userId}`, describeIdentity(displayName, workspaceLabel, role), localeLines, scopeLine),
    };
  },
};

const newCommand: ChatCommand = {
  name: 'new',
  description: COMMAND_DESCRIPTIONS.new,
  permission: 'chat',
  async run({ tx, dependencies, actor, requireIdentity }) {
    const { tenant, sessionId, role, audience } = requireIdentity();
    if (audience.kind === 'group') assertPermission(role, 'reset_group');
    await tx.workspace(tenant).history(sessionId).resetWindow();
    if (audience.kind === 'group')
      await tx.workspace(tenant).groupContext.resetSession(sessionId, dependencies.clock.now());
    await writeAuditEntry(tx, dependencies, actor, {
      tenant,
      action: 'session.reset',
      target: sessionId,
      outcome: 'ok',
    });
    return { phrase: SESSION_RESET_TEXT };
  },
};

const stopCommand: ChatCommand = {
  name: 'stop',
  description: COMMAND_DESCRIPTIONS.stop,
  permission: 'chat',
  immediate: true,
  async run({ tx, actor, envelope, worker }) {
    const [turn] = await tx.inbox.lockUserTurns(getPartitionKey(actor.account, envelope.chat), actor.userId);
    if (!turn) return { phrase: NOTHING_TO_STOP_TEXT };
    await worker.cancelTurn(tx, turn);
    return { phrase: STOPPED_TEXT, replaces: turn.preview ?? undefined };
  },
};

const whyCommand: ChatCommand = {
  name: 'why',
  description: COMMAND_DESCRIPTIONS.why,
  permission: 'none',
  private: true,
  async run({ tx, actor, formatCommand }) {
    const stored = await tx.workspace(actor.tenant).activity(actor.userId).getLastRefusal();
    if (!stored) {
      return {
        phrase: NO_REFUSAL_TEXT,
      };
    }
    const lastRefusal = decodeLastRefusal(stored);
    const action = lastRefusal.action.startsWith('/') ? formatCommand(lastRefusal.action.slice(1)) : lastRefusal.action;
    const time = formatLocalTime(lastRefusal.at, actor.context?.timezone ?? 'UTC');
    return { phrase: joinLines(describeRefusalTime(action, time), appendErrorHint(lastRefusal, formatCommand, actor)) };
  },
};

export const BASIC_COMMANDS = [helpCommand, whoamiCommand, newCommand, stopCommand, whyCommand];

/** On platforms with a reply quota, any inbound message releases held replies. This command has no other effect. */
export const moreCommand: ChatCommand = {
  name: 'more',
  description: COMMAND_DESCRIPTIONS.more,
  permission: 'none',
  immediate: true,
  hidden: true,
  async run({ tx, actor, envelope: { chat } }) {
    const unsent = await tx.outbox.listFollowing({ id: 0, account: actor.account, chat_id: chat.id }, 1);
    const [turn] = await tx.inbox.lockUserTurns(getPartitionKey(actor.account, chat), actor.userId);
    return {
      phrase: NO_HELD_REPLY_TEXT,
      // A reply to this command would consume quota that the pending reply needs.
      silent: unsent.length > 0 || turn?.parked_until === null,
    };
  },
};
