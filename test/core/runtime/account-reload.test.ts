import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { inspectDatabase, MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const CHANGED_TOKEN = { channels: { bot: createScriptedAccount('new-token') } };

/** The accounts `bot` and `other`, with a turn on `bot` that waits for `finishSlowTurn`. */
async function startWithSlowTurn(limits = {}) {
  const channels = { bot: createScriptedAccount('old-token'), other: createScriptedAccount('other') };
  const foyer = await startTwoTenantFixture({ config: { channels, limits } });
  const { promise, resolve: finishSlowTurn } = Promise.withResolvers<void>();
  foyer.model.respond = async ({ lastUserText }) => {
    if (lastUserText === 'slow') await promise;
    return `re ${lastUserText}`;
  };
  await foyer.send(MEMBER, 'slow');
  await expect.poll(() => foyer.model.requests).toHaveLength(1);
  return { foyer, finishSlowTurn, oldAdapter: foyer.account() };
}

const listTexts = (adapter) => adapter.delivered.map(({ text }) => text.split('\n').at(-1));

test('while a changed account drains, another account stays connected and answers', async () => {
  const { foyer, finishSlowTurn, oldAdapter } = await startWithSlowTurn();
  const { host } = foyer.account('other');
  const reloading = foyer.reload(CHANGED_TOKEN);
  await expect.poll(() => foyer.server.services.config.accounts[0].keys).toEqual({ bot: 'new-token' });

  await foyer.send(OTHER_TENANT_OWNER, 'quick', { account: 'other' });
  await expect.poll(() => listTexts(foyer.account('other'))).toEqual(['re quick']);
  expect(foyer.server.runtime.isReady).toBe(true);
  expect(oldAdapter.delivered).toEqual([]);
  finishSlowTurn();
  await reloading;
  expect(foyer.account('other').host).toBe(host);
});

test('a changed account finishes its running turn, and its replacement answers the queued messages', async () => {
  const { foyer, finishSlowTurn, oldAdapter } = await startWithSlowTurn();
  await foyer.send(MEMBER, 'queued');
  const reloading = foyer.reload(CHANGED_TOKEN);
  await expect.poll(() => foyer.server.services.config.accounts[0].keys).toEqual({ bot: 'new-token' });
  finishSlowTurn();
  await reloading;
  await foyer.idle();
  expect(listTexts(oldAdapter)).toEqual(['re slow']);
  expect(oldAdapter.host).toBeUndefined();
  expect(listTexts(foyer.account())).toEqual(['re queued']);
});

test("the drain timeout aborts only the changed account's turn, which its replacement runs again", async () => {
  const { foyer, finishSlowTurn, oldAdapter } = await startWithSlowTurn({ drain_seconds: 0 });
  await foyer.send(OTHER_TENANT_OWNER, 'slow', { account: 'other' });
  await expect.poll(() => foyer.model.requests).toHaveLength(2);
  await foyer.reload(CHANGED_TOKEN);
  finishSlowTurn();
  await foyer.idle();
  expect([oldAdapter, foyer.account(), foyer.account('other')].map(listTexts)).toEqual([[], ['re slow'], ['re slow']]);
  expect(foyer.model.requests).toHaveLength(3);
});

test('a removed account releases its lease, its messages and its unsent replies', async () => {
  const { foyer, oldAdapter } = await startWithSlowTurn({ drain_seconds: 0 });
  oldAdapter.beforeSend = () => Promise.reject(new Error('unreachable'));
  await foyer.send(OTHER_TENANT_OWNER, '/whoami');
  const db = inspectDatabase(foyer);
  const selectColumn = (sql) => db.prepare(sql).pluck().all();
  await expect.poll(() => selectColumn('select id from outbox')).toHaveLength(1);
  await foyer.reload({ channels: { bot: undefined } });
  expect(selectColumn('select account from account_leases')).toEqual(['other']);
  expect(selectColumn('select node_id from inbox union all select node_id from outbox')).toEqual(['', '']);
});
