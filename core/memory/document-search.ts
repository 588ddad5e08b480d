import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { RemovedRange, Segment } from '../../store/scoped/document-index.ts';
import type { DocumentRepository, PassageKey } from '../../store/scoped/documents.ts';
import type { ScopedStore } from '../../store/scoped/tenant-repositories.ts';
import { buildIndexedText } from './chunking.ts';
import { findLegacyCandidates } from './legacy-search.ts';
import { CANDIDATE_COUNT, CorpusStatistics, rankCandidates, saturateFrequency } from './ranking.ts';
import { type Query, Tokenizer } from './search-terms.ts';
import {
  countPassages,
  createPostingReader,
  decodeShard,
  getFrequency,
  getListBlockId,
  getOrdinal,
  getShardId,
  type ShardEntry,
} from './segment-format.ts';

/** Lists are read rarest first, until this many postings are reached. The other terms only rank the candidates. */
const MAX_SCORED_POSTING_COUNT = 50_000;
const MAX_ATTEMPT_COUNT = 3;

export interface SearchScope {
  tenant: string;
  /** If true, other documents do not affect the ranking either. */
  publicOnly: boolean;
}

export interface Passage extends PassageKey {
  text: string;
}

/** Each call is a read of its own, in a new turn of the event loop. */
type StepReader = <T>(work: (documents: DocumentRepository) => Promise<T>) => Promise<T>;

interface SegmentMatches {
  segment: Segment;
  removedRanges: readonly RemovedRange[];
  entries: ShardEntry[];
}

interface Hit {
  segmentId: string;
  ordinal: number;
  score: number;
}

async function lookUpTerms(read: StepReader, segments: readonly Segment[], query: Query): Promise<SegmentMatches[]> {
  if (segments.length === 0) return [];
  const removedRangesBySegment = await read(({ index }) => index.listRemovedRanges());
  const matches: SegmentMatches[] = [];
  for (const segment of segments) {
    const removedRanges = removedRangesBySegment.get(segment.segment_id) ?? [];
    if (countPassages(removedRanges) === segment.passage_count) continue;
    const shardIds = new Set(query.weights.keys().map((term) => getShardId(term, segment.shard_bits)));
    const shards = await read(({ index }) => index.readBlocks(segment.segment_id, [...shardIds]));
    const entries = shards.flatMap(({ data }) => decodeShard(data, (term) => query.weights.has(term)));
    matches.push({ segment, removedRanges, entries });
  }
  return matches;
}

function collectStatistics(matches: readonly SegmentMatches[]): CorpusStatistics {
  const statistics = new CorpusStatistics();
  for (const { segment, entries } of matches) {
    statistics.itemCount += segment.passage_count;
    statistics.postingCount += segment.posting_count;
    for (const { term, postingCount } of entries) statistics.addMatches(term, postingCount);
  }
  return statistics;
}

function selectRarestEntries(matches: readonly SegmentMatches[], weights: Map<number, number>): Set<ShardEntry> {
  const getWeight = ({ term }: ShardEntry): number => weights.get(term) ?? 0;
  const entries = matches
    .flatMap((match) => match.entries)
    .sort((first, second) => getWeight(second) - getWeight(first) || first.term - second.term);
  const selected = new Set<ShardEntry>();
  let postingCount = 0;
  for (const entry of entries) {
    if (postingCount >= MAX_SCORED_POSTING_COUNT) break;
    selected.add(entry);
    postingCount += entry.postingCount;
  }
  return selected;
}

/** Inserts the segment's best passages into `hits`, which stays in descending order of score. */
function addBestHits(hits: Hit[], segmentId: string, scores: Float32Array): void {
  for (let ordinal = 0; ordinal < scores.length; ordinal++) {
    const score = scores[ordinal] ?? 0;
    if (score <= (hits[CANDIDATE_COUNT - 1]?.score ?? 0)) continue;
    hits.splice(hits.findLastIndex((hit) => hit.score >= score) + 1, 0, { segmentId, ordinal, score });
    hits.splice(CANDIDATE_COUNT);
  }
}

async function findBestHits(read: StepReader, matches: SegmentMatches[], weights: Map<number, number>): Promise<Hit[]> {
  const selected = selectRarestEntries(matches, weights);
  const hits: Hit[] = [];
  for (const { segment, removedRanges, entries } of matches) {
    const scoredEntries = entries.filter((entry) => selected.has(entry));
    const listIds = scoredEntries.filter(({ postings }) => !postings).map(({ term }) => getListBlockId(term));
    const readPostings = createPostingReader(
      listIds.length > 0 ? await read(({ index }) => index.readBlocks(segment.segment_id, listIds)) : [],
    );
    const scores = new Float32Array(segment.passage_count);
    for (const entry of scoredEntries) {
      const weight = weights.get(entry.term) ?? 0;
      for (const posting of readPostings(entry)) {
        const ordinal = getOrdinal(posting);
        scores[ordinal] = (scores[ordinal] ?? 0) + weight * saturateFrequency(getFrequency(posting));
      }
    }
    for (const range of removedRanges) scores.fill(0, range.first_ordinal, range.first_ordinal + range.passage_count);
    addBestHits(hits, segment.segment_id, scores);
  }
  return hits;
}

async function readPassages(
  documents: DocumentRepository,
  keys: PassageKey[],
  publicOnly: boolean,
): Promise<Passage[]> {
  const passages: Passage[] = [];
  for (const { name, version, position } of keys) {
    const text = await documents.readPublishedPassage({ name, version, position }, publicOnly);
    if (text !== undefined) passages.push({ name, version, position, text });
  }
  return passages;
}

async function readHits(documents: DocumentRepository, hits: readonly Hit[], publicOnly: boolean): Promise<Passage[]> {
  const keys: Array<PassageKey | undefined> = [];
  for (const { segmentId, ordinal } of hits) keys.push(await documents.index.resolveOrdinal(segmentId, ordinal));
  return readPassages(
    documents,
    keys.filter((key) => key !== undefined),
    publicOnly,
  );
}

const joinSegmentIds = (segments: readonly Segment[]): string => segments.map(({ segment_id }) => segment_id).join();

/** The passages that match `text`, best first. The index selects candidates, which are then ranked by their text. */
export async function searchDocuments(
  store: Pick<ScopedStore, 'read'>,
  { tenant, publicOnly }: SearchScope,
  text: string,
): Promise<Passage[]> {
  const tokenizer = new Tokenizer(tenant);
  const query = tokenizer.parseQuery(text);
  if (query.weights.size === 0) return [];
  const read: StepReader = (work) => yieldToEventLoop().then(() => store.read(({ documents }) => work(documents)));
  let segments = await read(({ index }) => index.listSegments(publicOnly));
  for (let attemptCount = 1; ; attemptCount++) {
    const matches = await lookUpTerms(read, segments, query);
    const statistics = collectStatistics(matches);
    const hits = await findBestHits(read, matches, statistics.weighTerms(query));
    const searchedIds = joinSegmentIds(segments);
    const passages = await read(async (documents) => {
      const legacyKeys = (await documents.findUnindexed())
        ? await findLegacyCandidates(documents, text, publicOnly)
        : [];
      const found = [
        await readHits(documents, hits, publicOnly),
        await readPassages(documents, legacyKeys, publicOnly),
      ];
      segments = await documents.index.listSegments(publicOnly);
      return found.flat();
    });
    // The steps share no snapshot, so a merge or a replacement between them may have hidden a match.
    if (joinSegmentIds(segments) !== searchedIds && attemptCount < MAX_ATTEMPT_COUNT) continue;
    const candidates = passages
      .sort((first, second) => first.name.localeCompare(second.name, 'en') || first.position - second.position)
      .map((passage) => ({ passage, terms: tokenizer.countTerms(buildIndexedText(passage.name, passage.text)) }));
    // The segments' statistics omit unindexed documents, so their candidates serve as a sample.
    for (const { passage, terms } of candidates)
      if (passage.version === '')
        statistics.addItem([...query.weights.keys().filter((term) => terms.has(term))], terms.size);
    return rankCandidates(query, statistics, candidates).map(({ passage }) => passage);
  }
}
