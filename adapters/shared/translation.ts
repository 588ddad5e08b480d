import type { Attachment } from '../../core/contracts/inbound.ts';

/** Returns the platform's native id: the last segment of a user id, a scope id or a QQ chat id. */
export const getNativeId = (id: string): string => id.slice(id.lastIndexOf(':') + 1);

const MEDIA_KINDS = ['image', 'audio', 'video'] as const;

/** For platforms that classify files by MIME type only. */
export function getAttachmentKind(mimeType: string | undefined): Attachment['kind'] {
  return MEDIA_KINDS.find((kind) => mimeType?.startsWith(kind)) ?? 'document';
}
