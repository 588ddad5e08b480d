import { onTestFinished } from 'vitest';
import { openStore } from '../../app/open-store.ts';
import type { TempDeployment } from '../../testing/temp-deployment.ts';

/** Opens the store of `deployment` on this run's backend. `url` overrides its Postgres URL. */
export async function openTestStore(deployment: TempDeployment, url = deployment.postgres) {
  const store = await openStore({
    backend: url ? 'postgres' : 'sqlite',
    url,
    path: deployment.database,
    connections: 4,
  });
  onTestFinished(() => store.engine.close());
  return store;
}
