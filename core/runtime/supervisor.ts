import { type Clock, computeBackoffMs, getMonotonicTime, sleep } from '../common/clock.ts';
import { describeError, FoyerError } from '../common/errors.ts';
import type { Log } from '../common/log.ts';
import type { Redactor } from '../common/redactor.ts';
import type { Adapter, AdapterHost, Health } from '../contracts/adapter.ts';
import type { Account } from '../delivery/account.ts';

interface SupervisorDependencies {
  readonly clock: Clock;
  readonly redactor: Redactor;
}

export type SupervisedAccount = Account & { readonly supervisor: AccountSupervisor };

type HostCallbacks = Omit<AdapterHost, 'alive' | 'failed'>;

/** After this many failures the retries slow down, since Discord resets a token that connects 1,000 times a day. */
const MAX_FAST_RETRIES = 20;

/** Keeps one adapter connected. A failure affects no other account. */
export class AccountSupervisor {
  readonly #dependencies: SupervisorDependencies;
  readonly #log: Log;
  readonly #adapter: Adapter;
  readonly #host: HostCallbacks;
  #health: Health = { state: 'standby' };
  #failureCount = 0;
  #running: { abortController: AbortController; completion: Promise<void> } | undefined;

  constructor(dependencies: SupervisorDependencies, log: Log, adapter: Adapter, host: HostCallbacks) {
    this.#dependencies = dependencies;
    this.#log = log;
    this.#adapter = adapter;
    this.#host = host;
  }

  get health(): Health {
    return this.#health;
  }

  start(): void {
    if (this.#running) return;
    const abortController = new AbortController();
    this.#health = { state: 'starting' };
    this.#running = { abortController, completion: this.#runReconnectLoop(abortController.signal) };
  }

  async stop(): Promise<void> {
    this.#running?.abortController.abort();
    await this.#running?.completion;
    this.#running = undefined;
    this.#health = { state: 'standby' };
  }

  async #runReconnectLoop(signal: AbortSignal): Promise<void> {
    const { clock, redactor } = this.#dependencies;
    while (!signal.aborted) {
      const error = await this.#connectUntilFailure(signal);
      await this.#adapter
        .stop()
        .catch((cause: unknown) => this.#log.warn({ error: cause }, 'the account did not stop cleanly'));
      if (signal.aborted) return;
      const failureCount = ++this.#failureCount;
      const delayMs = computeBackoffMs(failureCount, 500, failureCount > MAX_FAST_RETRIES ? 150_000 : 30_000);
      this.#health = { state: 'unhealthy', reason: redactor.redact(describeError(error)) };
      this.#log.error({ error, failures: failureCount, retry_in_ms: delayMs }, 'the account is unhealthy');
      await sleep(clock, delayMs, signal);
    }
  }

  #connectUntilFailure(signal: AbortSignal): Promise<unknown> {
    const { clock } = this.#dependencies;
    const { stalledAfterMs } = this.#adapter;
    return new Promise((resolve) => {
      let isSettled = false;
      let lastAliveAt = getMonotonicTime(clock);
      let cancelStallTimer: (() => void) | undefined;
      const settle = (error: unknown): void => {
        isSettled = true;
        cancelStallTimer?.();
        signal.removeEventListener('abort', settle);
        resolve(error);
      };
      const checkForStall = (timeoutMs: number): void => {
        const remainingMs = lastAliveAt + timeoutMs - getMonotonicTime(clock);
        if (remainingMs > 0) cancelStallTimer = clock.after(remainingMs, () => checkForStall(timeoutMs));
        else
          settle(
            new FoyerError('stalled', `The platform has not answered for ${Math.round(timeoutMs / 1000)} seconds`),
          );
      };
      const reportHeartbeat = (): void => {
        // An abandoned connection may still report heartbeats.
        if (isSettled) return;
        lastAliveAt = getMonotonicTime(clock);
        this.#failureCount = 0;
        if (this.#health.state === 'healthy') return;
        this.#health = { state: 'healthy' };
        // The HTTP API contacts no platform, so this log line would be misleading.
        if (!this.#adapter.exchanges) this.#log.info('the account is healthy');
      };
      signal.addEventListener('abort', settle);
      if (stalledAfterMs !== undefined) checkForStall(stalledAfterMs);
      (async () => this.#adapter.start({ ...this.#host, alive: reportHeartbeat, failed: settle }))().catch(settle);
    });
  }
}
