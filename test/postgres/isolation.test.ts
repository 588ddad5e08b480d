import { expect, it } from 'vitest';
import type { IsolationReport } from '../../app/isolation/check.ts';
import { pruneExpiredRows } from '../../core/runtime/retention.ts';
import { removeQueryFilter, TABLES_BY_SURFACE } from '../app/isolation/faults.ts';
import { openDatabaseInspector } from '../helpers/database-inspector.ts';
import { startHarness } from '../helpers/fixtures.ts';

it('passes on Postgres beside a running server, and leaves every table as it was', async () => {
  const foyer = await startHarness();
  await foyer.say('telegram:1', 'hello');
  const takeSnapshot = () => {
    const { nodes = [], ...tables } = openDatabaseInspector(foyer.deployment).contents();
    return { ...tables, nodes: nodes.map(({ node_id }) => node_id) };
  };
  // Otherwise the server's first retention pass could run between the two snapshots.
  await pruneExpiredRows(foyer.server.services, new AbortController().signal);
  const before = takeSnapshot();

  expect(await foyer.runCliJson<IsolationReport>('isolation check')).toMatchObject({ ok: true, store: 'postgres' });

  expect(takeSnapshot()).toEqual(before);
  expect(foyer.model.requests).toHaveLength(1);
  expect(await foyer.say('telegram:1', 'again')).toBe('You said: again');
});

it('finds no leak without the tenant filter, because row-level security applies', async () => {
  const foyer = await startHarness();
  const tables = Object.values(TABLES_BY_SURFACE).flat();
  const queriedTables = await removeQueryFilter(foyer.server.services, tables);

  expect(await foyer.runCliJson<IsolationReport>('isolation check')).toMatchObject({ ok: true, store: 'postgres' });

  expect([...queriedTables].sort()).toEqual(tables.sort());
});
