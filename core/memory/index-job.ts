import type { PassageRange, Segment } from '../../store/scoped/document-index.ts';
import type { DocumentRepository } from '../../store/scoped/documents.ts';
import type { ScopedStore, TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import { createIndexingInterruptedError } from '../i18n/errors/memory.ts';
import { countPartitionBits, countPassages, encodeBlocks, TERM_LIMIT } from './segment-format.ts';

/** A job that has not written for this long is presumed dead, and its rows are deleted. */
export const JOB_TIMEOUT_MS = 120_000;
/** The mean number of postings that one step sorts and writes. */
export const STEP_POSTING_COUNT = 16_384;
const STEP_RANGE_COUNT = 100;

export interface IndexSessionDependencies {
  /** Its writes must reject once the workspace is deleted, so that no row outlives it. */
  createWorkspaceStore(tenant: string): ScopedStore;
  readonly clock: Clock;
}

/** One workspace's documents, accessed in short transactions. Each rejects once `signal` has aborted. */
export class IndexSession {
  readonly tenant: string;
  readonly clock: Clock;
  readonly #store: ScopedStore;
  readonly #signal: AbortSignal;

  constructor({ createWorkspaceStore, clock }: IndexSessionDependencies, tenant: string, signal: AbortSignal) {
    this.tenant = tenant;
    this.clock = clock;
    this.#store = createWorkspaceStore(tenant);
    this.#signal = signal;
  }

  async read<T>(work: (documents: DocumentRepository) => Promise<T>): Promise<T> {
    if (this.#signal.aborted) throw createIndexingInterruptedError();
    return this.#store.read(({ documents }) => work(documents));
  }

  async write<T>(work: (data: TenantRepositories) => Promise<T>): Promise<T> {
    if (this.#signal.aborted) throw createIndexingInterruptedError();
    return this.#store.write(async (data) => {
      await data.documents.index.acquireLock();
      return work(data);
    });
  }
}

export interface SegmentSource {
  isPublic: boolean;
  /** Contiguous, from ordinal 0. */
  ranges: readonly PassageRange[];
  /** An upper bound. */
  postingCount: number;
  /** The sort keys of the terms in `[start, end)`, in any order. It is called with adjacent, ascending intervals. */
  readSortKeys(start: number, end: number): Promise<number[]> | number[];
}

/** Writes rows that stay invisible until the job is published. If it never is, they are deleted. */
export class IndexJob {
  /** Also the version of the document that the job stages. */
  readonly id = createRandomId(16);
  readonly #session: IndexSession;
  readonly #documentName: string | undefined;
  #isStored = false;

  constructor(session: IndexSession, documentName?: string) {
    this.#session = session;
    this.#documentName = documentName;
  }

  /** Runs `work` in a write that renews the job. */
  async runStep<T>(work: (documents: DocumentRepository) => Promise<T>): Promise<T> {
    const name = this.#documentName ?? null;
    const result = await this.#session.write(async ({ documents }) => {
      const expiresAt = this.#session.clock.now() + JOB_TIMEOUT_MS;
      if (!this.#isStored)
        await documents.index.addJob({ job_id: this.id, name, version: name && this.id, expires_at: expiresAt });
      else if (!(await documents.index.renewJob(this.id, expiresAt))) throw createIndexingInterruptedError();
      return work(documents);
    });
    this.#isStored = true;
    return result;
  }

  /** Returns the size of the segment's blocks in bytes. */
  async writeSegment({ isPublic, ranges, postingCount, readSortKeys }: SegmentSource): Promise<number> {
    const segmentId = createRandomId(12);
    const segment: Segment = {
      segment_id: segmentId,
      public: Number(isPublic),
      shard_bits: countPartitionBits(postingCount),
      passage_count: countPassages(ranges),
      posting_count: 0,
    };
    for (let start = 0; start < ranges.length; start += STEP_RANGE_COUNT) {
      await this.runStep(async ({ index }) => {
        if (start === 0) await index.addSegment(this.id, segment);
        await index.addRanges(segmentId, ranges.slice(start, start + STEP_RANGE_COUNT));
      });
    }
    let byteCount = 0;
    const stepWidth = TERM_LIMIT / 2 ** countPartitionBits(postingCount, STEP_POSTING_COUNT);
    for (let start = 0; start < TERM_LIMIT; start += stepWidth) {
      const sortKeys = Float64Array.from(await readSortKeys(start, start + stepWidth)).sort();
      const blocks = encodeBlocks(sortKeys, segment.shard_bits);
      await this.runStep(({ index }) => index.addBlocks(segmentId, blocks, sortKeys.length));
      for (const { data } of blocks) byteCount += data.length;
    }
    return byteCount;
  }
}
