import { appendUrl, formatBlocks } from './blocks.ts';
import { escapeControls } from './dialect.ts';
import type { MessageAttachment, MessageBody, SharedFile } from './payloads.ts';

/** What a message displays. `text` and `descriptions` are in Slack's wire format. */
export interface MessageContent {
  text: string;
  descriptions: string[];
  /** Only those that can be downloaded. */
  files: SharedFile[];
}

/** A message that was forwarded, or whose link Slack expanded. */
export interface SharedMessage extends MessageContent {
  authorId?: string;
  authorName?: string;
}

/** The `fallback` of an attachment that holds only blocks. */
const PLACEHOLDER_FALLBACK = '[no preview available]';
const UNREADABLE_FILE_LABELS: ReadonlyMap<unknown, string> = new Map([
  ['tombstone', 'a deleted file'],
  ['hidden_by_limit', "a file that Slack's plan hides"],
  ['external', 'a file that is stored outside Slack'],
  ['quip', 'a canvas'],
  ['canvas', 'a canvas'],
  ['list', 'a Slack list'],
  ['access_denied', 'a file to which the bot has no access'],
  ['file_not_found', 'a deleted file'],
]);

const isSharedMessage = (attachment: MessageAttachment): boolean =>
  Boolean(attachment.is_share || attachment.is_msg_unfurl);

/** Returns the content of `body` itself. `listSharedMessages` returns that of the messages that it shares. */
export function extractContent({ text: rawText, blocks, attachments, files }: MessageBody): MessageContent {
  const formattedBlocks = formatBlocks(blocks);
  // Slack derives `text` from a person's `rich_text` blocks.
  const richTexts = formattedBlocks.filter(({ type }) => type === 'rich_text').map((block) => block.text);
  const text = rawText || richTexts.join('\n');
  const descriptions = [
    ...formattedBlocks
      .filter((block) => block.type !== 'rich_text' && !text.includes(block.text))
      .map((block) => `${/table$/.test(String(block.type)) ? 'a table:\n' : 'a block: '}${block.text}`),
    ...(attachments ?? []).filter((attachment) => !isSharedMessage(attachment)).map(describeAttachment),
    ...(files ?? []).flatMap((file) => describeUnreadableFile(file) ?? []),
  ];
  return { text, descriptions, files: (files ?? []).filter((file) => !describeUnreadableFile(file)) };
}

export function listSharedMessages({ attachments }: MessageBody): SharedMessage[] {
  return (attachments ?? []).filter(isSharedMessage).map((attachment) => {
    const originals = (attachment.message_blocks ?? []).map(({ message }) => message);
    const nestedAttachments = [attachment, ...originals].flatMap((source) => source.attachments ?? []);
    const content = extractContent({
      text: attachment.text,
      blocks: [attachment, ...originals].flatMap((source) => source.blocks ?? []),
      files: attachment.files,
    });
    content.descriptions.push(...nestedAttachments.map(describeAttachment));
    if (isEmptyContent(content)) content.descriptions.push('a shared message, which cannot be read');
    return {
      ...content,
      authorId: attachment.author_id ?? undefined,
      authorName: attachment.author_name ?? attachment.author_subname ?? undefined,
    };
  });
}

export function isEmptyContent({ text, descriptions, files }: MessageContent): boolean {
  return !text.trim() && descriptions.length === 0 && files.length === 0;
}

/** Adds `sharedMessages` to `content` as descriptions and files, where they cannot be a quote. */
export function inlineSharedMessages(content: MessageContent, sharedMessages: SharedMessage[]): MessageContent {
  const describeMessage = ({ authorName, text, descriptions }: SharedMessage): string =>
    `a shared message${authorName ? ` from ${escapeControls(authorName)}` : ''}: ${[text, ...descriptions].join('\n')}`;
  return {
    text: content.text,
    descriptions: [...content.descriptions, ...sharedMessages.map(describeMessage)],
    files: [content, ...sharedMessages].flatMap(({ files }) => files),
  };
}

function describeAttachment(attachment: Omit<MessageAttachment, 'attachments' | 'message_blocks'>): string {
  const { pretext, title, text, fields, footer, fallback, actions, files, image_url, video_html } = attachment;
  const blocks = formatBlocks(attachment.blocks);
  const url = attachment.title_link ?? attachment.from_url ?? attachment.original_url;
  const lines = [
    pretext,
    attachment.service_name,
    attachment.author_name,
    appendUrl(title ?? '', escapeControls(url ?? '')),
    text,
    ...(fields ?? []).map((field) => [field.title, field.value].filter(Boolean).join(': ')),
    ...[...blocks, ...formatBlocks(actions)].map((block) => block.text),
    ...(files ?? []).map(({ name }) => `[a file, which cannot be read: ${escapeControls(name ?? '')}]`),
    image_url && '[an image, which cannot be read]',
    video_html && '[a video, which cannot be read]',
    footer,
  ].filter(Boolean);
  const content = lines.join('\n') || (fallback !== PLACEHOLDER_FALLBACK && fallback);
  if (!content) return 'an attachment, which cannot be read';
  if (lines.length === 1 && blocks[0]?.type === 'table') return `a table:\n${content}`;
  return `${attachment.from_url ? 'a link preview' : 'an attachment'}: ${content}`;
}

function describeUnreadableFile(file: SharedFile): string | undefined {
  const label = UNREADABLE_FILE_LABELS.get(file.mode) ?? UNREADABLE_FILE_LABELS.get(file.file_access);
  const title = escapeControls(appendUrl(file.title ?? file.name ?? '', file.external_url ?? ''));
  return label && `${label}, which cannot be read${title && `: ${title}`}`;
}
