import { TempDeployment } from '../../testing/temp-deployment.ts';
import { createDatabase, dropDatabase } from './postgres.ts';

function getTestPostgresUrl(): string | undefined {
  const { FOYER_TEST_STORE, FOYER_TEST_POSTGRES } = process.env;
  if (FOYER_TEST_STORE !== 'postgres') return undefined;
  if (!FOYER_TEST_POSTGRES) throw new Error('This run is meant for Postgres, but FOYER_TEST_POSTGRES names no server');
  return FOYER_TEST_POSTGRES;
}

/** A `TempDeployment` on the store that the current vitest project selects. */
export class ProjectDeployment extends TempDeployment {
  /** The URL of its own database, when it runs on Postgres. */
  readonly postgres: string | undefined;

  constructor() {
    const serverUrl = getTestPostgresUrl();
    const url = serverUrl && createDatabase(serverUrl, 'migrated');
    super(url ? { backend: 'postgres', url } : undefined);
    this.postgres = url;
  }

  override remove(): void {
    if (this.postgres) dropDatabase(this.postgres);
    super.remove();
  }
}
