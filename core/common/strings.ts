import { assertJsonWithinLimits } from './json-limits.ts';

/** Leaves room for a platform's list of 5,000 contacts. */
const MAX_JSON_ELEMENTS = 200_000;

/** Truncates `text` to at most `maxBytes` of UTF-8, including a marker that states the original size. */
export function truncateUtf8(text: string, maxBytes: number): string {
  const size = Buffer.byteLength(text);
  if (size <= maxBytes) return text;
  const marker = `\n[clipped: ${size} bytes in all]`;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, maxBytes - marker.length)));
  return text.slice(0, read) + marker;
}

/** Removes NUL and replaces lone surrogates, which a database would reject or alter. */
export const sanitizeForStorage = (text: string): string => text.replaceAll('\0', '').toWellFormed();

/** Removes control characters except newline and tab, so that `text` cannot inject terminal escape sequences. */
export function stripControlCharacters(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '');
}

/** Returns undefined for JSON that is invalid, too deep or has too many elements. The parser's own error would quote `text`. */
export function tryParseJson(text: string): unknown {
  try {
    assertJsonWithinLimits(text, MAX_JSON_ELEMENTS);
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
