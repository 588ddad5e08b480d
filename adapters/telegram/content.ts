import type { Attachment } from '../../core/contracts/inbound.ts';
import { getAttachmentKind } from '../shared/translation.ts';
import { describeMedia } from './descriptions.ts';
import { toFoyerId } from './ids.ts';
import type { FileFields, MediaContent, TelegramFile, TextContent } from './payloads.ts';
import { readRichMessage } from './rich-message.ts';

/** What a person sees in a message. */
export interface VisibleContent {
  text: string;
  attachments: Attachment[];
  descriptions: string[];
}

export function readContent(message: TextContent & MediaContent): VisibleContent {
  const richMessage = message.rich_message === undefined ? undefined : readRichMessage(message.rich_message);
  const text = richMessage?.text || expandEntities(message);
  const descriptions = describeMedia(message);
  const previewUrl = message.link_preview_options?.url;
  if (previewUrl && !text.includes(previewUrl)) descriptions.push(`a link preview: ${previewUrl}`);
  const attachments = [message, ...(richMessage?.files ?? [])].flatMap((fields) => getAttachment(fields) ?? []);
  return { text, attachments, descriptions };
}

/**
 * Returns the text with the URL of each `text_link` after its label, and `~~` around struck text. With
 * `replacesMentions`, a `text_mention`, which names a user who has no username, becomes that user's id.
 */
export function expandEntities(content: TextContent, { replacesMentions = false } = {}): string {
  const text = content.text ?? content.caption ?? '';
  const edits: { start: number; end: number; replacement: string }[] = [];
  const insertText = (offset: number, replacement: string) => edits.push({ start: offset, end: offset, replacement });
  for (const { type, offset, length, url, user } of content.entities ?? content.caption_entities ?? []) {
    const end = offset + length;
    if (type === 'text_link' && url && url !== text.slice(offset, end)) insertText(end, ` (${url})`);
    else if (type === 'strikethrough') for (const markerOffset of [offset, end]) insertText(markerOffset, '~~');
    else if (type === 'text_mention' && user && replacesMentions)
      edits.push({ start: offset, end, replacement: toFoyerId(user.id) });
  }
  let result = '';
  let copiedLength = 0;
  for (const { start, end, replacement } of edits.sort((left, right) => left.start - right.start)) {
    result += text.slice(copiedLength, start) + replacement;
    copiedLength = Math.max(copiedLength, end);
  }
  return result + text.slice(copiedLength);
}

/** A message or a media block holds one file at most. */
function getAttachment(fields: FileFields): Attachment | undefined {
  const { document, sticker, voice, audio, video_note: videoNote } = fields;
  // Sizes are listed smallest first.
  const photo = (fields.photo ?? fields.live_photo?.photo)?.at(-1);
  if (photo) return createAttachment('image', photo, 'image/jpeg');
  // A video note is speech to the camera, and transcription accepts MP4.
  if (videoNote) return { ...createAttachment('audio', videoNote, 'video/mp4'), name: 'video-note.mp4' };
  // Before `document`, which an animation also sets.
  const video = fields.video ?? fields.animation ?? fields.live_photo;
  if (video) return createAttachment('video', video);
  if (voice) return createAttachment('audio', voice, voice.mime_type ?? 'audio/ogg');
  if (audio) return createAttachment('audio', audio);
  if (document) return createAttachment(getAttachmentKind(document.mime_type), document);
  if (!sticker || sticker.is_animated || sticker.is_video) return undefined;
  return createAttachment('image', sticker, 'image/webp');
}

function createAttachment(kind: Attachment['kind'], file: TelegramFile, mimeType = file.mime_type): Attachment {
  const { file_id: ref, file_name: name, file_size: size, duration: durationSeconds } = file;
  return { kind, ref, name, mimeType, size, durationSeconds };
}
