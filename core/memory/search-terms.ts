/** Terms are stored as hashes of this many bits. Changing it, or how terms are derived, requires reindexing. */
export const TERM_BITS = 28;
const MAX_QUERY_LENGTH = 2000;
const MAX_QUERY_TERM_COUNT = 192;
/** Normalization can expand one character to 18, so its output is bounded too. */
const MAX_NORMALIZED_LENGTH = 12_000;
const WORD_GRAM_LENGTH = 4;
const CODE_WEIGHT = 4;

const SYLLABIC = '\\p{sc=Han}\\p{scx=Hiragana}\\p{scx=Katakana}';
const UNSPACED = '\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}';
const RUN_PATTERN = new RegExp(
  [
    `([[${SYLLABIC}]--[\\p{P}\\p{S}]]+)`,
    '(\\p{sc=Hangul}+)',
    `([${UNSPACED}]+)`,
    `[[\\p{L}\\p{N}\\p{M}]--[${SYLLABIC}${UNSPACED}\\p{sc=Hangul}]]+`,
  ].join('|'),
  'gv',
);
/** A candidate for a code such as `inv-2024-17`. It is one if it has a separator and a digit. */
const CODE_PATTERN = /[a-z\d]+(?:[-_./][a-z\d]+)*/g;
/** Latin, Greek and Cyrillic accents, optional Hebrew and Arabic vowel marks, and the Arabic elongation character. */
const IGNORED_MARKS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]|\u0640/g;

/** The number of occurrences of each term. */
export type TermCounts = Map<number, number>;

export interface Query {
  /** The weight of each term. */
  weights: Map<number, number>;
  /** The terms of each word. In a script without spaces, each term counts as a word. */
  words: number[][];
}

/** FNV-1a over `text[start, end)`, with a final mix so that the high bits are uniform. */
function hashTerm(seed: number, text: string, start = 0, end = text.length): number {
  let hash = 0x811c9dc5 ^ seed;
  for (let index = start; index < end; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35) >>> (32 - TERM_BITS);
}

function hashGrams(seed: number, text: string, length: number): number[] {
  const terms = [hashTerm(seed, text, 0, Math.min(length, text.length))];
  for (let end = length + 1; end <= text.length; end++) terms.push(hashTerm(seed, text, end - length, end));
  return terms;
}

/**
 * Splits text into character n-grams, which match inflected forms and compounds without a dictionary or a stemmer. The
 * length of an n-gram depends only on the script.
 */
export class Tokenizer {
  readonly #seed: number;

  /** A `salt` that the author of a text does not know prevents them from choosing terms with adjacent hashes. */
  constructor(salt = '') {
    this.#seed = hashTerm(0, salt);
  }

  countTerms(text: string): TermCounts {
    const counts: TermCounts = new Map();
    this.#visitTerms(text, false, (terms) => {
      for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
    });
    return counts;
  }

  /** There is no query syntax: `text` is tokenized like any other. */
  parseQuery(text: string): Query {
    const query: Query = { weights: new Map(), words: [] };
    this.#visitTerms(text.slice(0, MAX_QUERY_LENGTH), true, (allTerms, kind) => {
      const terms = allTerms.slice(0, MAX_QUERY_TERM_COUNT - query.weights.size);
      if (terms.length === 0) return;
      for (const term of terms) query.weights.set(term, kind === 'code' ? CODE_WEIGHT : 1);
      query.words.push(...(kind === 'run' ? terms.map((term) => [term]) : [terms]));
    });
    return query;
  }

  #visitTerms(text: string, isQuery: boolean, visit: (terms: number[], kind: 'word' | 'run' | 'code') => void): void {
    const seed = this.#seed;
    const normalized = text
      .normalize('NFKD')
      .slice(0, MAX_NORMALIZED_LENGTH)
      .replace(IGNORED_MARKS, '')
      .normalize('NFC')
      .toLowerCase();
    for (const code of normalized.match(CODE_PATTERN) ?? [])
      if (/\d/.test(code) && /[-_./]/.test(code)) visit([hashTerm(seed, code)], 'code');
    for (const [run, syllabic, hangul, unspaced] of normalized.matchAll(RUN_PATTERN)) {
      if (syllabic) {
        if (run.length > 1) visit(hashGrams(seed, run, 2), 'run');
        // A query of one two-character word must not match its characters in other words.
        if (!isQuery || run.length !== 2) visit(hashGrams(seed, run, 1), 'run');
      } else if (hangul) {
        // The leading space makes the first syllable a term, which matches a one-syllable word before any particle.
        visit(hashGrams(seed, ` ${run}`, 2), 'word');
      } else if (unspaced) {
        visit(hashGrams(seed, run, 3), 'run');
        if (!isQuery || run.length !== 3) visit(hashGrams(seed, run, 2), 'run');
      } else {
        const word = ` ${run} `;
        const terms = hashGrams(seed, word, WORD_GRAM_LENGTH);
        if (word.length > WORD_GRAM_LENGTH) terms.push(hashTerm(seed, word));
        visit(terms, 'word');
      }
    }
  }
}
