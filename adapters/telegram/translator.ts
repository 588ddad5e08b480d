import { isCommand } from '../../core/commands/syntax.ts';
import type {
  Chat,
  InboundEvent,
  InboundMessage,
  MessageEditedEvent,
  Quote,
  Sender,
} from '../../core/contracts/inbound.ts';
import { expandEntities, readContent, type VisibleContent } from './content.ts';
import { describeReplyTarget } from './descriptions.ts';
import { createChatMovedEvent, formatDirectMessagesThreadId, toFoyerId } from './ids.ts';
import { formatFullName, formatOriginName } from './names.ts';
import type { CallbackQuery, ChatFields, Message, MessageContent } from './payloads.ts';

export interface BotIdentity {
  id: number;
  username: string;
}

const COMMAND_PATTERN = /^\/(\w+)(?:@(\w+))?(?=\s|$)/;
/** `/start` with a deep link's payload that has the form of an invite code. */
const INVITE_START_PATTERN = /^\/start\s+(?=[\da-hjkmnp-tv-z]{20}$)/i;
/** Clients split a longer text into messages of 4,096 characters, or slightly fewer to end at a word. */
const MIN_SPLIT_LENGTH = 4000;
/** Telegram's own notices in a direct chat, which nobody wrote and which expect no reply. */
const NOTICE_FIELDS = [
  'pinned_message',
  'message_auto_delete_timer_changed',
  'chat_background_set',
  'write_access_allowed',
  'connected_website',
  'proximity_alert_triggered',
  'paid_message_price_changed',
  'forum_topic_created',
  'forum_topic_edited',
  'forum_topic_closed',
  'forum_topic_reopened',
];

/** Translates one bot's updates into inbound events. Its methods return `undefined` if there is nothing to store. */
export class TelegramTranslator {
  readonly #bot: BotIdentity;
  readonly #botMentionPattern: RegExp;

  constructor(bot: BotIdentity) {
    this.#bot = bot;
    this.#botMentionPattern = new RegExp(`(?<![\\w/])@${bot.username.replace(/\W/g, '\\$&')}(?!\\w)[,:]? ?`, 'gi');
  }

  translateMessage(message: Message): InboundEvent | undefined {
    const chatId = message.chat.id;
    if (message.migrate_to_chat_id) return createChatMovedEvent(chatId, message.migrate_to_chat_id);
    if (message.migrate_from_chat_id) return createChatMovedEvent(message.migrate_from_chat_id, chatId);
    return this.#translateContent(message);
  }

  translateEdit(editedMessage: Message): MessageEditedEvent | undefined {
    // A live location is edited every few seconds.
    const message = editedMessage.location ? undefined : this.#translateContent(editedMessage);
    return message && { type: 'edited', message };
  }

  #translateContent(message: Message): InboundMessage | undefined {
    const chat = toChat(message);
    const content = chat && readMessageContent(message, chat);
    if (!chat || !content) return undefined;
    const { forward_origin: origin, via_bot: inlineBot } = message;
    let text = content.text.replace(this.#botMentionPattern, '');
    const mentioned = text !== content.text;
    text = text.trim();
    // A forwarded or inline-bot command is quoted, so that it does not run with the sender's role.
    if (text.startsWith('/') && (origin || inlineBot)) text = `> ${text}`;

    const command = COMMAND_PATTERN.exec(text);
    const recipient = command?.[2]?.toLowerCase();
    if (recipient && recipient !== this.#bot.username.toLowerCase() && !chat.direct) return undefined;
    if (command) {
      const commandText = expandEntities(message, { replacesMentions: true }) || text;
      text = normalizeCommand(commandText.replace(this.#botMentionPattern, '').trim());
    }

    const repliesToBot = getRepliedMessage(message)?.from?.id === this.#bot.id;
    const addressesBot = chat.direct || mentioned || repliesToBot || recipient !== undefined;
    const bareCommand = !addressesBot && isCommand(text);
    return {
      type: 'message',
      key: `${this.#bot.id}:${chat.id}:${message.message_id}`,
      sender: toSender(message),
      chat,
      messageId: String(message.message_id),
      text,
      sentAt: message.date * 1000,
      // A linked channel's post is only context.
      addressed: (addressesBot || bareCommand) && !message.is_automatic_forward,
      bareCommand: bareCommand || undefined,
      quote: toQuote(message),
      attachments: omitIfEmpty(content.attachments),
      descriptions: omitIfEmpty(content.descriptions),
      forward: origin && { origin: formatOriginName(origin) },
      mayContinue: (message.text?.length ?? 0) >= MIN_SPLIT_LENGTH || undefined,
      albumId: message.media_group_id,
    };
  }

  /** A client can forge `data`. That is safe, because it is treated as text typed by the same user. */
  translateCallbackQuery(query: CallbackQuery, now: number): InboundMessage | undefined {
    const chat = query.message && toChat(query.message);
    if (!chat || !query.data?.startsWith('/')) return undefined;
    return {
      type: 'message',
      key: `${this.#bot.id}:press:${query.id}`,
      sender: toSender(query),
      chat,
      text: query.data,
      sentAt: now,
      addressed: true,
    };
  }
}

/** Returns `undefined` for a channel's direct message without a topic: its subscriber is unknown, and no reply can be sent. */
function toChat({
  chat,
  is_topic_message,
  message_thread_id,
  direct_messages_topic: topic,
}: ChatFields): Chat | undefined {
  if (chat.is_direct_messages && !topic) return undefined;
  // A channel's direct messages are not `direct`: the channel's administrators read them too.
  const direct = chat.type === 'private';
  // Ordinary chains of replies carry a thread id too.
  const forumThreadId = is_topic_message ? message_thread_id?.toString() : undefined;
  return {
    id: String(chat.id),
    threadId: topic ? formatDirectMessagesThreadId(topic.topic_id) : forumThreadId,
    direct,
    places: direct ? [] : [toFoyerId(chat.id)],
  };
}

/** With `sender_chat`, `from` is a placeholder account shared by unrelated senders. */
function toSender({ from, sender_chat }: Pick<MessageContent, 'from' | 'sender_chat'>): Sender {
  if (sender_chat || !from) return { kind: 'chat' };
  if (from.is_bot) return { kind: 'bot' };
  return {
    kind: 'person',
    id: toFoyerId(from.id),
    name: formatFullName(from),
    language: from.language_code,
    handle: from.username,
  };
}

/** In a forum, a message that replies to nothing is delivered as a reply to its topic's first message. */
function getRepliedMessage({ reply_to_message: repliedMessage }: Message): MessageContent | undefined {
  return repliedMessage?.forum_topic_created ? undefined : repliedMessage;
}

function omitIfEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** Returns undefined for a service message. In a direct chat, a message of an unknown kind is described as such. */
function readMessageContent(message: Message, chat: Chat): VisibleContent | undefined {
  const content = readContent(message);
  const { text, attachments, descriptions } = content;
  if (!text && attachments.length === 0 && descriptions.length === 0) {
    if (!chat.direct || NOTICE_FIELDS.some((field) => field in message)) return undefined;
    descriptions.push('a message of a kind that cannot be read');
  }
  if (message.via_bot) descriptions.push(`content from the inline bot @${message.via_bot.username}`);
  return content;
}

function toQuote(message: Message): Quote | undefined {
  if (message.reply_to_story) return { text: '', descriptions: ['a story, which cannot be read'] };
  const { external_reply: externalReply, quote: selection } = message;
  const repliedMessage = externalReply ? undefined : getRepliedMessage(message);
  const original = externalReply ?? repliedMessage;
  if (!original) return undefined;
  const { text, attachments, descriptions } = readContent(original);
  const origin = repliedMessage?.forward_origin;
  if (origin) descriptions.push(`content forwarded from ${formatOriginName(origin) ?? 'an unknown sender'}`);
  descriptions.push(...describeReplyTarget(message));
  return {
    text: selection ? expandEntities(selection) : text,
    // An external reply's author gets no `userId`, so that commands act only on the writers of this chat.
    ...(externalReply ? { name: formatOriginName(externalReply.origin) } : repliedMessage && getAuthor(repliedMessage)),
    attachments: omitIfEmpty(attachments),
    descriptions: omitIfEmpty(descriptions),
  };
}

function getAuthor(message: MessageContent): Pick<Quote, 'name' | 'userId'> {
  const author = toSender(message);
  return {
    name: message.sender_chat ? message.sender_chat.title : message.from && formatFullName(message.from),
    userId: author.kind === 'person' ? author.id : undefined,
  };
}

/** Removes the `@bot` suffix, and turns the `/start` of an invite link into `/join`. */
function normalizeCommand(text: string): string {
  return text.replace(COMMAND_PATTERN, '/$1').replace(INVITE_START_PATTERN, '/join ');
}
