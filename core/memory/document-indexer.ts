import pLimit, { type LimitFunction } from 'p-limit';
import type { DocumentRow } from '../../store/scoped/documents.ts';
import type { Log } from '../common/log.ts';
import { createIndexingQueueFullError } from '../i18n/errors/memory.ts';
import { Refusal } from '../i18n/refusal.ts';
import { splitIntoChunks } from './chunking.ts';
import { type StagedDocument, stageDocument } from './document-staging.ts';
import { IndexSession, type IndexSessionDependencies } from './index-job.ts';
import { mergeSegments, planMerge } from './segment-merge.ts';

/** Bounds the memory of the posting buffers. A workspace runs one task at a time, so it takes one slot at most. */
const MAX_CONCURRENT_TASK_COUNT = 4;
/** The characters that one workspace may have waiting to be indexed. A document is always accepted into an empty queue. */
export const MAX_QUEUED_CHARACTERS = 20_000_000;

interface DocumentIndexerDependencies extends IndexSessionDependencies {
  readonly log: Log;
}

export interface NewDocument {
  name: string;
  text: string;
  isPublic: boolean;
}

interface WorkspaceQueue {
  limit: LimitFunction;
  taskCount: number;
  characterCount: number;
}

/** Deletes abandoned rows and merges segments, until neither is due. */
async function compactIndex(session: IndexSession, purge: boolean): Promise<void> {
  for (;;) {
    while (await session.write(({ documents }) => documents.index.deleteAbandonedBatch(session.clock.now())));
    const inputs = await planMerge(session, purge);
    if (!inputs) return;
    await mergeSegments(session, inputs);
  }
}

/** Stages a copy of `document`, and publishes it unless `document` has been replaced or removed meanwhile. */
async function reindexDocument(session: IndexSession, document: DocumentRow): Promise<void> {
  const { name } = document;
  const { version, byteCount } = await stageDocument(session, {
    name,
    isPublic: Boolean(document.public),
    readPassages: (position, limit) =>
      session.read((documents) => documents.readPassages({ name, version: document.version, position }, limit)),
  });
  await session.write(async ({ documents }) => {
    if ((await documents.findByName(name))?.version !== document.version) await documents.index.abandonJob(version);
    else await documents.publish({ ...document, version, indexed: 1, stored_bytes: byteCount });
  });
}

/** Runs a process's work on document indexes. Do not await its methods inside a transaction. */
export class DocumentIndexer {
  readonly #dependencies: DocumentIndexerDependencies;
  readonly #limitConcurrency = pLimit(MAX_CONCURRENT_TASK_COUNT);
  readonly #queues = new Map<string, WorkspaceQueue>();
  readonly #tasks = new Set<Promise<unknown>>();
  #interruptController = new AbortController();

  constructor(dependencies: DocumentIndexerDependencies) {
    this.#dependencies = dependencies;
  }

  /** Writes a version of `document` that is invisible until it is published. `onProgress` gets a character count. */
  stage(tenant: string, document: NewDocument, onProgress?: (characterCount: number) => void): Promise<StagedDocument> {
    return this.#enqueue(tenant, document.text.length, async (session) => {
      // Bounds the number of segments, even if each process exits before its scheduled compaction.
      await compactIndex(session, false);
      const chunks = splitIntoChunks(document.text);
      let characterCount = 0;
      return stageDocument(session, {
        ...document,
        readPassages(_position, limit) {
          // `take` would close the generator.
          const texts = Array.from({ length: limit }, () => chunks.next().value).filter((text) => text !== undefined);
          characterCount += texts.join('').length;
          onProgress?.(Math.min(characterCount, document.text.length));
          return texts;
        },
      });
    });
  }

  /** With `purge`, also rewrites large segments that have only a few postings of removed documents. */
  compact(tenant: string, purge = false): Promise<void> {
    return this.#enqueue(tenant, 0, (session) => compactIndex(session, purge));
  }

  /** Starts `compact` without waiting for it. */
  scheduleCompaction(tenant: string): void {
    this.compact(tenant).catch((error: unknown) => {
      // A refusal means that the workspace was deleted, or that the process is stopping.
      if (!(error instanceof Refusal)) this.#dependencies.log.error({ error, tenant }, 'index compaction failed');
    });
  }

  /** Reindexes one document that needs it. Returns false if none does. */
  reindexNext(tenant: string): Promise<boolean> {
    return this.#enqueue(tenant, 0, async (session) => {
      const document = await session.read((documents) => documents.findUnindexed());
      if (!document) return false;
      await reindexDocument(session, document);
      await compactIndex(session, false);
      return true;
    });
  }

  /** Resolves once the tasks that have been started so far have ended. */
  async waitUntilIdle(): Promise<void> {
    await Promise.allSettled(this.#tasks);
  }

  /** Ends the current tasks after their running step. Their rows are deleted once their jobs expire. */
  async interrupt(): Promise<void> {
    this.#interruptController.abort();
    await this.waitUntilIdle();
    this.#interruptController = new AbortController();
  }

  #enqueue<T>(tenant: string, characterCount: number, work: (session: IndexSession) => Promise<T>): Promise<T> {
    const queue = this.#queues.getOrInsertComputed(tenant, () => ({
      limit: pLimit(1),
      taskCount: 0,
      characterCount: 0,
    }));
    if (characterCount > 0 && queue.characterCount > 0 && queue.characterCount + characterCount > MAX_QUEUED_CHARACTERS)
      return Promise.reject(createIndexingQueueFullError(MAX_QUEUED_CHARACTERS));
    queue.taskCount++;
    queue.characterCount += characterCount;
    const session = new IndexSession(this.#dependencies, tenant, this.#interruptController.signal);
    const task = queue
      .limit(() => this.#limitConcurrency(work, session))
      .finally(() => {
        this.#tasks.delete(task);
        queue.characterCount -= characterCount;
        if (--queue.taskCount === 0) this.#queues.delete(tenant);
      });
    this.#tasks.add(task);
    return task;
  }
}
