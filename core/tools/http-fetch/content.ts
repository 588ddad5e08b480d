import { ToolError } from '../../contracts/tool.ts';
import { decodeText } from '../../text/documents/decode.ts';
import { type ExtractedText, extractPage, extractText, UnreadableDocumentError } from '../../text/documents/extract.ts';
import { isTextType, normalizeMimeType } from '../../text/documents/formats.ts';
import type { Download } from './download.ts';

/** Exceeds the default of `limits.tool_result_bytes`. */
const MAX_CHARACTER_COUNT = 200_000;
const HEADER_CHARSET = /;\s*charset=["']?([\w:.-]{1,40})/i;
const MARKUP_CHARSET = /<(?:meta\s[^>]{0,200}?charset|\?xml\s[^>]{0,200}?encoding)\s?=\s?["']?([\w:.-]{1,40})/i;

function decodeBody({ bytes, contentType }: Download, maxChars?: number): Promise<string> {
  const markup = /(ht|x)ml$/.test(normalizeMimeType(contentType)) ? bytes.toString('latin1', 0, 4096) : '';
  const charset = (HEADER_CHARSET.exec(contentType) ?? MARKUP_CHARSET.exec(markup))?.[1] ?? 'utf-8';
  try {
    return decodeText(bytes, new TextDecoder(charset), maxChars);
  } catch {
    throw new ToolError(`The page declares the character set "${charset}", which cannot be read.`);
  }
}

async function extractBodyText(download: Download, signal: AbortSignal, tenant: string): Promise<ExtractedText> {
  const options = { maxChars: MAX_CHARACTER_COUNT, signal, tenant };
  const { contentType: mimeType, url } = download;
  if (!isTextType(mimeType)) return extractText({ bytes: download.bytes, mimeType }, options);
  if (/^(text\/html|application\/xhtml\+xml)$/.test(normalizeMimeType(mimeType)))
    return extractPage(await decodeBody(download), url, options);
  return extractText({ bytes: Buffer.from(await decodeBody(download, MAX_CHARACTER_COUNT)) }, options);
}

/** Converts `download` to the text that the model receives. */
export async function extractReadableText(download: Download, signal: AbortSignal, tenant: string): Promise<string> {
  const { text, truncated } = await extractBodyText(download, signal, tenant).catch((error: unknown) => {
    throw error instanceof UnreadableDocumentError ? new ToolError(error.message) : error;
  });
  if (!text) throw new ToolError('The page holds no text. It may need a browser to run its scripts.');
  return truncated ? `${text}\n[The rest is cut off.]` : text;
}
