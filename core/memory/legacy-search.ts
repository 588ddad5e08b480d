import { stemmer } from 'stemmer';
import type { DocumentRepository, PassageKey } from '../../store/scoped/documents.ts';
import { CANDIDATE_COUNT } from './ranking.ts';

// Searches `passage_terms`, the index of the documents that have not been reindexed since `003-search-index`.

/** Scripts without reliable word boundaries: they omit spaces or attach particles to words. */
const UNSEGMENTED_SCRIPTS = '\\p{sc=Han}\\p{sc=Hangul}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}';
const RUN_PATTERN = new RegExp(
  `([${UNSEGMENTED_SCRIPTS}]+)|(?:(?![${UNSEGMENTED_SCRIPTS}])[\\p{L}\\p{N}\\p{M}])+`,
  'gu',
);
const HAN_CHARACTER = /\p{sc=Han}/u;
const KOREAN_PARTICLE = /[은는이가을를의에도와과로랑만]/;
const STOP_WORDS = new Set([
  ...'a an and are as at be but by can did do does for from had has have how i in is it me my of on or'.split(' '),
  ...'our s so t that the their this to was we were what when where which who why will with you your'.split(' '),
  ...'的了是我你他她在有和吗呢什么这那个不',
]);
const MAX_TERM_LENGTH = 40;
const MAX_QUERY_TERM_COUNT = 48;
const MAX_QUERY_LENGTH = 2000;
const MAX_POSTINGS_PER_TERM = 200;

/** Bigrams match two-character words regardless of particles. Unigrams match one-character words such as 猫 and 차. */
function* tokenizeUnsegmentedRun(run: string): Generator<string> {
  const characters = [...run];
  const [first = '', second = ''] = characters;
  for (let index = 1; index < characters.length; index++) yield `${characters[index - 1]}${characters[index]}`;
  if (characters.length === 1 || (characters.length === 2 && KOREAN_PARTICLE.test(second))) yield first;
  // A query of one two-character word yields only its bigram.
  else if (characters.length > 2) yield* characters.filter((character) => HAN_CHARACTER.test(character));
}

function* tokenizeText(text: string): Generator<string> {
  const normalized = text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
    .toLowerCase();
  for (const [run, unsegmented] of normalized.replace(/[\p{P}\p{S}]/gu, ' ').matchAll(RUN_PATTERN)) {
    if (unsegmented) {
      for (const term of tokenizeUnsegmentedRun(run)) if (!STOP_WORDS.has(term)) yield term;
    } else if (!STOP_WORDS.has(run)) {
      yield stemmer(run.slice(0, MAX_TERM_LENGTH).toWellFormed());
    }
  }
}

/** The passages that match `query` best. Terms that are rare among the readable documents contribute more. */
export async function findLegacyCandidates(
  documents: DocumentRepository,
  query: string,
  publicOnly: boolean,
): Promise<PassageKey[]> {
  const hits = new Map<string, PassageKey & { score: number }>();
  for (const term of new Set(tokenizeText(query.slice(0, MAX_QUERY_LENGTH))).values().take(MAX_QUERY_TERM_COUNT)) {
    const postings = await documents.listLegacyPostings(term, publicOnly, MAX_POSTINGS_PER_TERM);
    for (const { name, position, weight } of postings)
      hits.getOrInsert(`${position} ${name}`, { name, version: '', position, score: 0 }).score +=
        weight / (1 + Math.log(postings.length));
  }
  return [...hits.values()].sort((first, second) => second.score - first.score).slice(0, CANDIDATE_COUNT);
}
