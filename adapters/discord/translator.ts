import { ChannelType, InteractionContextType, MessageType } from 'discord.js';
import { isCommand } from '../../core/commands/syntax.ts';
import type { Chat, ContextMessage, InboundMessage, Person, Quote } from '../../core/contracts/inbound.ts';
import { addressesBot, isAtLengthLimit } from './addressing.ts';
import { describeContent } from './descriptions.ts';
import { getAttachments } from './files.ts';
import { getScopeIds, getSnowflakeTime, toFoyerId } from './ids.ts';
import {
  type GuildView,
  getDisplayName,
  getMessageText,
  replaceMentionsWithUserIds,
  resolveTags,
} from './incoming-text.ts';
import { getReplyToken } from './interactions.ts';
import type { Channel, Interaction, Message, PostedMessage, User } from './payloads.ts';

const UNREADABLE_DESCRIPTION = 'a message that cannot be read';
const USER_MESSAGE_TYPES = [MessageType.Default, MessageType.Reply, MessageType.Call];
const CONTEXT_MESSAGE_TYPES = [
  ...USER_MESSAGE_TYPES,
  MessageType.ChatInputCommand,
  MessageType.ContextMenuCommand,
  MessageType.PollResult,
];
const THREAD_TYPES = [ChannelType.AnnouncementThread, ChannelType.PublicThread, ChannelType.PrivateThread];

export const isThread = (channelType: number): boolean => THREAD_TYPES.includes(channelType);

/** Excludes webhooks, whose author id is shared by every sender that uses the webhook. */
function isFromPerson({ author, webhook_id }: Pick<Message, 'author' | 'webhook_id'>): boolean {
  return !(webhook_id || author.bot || author.system);
}

/** Excludes bot, webhook and system messages, such as "pinned a message". */
export function isUserMessage(message: Message): boolean {
  return isFromPerson(message) && USER_MESSAGE_TYPES.includes(message.type);
}

/** Returns `undefined` for a group DM, which is neither a direct chat nor part of a guild. */
export function toChat({ id, type, guild_id, parent_id }: Channel): Chat | undefined {
  if (!guild_id) return type === ChannelType.DM ? { id, direct: true, places: [] } : undefined;
  // The parent of a non-thread channel is a category, which is not a bindable scope.
  return {
    id,
    direct: false,
    places: getScopeIds(guild_id, id, isThread(type) ? (parent_id ?? undefined) : undefined),
  };
}

function toPerson(user: User, language?: string): Person {
  return { kind: 'person', id: toFoyerId(user.id), name: getDisplayName(user), handle: user.username, language };
}

type TranslatedContent = Pick<InboundMessage, 'text' | 'descriptions' | 'attachments' | 'forward'>;

/** Returns `undefined` if `message` has no known content, as when Discord withholds it for lack of the intent. */
function translateContent(message: PostedMessage, guild: GuildView): TranslatedContent | undefined {
  const snapshots = message.message_snapshots.map((snapshot) => snapshot.message);
  const contents = [message, ...snapshots];
  const descriptions = contents.flatMap((content) =>
    describeContent(content).map((description) => resolveTags(description, content, guild)),
  );
  const attachments = getAttachments(message);
  if (!attachments && descriptions.length === 0 && !contents.some(({ content }) => content)) return undefined;
  const texts = [getMessageText(message, guild), ...snapshots.map((item) => resolveTags(item.content, item, guild))];
  // Discord omits the author of a forwarded message.
  const channelName = guild.getChannelName?.(message.message_reference?.channel_id ?? '');
  return {
    text: texts.filter(Boolean).join('\n'),
    descriptions: descriptions.length > 0 ? descriptions : undefined,
    attachments,
    forward: snapshots.length > 0 ? { origin: channelName && `#${channelName}` } : undefined,
  };
}

function toQuote({ type, referenced_message: quoted }: Message, guild: GuildView): Quote | undefined {
  const unreadable: TranslatedContent = { text: '', descriptions: [UNREADABLE_DESCRIPTION] };
  if (!quoted) return type === MessageType.Reply ? unreadable : undefined;
  const { forward, ...content } = translateContent(quoted, guild) ?? unreadable;
  const name = getDisplayName(quoted.author);
  return {
    ...content,
    name: forward ? `an unknown author, forwarded by ${name}` : name,
    userId: isFromPerson(quoted) ? toFoyerId(quoted.author.id) : undefined,
  };
}

export function translateMessage(message: Message, chat: Chat, guild: GuildView): InboundMessage {
  const content = translateContent(message, guild) ?? { text: '', descriptions: [UNREADABLE_DESCRIPTION] };
  const isAddressed = chat.direct || addressesBot(message, guild);
  const bareCommand = !isAddressed && !content.forward && isCommand(content.text);
  return {
    type: 'message',
    key: message.id,
    messageId: message.id,
    sender: toPerson(message.author),
    chat,
    ...content,
    sentAt: getSnowflakeTime(message.id),
    addressed: isAddressed || bareCommand,
    bareCommand: bareCommand || undefined,
    quote: toQuote(message, guild),
    mayContinue: isAtLengthLimit(message) || undefined,
  };
}

/** Returns `undefined` for a system notice, and for a message whose content Discord withholds. */
export function translateContextMessage(message: Message, guild: GuildView): ContextMessage | undefined {
  // A thread starts with a placeholder that refers to its starter message in the parent channel.
  const isStarter = message.type === MessageType.ThreadStarterMessage;
  const source = isStarter ? message.referenced_message : CONTEXT_MESSAGE_TYPES.includes(message.type) && message;
  const content = source && translateContent(source, guild);
  if (!source || !content) return undefined;
  const { id = message.id, author } = source;
  return {
    ...content,
    messageId: id,
    sender: isFromPerson(source) ? toPerson(author) : { kind: source.webhook_id ? 'webhook' : 'bot' },
    writerName: getDisplayName(author),
    isOwn: author.id === guild.botUserId,
    sentAt: getSnowflakeTime(id),
  };
}

/** Translates a slash command or a button press into the equivalent text command. */
export function translateInteraction(interaction: Interaction): InboundMessage | undefined {
  const { id, data, guild_id, context } = interaction;
  const user = interaction.member?.user ?? interaction.user;
  const chat = toChat({ ...interaction.channel, guild_id });
  const command = data.name ? [`/${data.name}`, ...data.options.map(({ value }) => value)].join(' ') : data.custom_id;
  // `PrivateChannel` is a DM between users, of which the bot is not a member.
  if (!user || !chat || !command?.startsWith('/') || context === InteractionContextType.PrivateChannel)
    return undefined;
  return {
    type: 'message',
    key: `interaction:${id}`,
    sender: toPerson(user, interaction.locale),
    chat,
    text: replaceMentionsWithUserIds(command),
    sentAt: getSnowflakeTime(id),
    addressed: true,
    token: getReplyToken(interaction),
  };
}
