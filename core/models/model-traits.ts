import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Clock, getMonotonicTime } from '../common/clock.ts';
import type { Log } from '../common/log.ts';

/** How long each trait applies after its latest observation. */
const TRAIT_TTL_MS = {
  'tools-unsupported': 10 * 60_000,
  'closing-tag-only': 24 * 60 * 60_000,
};
const MAX_ENTRY_COUNT = 10_000;

export type ModelTrait = keyof typeof TRAIT_TTL_MS;

/** One model, as one tenant reaches it with one credential. */
export interface ModelScope {
  tenant: string;
  provider: string;
  model: string;
  apiUrl: string;
  apiKey: string | undefined;
}

const getCacheKey = ({ tenant, provider, model }: ModelScope, trait: ModelTrait): string =>
  JSON.stringify([tenant, provider, model, trait]);

const hashCredential = ({ apiUrl, apiKey }: ModelScope): string => hash('sha256', JSON.stringify([apiUrl, apiKey]));

/** What this process has observed about models. An observation applies only to the scope that made it. */
export class ModelTraits {
  readonly #log: Log;
  /** The credential's hash is the value, so that a tenant cannot evict others' entries by rotating its key. */
  readonly #credentialHashes: LRUCache<string, string>;

  constructor({ clock, log }: { clock: Clock; log: Log }) {
    this.#log = log;
    this.#credentialHashes = new LRUCache({
      max: MAX_ENTRY_COUNT,
      perf: { now: () => getMonotonicTime(clock) },
      ttlResolution: 0,
    });
  }

  hasTrait(scope: ModelScope, trait: ModelTrait): boolean {
    const credentialHash = this.#credentialHashes.get(getCacheKey(scope, trait));
    return credentialHash !== undefined && credentialHash === hashCredential(scope);
  }

  /** Restarts the trait's TTL, and logs it unless it already applied. */
  recordTrait(scope: ModelScope, trait: ModelTrait): void {
    const { tenant, provider, model } = scope;
    const ttl = TRAIT_TTL_MS[trait];
    if (!this.hasTrait(scope, trait)) {
      this.#log.warn({ tenant, provider, model, trait, ttl_seconds: ttl / 1000 }, 'a model trait was detected');
    }
    this.#credentialHashes.set(getCacheKey(scope, trait), hashCredential(scope), { ttl });
  }
}
