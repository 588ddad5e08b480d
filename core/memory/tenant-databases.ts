import { LRUCache } from 'lru-cache';
import { StoreUnavailableError } from '../../store/engine.ts';
import type { TenantRepositories } from '../../store/scoped/tenant-repositories.ts';
import { Store, type Transaction } from '../../store/store.ts';
import { type Clock, getMonotonicTime } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import { createMemoryUnavailableError } from '../i18n/errors/memory.ts';
import { Refusal } from '../i18n/refusal.ts';

/** The timeouts are short because a turn blocks on them. */
const POOL_OPTIONS = { connections: 4, connectTimeoutMs: 3000, queryTimeoutMs: 15_000 };
/** After a connection failure, the tenant's transactions fail immediately for this long. */
const COOLDOWN_MS = 3000;
const MAX_COOLDOWN_COUNT = 1000;

/** The external Postgres databases that store individual workspaces' memories. Each is opened on first use. */
export class TenantDatabasePool {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #stores = new Map<string, Promise<Store>>();
  /** By tenant and URL: a timeout that one workspace caused must not refuse another that uses the same database. */
  readonly #cooldownEndTimes = new LRUCache<string, number>({ max: MAX_COOLDOWN_COUNT });

  constructor(clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
  }

  /** Converts every failure to a `Refusal`, so that callers do not mistake it for a failure of the main store. */
  async runTransaction<T>(
    url: string,
    tenant: string,
    access: 'read' | 'snapshot' | 'write',
    work: (data: TenantRepositories) => Promise<T>,
  ): Promise<T> {
    const cooldownKey = `${tenant} ${url}`;
    if (getMonotonicTime(this.#clock) < (this.#cooldownEndTimes.get(cooldownKey) ?? 0))
      throw createMemoryUnavailableError();
    let store: Store | undefined;
    try {
      store = await this.#openStore(url);
      const runWork = (tx: Transaction): Promise<T> => work(tx.workspace(tenant));
      return await (access === 'snapshot' ? store.readSnapshot(tenant, runWork) : store[access](runWork));
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (!store || error instanceof StoreUnavailableError)
        this.#cooldownEndTimes.set(cooldownKey, getMonotonicTime(this.#clock) + COOLDOWN_MS);
      this.#log.error({ error, tenant }, "a workspace's own memory database failed");
      throw createMemoryUnavailableError();
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#stores.values()].map(async (store) => (await store).engine.close()));
  }

  #openStore(url: string): Promise<Store> {
    let store = this.#stores.get(url);
    if (!store) {
      store = import('../../store/postgres/engine.ts').then(
        async ({ openPostgres }) => new Store(await openPostgres(url, POOL_OPTIONS)),
      );
      this.#stores.set(url, store);
      store.catch(() => this.#stores.delete(url));
    }
    return store;
  }
}

/**
 * `url` without its credentials or options, for messages and for comparing databases. Stored database ids hash this
 * text.
 */
export function describeDatabaseUrl(url: string): string {
  const parsed = URL.parse(url);
  // A password with an unencoded slash can be parsed as a port and a path.
  if (!parsed || parsed.pathname.includes('@'))
    return 'a Postgres address that cannot be read (percent-encode its password)';
  const { hostname, port, pathname, searchParams } = parsed;
  const schema = /search_path=(\w+)/.exec(searchParams.get('options') ?? '')?.[1];
  return `postgres://${searchParams.get('host') ?? hostname}:${port || 5432}${pathname}${schema ? `, schema ${schema}` : ''}`;
}
