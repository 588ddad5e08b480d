import { extname } from 'node:path';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import Database from 'better-sqlite3';
import { type DatabaseCallback, StoreUnavailableError } from '../engine.ts';
import { createSnapshotConnection, type QueryBuilder } from '../query.ts';
import { classifyError } from './connection.ts';
import type { RowBatch, SnapshotRequest, SnapshotResponse, SnapshotWorkerData } from './snapshot-worker.ts';

const IDLE_TIMEOUT_MS = 30_000;
/** The entry point is beside this module in the sources, in the library build and in the bundle. */
const WORKER_URL = new URL(`snapshot-worker${extname(import.meta.url)}`, import.meta.url);

/** One worker thread. It answers requests in order. */
class SnapshotThread {
  readonly #worker: Worker;
  readonly #pendingResponses: PromiseWithResolvers<SnapshotResponse>[] = [];
  #failure: StoreUnavailableError | undefined;
  #nextCursorId = 0;

  constructor(workerData: SnapshotWorkerData) {
    // The process's own flags, such as `--input-type`, may be invalid for a worker.
    this.#worker = new Worker(WORKER_URL, { workerData, execArgv: [] })
      .on('message', (response: SnapshotResponse) => {
        this.#pendingResponses.shift()?.resolve(response);
        if (this.#pendingResponses.length === 0) this.#worker.unref();
      })
      .on('error', (cause) => this.#rejectRequests(cause))
      .on('exit', (exitCode) => this.#rejectRequests(new Error(`The worker thread exited with code ${exitCode}`)));
  }

  async sendRequest(request: SnapshotRequest): Promise<RowBatch> {
    if (this.#failure) throw this.#failure;
    const pending = Promise.withResolvers<SnapshotResponse>();
    this.#worker.postMessage(request);
    this.#worker.ref();
    this.#pendingResponses.push(pending);
    const response = await pending.promise;
    // A port delivers up to 1,000 consecutive messages in one iteration of the event loop.
    await yieldToEventLoop();
    if ('rows' in response) return response;
    const { code, message } = response;
    throw code ? classifyError(new Database.SqliteError(message, code)) : new Error(message);
  }

  async *iterateBatches(sql: string, parameters: readonly unknown[]): AsyncGenerator<unknown[]> {
    const cursorId = this.#nextCursorId++;
    let batch = await this.sendRequest({ type: 'query', cursorId, sql, parameters });
    for (; !batch.isLast; batch = await this.sendRequest({ type: 'fetch', cursorId })) yield batch.rows;
    yield batch.rows;
  }

  async close(): Promise<void> {
    await this.sendRequest({ type: 'close' }).catch(() => {});
    await this.#worker.terminate();
  }

  #rejectRequests(cause: unknown): void {
    this.#failure ??= new StoreUnavailableError('the store is unavailable', { cause });
    for (const pending of this.#pendingResponses.splice(0)) pending.reject(this.#failure);
  }
}

/** Runs each snapshot read on a worker thread. Threads start on demand, and stop after `IDLE_TIMEOUT_MS` unused. */
export class SnapshotThreadPool {
  readonly #workerData: SnapshotWorkerData;
  readonly #builder: QueryBuilder;
  readonly #idleTimers = new Map<SnapshotThread, NodeJS.Timeout>();
  readonly #activeReads = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(workerData: SnapshotWorkerData, builder: QueryBuilder) {
    this.#workerData = workerData;
    this.#builder = builder;
  }

  read<T>(work: DatabaseCallback<T>): Promise<T> {
    if (this.#isClosed) return Promise.reject(new StoreUnavailableError('the store is closed'));
    const running = this.#runOnThread(work).finally(() => this.#activeReads.delete(running));
    this.#activeReads.add(running);
    return running;
  }

  /** Resolves when the reads that are running now have ended. */
  async waitForActiveReads(): Promise<void> {
    await Promise.allSettled(this.#activeReads);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.waitForActiveReads();
    await Promise.all([...this.#idleTimers.keys()].map((thread) => this.#removeIdleThread(thread).close()));
  }

  async #runOnThread<T>(work: DatabaseCallback<T>): Promise<T> {
    const [idleThread] = this.#idleTimers.keys();
    const thread = idleThread ? this.#removeIdleThread(idleThread) : new SnapshotThread(this.#workerData);
    const iterate = thread.iterateBatches.bind(thread);
    try {
      await thread.sendRequest({ type: 'begin' });
      return await work(
        createSnapshotConnection({
          builder: this.#builder,
          iterate,
          execute: async (sql, parameters) => (await Array.fromAsync(iterate(sql, parameters))).flat(),
        }),
      );
    } finally {
      await thread.sendRequest({ type: 'end' }).then(
        () => this.#addIdleThread(thread),
        () => thread.close(),
      );
    }
  }

  #addIdleThread(thread: SnapshotThread): void {
    this.#idleTimers.set(thread, setTimeout(() => this.#removeIdleThread(thread).close(), IDLE_TIMEOUT_MS).unref());
  }

  #removeIdleThread(thread: SnapshotThread): SnapshotThread {
    clearTimeout(this.#idleTimers.get(thread));
    this.#idleTimers.delete(thread);
    return thread;
  }
}
