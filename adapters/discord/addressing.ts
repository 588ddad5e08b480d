import { isCommand } from '../../core/commands/syntax.ts';
import type { GuildView } from './incoming-text.ts';
import type { Message } from './payloads.ts';

/** The length limits of a message, without and with Nitro. */
const MAX_CONTENT_LENGTHS = [2000, 4000];
/** Discord trims whitespace from the end of a message. */
const LENGTH_TOLERANCE = 4;

/** Whether `message` mentions the bot or its role, or replies to the bot. */
export function addressesBot(message: Message, { botUserId, botRoleId }: GuildView): boolean {
  return (
    message.mentions.some(({ id }) => id === botUserId) ||
    message.mention_roles.some((id) => id === botRoleId) ||
    message.referenced_message?.author.id === botUserId
  );
}

/**
 * Returns whether the bot follows a thread after `message`: true if it addresses the bot, false if it addresses only
 * others, and `undefined` if it changes nothing.
 */
export function getFollowChange(message: Message, guild: GuildView): boolean | undefined {
  if (addressesBot(message, guild)) return true;
  if (isCommand(message.content)) return undefined;
  const { author, mentions, mention_roles, mention_everyone, referenced_message } = message;
  const addressees = [...mentions, referenced_message?.author ?? author];
  const addressesOthers = mention_everyone || mention_roles.length > 0 || addressees.some(({ id }) => id !== author.id);
  return addressesOthers ? false : undefined;
}

export function isAtLengthLimit({ content: { length } }: Message): boolean {
  return MAX_CONTENT_LENGTHS.some((maxLength) => length <= maxLength && length >= maxLength - LENGTH_TOLERANCE);
}
