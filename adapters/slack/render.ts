import type { types } from '@slack/bolt';
import type { Button, Content, Part } from '../../core/contracts/outbound.ts';
import { parseLanguageCode } from '../../core/i18n/languages.ts';
import { type LocalizedText, localizeText } from '../../core/i18n/localized-text.ts';
import { type Dialect, ZERO_WIDTH_SPACE } from '../../core/text/markdown/dialect.ts';
import { renderMarkup } from '../../core/text/markdown/render.ts';
import { escapeControls, slackDialect } from './dialect.ts';

export interface SlackPart extends Part {
  /** Disables markup parsing for this part. */
  plain: boolean;
}

/** The limit of a section block, so that any part can have buttons. */
const MAX_TEXT_LENGTH = 3000;
/** The limit of `chat.update`. */
const MAX_TEXT_BYTES = 4000;
const MAX_LABEL_LENGTH = 75;

/** Plain text is sent with markup off, so it needs no invisible characters and can be copied. */
const plainDialect: Dialect = { ...slackDialect, escape: escapeControls };

export async function renderContent(content: Content): Promise<SlackPart[]> {
  const plain = content.format === 'plain';
  const { reservedLength = 0 } = content;
  const dialect = plain ? plainDialect : slackDialect;
  const texts = await renderMarkup(content, dialect, MAX_TEXT_LENGTH - reservedLength, MAX_TEXT_BYTES - reservedLength);
  return texts.map((text) => ({ text, plain }));
}

/** Localizes `hint` for the user's Slack `locale` and escapes it for a `text` field. */
export function formatHint(hint: LocalizedText, locale: string | undefined): string {
  return escapeControls(localizeText(hint, parseLanguageCode(locale) ?? 'en'));
}

interface MessageFields {
  text: string;
  blocks?: types.KnownBlock[];
  mrkdwn: boolean;
  parse: 'none';
  unfurl_links: false;
  unfurl_media: false;
}

/** Only `chat.postMessage` has the `mrkdwn` parameter. The other methods send plain text in a block. */
export function buildMessageFields(part: SlackPart, method: 'post' | 'other', buttons: Button[] = []): MessageFields {
  const { text, plain } = part;
  const blocks: types.KnownBlock[] = [];
  if (buttons.length > 0 || (plain && method !== 'post')) {
    blocks.push({ type: 'section', text: plain ? toPlainTextElement(text) : { type: 'mrkdwn', text, verbatim: true } });
  }
  if (buttons.length > 0) blocks.push({ type: 'actions', elements: buttons.map(toButton) });
  // Slack fetches URLs to unfurl them, so a prompt injection could exfiltrate chat content through a link.
  const fields = { text, mrkdwn: !plain, parse: 'none', unfurl_links: false, unfurl_media: false } as const;
  return blocks.length > 0 ? { ...fields, blocks } : fields;
}

/** The fields of a post that notifies `userId`. Plain text has no mentions, so there it gets a block of its own. */
export function buildMentionFields(part: SlackPart, userId: string, buttons?: Button[]): MessageFields {
  const mention = `<@${userId}>`;
  // A quote or a code block must start its line.
  const text = `${mention}${/^(>|```)/.test(part.text) ? '\n' : ' '}${part.text}`;
  if (!part.plain) return buildMessageFields({ ...part, text }, 'post', buttons);
  const { blocks = [], ...fields } = buildMessageFields(part, 'other', buttons);
  return {
    ...fields,
    text,
    blocks: [{ type: 'section', text: { type: 'mrkdwn', text: mention, verbatim: true } }, ...blocks],
  };
}

/** Without `emoji: false`, `:T0A:` in `slack:T0A:U0B` could be rendered as an emoji. */
function toPlainTextElement(text: string): types.PlainTextElement {
  return { type: 'plain_text', text, emoji: false };
}

function toButton({ label, command }: Button, index: number): types.Button {
  const text = toPlainTextElement(label.slice(0, MAX_LABEL_LENGTH).toWellFormed());
  return { type: 'button', text, action_id: `foyer:${index}`, value: command };
}

/**
 * Escapes mentions and, since a stream cannot disable unfurling, links.
 * Each change depends on earlier characters only: as the text grows, what was already sent stays a prefix.
 */
export function escapeForStream(markdown: string): string {
  const complete = markdown.replace(/[\ud800-\udbff]$/, '');
  return escapeControls(complete.replace(/(?<=@).|\/|(?<=[\p{L}\p{N}]\.)[\p{L}\p{N}]/gu, `${ZERO_WIDTH_SPACE}$&`));
}
