import type { Transaction } from '../../store/store.ts';
import type { AccountSpec } from '../accounts/account-registry.ts';
import type { CommandDispatcher } from '../commands/dispatcher.ts';
import { runWithFairnessKey } from '../common/fair-connections.ts';
import type { PartitionedScheduler } from '../common/scheduler.ts';
import { waitWithTimeout } from '../common/timeout.ts';
import type { Account } from '../delivery/account.ts';
import { OutboxDispatcher } from '../delivery/outbox-dispatcher.ts';
import { InboundIngestor } from '../pipeline/ingestor.ts';
import { type PipelineComponents, processTask } from '../pipeline/pipeline.ts';
import { InboxWorker } from '../pipeline/worker.ts';
import { NODES_LOCK, NodeLease } from '../queue/node-lease.ts';
import { WORK_AVAILABLE_SIGNAL } from '../queue/signals.ts';
import type { TurnRunner } from '../turn/turn-runner.ts';
import type { Services } from './services.ts';
import { AccountSupervisor, type SupervisedAccount } from './supervisor.ts';

/** Replies that are still unsent after this stay in the outbox for the next start. */
const FLUSH_TIMEOUT_MS = 3000;

const waitUntilEmpty = async (scheduler: PartitionedScheduler): Promise<void> => {
  while (!scheduler.isIdle) await scheduler.waitForJobEnd();
};

/** Everything that runs under one node lease. When the lease is lost, the session is replaced. */
export class NodeSession {
  readonly #services: Services;
  readonly #commands: CommandDispatcher;
  readonly #lease: NodeLease;
  readonly #worker: InboxWorker;
  readonly #ingestor: InboundIngestor;
  readonly #standbyAccountNames = new Set<string>();
  /** Heartbeats neither acquire nor start these. */
  readonly #removedAccounts = new WeakSet<SupervisedAccount>();
  #isShuttingDown = false;

  constructor(services: Services, commands: CommandDispatcher, turns: TurnRunner) {
    this.#services = services;
    this.#commands = commands;
    this.#lease = new NodeLease(services);
    this.#worker = new InboxWorker(services, this.#lease, (task) => processTask(services, components, task));
    const components: PipelineComponents = { commands, worker: this.#worker, turns };
    this.#ingestor = new InboundIngestor(services, components);
  }

  get isShuttingDown(): boolean {
    return this.#isShuttingDown;
  }

  get isReady(): boolean {
    return this.#lease.isValid && !this.#isShuttingDown;
  }

  /** Registers the account. The next `runHeartbeat` starts it. */
  addAccount({ settings, adapter }: AccountSpec): void {
    const services = this.#services;
    const account: Account = {
      settings,
      adapter,
      dispatcher: new OutboxDispatcher(services, this.#lease, settings, adapter),
    };
    const supervisor = new AccountSupervisor(services, services.log.child({ account: settings.name }), adapter, {
      commands: this.#commands.summaries,
      // The workspaces are not known until the events are routed.
      receive: (events) =>
        runWithFairnessKey(`account ${account.settings.name}`, () => this.#ingestor.receiveEvents(account, events)),
      mentionOnly: settings.mentionOnly,
      isThreadFollowed: (position) =>
        services.store.read((tx) => tx.users.isThreadFollowed({ ...position, account: settings.name })),
      unfollowThread: (position) =>
        services.store.write((tx) => tx.users.unfollowThread({ ...position, account: settings.name })),
      saveChatCursor: (cursor) =>
        services.store.write((tx) => tx.users.saveChatCursor({ ...cursor, account: settings.name })),
      async knownChats(limit) {
        const chats = await services.store.read((tx) => tx.users.listKnownChats(settings.name, limit));
        return chats.map((chat) => ({ ...chat, threadId: chat.threadId || undefined }));
      },
    });
    services.accounts.addRunning({ ...account, supervisor });
  }

  /** Drains and stops one account as `shutDown` does, and releases its rows and its lease. Other accounts keep running. */
  async removeAccount(account: SupervisedAccount, drainTimeoutMs: number): Promise<void> {
    const { name } = account.settings;
    const worker = this.#worker;
    const nodeId = this.#lease.id;
    this.#removedAccounts.add(account);
    await this.#drain([account], drainTimeoutMs, worker.drainAccount(name), () => worker.abortAccountTurns(name));
    await account.supervisor.stop();
    this.#services.accounts.removeRunning(name);
    this.#standbyAccountNames.delete(name);
    worker.resumeAccount(name);
    await this.#lease.writeWithRetry(
      async (tx) => {
        await tx.acquireLock(NODES_LOCK);
        await tx.inbox.releaseAccountRows(name, nodeId);
        await tx.outbox.releaseAccountRows(name, nodeId);
        await tx.nodes.releaseAccountLease(name, nodeId);
        await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
      },
      { repeatable: true },
    );
  }

  /** Renews the lease, acquires unheld accounts and claims the rows of expired nodes. Returns false if the lease is lost. */
  runHeartbeat(): Promise<boolean> {
    return this.#services.store.write(async (tx) => {
      if (!(await this.#lease.renew(tx))) return false;
      // Sends may have been waiting for the lease.
      for (const { dispatcher } of this.#services.accounts.listRunning())
        tx.afterCommit(() => dispatcher.scheduler.resume());
      if (!this.#isShuttingDown)
        for (const account of this.#services.accounts.listRunning()) await this.#acquireAccount(tx, account);
      return true;
    });
  }

  abortTurn(inboxId: number): void {
    this.#worker.abortTurn(inboxId);
  }

  abortCancelledTurns(): Promise<void> {
    return this.#worker.abortCancelledTurns();
  }

  /** Resolves when every stored message has been answered and every reply sent. */
  async waitUntilIdle(): Promise<void> {
    await waitUntilEmpty(this.#worker.scheduler);
    for (const { dispatcher } of this.#services.accounts.listRunning()) await waitUntilEmpty(dispatcher.scheduler);
  }

  /** Lets running turns and their replies finish for up to `drainTimeoutMs`. Accounts keep storing messages meanwhile. */
  async shutDown(drainTimeoutMs: number): Promise<void> {
    this.#isShuttingDown = true;
    const accounts = this.#services.accounts.listRunning();
    await this.#drain(accounts, drainTimeoutMs, this.#worker.scheduler.close(), () => this.#worker.abortAllTurns());
    this.#lease.stopRetrying();
    await Promise.all(accounts.map(({ supervisor }) => supervisor.stop()));
    await this.#lease
      .release()
      .catch((error: unknown) =>
        this.#services.log.warn({ error }, 'the lease could not be released, and will expire'),
      );
  }

  /** Waits for `turnsEnded`, calls `abortTurns` after `drainTimeoutMs`, then flushes and closes the accounts' outboxes. */
  async #drain(
    accounts: readonly Account[],
    drainTimeoutMs: number,
    turnsEnded: Promise<void>,
    abortTurns: () => void,
  ): Promise<void> {
    const { clock } = this.#services;
    const schedulers = accounts.map(({ dispatcher }) => dispatcher.scheduler);
    await waitWithTimeout(clock, drainTimeoutMs, turnsEnded);
    abortTurns();
    await waitWithTimeout(clock, FLUSH_TIMEOUT_MS, turnsEnded);
    await waitWithTimeout(
      clock,
      Math.min(drainTimeoutMs, FLUSH_TIMEOUT_MS),
      Promise.all(schedulers.map(waitUntilEmpty)),
    );
    await waitWithTimeout(clock, FLUSH_TIMEOUT_MS, Promise.all(schedulers.map((scheduler) => scheduler.close())));
  }

  async #acquireAccount(tx: Transaction, account: SupervisedAccount): Promise<void> {
    if (this.#removedAccounts.has(account)) return;
    const { settings, adapter, dispatcher, supervisor } = account;
    const { name } = settings;
    const isHeld = adapter.concurrent || adapter.webhook || (await tx.nodes.acquireAccountLease(name, this.#lease.id));
    if (!isHeld) {
      if (!this.#standbyAccountNames.has(name))
        this.#services.log.warn({ account: name }, 'another process holds the account: standing by');
      this.#standbyAccountNames.add(name);
      return;
    }
    const messages = await tx.inbox.claimOrphanedRows(name, this.#lease.id);
    const replies = await tx.outbox.claimOrphanedRows(name, this.#lease.id);
    tx.afterCommit(() => {
      if (this.#isShuttingDown || this.#removedAccounts.has(account)) return;
      supervisor.start();
      for (const job of messages) this.#worker.scheduler.add(job);
      for (const job of replies) dispatcher.scheduler.add(job);
    });
  }
}
