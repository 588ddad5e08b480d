import { ButtonStyle, ComponentType, MessageFlags, type RawFile } from 'discord.js';
import type { Button, Content, Mention, OutboundFile, Part } from '../../core/contracts/outbound.ts';
import { renderMarkup } from '../../core/text/markdown/render.ts';
import { getNativeId } from '../shared/translation.ts';
import { discordDialect } from './dialect.ts';

const MAX_TEXT_LENGTH = 2000;
const MAX_BUTTONS_PER_ROW = 5;
const MAX_LABEL_LENGTH = 80;

/** The request fields shared by sends, edits and interaction replies. */
export interface MessageRequest {
  body: { flags: number; [field: string]: unknown };
  files?: RawFile[];
  isPreview?: boolean;
}

export async function renderContent(content: Content): Promise<Part[]> {
  return (await renderMarkup(content, discordDialect, MAX_TEXT_LENGTH - (content.reservedLength ?? 0))).map((text) => ({
    text,
  }));
}

/** Every message body must be built here: without `allowed_mentions`, Discord notifies everyone who is mentioned. */
export function buildMessageRequest(partOrFile: Part | OutboundFile, buttons: Button[] = []): MessageRequest {
  const body = {
    allowed_mentions: { parse: [], replied_user: false },
    // Discord fetches URLs to embed them, so a prompt injection could exfiltrate chat content through a link.
    flags: MessageFlags.SuppressEmbeds,
    components: buttons.length > 0 ? buildButtonRows(buttons) : undefined,
  };
  if ('text' in partOrFile) return { body: { ...body, content: partOrFile.text } };
  const { name, mimeType, content } = partOrFile;
  return {
    body: { ...body, attachments: [{ id: '0', filename: name }] },
    files: [{ name, contentType: mimeType, data: Buffer.from(content) }],
  };
}

/** Starts `message` with a mention, and allows only that user to be notified. */
export function prependMention(message: MessageRequest, { userId }: Mention): MessageRequest {
  const id = getNativeId(userId);
  const text = String(message.body.content ?? '');
  // Quotes, lists and code blocks are recognised only at the start of a line.
  const separator = /^(?:[>\-•]|```|\d+\. )/.test(text) ? '\n' : ' ';
  const allowed_mentions = { parse: [], users: [id], replied_user: false };
  return { ...message, body: { ...message.body, content: `<@${id}>${separator}${text}`, allowed_mentions } };
}

function buildButtonRows(buttons: Button[]): object[] {
  const components = buttons.map(({ label, command }) => ({
    type: ComponentType.Button,
    style: ButtonStyle.Secondary,
    label: label.slice(0, MAX_LABEL_LENGTH).toWellFormed(),
    custom_id: command,
  }));
  return Array.from({ length: Math.ceil(components.length / MAX_BUTTONS_PER_ROW) }, (_, row) => ({
    type: ComponentType.ActionRow,
    components: components.slice(row * MAX_BUTTONS_PER_ROW, (row + 1) * MAX_BUTTONS_PER_ROW),
  }));
}
