export interface SemaphoreLimits {
  /** The total weight that may be held at once. */
  capacity: number;
  /** The weight that one key may hold, at most `capacity`. A larger request is reduced to it. */
  capacityPerKey: number;
  maxWaitersPerKey?: number;
}

/** Disposal releases the weight, and is idempotent. */
export interface Permit extends Disposable {
  readonly weight: number;
  /** Releases all but `weight`. A permit never grows: a holder that waits for more could deadlock. */
  shrink(weight: number): void;
}

/** `maxWaitersPerKey` requests with the same key are already waiting. */
export class SemaphoreQueueFullError extends Error {
  override readonly name = 'SemaphoreQueueFullError';
}

interface Waiter {
  weight: number;
  resolve(permit: Permit): void;
}

/**
 * A weighted semaphore that is shared between keys, such as tenants. The key that holds the least is served next, ties
 * in rotation, and each key's requests in order. A request that does not fit is not overtaken by a key that holds more.
 */
export class FairSemaphore {
  readonly #getLimits: () => SemaphoreLimits;
  readonly #heldByKey = new Map<string, number>();
  /** In rotation order. No set is empty. */
  readonly #waitersByKey = new Map<string, Set<Waiter>>();
  #heldWeight = 0;

  /** `getLimits` is called at each use, so that the limits can follow a reloaded config. */
  constructor(getLimits: () => SemaphoreLimits) {
    this.#getLimits = getLimits;
  }

  get heldWeight(): number {
    return this.#heldWeight;
  }

  /** Rejects with `SemaphoreQueueFullError`, or with `signal.reason`. `weight` is a positive integer or `Infinity`. */
  async acquire(key: string, weight = 1, signal?: AbortSignal): Promise<Permit> {
    signal?.throwIfAborted();
    const { maxWaitersPerKey = Infinity } = this.#getLimits();
    const waiters = this.#waitersByKey.getOrInsertComputed(key, () => new Set());
    if (waiters.size >= maxWaitersPerKey)
      throw new SemaphoreQueueFullError(`The queue is at its limit of ${maxWaitersPerKey} waiting requests`);
    const { promise, resolve, reject } = Promise.withResolvers<Permit>();
    const waiter = { weight, resolve };
    const cancelWait = (): void => {
      if (!waiters.delete(waiter)) return;
      if (waiters.size === 0) this.#waitersByKey.delete(key);
      reject(signal?.reason);
      this.#grantWaiters();
    };
    waiters.add(waiter);
    this.#grantWaiters();
    if (!waiters.has(waiter)) return promise;
    signal?.addEventListener('abort', cancelWait);
    return promise.finally(() => signal?.removeEventListener('abort', cancelWait));
  }

  /** Returns undefined unless a weight of 1 is available now and nothing is waiting. */
  tryAcquire(key: string): Permit | undefined {
    const { capacity, capacityPerKey } = this.#getLimits();
    const isAvailable = this.#heldWeight < capacity && (this.#heldByKey.get(key) ?? 0) < capacityPerKey;
    return isAvailable && this.#waitersByKey.size === 0 ? this.#createPermit(key, 1) : undefined;
  }

  #grantWaiters(): void {
    const { capacity, capacityPerKey } = this.#getLimits();
    for (;;) {
      let next: { key: string; waiters: Set<Waiter>; waiter: Waiter; weight: number; keyWeight: number } | undefined;
      for (const [key, waiters] of this.#waitersByKey) {
        const [waiter] = waiters;
        if (!waiter) continue;
        const weight = Math.min(waiter.weight, capacityPerKey);
        const keyWeight = this.#heldByKey.get(key) ?? 0;
        if (keyWeight + weight <= capacityPerKey && keyWeight < (next?.keyWeight ?? Infinity))
          next = { key, waiters, waiter, weight, keyWeight };
      }
      if (!next || this.#heldWeight + next.weight > capacity) return;
      next.waiters.delete(next.waiter);
      this.#waitersByKey.delete(next.key);
      if (next.waiters.size > 0) this.#waitersByKey.set(next.key, next.waiters);
      next.waiter.resolve(this.#createPermit(next.key, next.weight));
    }
  }

  #createPermit(key: string, weight: number): Permit {
    this.#addWeight(key, weight);
    const permit = {
      weight,
      shrink: (remainingWeight: number): void => {
        if (remainingWeight >= permit.weight) return;
        this.#addWeight(key, remainingWeight - permit.weight);
        permit.weight = remainingWeight;
        // A key whose permit ends goes behind the keys that waited meanwhile.
        const waiters = this.#waitersByKey.get(key);
        if (waiters && this.#waitersByKey.delete(key)) this.#waitersByKey.set(key, waiters);
        this.#grantWaiters();
      },
      [Symbol.dispose]: (): void => permit.shrink(0),
    };
    return permit;
  }

  #addWeight(key: string, weight: number): void {
    this.#heldWeight += weight;
    const keyWeight = (this.#heldByKey.get(key) ?? 0) + weight;
    if (keyWeight > 0) this.#heldByKey.set(key, keyWeight);
    else this.#heldByKey.delete(key);
  }
}
