import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { CommitOutcomeUnknownError, StoreUnavailableError } from '../../store/engine.ts';
import type { Store, Transaction } from '../../store/store.ts';
import type { NodeRow } from '../../store/unscoped/nodes.ts';
import type { Clock } from '../common/clock.ts';
import { computeBackoffMs, getMonotonicTime, sleep } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import type { Log } from '../common/log.ts';
import { attributeCrash } from './crash-attribution.ts';
import { WORK_AVAILABLE_SIGNAL } from './signals.ts';

interface LeaseDependencies {
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
}

interface Expiry {
  wall: number;
  monotonic: number;
}

/** Another node's lease, as read at the monotonic time `observedAt`. */
interface ObservedLease {
  expiry: Expiry;
  observedAt: number;
}

export const HEARTBEAT_INTERVAL_MS = 2000;
/** Held while deleting nodes or claiming their rows. */
export const NODES_LOCK = 'nodes';
const LEASE_DURATION_MS = 10_000;
const PROCESS_STARTED_AT = Math.round(performance.timeOrigin);

function hasProcessExited(node: NodeRow): boolean {
  // A restarted container gets its old process id back.
  if (node.pid === process.pid) return node.started_at !== PROCESS_STARTED_AT;
  try {
    return !process.kill(node.pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

function computeLeaseExpiry(clock: Clock): Expiry {
  return { wall: clock.now() + LEASE_DURATION_MS, monotonic: getMonotonicTime(clock) + LEASE_DURATION_MS };
}

/** Converts `node.expires_at` to monotonic time, within bounds that hold even if either node's wall clock has stepped. */
function observeLease(clock: Clock, node: NodeRow, previous: ObservedLease | undefined): ObservedLease {
  const observedAt = getMonotonicTime(clock);
  if (node.expires_at === previous?.expiry.wall) return { expiry: previous.expiry, observedAt };
  // A renewal happened after the previous observation, and lasts `LEASE_DURATION_MS`.
  const earliest = previous && node.expires_at > previous.expiry.wall ? previous.observedAt + LEASE_DURATION_MS : 0;
  const monotonic = Math.max(earliest, observedAt + Math.min(node.expires_at - clock.now(), LEASE_DURATION_MS));
  return { expiry: { wall: node.expires_at, monotonic }, observedAt };
}

/**
 * This process's claim on its queue rows and accounts. Once another node finds it expired, `id` is permanently invalid:
 * it is the fencing token of every queue write, so the former holder cannot commit.
 */
export class NodeLease {
  readonly id = createRandomId(12);
  readonly #dependencies: LeaseDependencies;
  readonly #stopController = new AbortController();
  readonly #initialUnknownCommitCount: number;
  /** On both clocks: the wall clock can step back, and the monotonic one stops while the machine is suspended. */
  #validUntil: Expiry | undefined;
  #observedLeases = new Map<string, ObservedLease>();
  #keepAliveLoop: Promise<void> | undefined;
  /** How many processes share the store, this one included. */
  nodeCount = 1;

  constructor(dependencies: LeaseDependencies) {
    this.#dependencies = dependencies;
    this.#initialUnknownCommitCount = dependencies.store.engine.unknownCommitCount;
    setMaxListeners(0, this.#stopController.signal);
  }

  /** Whether it is safe to start a send, which no write can fence. */
  get isValid(): boolean {
    return this.#getRemainingMs() > 0;
  }

  #getRemainingMs(): number {
    const { clock } = this.#dependencies;
    const { wall = 0, monotonic = 0 } = this.#validUntil ?? {};
    return Math.min(wall - clock.now(), monotonic - getMonotonicTime(clock));
  }

  /** Registers or renews this node, and deletes expired nodes. Returns false if this lease is lost. */
  async renew(tx: Transaction): Promise<boolean> {
    const { clock, store } = this.#dependencies;
    // After a commit of unknown outcome, this node may own rows that it never scheduled. A new lease claims them.
    if (store.engine.unknownCommitCount !== this.#initialUnknownCommitCount) return false;
    await tx.acquireLock(NODES_LOCK);
    const host = hostname();
    const nodes = await tx.nodes.listAll();
    const ownNode = nodes.find((node) => node.node_id === this.id);
    const expiry = computeLeaseExpiry(clock);
    const expires_at = expiry.wall;
    // Renewing here would lock the row against `#runKeepAliveLoop` for the rest of this write.
    const isKeptAlive = this.#keepAliveLoop && this.#getRemainingMs() > 2 * HEARTBEAT_INTERVAL_MS;
    if (!ownNode) {
      if (this.#validUntil) return false;
      await tx.nodes.register({ node_id: this.id, host, pid: process.pid, started_at: PROCESS_STARTED_AT, expires_at });
    } else if (!isKeptAlive && !(await tx.nodes.renewLease(this.id, expires_at))) {
      return false;
    }
    const otherNodes = nodes.filter((node) => node !== ownNode);
    const liveLeases = new Map<string, ObservedLease>();
    for (const node of otherNodes) {
      const lease = observeLease(clock, node, this.#observedLeases.get(node.node_id));
      // SQLite's nodes share a machine, so a restart need not wait for the old lease to expire.
      const hasExited = store.engine.dialect === 'sqlite' && node.host === host && hasProcessExited(node);
      if (!hasExited && lease.expiry.monotonic > lease.observedAt) liveLeases.set(node.node_id, lease);
      else if (await tx.nodes.deleteUnlessRenewed(node)) await attributeCrash(tx, node.node_id);
    }
    tx.afterCommit(() => {
      if (!isKeptAlive && expiry.monotonic >= (this.#validUntil?.monotonic ?? 0)) this.#validUntil = expiry;
      this.#observedLeases = liveLeases;
      this.nodeCount = liveLeases.size + 1;
      if (store.engine.runOnReservedConnection) this.#keepAliveLoop ??= this.#runKeepAliveLoop();
    });
    return true;
  }

  /** Renews on a reserved connection, because the heartbeat queues behind other work and a busy node must not expire. */
  async #runKeepAliveLoop(): Promise<void> {
    const { clock, store } = this.#dependencies;
    const { signal } = this.#stopController;
    for (;;) {
      await sleep(clock, HEARTBEAT_INTERVAL_MS, signal);
      if (signal.aborted) return;
      const expiry = computeLeaseExpiry(clock);
      // The heartbeat reports failures, and acts on a lost lease.
      const renewed = await store.renewLeaseImmediately(this.id, expiry.wall)?.catch(() => false);
      if (renewed && !signal.aborted) this.#validUntil = expiry;
    }
  }

  /**
   * Retries `work` with backoff while the store is unavailable, as with a full disk or a held lock.
   * A commit of unknown outcome is retried only with `repeatable`, which declares `work` idempotent.
   */
  async writeWithRetry<T>(work: (tx: Transaction) => Promise<T>, { repeatable = false } = {}): Promise<T> {
    const { store, clock, log } = this.#dependencies;
    for (let failureCount = 1; ; failureCount++) {
      try {
        return await store.write(work);
      } catch (error) {
        if (!(error instanceof StoreUnavailableError) || this.#stopController.signal.aborted) throw error;
        if (error instanceof CommitOutcomeUnknownError && !repeatable) throw error;
        if (failureCount === 1) log.warn({ error }, 'a write is waiting for the store');
        await sleep(clock, computeBackoffMs(failureCount, 100, 2000), this.#stopController.signal);
      }
    }
  }

  /** Makes pending `writeWithRetry` calls throw. Their rows stay in the queue. */
  stopRetrying(): void {
    this.#stopController.abort();
  }

  /** Lets other nodes claim the rows and accounts immediately, instead of at expiry. */
  async release(): Promise<void> {
    this.#validUntil = { wall: 0, monotonic: 0 };
    await this.#dependencies.store.write(async (tx) => {
      await tx.nodes.delete(this.id);
      // If another node found this lease expired, it counted a crash that did not happen.
      await tx.maintenance.deadLetters.revertCrash(this.id);
      await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
    });
  }
}
