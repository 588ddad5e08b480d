import { onTestFinished } from 'vitest';
import { createDatabase, dropDatabase, runPsql } from '../helpers/postgres.ts';

/** A database on the run's server that Foyer has never opened. */
export function createEmptyDatabase() {
  const url = createDatabase(process.env.FOYER_TEST_POSTGRES);
  onTestFinished(() => dropDatabase(url));
  return url;
}

export const withLogin = (url, username, password = '') => Object.assign(new URL(url), { username, password }).href;

export const buildStoreConfig = (url) => ({ identity: { profiles: { backend: 'postgres', url } } });

export function createDatabaseWithPlainOwner() {
  const url = createEmptyDatabase();
  const name = new URL(url).pathname.slice(1);
  runPsql(url, `create role ${name} login; alter database ${name} owner to ${name}`);
  return withLogin(url, name);
}
