import type { Attachment, InboundMessage, MessageContent } from '../../core/contracts/inbound.ts';
import { describeMessage } from './descriptions.ts';
import type { WechatyIdMapper } from './ids.ts';
import { type Contact, type Message, OFFICIAL_CONTACT_TYPE, type Room, MESSAGE_TYPE as TYPE } from './sdk.ts';

/** Official Accounts, and WeChat's own services. */
const SERVICE_ACCOUNT_ID = /^(gh_.*|weixin|filehelper|fmessage|newsapp|notifymessage|medianote|floatbottle)$/;
const MENTION_ALL = /@(所有人|all\b)/i;

const ATTACHMENT_KINDS: Readonly<Record<number, Attachment['kind']>> = {
  [TYPE.image]: 'image',
  [TYPE.file]: 'document',
  [TYPE.audio]: 'audio',
  [TYPE.video]: 'video',
};

/** Puppets deliver a reply as text: `「name：quoted text」`, a line of dashes, and the reply. */
const QUOTE_SEPARATOR = /[」"]\n(?:- ){5,20}-\n/g;
const QUOTE_HEADER = /^[「"]([^\n]{1,64}?)(?:：|: )/;

/** The quote has no `userId`, because its name is unverified text. */
function splitQuote(rawText: string): Pick<MessageContent, 'text' | 'quote'> {
  const header = QUOTE_HEADER.exec(rawText);
  // The last separator is used, so that a nested quote is never parsed as the sender's command.
  const separator = header && [...rawText.matchAll(QUOTE_SEPARATOR)].at(-1);
  if (!header || !separator) return { text: rawText };
  return {
    text: rawText.slice(separator.index + separator[0].length),
    quote: { name: header[1], text: rawText.slice(header[0].length, separator.index) },
  };
}

/** WeChat ends a mention with U+2005, and some puppets with a space. */
function replaceMention(text: string, name: string, replacement: string): string {
  const literal = name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return text.replace(new RegExp(`@${literal}(?:[\u2005 ]|$)`, 'g'), () => replacement);
}

async function parseRoomText(
  message: Message,
  rawText: string,
  room: Room,
  botContact: Contact,
  idMapper: WechatyIdMapper,
): Promise<{ text: string; addressed: boolean }> {
  const mentionIds = message.payload?.mentionIdList;
  // `mentionList` fetches contacts, so it is skipped if the payload rules out a mention of the bot.
  const mayMentionBot = mentionIds ? mentionIds.includes(botContact.id) : rawText.includes('@');
  if (!mayMentionBot) return { text: rawText, addressed: false };
  const mentioned = await message.mentionList();
  if (!mentioned.some(({ id }) => id === botContact.id)) return { text: rawText, addressed: false };
  const getDisplayName = async (member: Contact): Promise<string> => (await room.alias(member)) || member.name();
  let text = replaceMention(rawText, await getDisplayName(botContact), '');
  // Without `mentionIds`, `mentionList` also matches names in the quote.
  if (text === rawText && (MENTION_ALL.test(rawText) || (!mentionIds && rawText !== message.text())))
    return { text, addressed: false };
  text = text.trim();
  // Without `mentionIdList`, Wechaty resolves mentions by display name, which can be spoofed.
  if (text.startsWith('/') && mentionIds) {
    const others = mentioned.filter(({ id }) => id !== botContact.id);
    const namedMembers = await Promise.all(
      others.map(async (member) => ({ id: member.id, name: await getDisplayName(member) })),
    );
    for (const { id, name } of namedMembers.toSorted((a, b) => b.name.length - a.name.length)) {
      if (namedMembers.every((other) => other.id === id || other.name !== name)) {
        text = replaceMention(text, name, `${idMapper.toUserId(id)} `);
      }
    }
  }
  return { text: text.trim(), addressed: true };
}

async function getMessageContent(
  message: Message,
  botContact: Contact,
  idMapper: WechatyIdMapper,
  mentionOnly: boolean,
): Promise<(MessageContent & Pick<InboundMessage, 'addressed'>) | undefined> {
  const room = message.room();
  if (message.type() === TYPE.text) {
    const { text, quote } = splitQuote(message.text());
    if (!room) return { text, quote, addressed: true };
    return { quote, ...(await parseRoomText(message, text, room, botContact, idMapper)) };
  }
  const kind = ATTACHMENT_KINDS[message.type()];
  if (!kind) {
    const description = await describeMessage(message, !room || !mentionOnly);
    if (!description) return undefined;
    const forward = message.type() === TYPE.chatHistory ? {} : undefined;
    return { text: '', addressed: !room, descriptions: [description], forward };
  }
  let name = message.payload?.filename;
  // Some puppets download the whole file to get its name, so this is done in direct chats only.
  if (!name && kind === 'document' && !room) name = (await message.toFileBox().catch(() => undefined))?.name;
  return { text: '', addressed: !room, attachments: [{ kind, name, ref: message.id }] };
}

/** Returns `undefined` for the bot's own messages, service accounts and ignored message types. */
export async function translateMessage(
  message: Message,
  botContact: Contact,
  idMapper: WechatyIdMapper,
  mentionOnly: boolean,
): Promise<InboundMessage | undefined> {
  const talker = message.talker();
  if (message.self() || talker.type() === OFFICIAL_CONTACT_TYPE || SERVICE_ACCOUNT_ID.test(talker.id)) return undefined;
  const content = await getMessageContent(message, botContact, idMapper, mentionOnly);
  if (!content) return undefined;
  const room = message.room();
  return {
    type: 'message',
    key: message.id,
    messageId: message.id,
    sender: { kind: 'person', id: idMapper.toUserId(talker.id), name: talker.name() || undefined },
    chat: room
      ? { id: room.id, direct: false, places: [`wechat:${room.id}`] }
      : { id: talker.id, direct: true, places: [] },
    sentAt: message.date().getTime() || Date.now(),
    ...content,
  };
}
