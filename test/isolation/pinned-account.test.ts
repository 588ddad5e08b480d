import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../testing/harness.ts';
import {
  assignRole,
  GROUP,
  getWorkspaceRole,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../helpers/two-tenants.ts';

const pinned = { account: 'client' };

/** The holder of acme's bot can forge any sender, so these tests send as beta's Owner, who also has a role in acme. */
async function startPinnedFixture(keys = {}) {
  const channels = {
    bot: createScriptedAccount('bot'),
    client: createScriptedAccount('client', { workspace: 'acme', ...keys }),
  };
  const foyer = await startTwoTenantFixture({ config: { channels, identity: { allow_workspace_creation: true } } });
  await assignRole(foyer, OTHER_TENANT_OWNER, 'acme', 'owner');
  await foyer.say(OTHER_TENANT_OWNER, '/workspace switch beta');
  return foyer;
}

test('a pinned account runs in its workspace whatever the user chose, and admits by invite unless it says otherwise', async () => {
  const foyer = await startPinnedFixture();
  expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER, pinned)).toBe('acme/owner');
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, pinned)).toContain('by invitation only');
  await foyer.reload({ channels: { client: { first_contact: 'guest' } } });
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, pinned)).toBe('acme/guest');
});

test('a pinned account cannot list, switch to, make, join or bind another workspace', async () => {
  const foyer = await startPinnedFixture();
  const { code } = await foyer.runCliJson('workspace invite beta --role admin');
  foyer.account('client').chatAdmins.add(OTHER_TENANT_OWNER);
  expect(await foyer.say(OTHER_TENANT_OWNER, '/workspace', pinned)).not.toContain('beta');
  for (const command of ['switch beta', 'switch acme', 'create club']) {
    expect(await foyer.say(OTHER_TENANT_OWNER, `/workspace ${command}`, pinned)).toContain('serves one workspace only');
  }
  expect(await foyer.say(MEMBER, `/join ${code}`, pinned)).toContain('does not work');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/bind beta', { ...pinned, group: GROUP })).toContain('no such workspace');
  const own = await foyer.runCliJson('workspace invite acme');
  await foyer.say(OTHER_TENANT_OWNER, `/join ${own.code}`, pinned);
  expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER)).toBe('beta/owner');
});

test('a pinned account exports and erases within its workspace alone', async () => {
  const foyer = await startPinnedFixture();
  await foyer.runCliJson(`identity set ${OTHER_TENANT_OWNER} --key note --value DEFAULTS_MARKER`);
  await foyer.say(OTHER_TENANT_OWNER, 'BETA_MARKER');
  await foyer.say(OTHER_TENANT_OWNER, 'ACME_MARKER', pinned);
  const exported = await sendAndConfirm(foyer, OTHER_TENANT_OWNER, '/export', pinned);
  expect(exported).toContain('ACME_MARKER');
  expect(exported).not.toMatch(/beta|DEFAULTS_MARKER/i);
  expect(await sendAndConfirm(foyer, OTHER_TENANT_OWNER, '/erase', pinned)).toContain('is erased');
  expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER)).toBe('beta/owner');
  const remaining = JSON.stringify(await foyer.runCliJson(`identity export ${OTHER_TENANT_OWNER}`));
  expect(remaining).toContain('BETA_MARKER');
  expect(remaining).toContain('DEFAULTS_MARKER');
  expect(remaining).not.toContain('ACME_MARKER');
});

test('a pinned account cannot confirm what was asked on the shared bot, nor read a refusal that named another workspace', async () => {
  const foyer = await startPinnedFixture();
  await foyer.say(OTHER_TENANT_OWNER, '/workspace switch acme');
  const [{ buttons }] = await foyer.sendAndCollect(OTHER_TENANT_OWNER, '/erase');
  expect(await foyer.say(OTHER_TENANT_OWNER, buttons[0].command, pinned)).toContain('nothing by that name');
  expect(await foyer.say(OTHER_TENANT_OWNER, buttons[0].command)).toContain('leave beta without an Owner');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/why', pinned)).not.toContain('beta');
  expect(await sendAndConfirm(foyer, OTHER_TENANT_OWNER, '/export', pinned)).not.toContain('beta');
});

test("a pinned account answers in a group only where bound, and what it binds does not capture the shared bot's group", async () => {
  const foyer = await startPinnedFixture();
  const inGroup = { ...pinned, group: GROUP };
  expect(await foyer.say(OWNER, 'hello', inGroup)).toBe('');
  foyer.account('client').chatAdmins.add(OWNER);
  await foyer.say(OWNER, '/bind acme', inGroup);
  expect(await getWorkspaceRole(foyer, OWNER, inGroup)).toBe('acme/owner');
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, { group: GROUP })).toBe('default/member');
  await foyer.runCliJson('workspace bind beta telegram:-2');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/unbind', { ...pinned, group: 'telegram:-2' })).toBe('');
  expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER, { group: 'telegram:-2' })).toBe('beta/owner');
});

test('a pinned account stops replying when its workspace is deleted, across a restart', async () => {
  const foyer = await startPinnedFixture({ first_contact: 'member' });
  await foyer.runCliJson('workspace delete acme --confirm');
  await foyer.restart();
  expect(await foyer.say(OWNER, 'hello', pinned)).toBe('');
  await foyer.runCliJson('workspace create acme');
  expect(await getWorkspaceRole(foyer, OWNER, pinned)).toBe('acme/member');
});
