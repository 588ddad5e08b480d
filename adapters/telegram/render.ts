import type { MessageEntity } from 'grammy/types';
import type { Content, Mention, Part } from '../../core/contracts/outbound.ts';
import { renderSpans, type Span, type SpannedPart } from '../../core/text/markdown/render.ts';
import { getNativeId } from '../shared/translation.ts';
import { escapeHtml, renderRichHtml } from './rich-html.ts';

export interface TelegramPart extends Part {
  entities?: MessageEntity[];
  /** The same content as a rich message, if it has a table or a formula. */
  html?: string;
}

const MAX_TEXT_LENGTH = 4096;
/** Telegram ignores the entities of a message after this many. */
const MAX_ENTITIES = 100;
const ENTITY_TYPES = {
  bold: 'bold',
  italic: 'italic',
  strike: 'strikethrough',
  code: 'code',
  quote: 'blockquote',
} as const;
/** Telegram does not look for mentions inside these. */
const LITERAL_ENTITY_TYPES = new Set(['code', 'pre', 'text_link']);
/** Captures a mention. The first alternative skips URLs such as `https://example.com/@name`. */
const MENTION = /https?:\/\/[a-z\d.-]{1,253}\.[a-z]{2,24}\/[\w/.@-]*|(?<!\w)(@\w{2,})/gi;

export async function renderContent(content: Content): Promise<TelegramPart[]> {
  return (await renderSpans(content, MAX_TEXT_LENGTH - (content.reservedLength ?? 0))).map(toPart);
}

/** The fallback for when Telegram rejects the entities. */
export function removeEntities({ text }: TelegramPart): TelegramPart {
  return { text: escapeMentions(text, 0) };
}

/** Starts `part` with a line that notifies the user of `mention`. */
export function prependMention({ text, entities = [], html }: TelegramPart, mention: Mention): TelegramPart {
  const name = escapeMentions(mention.name, 0);
  const user = { id: Number(getNativeId(mention.userId)), is_bot: false, first_name: name };
  return {
    ...escapeIgnoredMentions(`${name}\n${text}`, [
      { type: 'text_mention', offset: 0, length: name.length, user },
      ...entities.map((entity) => ({ ...entity, offset: entity.offset + name.length + 1 })),
    ]),
    html: html && `<p><a href="tg://user?id=${user.id}">${escapeHtml(name)}</a></p>${html}`,
  };
}

function toPart(part: SpannedPart): TelegramPart {
  const { text, spans } = part;
  const entities = spans.flatMap(toEntity);
  if (text.includes('@')) entities.push(...createMentionCodeEntities(text, entities));
  entities.sort((a, b) => a.offset - b.offset || b.length - a.length);
  return { ...(entities.length > 0 ? escapeIgnoredMentions(text, entities) : { text }), html: renderRichHtml(part) };
}

/** Escapes the mentions whose code entities Telegram would ignore. `entities` is in order of offset. */
function escapeIgnoredMentions(text: string, entities: MessageEntity[]): TelegramPart {
  const firstIgnored = entities[MAX_ENTITIES];
  return { text: firstIgnored ? escapeMentions(text, firstIgnored.offset) : text, entities };
}

function toEntity(span: Span): MessageEntity | [] {
  const { offset, length } = span;
  if (span.kind === 'pre') return { type: 'pre', offset, length, language: span.language };
  if (span.kind !== 'link') return { type: ENTITY_TYPES[span.kind], offset, length };
  // A `tg://user` link is a mention.
  return /^https?:\/\//i.test(span.url) ? { type: 'text_link', offset, length, url: span.url } : [];
}

/** Telegram has no option to disable mentions, so each is formatted as code. */
function createMentionCodeEntities(text: string, entities: MessageEntity[]): MessageEntity[] {
  const literalEntities = entities.filter((entity) => LITERAL_ENTITY_TYPES.has(entity.type));
  return [...text.matchAll(MENTION)].flatMap(({ 1: mention, index: offset }) => {
    if (!mention) return [];
    const end = offset + mention.length;
    const isLiteral = literalEntities.some(
      (literal) => literal.offset < end && offset < literal.offset + literal.length,
    );
    return isLiteral ? [] : { type: 'code', offset, length: mention.length };
  });
}

/** Replaces the `@` of each mention from `startOffset` on with a full-width `＠`, which preserves entity offsets. */
function escapeMentions(text: string, startOffset: number): string {
  return text.replace(MENTION, (match, mention: string | undefined, offset: number) =>
    mention && offset >= startOffset ? `＠${mention.slice(1)}` : match,
  );
}
