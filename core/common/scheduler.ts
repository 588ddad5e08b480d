import type { Clock } from './clock.ts';
import { runWithFairnessKey } from './fair-connections.ts';

/** Refers to a queue row. The row is authoritative: a job whose row has been deleted does nothing. */
export interface Job {
  readonly id: number;
  readonly tenant: string;
  readonly partitionKey: string;
}

/**
 * Undefined when the job is finished. Otherwise the job stays in its partition and runs again after `delayMs`;
 * `pauseAllPartitions` delays all other partitions too, and `pauseTenant` those of the job's tenant.
 */
export type RescheduleRequest = { delayMs: number; pauseAllPartitions?: boolean; pauseTenant?: boolean } | undefined;

interface Partition {
  readonly key: string;
  readonly jobs: Job[];
  state: 'ready' | 'running' | 'asleep';
  /** `wake` was called while the job ran, so the job must run again instead of sleeping. */
  wakeRequested: boolean;
  cancelSleep?: () => void;
}

interface SchedulerOptions {
  clock: Clock;
  /** The maximum number of concurrent jobs. */
  getConcurrencyLimit(): number;
  /**
   * Whether to cap the tenant's running jobs, once a second tenant has run a job. Call `resume` when it becomes false.
   */
  isThrottled?(tenant: string): boolean;
  /** Must not reject. */
  run(job: Job): Promise<RescheduleRequest>;
}

/** The scheduler then yields to the event loop, so that a burst cannot delay polls and commits. */
const MAX_STARTS_PER_TICK = 32;
/**
 * The limit for each tenant while another has running jobs, since each step of those jobs waits for the tick to end.
 */
const MAX_CONTENDED_STARTS_PER_TICK = 4;
const MAX_RUNNING_WHILE_THROTTLED = 8;
const MAX_HELD_PER_FREE_UNIT = 7;

/**
 * Whether a tenant that holds `heldCount` units of a shared resource may take one of the `freeCount` free ones. One
 * tenant stops at 7/8 of the resource, and a second at 7/8 of the remainder, so a tenant that holds none finds one free.
 */
export const isWithinFairShare = (heldCount: number, freeCount: number): boolean =>
  heldCount < freeCount * MAX_HELD_PER_FREE_UNIT;

/** Runs one job at a time in each partition, in id order. Free slots go to tenants in round-robin order. */
export class PartitionedScheduler {
  readonly #options: SchedulerOptions;
  readonly #partitions = new Map<string, Partition>();
  /** Insertion order is the round-robin order. */
  #readyByTenant = new Map<string, Partition[]>();
  readonly #runningCountByTenant = new Map<string, number>();
  #runningCount = 0;
  #isDispatchScheduled = false;
  #cancelPause: (() => void) | undefined;
  /** The tenants whose jobs requested the current pause, in request order. They run first when it ends. */
  readonly #pausingTenants = new Set<string>();
  readonly #cancelPauseByTenant = new Map<string, () => void>();
  #closed = false;
  #jobEndListeners: Array<() => void> = [];

  constructor(options: SchedulerOptions) {
    this.#options = options;
  }

  /** Whether the jobs of `tenant` are paused, or are waiting for a slot. */
  isCongested(tenant: string): boolean {
    return (
      this.#cancelPause !== undefined ||
      this.#cancelPauseByTenant.has(tenant) ||
      (this.#readyByTenant.has(tenant) && !this.#hasFreeSlot(tenant))
    );
  }

  get isIdle(): boolean {
    return this.#partitions.size === 0;
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  has(key: string): boolean {
    return this.#partitions.has(key);
  }

  add(job: Job): void {
    if (this.#closed) return;
    const partition = this.#partitions.get(job.partitionKey);
    if (!partition) {
      const created: Partition = { key: job.partitionKey, jobs: [job], state: 'ready', wakeRequested: false };
      this.#partitions.set(job.partitionKey, created);
      this.#enqueuePartition(created);
      return;
    }
    const index = partition.jobs.findLastIndex((other) => other.id <= job.id) + 1;
    partition.jobs.splice(index, 0, job);
    if (index === 0) this.wake(job.partitionKey);
  }

  /** Runs the partition's first job again without waiting for its scheduled time. */
  wake(key: string): void {
    const partition = this.#partitions.get(key);
    if (partition?.state === 'running') partition.wakeRequested = true;
    if (partition?.state !== 'asleep') return;
    partition.cancelSleep?.();
    this.#enqueuePartition(partition);
  }

  /** Ends a pause of all partitions, and starts the jobs that are ready. */
  resume(): void {
    this.#cancelPause?.();
    this.#cancelPause = undefined;
    if (this.#pausingTenants.size > 0) this.#prioritizePausingTenants();
    this.#scheduleDispatch();
  }

  /** Resolves the next time that a job ends. */
  waitForJobEnd(): Promise<void> {
    return new Promise((resolve) => this.#jobEndListeners.push(resolve));
  }

  /** Stops starting jobs, and resolves when the running ones have ended. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelPause?.();
    for (const cancelPause of this.#cancelPauseByTenant.values()) cancelPause();
    for (const partition of this.#partitions.values()) partition.cancelSleep?.();
    while (this.#runningCount > 0) await this.waitForJobEnd();
  }

  /** Otherwise the tenant with the longest queue would stay first, and take every send that a rate limit allows. */
  #prioritizePausingTenants(): void {
    const reordered = new Map<string, Partition[]>();
    for (const tenant of [...this.#pausingTenants, ...this.#readyByTenant.keys()]) {
      const queue = this.#readyByTenant.get(tenant);
      if (queue) reordered.set(tenant, queue);
    }
    this.#readyByTenant = reordered;
    this.#pausingTenants.clear();
  }

  #hasFreeSlot(tenant: string): boolean {
    const freeCount = this.#options.getConcurrencyLimit() - this.#runningCount;
    return isWithinFairShare(this.#runningCountByTenant.get(tenant) ?? 0, freeCount);
  }

  #enqueuePartition(partition: Partition, first = false): void {
    const tenant = partition.jobs[0]?.tenant ?? '';
    partition.state = 'ready';
    const queue = this.#readyByTenant.get(tenant);
    if (!queue) this.#readyByTenant.set(tenant, [partition]);
    else if (first) queue.unshift(partition);
    else queue.push(partition);
    this.#scheduleDispatch();
  }

  #scheduleDispatch(): void {
    if (this.#isDispatchScheduled || this.#readyByTenant.size === 0) return;
    this.#isDispatchScheduled = true;
    setImmediate(() => {
      this.#isDispatchScheduled = false;
      const startCountByTenant = new Map<string, number>();
      for (let started = 0; started < MAX_STARTS_PER_TICK; started++) {
        const partition = this.#dequeuePartition(startCountByTenant);
        if (!partition) break;
        void this.#run(partition);
      }
      if (startCountByTenant.size > 0) this.#scheduleDispatch();
    });
  }

  #dequeuePartition(startCountByTenant: Map<string, number>): Partition | undefined {
    if (this.#closed || this.#cancelPause || this.#runningCount >= this.#options.getConcurrencyLimit())
      return undefined;
    const isMultiTenant = this.#runningCountByTenant.size > 1;
    for (const [tenant, queue] of this.#readyByTenant) {
      if (this.#cancelPauseByTenant.has(tenant) || !this.#hasFreeSlot(tenant)) continue;
      const running = this.#runningCountByTenant.get(tenant) ?? 0;
      if (isMultiTenant && running >= MAX_RUNNING_WHILE_THROTTLED && this.#options.isThrottled?.(tenant)) continue;
      const started = startCountByTenant.get(tenant) ?? 0;
      if (started >= MAX_CONTENDED_STARTS_PER_TICK && running < this.#runningCount) continue;
      startCountByTenant.set(tenant, started + 1);
      const partition = queue.shift();
      this.#readyByTenant.delete(tenant);
      if (queue.length > 0) this.#readyByTenant.set(tenant, queue);
      return partition;
    }
    return undefined;
  }

  #adjustRunningCount(tenant: string, change: 1 | -1): void {
    this.#runningCount += change;
    this.#runningCountByTenant.set(tenant, (this.#runningCountByTenant.get(tenant) ?? 0) + change);
  }

  async #run(partition: Partition): Promise<void> {
    const [job] = partition.jobs;
    if (!job) return;
    partition.state = 'running';
    partition.wakeRequested = false;
    this.#adjustRunningCount(job.tenant, 1);
    const reschedule = await runWithFairnessKey(job.tenant, () => this.#options.run(job));
    this.#adjustRunningCount(job.tenant, -1);
    if (!reschedule) partition.jobs.splice(partition.jobs.indexOf(job), 1);
    if (partition.jobs.length === 0) this.#partitions.delete(partition.key);
    else if (!this.#closed) this.#requeue(partition, job.tenant, reschedule);
    this.#scheduleDispatch();
    for (const listener of this.#jobEndListeners.splice(0)) listener();
  }

  #requeue(partition: Partition, tenant: string, reschedule: RescheduleRequest): void {
    const { clock } = this.#options;
    const wait = reschedule?.delayMs ?? 0;
    if (wait <= 0 || partition.wakeRequested) {
      this.#enqueuePartition(partition);
    } else if (reschedule?.pauseAllPartitions) {
      this.#enqueuePartition(partition, true);
      this.#pausingTenants.add(tenant);
      this.#cancelPause ??= clock.after(wait, () => this.resume());
    } else if (reschedule?.pauseTenant) {
      this.#enqueuePartition(partition, true);
      this.#cancelPauseByTenant.getOrInsertComputed(tenant, () =>
        clock.after(wait, () => {
          this.#cancelPauseByTenant.delete(tenant);
          this.#scheduleDispatch();
        }),
      );
    } else {
      partition.state = 'asleep';
      if (wait !== Infinity) partition.cancelSleep = clock.after(wait, () => this.#enqueuePartition(partition));
    }
  }
}

/** When to poll again for a job that is blocked by another node's `row`. The interval grows with the age of `row`. */
export function getBlockedRetryTime(row: { created_at: number }, now: number): RescheduleRequest {
  return { delayMs: Math.min(Math.max((now - row.created_at) / 4, 10), 1000) };
}
