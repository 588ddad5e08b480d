import type { Block } from '../../store/scoped/document-index.ts';
import { TERM_BITS } from './search-terms.ts';

// A segment maps terms to postings. A posting is a passage's ordinal in the segment and the term's frequency there.
//
// Its blocks are base64 of unsigned LEB128 integers. The high `shard_bits` of a term are the id of its shard, a block
// with these integers for each term, in ascending order:
//
//   2 * (term - previous term) + (1 if it has several postings), [posting count if several], postings
//
// Postings are delta-encoded. A list of more than `MAX_INLINE_POSTING_COUNT` is stored in a block of its own, so that a
// search learns how common a term is without reading its list.

export const TERM_LIMIT = 2 ** TERM_BITS;
export const MAX_SEGMENT_PASSAGE_COUNT = 2 ** 16;
/** Higher frequencies are stored as this one. */
const MAX_FREQUENCY = 4;
const POSTING_LIMIT = MAX_SEGMENT_PASSAGE_COUNT * MAX_FREQUENCY;
const MAX_INLINE_POSTING_COUNT = 32;
const MAX_MEAN_SHARD_POSTING_COUNT = 512;

export interface ShardEntry {
  term: number;
  postingCount: number;
  /** Undefined if the postings are in the block `getListBlockId(term)`. */
  postings: number[] | undefined;
}

export const packPosting = (ordinal: number, frequency: number): number =>
  ordinal * MAX_FREQUENCY + Math.min(frequency, MAX_FREQUENCY) - 1;
export const getOrdinal = (posting: number): number => Math.trunc(posting / MAX_FREQUENCY);
export const getFrequency = (posting: number): number => (posting % MAX_FREQUENCY) + 1;

/** A number that sorts by term, then by ordinal. */
export const packSortKey = (term: number, posting: number): number => term * POSTING_LIMIT + posting;
const getTerm = (sortKey = Number.NaN): number => Math.trunc(sortKey / POSTING_LIMIT);

export const getShardId = (term: number, shardBits: number): number => term >>> (TERM_BITS - shardBits);
export const getListBlockId = (term: number): number => TERM_LIMIT + term;

/** The fewest bits that divide `postingCount` into parts of at most `partSize` on average. */
export const countPartitionBits = (postingCount: number, partSize = MAX_MEAN_SHARD_POSTING_COUNT): number =>
  Math.max(0, Math.ceil(Math.log2(postingCount / partSize)));

export const countPassages = (ranges: ReadonlyArray<{ passage_count: number }>): number =>
  ranges.reduce((sum, range) => sum + range.passage_count, 0);

function appendInteger(bytes: number[], value: number): void {
  let remainder = value;
  for (; remainder > 0x7f; remainder >>>= 7) bytes.push((remainder & 0x7f) | 0x80);
  bytes.push(remainder);
}

class BlockReader {
  readonly #bytes: Buffer;
  #offset = 0;

  constructor(data: string) {
    this.#bytes = Buffer.from(data, 'base64');
  }

  get isAtEnd(): boolean {
    return this.#offset >= this.#bytes.length;
  }

  readInteger(): number {
    for (let value = 0, shift = 0; ; shift += 7) {
      const byte = this.#bytes[this.#offset++] ?? 0;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  readPostings(maxCount: number): number[] {
    const postings: number[] = [];
    for (let posting = 0; postings.length < maxCount && !this.isAtEnd; postings.push(posting))
      posting += this.readInteger();
    return postings;
  }

  skipIntegers(count: number): void {
    for (let remainingCount = count; remainingCount > 0; remainingCount--) this.readInteger();
  }
}

/** Encodes the ascending `sortKeys`, which must include all postings of the shards that they touch. */
export function encodeBlocks(sortKeys: Float64Array, shardBits: number): Block[] {
  const bytesByBlockId = new Map<number, number[]>();
  let shardId = -1;
  let shardBytes: number[] = [];
  let previousTerm = 0;
  for (let start = 0, end = 0; start < sortKeys.length; start = end) {
    const term = getTerm(sortKeys[start]);
    while (end < sortKeys.length && getTerm(sortKeys[end]) === term) end++;
    if (getShardId(term, shardBits) !== shardId) {
      shardId = getShardId(term, shardBits);
      shardBytes = bytesByBlockId.getOrInsert(shardId, []);
      previousTerm = 0;
    }
    const postingCount = end - start;
    appendInteger(shardBytes, 2 * (term - previousTerm) + Number(postingCount > 1));
    if (postingCount > 1) appendInteger(shardBytes, postingCount);
    previousTerm = term;
    const isInline = postingCount <= MAX_INLINE_POSTING_COUNT;
    const bytes = isInline ? shardBytes : bytesByBlockId.getOrInsert(getListBlockId(term), []);
    for (let index = start, previousKey = packSortKey(term, 0); index < end; index++) {
      const sortKey = sortKeys[index] ?? 0;
      appendInteger(bytes, sortKey - previousKey);
      previousKey = sortKey;
    }
  }
  return Array.from(bytesByBlockId, ([block_id, bytes]) => ({ block_id, data: Buffer.from(bytes).toString('base64') }));
}

/** The entries of a shard whose terms satisfy `isSelected`. */
export function decodeShard(data: string, isSelected: (term: number) => boolean): ShardEntry[] {
  const reader = new BlockReader(data);
  const entries: ShardEntry[] = [];
  for (let term = 0; !reader.isAtEnd; ) {
    const header = reader.readInteger();
    term += header >>> 1;
    const postingCount = header & 1 ? reader.readInteger() : 1;
    const isInline = postingCount <= MAX_INLINE_POSTING_COUNT;
    if (isSelected(term))
      entries.push({ term, postingCount, postings: isInline ? reader.readPostings(postingCount) : undefined });
    else if (isInline) reader.skipIntegers(postingCount);
  }
  return entries;
}

/** Returns a function that gives an entry's postings, from the entry itself or from its block among `listBlocks`. */
export function createPostingReader(listBlocks: readonly Block[]): (entry: ShardEntry) => number[] {
  const dataByBlockId = new Map(listBlocks.map(({ block_id, data }) => [block_id, data]));
  return ({ term, postingCount, postings }) =>
    postings ?? new BlockReader(dataByBlockId.get(getListBlockId(term)) ?? '').readPostings(postingCount);
}
