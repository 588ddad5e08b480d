import { openPostgres } from '../../store/postgres/engine.ts';
import { runPsql } from './postgres.ts';
import { PostgresServer } from './postgres-server.ts';

/** One server for the whole run, with a migrated database for tests to copy. */
export default async function startPostgres() {
  const server = await PostgresServer.start();
  runPsql(server.url, 'create database migrated');
  const engine = await openPostgres(new URL('/migrated', server.url).href, {
    connections: 2,
    connectTimeoutMs: 30_000,
    queryTimeoutMs: 30_000,
  });
  await engine.close();
  process.env.FOYER_TEST_POSTGRES = server.url;
  return () => server.close();
}
