import { StoreUnavailableError } from '../../store/engine.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { InboxRow } from '../../store/unscoped/inbox.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import { getBlockedRetryTime, type Job, PartitionedScheduler, type RescheduleRequest } from '../common/scheduler.ts';
import type { Config } from '../config/config.ts';
import type { Account } from '../delivery/account.ts';
import { createReplySink } from '../delivery/reply-sink.ts';
import { describeInternalError } from '../i18n/conversation.ts';
import { describeDeadLetter } from '../i18n/dead-letters.ts';
import { resolveCaller } from '../identity/resolver.ts';
import { BurstDetector } from '../queue/burst-detector.ts';
import { decodeInboxPayload } from '../queue/codecs.ts';
import { SUSPECT_CRASH_COUNT, SuspectGate } from '../queue/crash-attribution.ts';
import { addToInbox, type BatchOptions, type Envelope, getRemainingWaitMs } from '../queue/inbox.ts';
import { NODES_LOCK, type NodeLease } from '../queue/node-lease.ts';
import { buildSystemContent, type OutboundMessage } from '../queue/outbox.ts';
import { formatStopSignal } from '../queue/signals.ts';
import { createStopNotice } from '../queue/turn-cancellation.ts';
import type { Keyring } from '../secrets/keyring.ts';
import type { Task } from '../turn/task.ts';

interface WorkerDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry<Account>;
}

/** The abort reason when the node or the turn's account stops, or the node loses its lease. */
const LEASE_RELEASED_ERROR = new DOMException('The node released its lease before the turn finished', 'AbortError');

/** The abort reason of `abortTurn`, whose caller replaces the preview that is stored in the row. */
const STOPPED_BY_SENDER_ERROR = new DOMException('The sender stopped the turn', 'AbortError');

const RETRY_DELAY_MS = 1000;

/** The job sleeps until `SuspectGate` wakes its partition. */
const WAIT_FOR_ADMISSION = { delayMs: Infinity };

/** Claims inbox rows and passes each to `processTask`, one at a time in each partition. */
export class InboxWorker {
  readonly scheduler: PartitionedScheduler;
  readonly #dependencies: WorkerDependencies;
  readonly #lease: NodeLease;
  readonly #processTask: (task: Task) => Promise<RescheduleRequest>;
  readonly #burstDetector: BurstDetector;
  readonly #abortControllers = new Map<number, AbortController>();
  /** By inbox id: the account of each job that has passed the check against `#drainingAccounts`. */
  readonly #accountByRunningJob = new Map<number, string>();
  readonly #suspectGate = new SuspectGate((job) => this.scheduler.wake(job.partitionKey));
  readonly #drainingAccounts = new Set<string>();
  /** The rows that `tryReserveRow` let a transaction change, which may not have committed yet. */
  readonly #reservedRowIds = new Set<number>();

  constructor(
    dependencies: WorkerDependencies,
    lease: NodeLease,
    processTask: (task: Task) => Promise<RescheduleRequest>,
  ) {
    this.#dependencies = dependencies;
    this.#lease = lease;
    this.#processTask = processTask;
    this.#burstDetector = new BurstDetector(dependencies.clock, () => this.scheduler.resume());
    this.scheduler = new PartitionedScheduler({
      clock: dependencies.clock,
      getConcurrencyLimit: () => dependencies.config.limits.concurrent_turns,
      // Processing a burst would slow down its ingestion.
      isThrottled: (tenant) => this.#burstDetector.isBursting(tenant),
      run: async (job) => {
        const abortController = new AbortController();
        this.#abortControllers.set(job.id, abortController);
        let reschedule: RescheduleRequest;
        try {
          reschedule = await this.#runJob(job, abortController);
          return reschedule;
        } catch (error) {
          dependencies.log.error({ error, tenant: job.tenant }, 'a message could not be handled, and will be retried');
          return { delayMs: RETRY_DELAY_MS };
        } finally {
          this.#abortControllers.delete(job.id);
          this.#accountByRunningJob.delete(job.id);
          if (!reschedule) this.#reservedRowIds.delete(job.id);
          if (reschedule !== WAIT_FOR_ADMISSION) this.#suspectGate.leave(job);
        }
      },
    });
  }

  /** Returns the row's id. */
  async enqueueRow(
    tx: Transaction,
    envelope: Envelope,
    kind: InboxRow['kind'],
    batchOptions?: BatchOptions,
  ): Promise<number> {
    const job = await addToInbox(tx, envelope, {
      kind,
      ...batchOptions,
      nodeId: this.#lease.id,
      now: this.#dependencies.clock.now(),
    });
    tx.afterCommit(() => {
      this.#burstDetector.recordMessage(job.tenant);
      this.scheduler.add(job);
    });
    return job.id;
  }

  /**
   * Returns whether the transaction that has locked `row` may change its payload. If so, the turn starts only after
   * that transaction ends. A lone message's row is not open, so that it starts without a write: only this node knows
   * whether it has started.
   */
  tryReserveRow(row: InboxRow): boolean {
    if (row.not_before !== 0) return true;
    const mayHaveStarted = this.#abortControllers.has(row.id) || row.journal !== null || row.crash_count > 0;
    if (mayHaveStarted || row.node_id !== this.#lease.id) return false;
    this.#reservedRowIds.add(row.id);
    return true;
  }

  /** Claims the unassigned rows of `account` without waiting for the next heartbeat. */
  async adoptUnassignedRows(tx: Transaction, account: string): Promise<void> {
    await tx.acquireLock(NODES_LOCK);
    const jobs = await tx.inbox.claimOrphanedRows(account, this.#lease.id);
    tx.afterCommit(() => {
      for (const job of jobs) this.scheduler.add(job);
    });
  }

  /** Deletes `row`, so that its turn cannot commit on any node, and aborts the turn if it is running. */
  async cancelTurn(tx: Transaction, row: InboxRow): Promise<void> {
    await tx.inbox.finish({ id: row.id, nodeId: row.node_id });
    await tx.workspace(row.tenant).approvals.detachFromTurn(row.id);
    if (row.parked_until !== null) await this.adoptUnassignedRows(tx, row.account);
    if (row.node_id !== this.#lease.id) await tx.publishSignal(formatStopSignal(row.id));
    tx.afterCommit(() => {
      this.abortTurn(row.id);
      this.scheduler.wake(row.lane);
    });
  }

  abortTurn(inboxId: number): void {
    this.#abortControllers.get(inboxId)?.abort(STOPPED_BY_SENDER_ERROR);
  }

  /** Aborts the running turns whose rows were deleted. One statement for all of them, and none when idle. */
  async abortCancelledTurns(): Promise<void> {
    const abortControllers = new Map(this.#abortControllers);
    if (abortControllers.size === 0) return;
    const existingIds = await this.#dependencies.store.read((tx) =>
      tx.inbox.findExistingIds([...abortControllers.keys()]),
    );
    for (const [id, abortController] of abortControllers) if (!existingIds.has(id)) abortController.abort();
  }

  /** Their rows stay in the inbox, for the next start. */
  abortAllTurns(): void {
    for (const abortController of this.#abortControllers.values()) abortController.abort(LEASE_RELEASED_ERROR);
  }

  /**
   * Starts no turn of `account` until `resumeAccount`, and resolves when its running turns have ended.
   */
  async drainAccount(account: string): Promise<void> {
    this.#drainingAccounts.add(account);
    while (this.#drainingAccounts.has(account) && this.#accountByRunningJob.values().some((name) => name === account))
      await this.scheduler.waitForJobEnd();
  }

  resumeAccount(account: string): void {
    this.#drainingAccounts.delete(account);
  }

  /** Their rows stay in the inbox. */
  abortAccountTurns(account: string): void {
    for (const [id, name] of this.#accountByRunningJob)
      if (name === account) this.#abortControllers.get(id)?.abort(LEASE_RELEASED_ERROR);
  }

  async #runJob(job: Job, abortController: AbortController): Promise<RescheduleRequest> {
    const dependencies = this.#dependencies;
    const lease = this.#lease;
    const claim = { id: job.id, nodeId: lease.id };
    const partitionHead = await dependencies.store.read(async (tx) => {
      const row = await tx.inbox.findPartitionHead(claim);
      const envelope = row && decodeInboxPayload(row.payload);
      return row && envelope && { row, envelope, caller: await resolveCaller(tx, dependencies, envelope.origin) };
    });
    if (!partitionHead) return undefined;
    const { row, envelope, caller } = partitionHead;
    // While the first turn is suspended, the partition's other rows are released. They are claimed again when it resumes.
    // The rows of an account that does not run here, or is stopping, are released for its next holder.
    const account = dependencies.accounts.findRunning(row.account);
    if (row.parked_until !== null || !account || this.#drainingAccounts.has(row.account))
      return void (await lease.writeWithRetry((tx) => tx.inbox.release(claim)));
    this.#accountByRunningJob.set(job.id, row.account);
    const now = dependencies.clock.now();
    if (row.id !== job.id) return getBlockedRetryTime(row, now);
    const waitMs = getRemainingWaitMs(row, now);
    if (waitMs > 0) return { delayMs: waitMs };
    if (this.#reservedRowIds.delete(row.id) || row.not_before !== 0) {
      await lease.writeWithRetry((tx) => tx.inbox.closeBatch(claim, row.not_before));
      // The payload may have changed since it was read.
      return this.#runJob(job, abortController);
    }

    if (row.crash_count >= SUSPECT_CRASH_COUNT && !row.blamed && !this.#suspectGate.tryEnter(job, row.crash_count))
      return WAIT_FOR_ADMISSION;

    let preview = row.preview === null ? undefined : { handle: row.preview, stored: true };
    const savePreview: Task['savePreview'] = async (handle) => {
      const latest = { handle, stored: false };
      preview = latest;
      latest.stored = await dependencies.store.write((tx) => tx.inbox.setPreview(claim, handle));
    };
    const finish: Task['finish'] = (work) =>
      lease.writeWithRetry(async (tx) => {
        if (!(await tx.inbox.finish(claim))) return;
        await work?.(tx);
        tx.afterCommit(() => {
          preview = undefined;
        });
      });
    const write: Task['write'] = (work) =>
      lease.writeWithRetry(async (tx) => {
        if (await tx.inbox.lockClaim(claim)) return work(tx);
        abortController.abort();
        throw abortController.signal.reason;
      });
    const enqueueSummary: Task['enqueueSummary'] = (tx, contextOverflowed) => {
      const { origin, target, chat } = envelope;
      return this.enqueueRow(tx, { origin, target, chat, text: '', contextOverflowed }, 'summary');
    };
    if (!caller) return void (await finish());
    const sink = createReplySink(account, envelope);
    try {
      if (row.blamed) {
        await write((tx) => this.#addDeadLetter(tx, { row, envelope, caller, sink }));
        preview = undefined;
        return undefined;
      }
      if (row.crash_count > 0) await write((tx) => tx.maintenance.deadLetters.recordStart(claim));
      return await this.#processTask({
        row,
        envelope,
        account,
        caller,
        sink,
        lease,
        abortController,
        write,
        finish,
        savePreview,
        enqueueSummary,
      });
    } catch (error) {
      if (abortController.signal.aborted) return undefined;
      if (error instanceof StoreUnavailableError) throw error;
      // A retry would fail again and block the partition.
      dependencies.log.error({ error, tenant: job.tenant, request_id: caller.requestId }, 'a message failed');
      const content = buildSystemContent(describeInternalError(caller.requestId), caller.language);
      const failure = { code: 'internal', isFinal: true };
      await finish((tx) => sink.sendReply(tx, envelope, caller.language, { content, failure }));
      return undefined;
    } finally {
      if (preview && !(preview.stored && abortController.signal.reason === STOPPED_BY_SENDER_ERROR))
        await this.#replaceOrphanedPreview(row, account, createStopNotice(envelope, preview.handle, caller.language));
    }
  }

  /** The notice to the sender replaces the turn's preview. A summary has no sender. */
  async #addDeadLetter(
    tx: Transaction,
    { row, envelope, caller, sink }: Pick<Task, 'row' | 'envelope' | 'caller' | 'sink'>,
  ): Promise<void> {
    const { clock, log } = this.#dependencies;
    const { id, tenant, crash_count } = row;
    const { requestId, language } = caller;
    await tx.maintenance.deadLetters.add(id, clock.now());
    await tx.workspace(tenant).approvals.detachFromTurn(id);
    tx.afterCommit(() =>
      log.error({ tenant, request_id: requestId, inbox_id: id, crash_count }, 'a message was dead-lettered'),
    );
    if (row.kind === 'summary') return;
    await sink.sendReply(tx, envelope, language, {
      content: buildSystemContent(describeDeadLetter(requestId), language),
      replaces: row.preview ?? undefined,
      failure: { code: 'internal', isFinal: true },
    });
  }

  /** Does nothing while the row exists: a suspended or released turn replaces its preview when it resumes. */
  #replaceOrphanedPreview({ id, tenant }: InboxRow, account: Account, stopNotice: OutboundMessage): Promise<void> {
    return this.#lease.writeWithRetry(async (tx) => {
      if ((await tx.inbox.findExistingIds([id])).size === 0)
        await account.dispatcher.enqueueMessage(tx, { tenant }, stopNotice);
    });
  }
}
