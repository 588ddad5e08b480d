import { isDeepStrictEqual } from 'node:util';
import { formatMessageText, formatQuote, joinContent } from '../agent/message-format.ts';
import { prefixSenderName } from '../agent/prompt.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { Image } from '../contracts/model.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import { describeTruncatedQuote } from '../i18n/quotes.ts';
import { listMessages, type QueuedMessage } from '../queue/inbox.ts';
import { type AttachmentDependencies, type DownloadAdmission, readAttachments } from './attachment-reader.ts';
import type { Task } from './task.ts';

const REMINDER_NOTE = '[A reminder that they set is due. Give it to them, or do what it asks.]';

/** The message as the model will read it. */
export interface UserMessage {
  /** Empty when there is nothing that a model could read. */
  content: string;
  images: Image[];
  /** Warnings for the user about unreadable or truncated files. */
  warnings: LocalizedText[];
}

/** Every item of an album or part of a paste may repeat the quote of the first. */
const removeRepeatedQuotes = (messages: QueuedMessage[]): QueuedMessage[] =>
  messages.map((message, index) =>
    index > 0 && isDeepStrictEqual(message.quote, messages[index - 1]?.quote)
      ? { ...message, quote: undefined }
      : message,
  );

export async function readUserMessage(
  dependencies: AttachmentDependencies,
  task: Task,
  context: IdentityContext,
  admission: DownloadAdmission,
): Promise<UserMessage> {
  const { envelope } = task;
  const maxQuoteBytes = dependencies.config.limits.message_bytes;
  const messages = removeRepeatedQuotes(listMessages(envelope));
  const attachments = messages.flatMap(({ quote, attachments = [] }) => [
    ...attachments,
    ...(quote?.attachments ?? []),
  ]);
  const reader = await readAttachments(dependencies, { ...task, envelope: { ...envelope, attachments } }, admission);
  if (messages.some(({ quote }) => quote && Buffer.byteLength(joinContent(quote)) > maxQuoteBytes))
    reader.warnings.add(describeTruncatedQuote(maxQuoteBytes));
  const messageParts = messages.flatMap((message) => [
    message.quote && formatQuote(message.quote, maxQuoteBytes),
    formatMessageText(message, message.attachments),
  ]);
  const readableParts = [envelope.isReminder && REMINDER_NOTE, ...messageParts, ...reader.texts].filter(Boolean);
  const content =
    readableParts.length > 0
      ? prefixSenderName(context, [...readableParts, ...reader.unreadableFileNotes].join('\n'))
      : '';
  return { content, images: reader.images, warnings: [...reader.warnings] };
}
