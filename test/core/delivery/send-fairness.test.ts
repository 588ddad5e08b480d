import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { assignRole, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const ACCOUNT_RATE = { key: 'account', count: 16, perMs: 1000, wholeAccount: true };
const FAIR_SHARE = 14;

/** A bot with `ACCOUNT_RATE`, on a stopped clock, and 20 users of acme. */
async function startSharedBot() {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock });
  const adapter = Object.assign(foyer.account(), { rates: () => [ACCOUNT_RATE] });
  const users = Array.from({ length: 20 }, (_, index) => `telegram:${8000 + index}`);
  await Promise.all(users.map((user) => assignRole(foyer, user, 'acme', 'member')));
  const { accounts, store } = foyer.server.services;
  const tryAcquirePreviewSlot = async (workspaceId: string, chatId: string) => {
    const { tenant } = await store.read((tx) => tx.workspaces.findById(workspaceId));
    const { dispatcher } = accounts.findRunning('bot');
    return dispatcher.tryAcquireSendSlot(tenant, { chatId, direct: true }, { consumesRate: true });
  };
  return { clock, foyer, adapter, users, tryAcquirePreviewSlot };
}

test("a workspace's backlog of replies delays neither the reply nor the preview of another", async () => {
  const { clock, foyer, adapter, users, tryAcquirePreviewSlot } = await startSharedBot();
  await Promise.all(users.map((user) => foyer.send(user, '/whoami')));
  await expect.poll(() => adapter.delivered.length).toBe(FAIR_SHARE);

  expect(await tryAcquirePreviewSlot('acme', 'telegram:1')).toBe(false);
  expect(await tryAcquirePreviewSlot('beta', 'telegram:2')).toBe(true);
  await foyer.send(OTHER_TENANT_OWNER, '/whoami');
  await expect
    .poll(() => adapter.delivered.slice(FAIR_SHARE))
    .toMatchObject([{ target: { chatId: OTHER_TENANT_OWNER } }]);

  clock.advance(ACCOUNT_RATE.perMs);
  await foyer.idle();
  expect(adapter.delivered).toHaveLength(users.length + 1);
});

test("a workspace's previews do not delay the reply of another", async () => {
  const { foyer, users, tryAcquirePreviewSlot } = await startSharedBot();
  const results = await Promise.all(users.map((user) => tryAcquirePreviewSlot('acme', user)));
  expect(results.filter(Boolean)).toHaveLength(FAIR_SHARE / 2);
  expect(await foyer.say(OTHER_TENANT_OWNER, 'hello')).toContain('You said: hello');
});
