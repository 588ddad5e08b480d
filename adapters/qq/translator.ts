import { z } from 'zod';
import type { InboundMessage } from '../../core/contracts/inbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { createLruCache } from '../shared/cache.ts';
import { contentShape, makeLenient, readContent } from './content.ts';
import { createDirectChat, createGroupChat, openIdSchema, toFoyerId } from './ids.ts';
import { joinFragments, type TextFragment } from './mentions.ts';
import type { Frame } from './payloads.ts';

/** `GROUP_MESSAGE_CREATE` is sent for groups that let the bot read all messages. */
const MESSAGE_EVENTS = ['C2C_MESSAGE_CREATE', 'GROUP_AT_MESSAGE_CREATE', 'GROUP_MESSAGE_CREATE'];
const MAX_CACHED_ADMINS = 10_000;
const MENTION = /<@!?([\w-]+)>/;

const mentionSchema = z.object({
  id: makeLenient(z.string()),
  member_openid: makeLenient(z.string()),
  username: makeLenient(z.string()),
  is_you: makeLenient(z.boolean()),
});
const messageSchema = z.object({
  ...contentShape,
  id: z.string().min(1),
  author: z.object({
    user_openid: makeLenient(openIdSchema),
    member_openid: makeLenient(openIdSchema),
    username: makeLenient(z.string()),
    bot: makeLenient(z.boolean()),
    member_role: makeLenient(z.string()),
  }),
  group_openid: makeLenient(openIdSchema),
  timestamp: makeLenient(z.string()),
  mentions: makeLenient(z.array(mentionSchema)),
});

/** Translates QQ events into inbound messages, and records each group's admins. */
export class QqTranslator {
  readonly #environment: AdapterEnvironment;
  readonly #admins = createLruCache<true>(MAX_CACHED_ADMINS);

  constructor(environment: AdapterEnvironment) {
    this.#environment = environment;
  }

  /** QQ has no API for this, so it uses `member_role` from the user's latest message in the chat. */
  isGroupAdmin(userId: string, chatId: string): boolean {
    return this.#admins.has(`${chatId} ${userId}`);
  }

  /** Returns `undefined` for a malformed or non-message event. */
  translate({ t, d }: Frame): InboundMessage | undefined {
    const { clock, log } = this.#environment;
    if (!t || !MESSAGE_EVENTS.includes(t)) return undefined;
    const message = messageSchema.safeParse(d).data;
    const direct = t === 'C2C_MESSAGE_CREATE';
    const userOpenId = direct ? message?.author.user_openid : message?.author.member_openid;
    const chatOpenId = direct ? userOpenId : message?.group_openid;
    if (!message || !userOpenId || !chatOpenId) {
      log.warn({ event: t }, 'a message from QQ was skipped: it has no id, or no valid openid');
      return undefined;
    }
    const { id, author, mentions = [] } = message;
    const { text, ...content } = readContent(message);
    const chat = direct ? createDirectChat(chatOpenId) : createGroupChat(chatOpenId);
    const adminKey = `${chat.id} ${toFoyerId(userOpenId)}`;
    if (author.member_role === 'owner' || author.member_role === 'admin') this.#admins.set(adminKey, true);
    else this.#admins.delete(adminKey);
    return {
      type: 'message',
      key: `${chat.id} ${id}`,
      messageId: id,
      sender: author.bot
        ? { kind: 'bot' }
        : { kind: 'person', id: toFoyerId(userOpenId), name: author.username || undefined },
      chat,
      text: joinFragments(splitMentions(text, mentions)),
      sentAt: Date.parse(message.timestamp ?? '') || clock.now(),
      addressed: t !== 'GROUP_MESSAGE_CREATE' || mentions.some(({ is_you }) => is_you),
      ...content,
    };
  }
}

/** A tag counts as a mention only if it is listed in `mentions`, since users can type the tag. */
function splitMentions(content: string, mentions: z.infer<typeof mentionSchema>[]): TextFragment[] {
  return content.split(MENTION).map((token, index) => {
    if (index % 2 === 0) return token;
    const mention = mentions.find(({ id, member_openid }) => id === token || member_openid === token);
    if (!mention) return `<@${token}>`;
    return mention.is_you ? '' : { id: mention.member_openid ?? token, name: mention.username };
  });
}
