import { type Engine, runInSavepoint, TransactionRestart } from './engine.ts';
import type { Connection } from './query.ts';
import { TenantRepositories } from './scoped/tenant-repositories.ts';
import { SnapshotQueue } from './snapshot-queue.ts';
import { ApiKeyRepository } from './unscoped/api-keys.ts';
import { BindingRepository } from './unscoped/bindings.ts';
import { ErasureRepository } from './unscoped/erasures.ts';
import { InboxRepository } from './unscoped/inbox.ts';
import { IndexBacklogRepository } from './unscoped/index-backlog.ts';
import { LockRepository } from './unscoped/locks.ts';
import { MaintenanceRepository } from './unscoped/maintenance.ts';
import { NodeRepository } from './unscoped/nodes.ts';
import { OutboxRepository } from './unscoped/outbox.ts';
import { ReplyQuotaRepository } from './unscoped/reply-quotas.ts';
import { ReportRepository } from './unscoped/reports.ts';
import { ScheduledWorkRepository } from './unscoped/scheduled-work.ts';
import { SignInRepository } from './unscoped/sign-ins.ts';
import { UserRepository } from './unscoped/users.ts';
import { WorkspaceRepository } from './unscoped/workspaces.ts';

/** The results of `runOutsideTransaction` from earlier attempts of the same callback. */
export type ExternalResults = Map<string, Promise<unknown>>;

/** The repositories, valid for the duration of one read or write. The agent and tools never receive one. */
export class Transaction {
  readonly #connection: Connection;
  readonly #commitCallbacks: Array<() => void> = [];
  readonly #externalResults: ExternalResults;
  #externalCallKeys: string[] | undefined;

  constructor(connection: Connection, externalResults: ExternalResults) {
    this.#connection = connection;
    this.#externalResults = externalResults;
  }

  get workspaces(): WorkspaceRepository {
    return new WorkspaceRepository(this.#connection);
  }

  get users(): UserRepository {
    return new UserRepository(this.#connection);
  }

  get bindings(): BindingRepository {
    return new BindingRepository(this.#connection);
  }

  get erasures(): ErasureRepository {
    return new ErasureRepository(this.#connection);
  }

  get inbox(): InboxRepository {
    return new InboxRepository(this.#connection);
  }

  get outbox(): OutboxRepository {
    return new OutboxRepository(this.#connection);
  }

  get replyQuotas(): ReplyQuotaRepository {
    return new ReplyQuotaRepository(this.#connection);
  }

  get apiKeys(): ApiKeyRepository {
    return new ApiKeyRepository(this.#connection);
  }

  get signIns(): SignInRepository {
    return new SignInRepository(this.#connection);
  }

  get scheduledWork(): ScheduledWorkRepository {
    return new ScheduledWorkRepository(this.#connection);
  }

  get nodes(): NodeRepository {
    return new NodeRepository(this.#connection);
  }

  get reports(): ReportRepository {
    return new ReportRepository(this.#connection);
  }

  get maintenance(): MaintenanceRepository {
    return new MaintenanceRepository(this.#connection);
  }

  get locks(): LockRepository {
    return new LockRepository(this.#connection);
  }

  get indexBacklog(): IndexBacklogRepository {
    return new IndexBacklogRepository(this.#connection);
  }

  workspace(tenant: string): TenantRepositories {
    return new TenantRepositories({ connection: this.#connection, tenant });
  }

  /** Acquires an advisory lock on `name` until the transaction ends. */
  acquireLock(name: string): Promise<void> {
    return this.#connection.acquireLock(name);
  }

  /** Publishes `text` to other nodes after commit; delivery is best-effort. */
  publishSignal(text: string): Promise<void> {
    return this.#connection.publishSignal(text);
  }

  /**
   * Awaits `call` without holding the database: the transaction is rolled back, `call` runs, and the transaction
   * restarts and receives the result here. The effects of `call` persist even if the transaction then fails. `subject`
   * must identify whose data is accessed; calls with the same `subject` are distinguished by their order.
   */
  runOutsideTransaction<T>(subject: string, call: () => Promise<T>): Promise<T> {
    this.#externalCallKeys ??= [];
    this.#externalCallKeys.push(subject);
    const key = `${subject} ${this.#externalCallKeys.filter((earlier) => earlier === subject).length}`;
    const cached = this.#externalResults.get(key);
    if (cached) return cached as Promise<T>;
    throw new TransactionRestart(async () => {
      const result = call();
      this.#externalResults.set(key, result);
      await result.catch(() => {});
    });
  }

  /** Called by `Store` after the commit. */
  runCommitCallbacks(): void {
    for (const callback of this.#commitCallbacks) callback();
  }

  /** Runs `callback` after the commit, and never after a rollback. `callback` must not throw. */
  afterCommit(callback: () => void): void {
    this.#commitCallbacks.push(callback);
  }

  /** If `work` throws, discards its changes and its `afterCommit` callbacks, and leaves the transaction open. */
  async runInSavepoint<T>(work: () => Promise<T>): Promise<T> {
    const callbackCount = this.#commitCallbacks.length;
    try {
      return await runInSavepoint(this.#connection, work);
    } catch (error) {
      this.#commitCallbacks.length = callbackCount;
      throw error;
    }
  }
}

/**
 * Runs reads and writes. `work` may be run more than once, and must await only the repositories, since other
 * transactions wait for it.
 */
export class Store {
  readonly engine: Engine;
  readonly #snapshotQueue = new SnapshotQueue();

  constructor(engine: Engine) {
    this.engine = engine;
  }

  read<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.#run('read', work);
  }

  /**
   * For a read whose cost grows with the data. Other transactions do not wait for it, so `work` may await anything
   * except another snapshot. Reads with the same `key`, usually a tenant, run one at a time. Rejects with
   * `SnapshotQueueFullError` if too many of them wait.
   */
  readSnapshot<T>(key: string, work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.#snapshotQueue.run(key, () => this.#run('readSnapshot', work));
  }

  write<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.#run('write', work);
  }

  /** Renews a node's lease without waiting for a pooled connection. Undefined if the engine has no pool. */
  renewLeaseImmediately(nodeId: string, expiresAt: number): Promise<boolean> | undefined {
    return this.engine.runOnReservedConnection?.((connection) =>
      new NodeRepository(connection).renewLease(nodeId, expiresAt),
    );
  }

  /** A subclass can return a `Transaction` with other repositories, as the isolation check's does. */
  protected createTransaction(connection: Connection, externalResults: ExternalResults): Transaction {
    return new Transaction(connection, externalResults);
  }

  async #run<T>(access: 'read' | 'readSnapshot' | 'write', work: (tx: Transaction) => Promise<T>): Promise<T> {
    const externalResults: ExternalResults = new Map();
    for (;;) {
      let tx: Transaction | undefined;
      try {
        const result = await this.engine[access]((connection) => {
          tx = this.createTransaction(connection, externalResults);
          return work(tx);
        });
        tx?.runCommitCallbacks();
        return result;
      } catch (error) {
        if (!(error instanceof TransactionRestart)) throw error;
        await error.prepare();
      }
    }
  }
}
