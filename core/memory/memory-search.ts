import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Memory, MemoryCursor, MemoryRepository } from '../../store/scoped/memories.ts';
import type { TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import { CANDIDATE_COUNT, CorpusStatistics, rankCandidates, saturateFrequency } from './ranking.ts';
import { type TermCounts, Tokenizer } from './search-terms.ts';

// A signature is a Bloom filter of a memory's terms, as text with six bits in each character. These parameters give
// about three false positives in 10,000 lookups.
const CHARACTERS_PER_TERM = 3;
const PROBE_COUNT = 8;
const BITS_PER_CHARACTER = 6;
/** It has none of the six bits set, and the 63 characters after it are printable, except for DEL. */
const EMPTY_CHARACTER = 0x40;

const PAGE_SIZE = 200;
/** The number of memories that a search tokenizes in one turn of the event loop. */
const TOKENIZE_BATCH_SIZE = 4;
/** A search reads the newest memories' signatures, until their total length exceeds this. */
const MAX_SCANNED_LENGTH = 32 * 2 ** 20;

/** `indexMemoryBatch` stops after this many memories, or once their signatures have this total length. */
const INDEX_BATCH_LIMITS = { memoryCount: 100, signatureLength: 64_000 };

type MemoryReader = <T>(work: (repository: MemoryRepository) => Promise<T>) => Promise<T>;

const tokenizer = new Tokenizer();

const countMemoryTerms = ({ key, value }: Memory): TermCounts => tokenizer.countTerms(`${key} ${value}`);

function getProbedBit(term: number, probe: number, signatureLength: number): number {
  const hash = Math.imul(term ^ Math.imul(probe + 1, 0x9e3779b1), 0x85ebca6b);
  return (Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35) >>> 2) % (signatureLength * BITS_PER_CHARACTER);
}

export function createSignature(memory: Memory): string {
  const terms = countMemoryTerms(memory);
  const bytes = Buffer.alloc(Math.max(terms.size, 1) * CHARACTERS_PER_TERM, EMPTY_CHARACTER);
  for (const term of terms.keys()) {
    for (let probe = 0; probe < PROBE_COUNT; probe++) {
      const bit = getProbedBit(term, probe, bytes.length);
      const index = Math.trunc(bit / BITS_PER_CHARACTER);
      bytes[index] = (bytes[index] ?? 0) | (1 << (bit % BITS_PER_CHARACTER));
    }
  }
  return bytes.toString('latin1');
}

/** Stores the signatures of some memories that have none. Returns false if there are no such memories. */
export async function indexMemoryBatch({ unindexedMemories }: TenantRepositories): Promise<boolean> {
  const memories = await unindexedMemories.list(INDEX_BATCH_LIMITS.memoryCount);
  let totalLength = 0;
  for (const memory of memories) {
    const signature = createSignature(memory);
    await unindexedMemories.setSignature(memory, signature);
    totalLength += signature.length;
    if (totalLength >= INDEX_BATCH_LIMITS.signatureLength) break;
  }
  return memories.length > 0;
}

function mayContainTerm(signature: string, term: number): boolean {
  for (let probe = 0; probe < PROBE_COUNT; probe++) {
    const bit = getProbedBit(term, probe, signature.length);
    if (!(signature.charCodeAt(Math.trunc(bit / BITS_PER_CHARACTER)) & (1 << (bit % BITS_PER_CHARACTER)))) return false;
  }
  return true;
}

/** Yields batches of keys with their signatures, newest first. Computes those that are not stored yet. */
async function* readSignatures(read: MemoryReader): AsyncGenerator<Array<{ key: string; signature: string }>> {
  for (let cursor: MemoryCursor | undefined; ; await yieldToEventLoop()) {
    const page = await read((repository) => repository.listSignatures(cursor, PAGE_SIZE));
    yield page.flatMap(({ key, signature }) => (signature === null ? [] : { key, signature }));
    const unindexedKeys = page.filter(({ signature }) => signature === null).map(({ key }) => key);
    const unindexed = unindexedKeys.length > 0 ? await read((repository) => repository.findByKeys(unindexedKeys)) : [];
    for (; unindexed.length > 0; await yieldToEventLoop())
      yield unindexed
        .splice(0, TOKENIZE_BATCH_SIZE)
        .map((memory) => ({ ...memory, signature: createSignature(memory) }));
    if (page.length < PAGE_SIZE) return;
    cursor = page.at(-1);
  }
}

/** The memories that match `text`, best first. Undefined if `text` has no terms. */
export async function searchMemories(read: MemoryReader, text: string): Promise<Memory[] | undefined> {
  const query = tokenizer.parseQuery(text);
  const queryTerms = [...query.weights.keys()];
  if (queryTerms.length === 0) return undefined;
  const statistics = new CorpusStatistics();
  const matches: Array<{ key: string; terms: number[]; termCount: number }> = [];
  for await (const batch of readSignatures(read)) {
    for (const { key, signature } of batch) {
      const terms = queryTerms.filter((term) => mayContainTerm(signature, term));
      const termCount = signature.length / CHARACTERS_PER_TERM;
      statistics.addItem(terms, termCount);
      if (terms.length > 0) matches.push({ key, terms, termCount });
    }
    if (statistics.postingCount * CHARACTERS_PER_TERM > MAX_SCANNED_LENGTH) break;
  }
  const weights = statistics.weighTerms(query);
  const keys = matches
    .map(({ key, terms, termCount }) => {
      const weightSum = terms.reduce((sum, term) => sum + (weights.get(term) ?? 0), 0);
      return { key, score: weightSum * saturateFrequency(1, termCount / statistics.averageLength) };
    })
    .sort((first, second) => second.score - first.score)
    .slice(0, CANDIDATE_COUNT)
    .map(({ key }) => key);
  const candidates: Array<{ memory: Memory; terms: TermCounts }> = [];
  for (const memory of await read((repository) => repository.findByKeys(keys))) {
    if (candidates.push({ memory, terms: countMemoryTerms(memory) }) % TOKENIZE_BATCH_SIZE === 0)
      await yieldToEventLoop();
  }
  return rankCandidates(query, statistics, candidates).map(({ memory }) => memory);
}
