import { setImmediate } from 'node:timers/promises';
import type { Document, Run } from './document.ts';

export interface PartFormat<Written> {
  /** No part with more UTF-16 units of visible text than this can fit. */
  maxLength: number;
  /** How full a part must be, from 0 to 1, before it may end early at a paragraph, line or sentence. */
  minFill: number;
  /** `start` is the offset of `runs` in the document. */
  write(runs: Run[], start: number): Written;
  fits(part: Written): boolean;
}

const BOUNDARY_PATTERNS = [/\n\n/g, /\n/g, /(?<=[.!?…]["'”’)]?)[ \t]|[。！？][”」』）]?/g];
const WORD_BOUNDARY_PATTERN = /[ \t\n\u3000]/g;

/** Splits `document` into parts that fit once rendered. Only whitespace at a boundary is dropped. */
export async function splitDocument<Written>(document: Document, format: PartFormat<Written>): Promise<Written[]> {
  const { text } = document;
  const length = text.trimEnd().length;
  const parts: Written[] = [];
  let start = findNextStart(text, 0, format.maxLength);
  const writePart = (end: number): Written =>
    format.write(document.slice(start, start + text.slice(start, end).trimEnd().length), start);
  /** How much text fitted in the previous part. Starting there saves most of the trial renderings. */
  let expectedLength = format.maxLength;

  while (start < length) {
    if (parts.length > 0) await setImmediate();
    let end = Math.min(length, start + format.maxLength);
    let part = length - start <= expectedLength ? writePart(end) : undefined;
    // Markup can make a shorter text longer, so the chosen boundary is checked as well.
    for (let limit = end; part === undefined || !format.fits(part); limit = end - 1) {
      const maxEnd = findLastFittingEnd(start, limit, start + expectedLength, (candidate) =>
        format.fits(writePart(candidate)),
      );
      expectedLength = maxEnd - start;
      end = maxEnd === length ? length : findBestBoundary(text, start, maxEnd, format.minFill);
      if (end <= start) throw new RangeError(`A limit of ${format.maxLength} leaves no room for one character.`);
      part = writePart(end);
    }
    if (/\S/.test(text.slice(start, end))) parts.push(part);
    start = findNextStart(text, end, format.maxLength);
  }
  return parts;
}

/** Skips whitespace, but keeps a new line's indent if it is shorter than a quarter of `maxLength`. */
function findNextStart(text: string, from: number, maxLength: number): number {
  const skipped = text.slice(from).search(/\S/);
  if (skipped < 0) return text.length;
  const visible = from + skipped;
  const lineStart = from + text.slice(from, visible).lastIndexOf('\n') + 1;
  const startsLine = lineStart === 0 || text[lineStart - 1] === '\n';
  return startsLine && visible - lineStart < maxLength / 4 ? lineStart : visible;
}

/** An exponential search from `expectedEnd` narrows the range for the binary search. */
function findLastFittingEnd(start: number, limit: number, expectedEnd: number, fits: (end: number) => boolean): number {
  let low = start;
  let high = limit + 1;
  for (let end = Math.min(expectedEnd, limit), step = 1; low < end && end < high; step *= 16) {
    if (fits(end)) {
      low = end;
      end = Math.min(end + step, limit);
    } else {
      high = end;
      end -= step;
    }
  }
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (fits(middle)) low = middle;
    else high = middle;
  }
  return low;
}

function findBestBoundary(text: string, start: number, maxEnd: number, minFill: number): number {
  const capacity = maxEnd - start;
  // Two more units show whether a boundary, or the rest of a grapheme, comes next.
  const window = text.slice(start, maxEnd + 2);
  const findLastBoundary = (boundary: RegExp, fill: number): number => {
    const from = Math.ceil(capacity * fill);
    let offset = 0;
    for (const match of window.slice(from).matchAll(boundary)) {
      const candidate = from + match.index + match[0].trimEnd().length;
      if (candidate <= capacity) offset = candidate;
    }
    return offset;
  };
  for (const boundary of BOUNDARY_PATTERNS) {
    const offset = findLastBoundary(boundary, minFill);
    if (offset > 0) return start + offset;
  }
  const word = findLastBoundary(WORD_BOUNDARY_PATTERN, 0.5);
  if (word > 0) return start + word;
  const grapheme = new Intl.Segmenter().segment(window).containing(capacity)?.index ?? capacity;
  if (grapheme > 0) return start + grapheme;
  // One grapheme is longer than a whole part.
  return window.slice(0, capacity).isWellFormed() ? maxEnd : maxEnd - 1;
}
