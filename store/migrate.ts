import { type Engine, IncompatibleStoreError } from './engine.ts';
import { initial } from './migrations/001-initial.ts';
import { membershipSource } from './migrations/002-membership-source.ts';
import { searchIndex } from './migrations/003-search-index.ts';
import { storageUsage } from './migrations/004-storage-usage.ts';
import { purgeJobs } from './migrations/005-purge-jobs.ts';
import { deadLetters } from './migrations/006-dead-letters.ts';
import { inducedWork } from './migrations/007-induced-work.ts';
import { pendingImports } from './migrations/008-pending-imports.ts';
import { groupContext } from './migrations/009-group-context.ts';
import { localReminders } from './migrations/012-local-reminders.ts';
import { unfollowedThreads } from './migrations/013-unfollowed-threads.ts';
import type { Migration } from './migrations/migration.ts';
import { type Connection, runDynamicQuery } from './query.ts';

const MIGRATIONS: Readonly<Record<string, Migration>> = {
  '001-initial': initial,
  '002-membership-source': membershipSource,
  '003-search-index': searchIndex,
  '004-storage-usage': storageUsage,
  '005-purge-jobs': purgeJobs,
  '006-dead-letters': deadLetters,
  '007-induced-work': inducedWork,
  '008-pending-imports': pendingImports,
  '009-group-context': groupContext,
  '012-local-reminders': localReminders,
  '013-unfollowed-threads': unfollowedThreads,
};

/** Throws `IncompatibleStoreError` if the database has a migration that this build does not know. */
export async function listPendingMigrations(connection: Connection): Promise<Array<[string, Migration]>> {
  const appliedNames = (await runDynamicQuery(connection, (db) => db.selectFrom('migrations').select('name'))).map(
    (m) => m.name,
  );
  const unknownName = appliedNames.find((name) => !Object.hasOwn(MIGRATIONS, name));
  if (unknownName !== undefined) {
    throw new IncompatibleStoreError(
      `a newer Foyer applied the unknown migration ${unknownName}. The database is unchanged: upgrade Foyer to open it`,
    );
  }
  return Object.entries(MIGRATIONS).filter(([name]) => !appliedNames.includes(name));
}

/** Must run in one write, so that a crash leaves the old schema intact and concurrent processes migrate once. */
export async function applyMigrations(connection: Connection, dialect: Engine['dialect']): Promise<void> {
  await connection.execute('create table if not exists migrations (name text primary key, applied_at bigint)', []);
  for (const [name, migration] of await listPendingMigrations(connection)) {
    for (const statement of migration(dialect)) await connection.execute(statement, []);
    await runDynamicQuery(connection, (db) => db.insertInto('migrations').values({ name, applied_at: Date.now() }));
  }
}
