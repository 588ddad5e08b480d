import { sql } from 'kysely';
import { type Connection, defineQuery } from '../query.ts';

const selectTenants = defineQuery((db) =>
  db
    .selectFrom('index_jobs')
    .select('tenant')
    .union(db.selectFrom('index_ranges').select('tenant').where('removed', '=', sql.lit(1)))
    .union(db.selectFrom('documents').select('tenant').where('indexed', '=', sql.lit(0)))
    .union(db.selectFrom('memories').select('tenant').where('signature', 'is', null)),
);

const selectMemoryLocations = defineQuery((db) =>
  db.selectFrom('memory_holders').select(['tenant', 'home']).distinct(),
);

/** Finds the workspaces whose search indexes may need maintenance. */
export class IndexBacklogRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The tenants with rows to index or to delete. */
  async listTenants(): Promise<string[]> {
    return (await selectTenants(this.#connection)).map(({ tenant }) => tenant);
  }

  /** The tenants that have memories in a database of their own, with that database's id. */
  listExternalMemoryLocations(): Promise<Array<{ tenant: string; home: string }>> {
    return selectMemoryLocations(this.#connection);
  }
}
