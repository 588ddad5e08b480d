import { sanitizeForStorage } from '../common/strings.ts';

const MAX_CHUNK_LENGTH = 1200;
/**
 * Chunk boundaries in order of preference: before a heading, then after a paragraph, line, sentence, word or character.
 */
const BOUNDARY_PATTERNS = [/\n(?=#{1,6} )/g, /\n\s*\n/g, /\n/g, /[.!?]\s|[。！？]/g, /\s/g, /[^\ud800-\udbff]/g];

function findChunkLength(remainingText: string): number {
  if (remainingText.length <= MAX_CHUNK_LENGTH) return remainingText.length;
  const window = remainingText.slice(0, MAX_CHUNK_LENGTH);
  for (const pattern of BOUNDARY_PATTERNS) {
    const last = [...window.matchAll(pattern)].at(-1);
    if (last && last.index > MAX_CHUNK_LENGTH / 3) return last.index + last[0].length;
  }
  return MAX_CHUNK_LENGTH;
}

/** Splits `document` into searchable chunks. Each chunk includes its section's heading. */
export function* splitIntoChunks(document: string): Generator<string> {
  let heading = '';
  for (let remainingText = document; remainingText; ) {
    const length = findChunkLength(remainingText);
    const body = sanitizeForStorage(remainingText.slice(0, length)).trim();
    // Skips whitespace in one scan, so that the work for each chunk is bounded.
    remainingText = remainingText.slice(length).trimStart();
    if (!body) continue;
    yield heading && !body.startsWith('#') ? `${heading}\n${body}` : body;
    heading = body.match(/^#{1,6} .{1,200}$/gm)?.at(-1) ?? heading;
  }
}

/** The text from which a passage's terms are derived. It includes the document's name, without its extension. */
export const buildIndexedText = (name: string, passage: string): string => `${name.replace(/\.\w+$/, '')}\n${passage}`;
