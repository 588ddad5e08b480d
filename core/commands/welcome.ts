import { getWorkspaceSettings } from '../config/settings.ts';
import { fillTemplate } from '../config/template.ts';
import { toTemplateValues } from '../contracts/identity-context.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { describeWelcome } from '../i18n/commands/welcome.ts';
import { joinLines } from '../i18n/localized-text.ts';
import type { ChatCommand } from './command.ts';

/** Variables can expand a template to many times its own length. */
const MAX_REPLY_LENGTH = 8000;

/** Ignores its arguments, which are a deep link's payload. A program's own `start` command replaces it. */
export const startCommand: ChatCommand = {
  name: 'start',
  description: COMMAND_DESCRIPTIONS.start,
  permission: 'chat',
  hidden: true,
  replaceable: true,
  async run({ dependencies, actor, envelope, formatCommand, requireIdentity }) {
    const { welcomeMessage = '' } = getWorkspaceSettings(dependencies.config, actor.workspace);
    const text = fillTemplate(welcomeMessage, toTemplateValues(requireIdentity()));
    if (!text.trim()) return { phrase: describeWelcome(envelope.chat.direct, formatCommand('help')) };
    return { phrase: joinLines(text.slice(0, MAX_REPLY_LENGTH).toWellFormed()) };
  },
};

/** Answers a bare mention. No program can use its name, so a mention never runs a program's own `start`. */
export const mentionCommand: ChatCommand = { ...startCommand, name: '@', replaceable: false };

export const MENTION_COMMAND_TEXT = `/${mentionCommand.name}`;

/** Returns `message` as `mentionCommand` if it addresses the bot and has no content, and unchanged otherwise. */
export function translateBareMention(message: InboundMessage): InboundMessage {
  const { text, chat, addressed, attachments, descriptions, quote, forward, exchange } = message;
  const isAddressed = !exchange && (chat.direct || addressed === true);
  const hasContent = text.trim() || attachments?.length || descriptions?.length || quote || forward;
  return isAddressed && !hasContent ? { ...message, text: MENTION_COMMAND_TEXT } : message;
}
