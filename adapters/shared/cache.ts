import { LRUCache } from 'lru-cache';
import { type Clock, getMonotonicTime } from '../../core/common/clock.ts';

/** Bounds the cache with `maxSize`, because `max` preallocates every slot and each account has several caches. */
export function createLruCache<Value extends {}>(
  maxEntryCount: number,
  options?: LRUCache.OptionsBase<string, Value, unknown>,
): LRUCache<string, Value> {
  return new LRUCache({ ...options, maxSize: maxEntryCount, sizeCalculation: () => 1 });
}

/**
 * Caches asynchronous lookups for `ttlMs`. Concurrent lookups of one key share a call, and a rejection is not cached.
 * It stores promises, because `LRUCache.fetch` rejects a pending lookup on eviction and does not cache `undefined`.
 */
export class LookupCache<Value> {
  readonly #lookups: LRUCache<string, Promise<Value>>;

  constructor(clock: Clock, { maxEntryCount, ttlMs }: { maxEntryCount: number; ttlMs: number }) {
    this.#lookups = createLruCache(maxEntryCount, {
      ttl: ttlMs,
      ttlResolution: 0,
      perf: { now: () => getMonotonicTime(clock) },
    });
  }

  /** Returns the cached or pending lookup of `key`, without starting one. */
  peek(key: string): Promise<Value> | undefined {
    return this.#lookups.get(key);
  }

  get(key: string, load: () => Promise<Value>): Promise<Value> {
    let lookup = this.#lookups.get(key);
    if (!lookup) {
      lookup = load();
      lookup.catch(() => this.#lookups.delete(key));
      this.#lookups.set(key, lookup);
    }
    return lookup;
  }
}
