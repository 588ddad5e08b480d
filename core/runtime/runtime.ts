import type { AccountSpec } from '../accounts/account-registry.ts';
import { CommandDispatcher } from '../commands/dispatcher.ts';
import { sleep } from '../common/clock.ts';
import type { Adapter, Health } from '../contracts/adapter.ts';
import { HEARTBEAT_INTERVAL_MS } from '../queue/node-lease.ts';
import { parseStopSignal, TURNS_CANCELLED_SIGNAL, WORK_AVAILABLE_SIGNAL } from '../queue/signals.ts';
import { ToolRegistry } from '../turn/tool-registry.ts';
import { TurnRunner } from '../turn/turn-runner.ts';
import { runIndexMaintenanceLoop } from './index-maintenance.ts';
import { NodeSession } from './node-session.ts';
import { runRetentionLoop } from './retention.ts';
import { processDueWork } from './scheduled-work.ts';
import { createServerServices, type Services } from './services.ts';

/** Bounds how long a cancelled turn keeps running when no signal arrives, as from another process on SQLite. */
const CANCELLATION_POLL_MS = 500;
const CANCELLATION_CHECK_FAILED = 'running turns could not be checked for cancellation';

/** The composition root: runs accounts against the store until it is stopped. */
export class Runtime {
  /** The constructor's `services`, with `running` defined. */
  readonly services: Services;
  readonly #commands: CommandDispatcher;
  readonly #turns: TurnRunner;
  readonly #stopController = new AbortController();
  #session: NodeSession;
  #isSignalHeartbeatRunning = false;
  #backgroundLoops: Promise<unknown> | undefined;
  #lastTransition: Promise<void> = Promise.resolve();

  constructor(services: Services, specs: readonly AccountSpec[]) {
    const toolRegistry = new ToolRegistry(services);
    this.services = createServerServices(services, {
      getHealth: () => this.getHealth(),
      listKnownTools: (tenant) => toolRegistry.listKnownTools(tenant),
    });
    this.#commands = new CommandDispatcher(this.services);
    this.#turns = new TurnRunner(this.services, toolRegistry);
    this.#session = this.#createSession(specs);
  }

  async start(): Promise<void> {
    await this.#session.runHeartbeat();
    await this.#runPeriodicWork();
    this.services.store.engine.listen((signal) => this.#handleSignal(signal));
    this.#backgroundLoops = Promise.all([
      this.#runAtInterval(HEARTBEAT_INTERVAL_MS, 'the heartbeat failed', () => this.#runPeriodicWork()),
      this.#runAtInterval(CANCELLATION_POLL_MS, CANCELLATION_CHECK_FAILED, () => this.#session.abortCancelledTurns()),
      runIndexMaintenanceLoop(this.services, this.#stopController.signal),
      runRetentionLoop(this.services, this.#stopController.signal),
    ]);
  }

  /** By account name. */
  getHealth(): Record<string, Health> {
    const accounts = this.services.accounts.listRunning();
    return Object.fromEntries(accounts.map(({ settings, supervisor }) => [settings.name, supervisor.health]));
  }

  /** The lease is valid, and the runtime is not draining. */
  get isReady(): boolean {
    return this.#session.isReady;
  }

  findAdapter(accountName: string): Adapter | undefined {
    return this.services.accounts.findRunning(accountName)?.adapter;
  }

  waitUntilIdle(): Promise<void> {
    return this.#session.waitUntilIdle();
  }

  /** Starts one account without interrupting the others. */
  async addAccount(spec: AccountSpec): Promise<void> {
    await this.#runTransition(async () => this.#addMissingAccounts([spec]));
    await this.#runPeriodicWork();
  }

  /** Drains and stops the running accounts whose adapters are not in `specs`, then starts the missing ones. */
  async setAccounts(specs: readonly AccountSpec[]): Promise<void> {
    await this.#runTransition(async () => {
      const adapters = new Set(specs.map(({ adapter }) => adapter));
      const outdatedAccounts = this.services.accounts.listRunning().filter(({ adapter }) => !adapters.has(adapter));
      await Promise.all(outdatedAccounts.map((account) => this.#session.removeAccount(account, this.#drainTimeoutMs)));
      this.#addMissingAccounts(specs);
    });
    await this.#runPeriodicWork();
  }

  /** Waits up to `drainTimeoutMs` for running turns. Unfinished work stays in the store for the next start. */
  async stop(drainTimeoutMs = this.#drainTimeoutMs): Promise<void> {
    await this.#runTransition(() => this.#session.shutDown(drainTimeoutMs).finally(() => this.#stopController.abort()));
    await this.#backgroundLoops;
    await this.#turns.close();
  }

  get #drainTimeoutMs(): number {
    return this.services.config.limits.drain_seconds * 1000;
  }

  #createSession(specs: readonly AccountSpec[]): NodeSession {
    const session = new NodeSession(this.services, this.#commands, this.#turns);
    for (const spec of specs) session.addAccount(spec);
    return session;
  }

  #addMissingAccounts(specs: readonly AccountSpec[]): void {
    for (const spec of specs)
      if (!this.services.accounts.findRunning(spec.settings.name)) this.#session.addAccount(spec);
  }

  /** Serializes the changes of the session and of its accounts. Skips `transition` after `stop`. */
  #runTransition(transition: () => Promise<void>): Promise<void> {
    const result = this.#lastTransition.then(() => (this.#stopController.signal.aborted ? undefined : transition()));
    this.#lastTransition = result.catch(() => {});
    return result;
  }

  /** Call inside `#runTransition`. */
  async #replaceSession(): Promise<void> {
    const { accounts } = this.services;
    const specs = accounts.listRunning();
    await this.#session.shutDown(0);
    for (const { settings } of specs) accounts.removeRunning(settings.name);
    this.#session = this.#createSession(specs);
    await this.#session.runHeartbeat();
  }

  #handleSignal(signal: string): void {
    const stoppedInboxId = parseStopSignal(signal);
    if (stoppedInboxId !== undefined) this.#session.abortTurn(stoppedInboxId);
    if (signal === TURNS_CANCELLED_SIGNAL)
      this.#session
        .abortCancelledTurns()
        .catch((error: unknown) => this.services.log.error({ error }, CANCELLATION_CHECK_FAILED));
    if (signal !== WORK_AVAILABLE_SIGNAL || this.#isSignalHeartbeatRunning || this.#session.isShuttingDown) return;
    // If this heartbeat fails or is skipped, the periodic one claims the rows.
    this.#isSignalHeartbeatRunning = true;
    void this.#session
      .runHeartbeat()
      .catch(() => {})
      .finally(() => {
        this.#isSignalHeartbeatRunning = false;
      });
  }

  /** Queues due work, runs a heartbeat that claims it, and replaces the session if its lease is lost. */
  async #runPeriodicWork(): Promise<void> {
    const { log } = this.services;
    const session = this.#session;
    await processDueWork(this.services).catch((error: unknown) => log.error({ error }, 'due work could not be queued'));
    if (await session.runHeartbeat()) return;
    if (!session.isShuttingDown)
      log.warn('this process lost its lease after a pause or an outage: restarting its accounts');
    await this.#runTransition(async () => {
      if (this.#session === session) await this.#replaceSession();
    });
  }

  async #runAtInterval(intervalMs: number, failureMessage: string, work: () => Promise<void>): Promise<void> {
    const { clock, log } = this.services;
    const { signal } = this.#stopController;
    for (;;) {
      await sleep(clock, intervalMs, signal);
      if (signal.aborted) return;
      await work().catch((error: unknown) => log.error({ error }, failureMessage));
    }
  }
}
