import { isUtf8 } from 'node:buffer';
import { decodeText } from './decode.ts';
import { UnreadableDocumentError } from './errors.ts';
import { detectFormat, type FileLabel } from './formats.ts';
import { type ParseOptions, parseInSubprocess } from './subprocess.ts';

export { UnreadableDocumentError } from './errors.ts';
export { mayBeReadable } from './formats.ts';

export interface ExtractOptions extends ParseOptions {
  maxChars: number;
}

export interface ExtractedText {
  text: string;
  /** The file has more than `maxChars` characters. */
  truncated: boolean;
}

const NO_TEXT_MESSAGES = {
  text: 'The file is empty.',
  pdf: 'The PDF holds no text: it is probably a scan. Run text recognition (OCR) on it, or send its pages as images.',
  docx: 'The Word file holds no text. If it holds pictures, send them as images.',
};

function decodeUtf8(bytes: Buffer, maxChars: number): Promise<string> {
  // Text never contains NUL, but UTF-16 and some binary files that decode as valid UTF-8 do.
  if (isUtf8(bytes) && !bytes.includes(0)) return decodeText(bytes, new TextDecoder(), maxChars);
  throw new UnreadableDocumentError(
    'not_utf8',
    'The file is not UTF-8 text. Save it with the UTF-8 encoding (in Excel, as "CSV UTF-8").',
  );
}

export function truncateText(text: string, maxChars: number): ExtractedText {
  if (text.length <= maxChars) return { text, truncated: false };
  const splitsPair = (text.codePointAt(maxChars - 1) ?? 0) > 0xffff;
  return { text: text.slice(0, splitsPair ? maxChars - 1 : maxChars), truncated: true };
}

/** Extracts the text of a text, PDF or Word file. Rejects with `UnreadableDocumentError`, or with `signal.reason`. */
export async function extractText(
  file: FileLabel & { bytes: Uint8Array },
  { maxChars, ...options }: ExtractOptions,
): Promise<ExtractedText> {
  options.signal?.throwIfAborted();
  const bytes = Buffer.from(file.bytes.buffer, file.bytes.byteOffset, file.bytes.length);
  const format = bytes.length === 0 ? 'text' : detectFormat(bytes, file);
  const text = await (format === 'text'
    ? decodeUtf8(bytes, maxChars)
    : parseInSubprocess({ format, bytes, maxChars }, options));
  if (!/\S/.test(text)) throw new UnreadableDocumentError('no_text', NO_TEXT_MESSAGES[format]);
  return truncateText(text, maxChars);
}

/** A web page as readable text, with its links made absolute against `url`. */
export async function extractPage(
  html: string,
  url: string,
  { maxChars, ...options }: ExtractOptions,
): Promise<ExtractedText> {
  return truncateText(await parseInSubprocess({ format: 'html', html, url, maxChars }, options), maxChars);
}
