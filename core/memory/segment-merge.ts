import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { PassageRange, RemovedRange, Segment } from '../../store/scoped/document-index.ts';
import { IndexJob, type IndexSession } from './index-job.ts';
import {
  countPassages,
  createPostingReader,
  decodeShard,
  getFrequency,
  getListBlockId,
  getOrdinal,
  getShardId,
  MAX_SEGMENT_PASSAGE_COUNT,
  packPosting,
  packSortKey,
} from './segment-format.ts';

/** A segment is merged with the smaller ones once they total this multiple of its size. */
const MERGE_SIZE_RATIO = 2;
const MAX_INPUT_COUNT = 16;
const RANGE_PAGE_SIZE = 2048;
/** A segment is rewritten without waiting for a purge if it is this small, or has this much of removed documents. */
const REWRITE_THRESHOLDS = { postingCount: 100_000, removedRatio: 0.25, removedRangeCount: 256 };

function needsRewrite(segment: Segment, removed: readonly RemovedRange[] | undefined, purge: boolean): boolean {
  if (!removed) return false;
  return (
    purge ||
    segment.posting_count <= REWRITE_THRESHOLDS.postingCount ||
    removed.length >= REWRITE_THRESHOLDS.removedRangeCount ||
    countPassages(removed) >= REWRITE_THRESHOLDS.removedRatio * segment.passage_count
  );
}

/** Keeps sizes geometric, so that the number of `segments`, which are in ascending order of size, is logarithmic. */
function selectSimilarSegments(segments: readonly Segment[]): Segment[] {
  const candidates = segments.filter(({ passage_count }) => passage_count <= MAX_SEGMENT_PASSAGE_COUNT / 3);
  let inputCount = 0;
  let smallerSize = 0;
  for (const [index, { posting_count }] of candidates.entries()) {
    if (index > 1 && smallerSize >= MERGE_SIZE_RATIO * posting_count) inputCount = index + 1;
    smallerSize += posting_count;
  }
  const inputs = candidates.slice(0, Math.min(inputCount, MAX_INPUT_COUNT));
  while (countPassages(inputs) > MAX_SEGMENT_PASSAGE_COUNT) inputs.pop();
  return inputs;
}

/**
 * The segments to merge next, if any. With `purge`, every segment that has postings of a removed document is rewritten.
 */
export async function planMerge(session: IndexSession, purge: boolean): Promise<Segment[] | undefined> {
  const [segments, removedRanges] = await session.read(
    async ({ index }) => [await index.listSegments(false), await index.listRemovedRanges()] as const,
  );
  const stale = segments.find((segment) => needsRewrite(segment, removedRanges.get(segment.segment_id), purge));
  if (stale) return [stale];
  return Map.groupBy(segments, (segment) => segment.public)
    .values()
    .map(selectSimilarSegments)
    .find((inputs) => inputs.length > 1);
}

/** An input of a merge. `newOrdinals` is indexed by the segment's ordinals, and has -1 for a removed passage. */
interface MergeInput {
  segment: Segment;
  newOrdinals: Int32Array;
}

async function renumberPassages(
  session: IndexSession,
  segments: readonly Segment[],
): Promise<{ inputs: MergeInput[]; ranges: PassageRange[] }> {
  const inputs: MergeInput[] = [];
  const ranges: PassageRange[] = [];
  let nextOrdinal = 0;
  for (const segment of segments) {
    const newOrdinals = new Int32Array(segment.passage_count).fill(-1);
    const earlierRangeCount = ranges.length;
    for (let start = 0; start < segment.passage_count; start += RANGE_PAGE_SIZE, await yieldToEventLoop()) {
      const end = start + RANGE_PAGE_SIZE;
      for (const range of await session.read(({ index }) => index.listLiveRanges(segment.segment_id, start, end))) {
        ranges.push({ ...range, first_ordinal: nextOrdinal });
        for (let offset = 0; offset < range.passage_count; offset++)
          newOrdinals[range.first_ordinal + offset] = nextOrdinal++;
      }
    }
    if (ranges.length > earlierRangeCount) inputs.push({ segment, newOrdinals });
  }
  return { inputs, ranges };
}

function readSortKeys(session: IndexSession, inputs: MergeInput[], start: number, end: number): Promise<number[]> {
  return session.read(async ({ index }) => {
    const sortKeys: number[] = [];
    for (const { segment, newOrdinals } of inputs) {
      const { segment_id, shard_bits } = segment;
      const readBlocks = (getBlockId: (term: number) => number): ReturnType<typeof index.readBlockRange> =>
        index.readBlockRange(segment_id, getBlockId(start), getBlockId(end - 1));
      const readPostings = createPostingReader(await readBlocks(getListBlockId));
      for (const { data } of await readBlocks((term) => getShardId(term, shard_bits))) {
        for (const entry of decodeShard(data, (term) => term >= start && term < end)) {
          for (const posting of readPostings(entry)) {
            const ordinal = newOrdinals[getOrdinal(posting)] ?? -1;
            if (ordinal >= 0) sortKeys.push(packSortKey(entry.term, packPosting(ordinal, getFrequency(posting))));
          }
        }
      }
    }
    return sortKeys;
  });
}

/** Replaces `segments`, which have one visibility, with one segment that omits the removed documents. */
export async function mergeSegments(session: IndexSession, segments: readonly Segment[]): Promise<void> {
  const { inputs, ranges } = await renumberPassages(session, segments);
  const job = new IndexJob(session);
  if (inputs.length > 0) {
    await job.writeSegment({
      isPublic: segments.every((segment) => segment.public),
      ranges,
      postingCount: inputs.reduce((sum, { segment }) => sum + segment.posting_count, 0),
      readSortKeys: (start, end) => readSortKeys(session, inputs, start, end),
    });
  }
  await job.runStep(async ({ index }) => {
    const inputIds = segments.map(({ segment_id }) => segment_id);
    const publishedIds = new Set((await index.listSegments(false)).map(({ segment_id }) => segment_id));
    // Another process may have merged an input meanwhile.
    if (!publishedIds.isSupersetOf(new Set(inputIds))) return void (await index.abandonJob(job.id));
    await index.publishJob(job.id);
    await index.retireSegments(inputIds);
  });
}
