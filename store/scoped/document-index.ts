import { sql } from 'kysely';
import { defineScopedQuery, runDynamicQuery, runRawQuery, type Scoped, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';

export type IndexJob = Omit<Tables['index_jobs'], 'tenant'>;
export type Segment = Omit<Tables['index_segments'], 'tenant' | 'job_id'>;
export type PassageRange = Omit<Tables['index_ranges'], 'tenant' | 'segment_id' | 'removed'>;
export type RemovedRange = Pick<Tables['index_ranges'], 'segment_id' | 'first_ordinal' | 'passage_count'>;
export type Block = Pick<Tables['index_blocks'], 'block_id' | 'data'>;

type ByJob<Params = unknown> = Scoped<{ jobId: string } & Params>;
type BySegment<Params = unknown> = Scoped<{ segmentId: string } & Params>;

/** The `expires_at` of a job whose rows are being deleted. It cannot be renewed. */
const ABANDONED = 0;
/** The most rows of each table that one call of `deleteAbandonedBatch` deletes. */
export const DELETE_BATCH_SIZES = { passages: 128, passage_terms: 500, index_blocks: 256, index_ranges: 256 };

const insertJob = defineScopedQuery((db, p: Scoped<IndexJob>) =>
  db
    .insertInto('index_jobs')
    .values({ tenant: p.tenant, job_id: p.job_id, name: p.name, version: p.version, expires_at: p.expires_at }),
);

const updateJobExpiry = defineScopedQuery((db, p: ByJob<{ expiresAt: number }>) =>
  db
    .updateTable('index_jobs')
    .set({ expires_at: p.expiresAt })
    .where((eb) => eb.and({ tenant: p.tenant, job_id: p.jobId }))
    .where('expires_at', '<>', ABANDONED)
    .returning('job_id'),
);

const deleteJob = defineScopedQuery((db, p: ByJob) =>
  db.deleteFrom('index_jobs').where((eb) => eb.and({ tenant: p.tenant, job_id: p.jobId })),
);

const selectExpiredJob = defineScopedQuery((db, p: Scoped<{ now: number }>) =>
  db.selectFrom('index_jobs').selectAll().where('tenant', '=', p.tenant).where('expires_at', '<=', p.now).limit(1),
);

const insertSegment = defineScopedQuery((db, p: ByJob<Segment>) =>
  db.insertInto('index_segments').values({
    tenant: p.tenant,
    segment_id: p.segment_id,
    job_id: p.jobId,
    public: p.public,
    shard_bits: p.shard_bits,
    passage_count: p.passage_count,
    posting_count: 0,
  }),
);

const addPostingCount = defineScopedQuery((db, p: BySegment<{ postingCount: number }>) =>
  db
    .updateTable('index_segments')
    .set((eb) => ({ posting_count: eb('posting_count', '+', p.postingCount) }))
    .where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId })),
);

const publishSegments = defineScopedQuery((db, p: ByJob) =>
  db
    .updateTable('index_segments')
    .set({ job_id: null })
    .where((eb) => eb.and({ tenant: p.tenant, job_id: p.jobId })),
);

const unpublishSegment = defineScopedQuery((db, p: BySegment<{ jobId: string }>) =>
  db
    .updateTable('index_segments')
    .set({ job_id: p.jobId })
    .where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId })),
);

const selectPublishedSegments = defineScopedQuery((db, p: Scoped<{ minPublic: number }>) =>
  db
    .selectFrom('index_segments')
    .select(['segment_id', 'public', 'shard_bits', 'passage_count', 'posting_count'])
    .where('tenant', '=', p.tenant)
    .where('job_id', 'is', null)
    .where('public', '>=', p.minPublic)
    .orderBy('posting_count')
    .orderBy('segment_id'),
);

const selectJobSegment = defineScopedQuery((db, p: ByJob) =>
  db
    .selectFrom('index_segments')
    .select('segment_id')
    .where((eb) => eb.and({ tenant: p.tenant, job_id: p.jobId }))
    .limit(1),
);

const deleteSegment = defineScopedQuery((db, p: BySegment) =>
  db.deleteFrom('index_segments').where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId })),
);

/** A version that is neither published nor being staged was removed while a merge was copying its range. */
const insertRange = defineScopedQuery((db, p: BySegment<PassageRange>) =>
  db.insertInto('index_ranges').values({
    tenant: p.tenant,
    segment_id: p.segmentId,
    first_ordinal: p.first_ordinal,
    passage_count: p.passage_count,
    name: p.name,
    version: p.version,
    first_position: p.first_position,
    removed: sql<number>`case
      when exists (select 1 from documents where tenant = ${p.tenant} and name = ${p.name} and version = ${p.version})
        or exists (select 1 from index_jobs where tenant = ${p.tenant} and job_id = ${p.version}) then 0 else 1 end`,
  }),
);

const markRangesRemoved = defineScopedQuery((db, p: Scoped<{ version: string }>) =>
  db
    .updateTable('index_ranges')
    .set({ removed: 1 })
    .where((eb) => eb.and({ tenant: p.tenant, version: p.version })),
);

const selectLiveRanges = defineScopedQuery((db, p: BySegment<{ start: number; end: number }>) =>
  db
    .selectFrom('index_ranges')
    .select(['first_ordinal', 'passage_count', 'name', 'version', 'first_position'])
    .where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId, removed: 0 }))
    .where('first_ordinal', '>=', p.start)
    .where('first_ordinal', '<', p.end)
    .orderBy('first_ordinal'),
);

const selectRemovedRanges = defineScopedQuery((db, p: Scoped) =>
  db
    .selectFrom('index_ranges')
    .select(['segment_id', 'first_ordinal', 'passage_count'])
    .where('tenant', '=', p.tenant)
    .where('removed', '=', sql.lit(1)),
);

const selectRangeOfOrdinal = defineScopedQuery((db, p: BySegment<{ ordinal: number }>) =>
  db
    .selectFrom('index_ranges')
    .select(['name', 'version', 'first_ordinal', 'first_position'])
    .where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId }))
    .where('first_ordinal', '<=', p.ordinal)
    .orderBy('first_ordinal', 'desc')
    .limit(1),
);

const insertBlock = defineScopedQuery((db, p: BySegment<Block>) =>
  db
    .insertInto('index_blocks')
    .values({ tenant: p.tenant, segment_id: p.segmentId, block_id: p.block_id, data: p.data }),
);

const selectBlockRange = defineScopedQuery((db, p: BySegment<{ first: number; last: number }>) =>
  db
    .selectFrom('index_blocks')
    .select(['block_id', 'data'])
    .where((eb) => eb.and({ tenant: p.tenant, segment_id: p.segmentId }))
    .where((eb) => eb.between('block_id', p.first, p.last)),
);

/**
 * A workspace's document index: immutable segments, each of one visibility. Rows that are being written or deleted
 * belong to a job, and no search reads them. Call `acquireLock` before any write.
 */
export class DocumentIndexRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /** Serializes the writes to this workspace's documents and index, until the transaction ends. */
  acquireLock(): Promise<void> {
    return this.#scope.connection.acquireLock(`document index ${this.#scope.tenant}`);
  }

  async addJob(job: IndexJob): Promise<void> {
    await insertJob(this.#scope, job);
  }

  /** Returns false if the job was abandoned. */
  async renewJob(jobId: string, expiresAt: number): Promise<boolean> {
    return (await updateJobExpiry(this.#scope, { jobId, expiresAt })).length > 0;
  }

  /** Returns false if the job was already abandoned. */
  abandonJob(jobId: string): Promise<boolean> {
    return this.renewJob(jobId, ABANDONED);
  }

  /** Makes the job's segments searchable, and ends the job. Returns false if it was abandoned. */
  async publishJob(jobId: string): Promise<boolean> {
    if (!(await this.abandonJob(jobId))) return false;
    await publishSegments(this.#scope, { jobId });
    await deleteJob(this.#scope, { jobId });
    return true;
  }

  /** Hides a document version from search, and leaves its rows to `deleteAbandonedBatch`. */
  async retireVersion(name: string, version: string): Promise<void> {
    await markRangesRemoved(this.#scope, { version });
    await this.addJob({ job_id: crypto.randomUUID(), name, version, expires_at: ABANDONED });
  }

  /** Hides segments from search, and leaves their rows to `deleteAbandonedBatch`. */
  async retireSegments(segmentIds: readonly string[]): Promise<void> {
    const jobId = crypto.randomUUID();
    await this.addJob({ job_id: jobId, name: null, version: null, expires_at: ABANDONED });
    for (const segmentId of segmentIds) await unpublishSegment(this.#scope, { segmentId, jobId });
  }

  async addSegment(jobId: string, segment: Segment): Promise<void> {
    await insertSegment(this.#scope, { jobId, ...segment });
  }

  async addRanges(segmentId: string, ranges: readonly PassageRange[]): Promise<void> {
    for (const range of ranges) await insertRange(this.#scope, { segmentId, ...range });
  }

  async addBlocks(segmentId: string, blocks: readonly Block[], postingCount: number): Promise<void> {
    for (const block of blocks) await insertBlock(this.#scope, { segmentId, ...block });
    await addPostingCount(this.#scope, { segmentId, postingCount });
  }

  /** The published segments, smallest first. */
  listSegments(publicOnly: boolean): Promise<Segment[]> {
    return selectPublishedSegments(this.#scope, { minPublic: Number(publicOnly) });
  }

  /** The ranges whose first ordinal is in `[start, end)`, without the removed ones. */
  listLiveRanges(segmentId: string, start: number, end: number): Promise<PassageRange[]> {
    return selectLiveRanges(this.#scope, { segmentId, start, end });
  }

  /** By segment id. */
  async listRemovedRanges(): Promise<Map<string, RemovedRange[]>> {
    return Map.groupBy(await selectRemovedRanges(this.#scope, {}), (range) => range.segment_id);
  }

  async resolveOrdinal(
    segmentId: string,
    ordinal: number,
  ): Promise<{ name: string; version: string; position: number } | undefined> {
    const [range] = await selectRangeOfOrdinal(this.#scope, { segmentId, ordinal });
    return (
      range && {
        name: range.name,
        version: range.version,
        position: range.first_position + ordinal - range.first_ordinal,
      }
    );
  }

  readBlockRange(segmentId: string, first: number, last: number): Promise<Block[]> {
    return selectBlockRange(this.#scope, { segmentId, first, last });
  }

  async readBlocks(segmentId: string, blockIds: readonly number[]): Promise<Block[]> {
    if (blockIds.length === 0) return [];
    // Padded to a power of two, so that few distinct statements are prepared.
    const length = 2 ** Math.ceil(Math.log2(blockIds.length));
    const paddedIds = Array.from({ length }, (_, index) => blockIds[index] ?? -1);
    const { tenant } = this.#scope;
    return runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('index_blocks')
        .select(['block_id', 'data'])
        .where((eb) => eb.and({ tenant, segment_id: segmentId }))
        .where('block_id', 'in', paddedIds),
    );
  }

  /** Deletes some rows of a job that was abandoned or has expired. Returns false if there is no such job. */
  async deleteAbandonedBatch(now: number): Promise<boolean> {
    const [job] = await selectExpiredJob(this.#scope, { now });
    if (!job) return false;
    const { job_id: jobId, name, version } = job;
    await this.abandonJob(jobId);
    if (name !== null && (await this.#deleteBatch('passages', { name, version }, ['position']))) return true;
    if (version === '' && (await this.#deleteBatch('passage_terms', { name }, ['term', 'position']))) return true;
    const [segment] = await selectJobSegment(this.#scope, { jobId });
    if (!segment) await deleteJob(this.#scope, { jobId });
    else if (
      !(await this.#deleteBatch('index_blocks', segment, ['block_id'])) &&
      !(await this.#deleteBatch('index_ranges', segment, ['first_ordinal']))
    )
      await deleteSegment(this.#scope, { segmentId: segment.segment_id });
    return true;
  }

  /** `filter` and `keyColumns` together are the primary key. Returns true if the batch was full, so rows may remain. */
  async #deleteBatch(
    table: keyof typeof DELETE_BATCH_SIZES,
    filter: Record<string, string | null>,
    keyColumns: string[],
  ): Promise<boolean> {
    const limit = DELETE_BATCH_SIZES[table];
    const filters = Object.entries({ tenant: this.#scope.tenant, ...filter });
    const condition = sql.join(
      filters.map(([column, value]) => sql`${sql.ref(column)} = ${value}`),
      sql` and `,
    );
    const key = sql.join([...filters.map(([column]) => column), ...keyColumns].map((column) => sql.ref(column)));
    const statement = sql`delete from ${sql.table(table)}
      where (${key}) in (select ${key} from ${sql.table(table)} where ${condition} limit ${sql.lit(limit)}) returning 1`;
    return (await runRawQuery(this.#scope, statement)).length === limit;
  }
}
