import { z } from 'zod';
import type { Chat, InboundMessage, Quote, Sender } from '../../core/contracts/inbound.ts';
import { createDirectChat, createGroupChat, qqNumberSchema, toFoyerId } from '../qq/ids.ts';
import { joinFragments, type TextFragment } from '../qq/mentions.ts';
import type { OneBotApiClient } from './api-client.ts';
import { fetchForwardText, LOOKUP_TIMEOUT_MS, UNREADABLE_FORWARD_DESCRIPTION } from './forwards.ts';
import { type MessageContent, parseSegments, segmentsSchema } from './segments.ts';

/** The user id shared by all anonymous members. */
const ANONYMOUS_USER_ID = '80000000';
const SYSTEM_ACCOUNTS = ['10000', '1000000'];

const optionalQqNumber = qqNumberSchema.optional().catch(undefined);
const optionalString = z.string().optional().catch(undefined);
const senderSchema = z.object({
  user_id: optionalQqNumber,
  group_id: optionalQqNumber,
  nickname: optionalString,
  card: optionalString,
});

export const messageSchema = z.object({
  message_type: z.enum(['private', 'group']),
  sub_type: optionalString,
  message_id: z.union([z.number(), z.string()]).transform(String),
  time: z.number(),
  self_id: qqNumberSchema,
  user_id: qqNumberSchema,
  group_id: optionalQqNumber,
  anonymous: z.unknown().optional(),
  sender: senderSchema.catch({}),
  message: segmentsSchema,
});
export type Message = z.infer<typeof messageSchema>;

const quotedMessageSchema = z.object({
  message_type: optionalString,
  group_id: optionalQqNumber,
  target_id: optionalQqNumber,
  sender: senderSchema,
  message: segmentsSchema,
});
type QuotedMessage = z.infer<typeof quotedMessageSchema>;

export interface TranslationContext {
  client: OneBotApiClient;
  botName: string | undefined;
  /** Unaddressed group messages are only context, so their quotes and forwards need no lookup. */
  mentionOnly: boolean;
  /** Returns the id of the chat to which the bot recently sent `messageId`. */
  getSentChatId(messageId: string): string | undefined;
}

/** Resolves with `undefined` for the bot's own message. Never rejects. */
export async function translateMessage(
  event: Message,
  context: TranslationContext,
): Promise<InboundMessage | undefined> {
  const { self_id, user_id, group_id, message_id, time } = event;
  const chat = event.message_type === 'private' ? createDirectChat(user_id) : group_id && createGroupChat(group_id);
  if (!chat || user_id === self_id) return undefined;
  const content = parseSegments(event.message, self_id);
  const { fragments, mentionsBot, replyTo } = content;
  const repliesToRecentSend = replyTo !== undefined && context.getSentChatId(replyTo) === chat.id;
  const allowsLookups = chat.direct || mentionsBot || repliesToRecentSend || !context.mentionOnly;
  // QQ adds a mention of the quoted author. Without one, only a lookup can tell whether a reply is to the bot.
  const needsQuote = allowsLookups || fragments.every((fragment) => typeof fragment === 'string');
  const quoted = needsQuote && replyTo !== undefined ? await fetchQuotedMessage(replyTo, chat, context) : undefined;
  const repliesToBot = repliesToRecentSend || quoted?.sender.user_id === self_id;
  const { forwardText, ...details } = await readDetails(content, self_id, allowsLookups ? context.client : undefined);
  const text = joinFragments(removeLeadingMention(fragments, quoted?.sender.user_id));
  // A command copied from one of the bot's messages mentions the bot as plain text.
  const textMentionLength =
    context.botName && text.startsWith(`@${context.botName} /`) ? context.botName.length + 2 : 0;
  return {
    type: 'message',
    // Message ids are 32-bit hashes on most servers, so they are not unique.
    key: `${chat.id} ${user_id} ${time} ${message_id}`,
    messageId: message_id,
    sender: toSender(event),
    chat,
    text: [text.slice(textMentionLength), forwardText].filter(Boolean).join('\n'),
    forward: content.forwardId === undefined ? undefined : {},
    sentAt: time * 1000,
    addressed: chat.direct || mentionsBot || repliesToBot || textMentionLength > 0,
    quote: quoted && (await toQuote(quoted, self_id, allowsLookups ? context.client : undefined)),
    ...details,
    // A non-friend writes through a shared group, and the reply must specify that group's id.
    token: chat.direct && event.sub_type === 'group' ? (group_id ?? event.sender.group_id) : undefined,
  };
}

function toSender({ user_id, sub_type, anonymous, sender }: Message): Sender {
  if (anonymous || sub_type === 'anonymous' || user_id === ANONYMOUS_USER_ID) return { kind: 'chat' };
  if (sub_type === 'notice' || SYSTEM_ACCOUNTS.includes(user_id)) return { kind: 'bot' };
  // `card` is specific to one group, whereas the profile is visible outside it, so `nickname` is used.
  return { kind: 'person', id: toFoyerId(user_id), name: sender.nickname || undefined };
}

/** QQ prefixes a reply with a mention of the quoted author, which would prevent command parsing. */
function removeLeadingMention(fragments: TextFragment[], author: string | undefined): TextFragment[] {
  const firstIndex = fragments.findIndex((fragment) => typeof fragment !== 'string' || fragment.trim());
  const firstFragment = fragments[firstIndex];
  return typeof firstFragment === 'object' && firstFragment.id === author ? fragments.slice(firstIndex + 1) : fragments;
}

/** `get_msg` returns messages from any chat, so the result is discarded unless it provably belongs to `chat`. */
async function fetchQuotedMessage(
  id: string,
  chat: Chat,
  { client, getSentChatId }: TranslationContext,
): Promise<QuotedMessage | undefined> {
  const message_id = Number.isSafeInteger(Number(id)) ? Number(id) : id;
  const response = await client.call('get_msg', { message_id }, LOOKUP_TIMEOUT_MS).catch(() => undefined);
  const quoted = quotedMessageSchema.safeParse(response).data;
  if (!quoted) return undefined;
  const { message_type, group_id, target_id, sender } = quoted;
  const chatIds =
    message_type === 'private'
      ? [sender.user_id, target_id].map((user) => user && createDirectChat(user).id)
      : [group_id && createGroupChat(group_id).id];
  return [...chatIds, getSentChatId(id)].includes(chat.id) ? quoted : undefined;
}

/** Without `client`, a merged forward is only named. */
async function readDetails(
  { attachments, descriptions, forwardId }: MessageContent,
  selfId: string,
  client: OneBotApiClient | undefined,
): Promise<Pick<Quote, 'attachments' | 'descriptions'> & { forwardText?: string }> {
  const forwardText = client && forwardId ? await fetchForwardText(client, forwardId, selfId) : undefined;
  const notes =
    forwardId === undefined || forwardText ? descriptions : [...descriptions, UNREADABLE_FORWARD_DESCRIPTION];
  return {
    forwardText,
    attachments: attachments.length > 0 ? attachments : undefined,
    descriptions: notes.length > 0 ? notes : undefined,
  };
}

async function toQuote(
  { sender, message }: QuotedMessage,
  selfId: string,
  client: OneBotApiClient | undefined,
): Promise<Quote> {
  const { user_id: id, card, nickname } = sender;
  const isPerson = id !== undefined && ![selfId, ANONYMOUS_USER_ID, ...SYSTEM_ACCOUNTS].includes(id);
  const content = parseSegments(message, selfId);
  const { forwardText, ...details } = await readDetails(content, selfId, client);
  const text = [joinFragments(content.fragments), forwardText].filter(Boolean).join('\n');
  return { text, name: card || nickname || undefined, userId: isPerson ? toFoyerId(id) : undefined, ...details };
}
