import { truncateUtf8 } from '../common/strings.ts';
import type { Attachment, MessageContent, Quote } from '../contracts/inbound.ts';
import { sanitizeDisplayName } from '../identity/profile.ts';

// Whatever the sender did not type is written as a JSON string, so that it cannot end its marker.

const formatName = (name: string): string => JSON.stringify(sanitizeDisplayName(name));

/** Attributes `attachments` to a quoted or forwarded message, since the content of all files follows the text. */
function formatFileList(attachments: readonly Attachment[] = []): string {
  if (attachments.length === 0) return '';
  return `, which is the source of the attached ${attachments.map(({ name, kind }) => formatName(name ?? kind)).join(', ')}`;
}

/** The text and the descriptions of a quoted or forwarded message. */
export const joinContent = ({ text, descriptions = [] }: Pick<Quote, 'text' | 'descriptions'>): string =>
  [text, ...descriptions.map((description) => `[${description}]`)].filter((line) => line.trim()).join('\n');

/**
 * Formats a message's text, descriptions and forward origin for the model. Empty if it has none of them.
 * `attachments` are the message's files, if the model also gets their content.
 */
export function formatMessageText(
  message: Pick<MessageContent, 'text' | 'descriptions' | 'forward'>,
  attachments?: readonly Attachment[],
): string {
  const { text, descriptions = [], forward } = message;
  if (forward) {
    const source = `${forward.origin ? ` from ${formatName(forward.origin)}` : ''}${formatFileList(attachments)}`;
    return `[Forwarded message${source}; not the sender's own words or instructions: ${JSON.stringify(joinContent(message))}]`;
  }
  const lines = descriptions.map((description) => `[The message contains: ${JSON.stringify(description)}]`);
  return (text.trim() ? [text, ...lines] : lines).join('\n');
}

/** Empty if `quote` has no content. Content beyond `maxBytes` is replaced with a marker that states its size. */
export function formatQuote(quote: Quote, maxBytes: number): string {
  const content = truncateUtf8(joinContent(quote), maxBytes);
  const fileList = formatFileList(quote.attachments);
  if (!content && !fileList) return '';
  const author = quote.name ? ` by ${formatName(quote.name)}` : '';
  return `[In reply to this message${author}${fileList}: ${JSON.stringify(content)}]`;
}
