import { buildIndexedText } from './chunking.ts';
import { IndexJob, type IndexSession } from './index-job.ts';
import { Tokenizer } from './search-terms.ts';
import { packPosting, packSortKey } from './segment-format.ts';

export const STEP_PASSAGE_COUNT = 8;
/** Postings are buffered, at eight bytes each, until either limit is reached. They are then written as one segment. */
const MAX_BUFFERED_POSTING_COUNT = 2 ** 21;
const MAX_BUFFERED_PASSAGE_COUNT = 4096;

export interface DocumentSource {
  name: string;
  isPublic: boolean;
  /** The next `limit` passages, of which the first is at `position`. Empty at the end. */
  readPassages(position: number, limit: number): Promise<string[]> | string[];
}

export interface StagedDocument {
  version: string;
  /** The size of the passages and their postings. */
  byteCount: number;
}

/** Sorted runs of sort keys, which are consumed in ascending order of terms. */
class PostingBuffer {
  passageCount = 0;
  postingCount = 0;
  readonly #runs: Array<{ sortKeys: Float64Array; offset: number }> = [];

  addPassages(tokenizer: Tokenizer, texts: readonly string[]): void {
    const sortKeys: number[] = [];
    for (const text of texts) {
      for (const [term, frequency] of tokenizer.countTerms(text))
        sortKeys.push(packSortKey(term, packPosting(this.passageCount, frequency)));
      this.passageCount++;
    }
    this.postingCount += sortKeys.length;
    this.#runs.push({ sortKeys: Float64Array.from(sortKeys).sort(), offset: 0 });
  }

  takeSortKeysBefore(term: number): number[] {
    const limit = packSortKey(term, 0);
    const sortKeys: number[] = [];
    for (const run of this.#runs)
      for (let key = run.sortKeys[run.offset]; key !== undefined && key < limit; key = run.sortKeys[++run.offset])
        sortKeys.push(key);
    return sortKeys;
  }
}

/** Writes a new version of a document and its index, in bounded steps. `DocumentRepository.publish` makes it visible. */
export async function stageDocument(session: IndexSession, source: DocumentSource): Promise<StagedDocument> {
  const { name, isPublic } = source;
  const job = new IndexJob(session, name);
  const version = job.id;
  const tokenizer = new Tokenizer(session.tenant);
  let byteCount = 0;
  for (let position = 0, buffer = new PostingBuffer(); ; ) {
    const texts = await source.readPassages(position, STEP_PASSAGE_COUNT);
    await job.runStep((documents) => documents.stagePassages({ name, version, position }, texts));
    buffer.addPassages(
      tokenizer,
      texts.map((text) => buildIndexedText(name, text)),
    );
    position += texts.length;
    for (const text of texts) byteCount += Buffer.byteLength(text);
    const { passageCount, postingCount } = buffer;
    const isFinished = texts.length < STEP_PASSAGE_COUNT;
    if (!isFinished && postingCount < MAX_BUFFERED_POSTING_COUNT && passageCount < MAX_BUFFERED_PASSAGE_COUNT) continue;
    if (passageCount > 0) {
      const range = { first_ordinal: 0, passage_count: passageCount, first_position: position - passageCount };
      byteCount += await job.writeSegment({
        isPublic,
        ranges: [{ name, version, ...range }],
        postingCount,
        readSortKeys: (_start, end) => buffer.takeSortKeysBefore(end),
      });
    }
    if (isFinished) return { version, byteCount };
    buffer = new PostingBuffer();
  }
}
