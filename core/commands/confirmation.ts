import { createRandomId } from '../common/ids.ts';
import {
  CANCEL_LABEL,
  CONFIRM_LABEL,
  CONFIRMATION_CANCELLED_TEXT,
  describeConfirmationPrompt,
} from '../i18n/commands/basics.ts';
import { createNotFoundError } from '../i18n/errors/general.ts';
import { joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import type { ChatCommand, CommandContext, CommandResult } from './command.ts';

const CONFIRMATION_TIMEOUT_MINUTES = 5;

/** Stores `command` and asks for confirmation. Only the same user, on the same account and workspace, can confirm. */
export async function requestConfirmation(
  context: CommandContext,
  command: string,
  question: LocalizedText,
): Promise<CommandResult> {
  const { tx, dependencies, actor, formatCommand } = context;
  const id = createRandomId(6);
  const expiresAt = dependencies.clock.now() + CONFIRMATION_TIMEOUT_MINUTES * 60_000;
  await tx
    .workspace(actor.tenant)
    .confirmations(actor.userId)
    .create({ id, account: actor.account }, command, expiresAt);
  const confirmCommand = `${formatCommand('confirm')} ${id}`;
  return {
    phrase: joinLines(question, describeConfirmationPrompt(confirmCommand, CONFIRMATION_TIMEOUT_MINUTES)),
    buttons: [
      { label: CONFIRM_LABEL, command: `/confirm ${id}` },
      { label: CANCEL_LABEL, command: `/cancel ${id}` },
    ],
    // The confirmation must come from this chat, since another chat may route to another workspace.
    private: false,
  };
}

async function consumeConfirmation({
  tx,
  dependencies,
  actor,
  words,
  throwUsageError,
}: CommandContext): Promise<string> {
  const key = { id: (words[0] ?? throwUsageError()).toLowerCase(), account: actor.account };
  const command = await tx.workspace(actor.tenant).confirmations(actor.userId).consume(key, dependencies.clock.now());
  if (command === undefined) throw createNotFoundError();
  return command;
}

const SHARED_OPTIONS = { usage: 'ID', permission: 'none', hidden: true, usesExternalIo: true } as const;

export const CONFIRMATION_COMMANDS: ChatCommand[] = [
  {
    ...SHARED_OPTIONS,
    name: 'confirm',
    description: CONFIRM_LABEL,
    run: async (context) => context.runConfirmed(await consumeConfirmation(context)),
  },
  {
    ...SHARED_OPTIONS,
    name: 'cancel',
    description: CANCEL_LABEL,
    async run(context) {
      await consumeConfirmation(context);
      return {
        phrase: CONFIRMATION_CANCELLED_TEXT,
      };
    },
  },
];
