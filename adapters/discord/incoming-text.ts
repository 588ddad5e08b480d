import { isCommand } from '../../core/commands/syntax.ts';
import { toFoyerId } from './ids.ts';
import type { MessageContent, User } from './payloads.ts';

/** What the gateway's cache holds about one guild. It resolves no name of another guild. */
export interface GuildView {
  botUserId: string;
  botRoleId?: string;
  getRoleName?(id: string): string | undefined;
  getChannelName?(id: string): string | undefined;
}

const MENTION_PATTERN = /<@[!&]?(\d+)> ?/g;
const TAG_PATTERN =
  /<(?<sigil>@[!&]?|#)(?<id>\d+)>|<a?(?<emoji>:\w+:)\d+>|<(?<command>\/[^<>:]{1,100}):\d+>|<t:(?<seconds>-?\d{1,12})(?::[a-zA-Z])?>/g;

export const getDisplayName = (user: User): string | undefined => user.global_name ?? user.username;

export function replaceMentionsWithUserIds(command: string): string {
  return command.replace(/<@!?(\d+)>/g, (_mention, id) => toFoyerId(id));
}

function formatMention(sigil: string, id: string, message: MessageContent, guild: GuildView): string {
  if (sigil === '@&') return `@${guild.getRoleName?.(id) ?? 'unknown-role'}`;
  if (sigil === '#') {
    const name = message.mention_channels.find((channel) => channel.id === id)?.name ?? guild.getChannelName?.(id);
    return `#${name ?? 'unknown-channel'}`;
  }
  const user = message.mentions.find((candidate) => candidate.id === id);
  return `@${(user && getDisplayName(user)) ?? 'unknown-user'}`;
}

/** Replaces the mention, emoji, command and timestamp tags in `text` with what Discord displays for them. */
export function resolveTags(text: string, message: MessageContent, guild: GuildView): string {
  return text.replace(TAG_PATTERN, (_tag, sigil, id, emoji, command, seconds) => {
    if (sigil) return formatMention(sigil, id, message, guild);
    return emoji ?? command ?? new Date(Number(seconds) * 1000).toISOString().replace('.000', '');
  });
}

function removeBotMentions(content: string, { botUserId, botRoleId }: GuildView): string {
  return content.replace(MENTION_PATTERN, (match, id) => (id === botUserId || id === botRoleId ? '' : match)).trim();
}

export function getMessageText(message: MessageContent, guild: GuildView): string {
  const text = removeBotMentions(message.content, guild);
  return isCommand(text) ? replaceMentionsWithUserIds(text) : resolveTags(text, message, guild);
}
