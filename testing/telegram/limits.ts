import { JITTER_MS, SlidingWindowLimiter } from '../shared/sliding-window-limiter.ts';
import { createBadRequestError, createRateLimitError, type Params } from './wire.ts';

/** Throws what Telegram answers to a text, entities or buttons that it does not accept. */
export function checkMessage({ text = '', entities = [], reply_markup }: Params): void {
  if (text.trim() === '') throw createBadRequestError('message text is empty');
  if (text.length > 4096) throw createBadRequestError('message is too long');
  if (!text.isWellFormed()) throw createBadRequestError('text must be encoded in UTF-8');
  for (const entity of entities) {
    const { offset, length } = entity;
    const inside = offset >= 0 && length > 0 && offset + length <= text.length;
    if (!inside || !text.slice(offset, offset + length).isWellFormed()) {
      throw createBadRequestError(`can't parse entities: entity at UTF-16 offset ${offset} does not fit the text`);
    }
    if (entity.type === 'text_link' && !/^(tg:|https?:\/\/[^/]+\.)/i.test(entity.url)) {
      throw createBadRequestError(`entity URL '${entity.url}' is invalid: Wrong HTTP URL`);
    }
  }
  for (const button of reply_markup?.inline_keyboard.flat() ?? []) {
    if (!('callback_data' in button)) continue;
    const bytes = Buffer.byteLength(button.callback_data);
    if (bytes < 1 || bytes > 64) throw createBadRequestError('BUTTON_DATA_INVALID');
  }
}

const RICH_INLINE_TAGS =
  'a b strong i em u ins s strike del code mark sub sup br tg-spoiler tg-math td th cite caption';
const RICH_BLOCK_TAGS = 'p h1 h2 h3 h4 h5 h6 pre footer hr ul ol li blockquote aside table tr tg-math-block';

/** Throws a 400 for Rich HTML that is unbalanced, exceeds the published limits, or has a tag other than for text. */
export function checkRichHtml(html = ''): void {
  const [inlineTags, blockTags] = [RICH_INLINE_TAGS.split(' '), RICH_BLOCK_TAGS.split(' ')];
  const openTags: string[] = [];
  let blockCount = 0;
  let columnCount = 0;
  for (const [, slash, tag = ''] of html.matchAll(/<(\/?)([\w-]*)/g)) {
    const isValid = slash ? openTags.pop() === tag : inlineTags.includes(tag) || blockTags.includes(tag);
    if (!isValid) throw createBadRequestError(`can't parse rich message: unexpected tag "${tag}"`);
    if (slash) continue;
    if (tag !== 'br' && tag !== 'hr') openTags.push(tag);
    if (blockTags.includes(tag)) blockCount++;
    if (tag === 'tr') columnCount = 0;
    if (tag === 'td' || tag === 'th') columnCount++;
    if (blockCount > 500 || columnCount > 20 || openTags.length > 16)
      throw createBadRequestError('rich message is too complex');
  }
  if (openTags.length > 0) throw createBadRequestError("can't parse rich message: unclosed tag");
  const { length } = removeTags(html).trim();
  if (length === 0 || length > 32_768) throw createBadRequestError('rich message is empty or too long');
}

export function removeTags(html: string): string {
  return html.replace(/<[^>]*>/g, '');
}

/** The published rates: a message a second in a chat, 20 messages or edits a minute in a group, 30 a second in all. */
export class FloodLimits {
  readonly #windows = new SlidingWindowLimiter(JITTER_MS);

  /** Counts a message or an edit, or throws a 429. */
  recordCall(kind: 'message' | 'edit', chatId: number, now: number): void {
    const limits = [
      { key: 'all', count: 30, perMs: 1000 },
      ...(kind === 'message' ? [{ key: `chat ${chatId}`, count: 1, perMs: 1000 }] : []),
      ...(chatId < 0 ? [{ key: `group ${chatId}`, count: 20, perMs: 60_000 }] : []),
    ];
    const waitMs = this.#windows.tryAcquire(limits, now);
    if (waitMs > 0) throw createRateLimitError(Math.ceil(waitMs / 1000));
  }
}
