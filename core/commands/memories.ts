import { hash } from 'node:crypto';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import { formatLocalTime } from '../common/clock.ts';
import { truncateUtf8 } from '../common/strings.ts';
import { EMPTY_LIST_TEXT } from '../i18n/commands/basics.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import {
  describeAssumedTimezone,
  describeCancelHint,
  describeStoredMemory,
  MEMORY_FORGOTTEN_TEXT,
  REMINDER_CANCELLED_TEXT,
} from '../i18n/commands/personal.ts';
import { createNotFoundError } from '../i18n/errors/general.ts';
import { createMemoryNotConfiguredError } from '../i18n/errors/memory.ts';
import { composeText, joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import { assertPermission } from '../identity/authorization.ts';
import { isMemoryUrlMissing, type TransactionRunner } from '../memory/memory-location.ts';
import { createScopedResources, type ScopedResources } from '../tools/scoped-resources.ts';
import type { ChatCommand, CommandContext } from './command.ts';
import { renderPage } from './pagination.ts';

const MAX_LISTED_VALUE_BYTES = 300;

function createCallerResources(
  { tx, dependencies, actor, envelope, requireIdentity }: CommandContext,
  mainStore: TransactionRunner = (_access, work) => tx.runInSavepoint(() => work(tx)),
): ScopedResources {
  return createScopedResources(dependencies, mainStore, {
    workspace: actor.workspace,
    context: requireIdentity(),
    envelope,
  });
}

function getMemories(context: CommandContext): ScopedResources['memories'] {
  if (isMemoryUrlMissing(context.dependencies.config, context.actor.workspace)) throw createMemoryNotConfiguredError();
  return createCallerResources(context).memories;
}

/** The audit row has no target, because memory keys contain user text. */
function auditAction({ tx, dependencies, actor }: CommandContext, action: string): Promise<void> {
  return writeAuditEntry(tx, dependencies, actor, { tenant: actor.tenant, action, outcome: 'ok' });
}

/** The first three words of `note` and a hash of all of it, so that notes with the same prefix get different keys. */
function buildMemoryKey(note: string): string {
  const words = note.match(/[\p{L}\p{N}\p{M}]{1,12}/gu)?.slice(0, 3) ?? [];
  return [...words, hash('sha256', note).slice(0, 6)].join('-');
}

const rememberCommand: ChatCommand = {
  name: 'remember',
  usage: 'TEXT',
  description: COMMAND_DESCRIPTIONS.remember,
  permission: 'store_memories',
  usesExternalIo: true,
  async run(context) {
    const note = context.args || context.throwUsageError();
    const key = await getMemories(context).store(buildMemoryKey(note), note, context.dependencies.clock.now());
    await auditAction(context, 'memory.store');
    const undoCommand = `${context.formatCommand('forget')} ${key}`;
    return {
      phrase: describeStoredMemory(context.envelope.chat.direct, undoCommand),
    };
  },
};

const memoriesCommand: ChatCommand = {
  name: 'memories',
  usage: '[PAGE]',
  description: COMMAND_DESCRIPTIONS.memories,
  permission: 'store_memories',
  usesExternalIo: true,
  private: true,
  run: (context) =>
    renderPage(
      context,
      'memories',
      async ({ page, limit }) => {
        const rows = await getMemories(context).list({ limit: limit + 1, offset: (page - 1) * limit });
        return { rows: rows.slice(0, limit), more: rows.length > limit };
      },
      ({ key, value }) => `${key}: ${truncateUtf8(value, MAX_LISTED_VALUE_BYTES)}`,
    ),
};

const forgetCommand: ChatCommand = {
  name: 'forget',
  usage: 'KEY',
  description: COMMAND_DESCRIPTIONS.forget,
  permission: 'store_memories',
  usesExternalIo: true,
  async run(context) {
    if (!(await getMemories(context).forget(context.args || context.throwUsageError()))) throw createNotFoundError();
    await auditAction(context, 'memory.forget');
    return { phrase: MEMORY_FORGOTTEN_TEXT };
  },
};

async function describeReminders(context: CommandContext): Promise<LocalizedText> {
  const { tx, dependencies, formatCommand } = context;
  const { timezone, isTimezoneAssumed, role } = context.requireIdentity();
  // Listing loads modules and yields to the event loop, which a transaction must not do.
  const rows = await tx.runOutsideTransaction('reminders', async () => {
    const { describeSchedule } = await import('../i18n/schedule.ts');
    const { reminders } = createCallerResources(context, (access, work) => dependencies.store[access](work));
    return (await reminders.list()).map(({ id, dueAt, cron, text }) => {
      const schedule = cron && describeSchedule(cron);
      return composeText((localize) =>
        [id, formatLocalTime(dueAt, timezone), schedule && localize(schedule), text].filter(Boolean).join(' · '),
      );
    });
  });
  if (rows.length === 0) {
    assertPermission(role, 'store_memories');
    return EMPTY_LIST_TEXT;
  }
  return joinLines(
    ...rows,
    isTimezoneAssumed && describeAssumedTimezone(timezone, `${formatCommand('set')} timezone`),
    describeCancelHint(`${formatCommand('reminders')} cancel ID`),
  );
}

const remindersCommand: ChatCommand = {
  name: 'reminders',
  usage: '[cancel ID]',
  usesExternalIo: (args) => args === '',
  description: COMMAND_DESCRIPTIONS.reminders,
  // A user demoted to Guest must still be able to cancel their reminders.
  permission: 'chat',
  listingPermission: 'store_memories',
  private: true,
  async run(context) {
    const [subcommand, id] = context.words;
    if (subcommand === undefined) return { phrase: await describeReminders(context) };
    if (subcommand.toLowerCase() !== 'cancel' || !id) return context.throwUsageError();
    if (!(await createCallerResources(context).reminders.cancel(id))) throw createNotFoundError();
    await auditAction(context, 'reminder.cancel');
    return { phrase: REMINDER_CANCELLED_TEXT };
  },
};

export const MEMORY_COMMANDS = [rememberCommand, memoriesCommand, forgetCommand, remindersCommand];
