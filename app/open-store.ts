import { FoyerError } from '../core/common/errors.ts';
import { createConnectionLimiter } from '../core/common/fair-connections.ts';
import type { Config } from '../core/config/config.ts';
import { describeDatabaseUrl } from '../core/memory/tenant-databases.ts';
import type { Engine } from '../store/engine.ts';
import { Store } from '../store/store.ts';

export type StoreLocation = Config['identity']['profiles'];

const CONNECT_TIMEOUT_MS = 15_000;

/** Imports only the driver of the configured `backend`. */
async function openEngine({ backend, path, url = '', connections }: StoreLocation): Promise<Engine> {
  if (backend !== 'postgres')
    return (await import('../store/sqlite/open.ts')).openSqlite(backend === 'sqlite' ? path : undefined);
  const { openPostgres } = await import('../store/postgres/engine.ts');
  return openPostgres(url, {
    connections,
    connectTimeoutMs: CONNECT_TIMEOUT_MS,
    queryTimeoutMs: 120_000,
    acquireConnectionPermit: createConnectionLimiter(connections, CONNECT_TIMEOUT_MS),
  });
}

export async function openStore(location: StoreLocation): Promise<Store> {
  try {
    return new Store(await openEngine(location));
  } catch (cause) {
    const description = location.backend === 'postgres' ? describeDatabaseUrl(location.url ?? '') : location.path;
    throw new FoyerError('bad_store', `Cannot open the store at ${description}`, { cause });
  }
}
