import { expect, test } from 'vitest';
import {
  ADMIN,
  assignRole,
  GROUP,
  GUEST,
  getWorkspaceRole,
  MEMBER,
  OTHER_TENANT_OWNER,
  runAsOperator,
  runAsUser,
} from '../../helpers/two-tenants.ts';
import { expectedFailure, selectColumn, startPopulatedFixture } from './fixture.ts';

async function restoreBackup(foyer, args = 'saved.db') {
  await foyer.pause();
  const result = await foyer.runCliJson(`restore ${args} --confirm`);
  await foyer.resume();
  return result;
}

test('a restore keeps revocations, removals, demotions, unbindings and settings', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('key create --workspace acme');
  await foyer.runCliJson('workspace invite acme');
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  foyer.deployment.write('pay.md', 'salaries');
  await foyer.runCliJson('knowledge add acme pay.md');
  await foyer.runCliJson('backup saved.db');
  for (const command of [
    `key revoke ${await selectColumn(foyer, 'select key_id from api_keys')}`,
    `workspace revoke acme ${await selectColumn(foyer, "select invite_id from invites where role = 'member'")}`,
    `identity remove ${GUEST} --workspace acme`,
    `identity assign ${ADMIN} --workspace acme --role guest`,
    `workspace unbind ${GROUP}`,
    'secret remove acme CRM_KEY',
    'knowledge remove acme pay.md',
    'workspace config acme --set budget.daily_tokens=90000',
  ])
    await foyer.runCliJson(command);
  const { carried_over } = await restoreBackup(foyer);
  expect(carried_over).toMatchObject({ state: 'complete', counts: { 'revoked keys': 1, demotions: 1 } });
  for (const rows of [
    'api_keys',
    "invites where role = 'member'",
    'secrets',
    'passages',
    'bindings where tenant is not null',
  ])
    expect(await selectColumn(foyer, `select tenant from ${rows}`), rows).toEqual([]);
  expect(await getWorkspaceRole(foyer, ADMIN)).toMatch(/acme\/guest/i);
  expect(await foyer.say(GUEST, 'hello')).not.toContain('You said');
  expect((await selectColumn(foyer, 'select settings from workspaces')).join()).toContain('90000');
  expect(await foyer.say(MEMBER, '/memories')).toContain('oolong');
});

test('a restore keeps an erasure and the spend, also of a user who has returned', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup saved.db');
  await foyer.say(MEMBER, 'more tokens');
  await runAsOperator(foyer, 'identity.erase', { user: MEMBER });
  await foyer.say(MEMBER, '/whoami');
  const getSpend = () =>
    selectColumn(foyer, 'select tokens from spend union all select count(*) from usage order by 1');
  const expected = await getSpend();
  await restoreBackup(foyer);
  expect(await selectColumn(foyer, 'select tenant from memories union select tenant from history')).toEqual([]);
  expect(await getSpend()).toEqual(expected);
});

test("a restore keeps an erasure through a pinned account within that account's workspace", async () => {
  const foyer = await startPopulatedFixture();
  await assignRole(foyer, MEMBER, 'beta', 'member');
  await foyer.runCliJson('backup saved.db');
  await runAsUser(foyer, MEMBER, 'acme', 'identity.erase', { user: MEMBER }, { workspaceRestricted: true });
  await restoreBackup(foyer);
  const memberships = `select workspace_id from memberships join workspaces using (tenant) where user_id = '${MEMBER}'`;
  expect(await selectColumn(foyer, memberships)).toEqual(['beta']);
});

test('a deleted workspace stays deleted, unless --revert names it', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup saved.db');
  await runAsOperator(foyer, 'identity.erase', { user: OTHER_TENANT_OWNER });
  await foyer.runCliJson('workspace delete acme --confirm');
  await restoreBackup(foyer);
  expect(await selectColumn(foyer, 'select tenant from memories')).toEqual([]);
  expect(await foyer.runCli('restore saved.db --confirm --revert acne')).toMatchObject(
    expectedFailure('no workspace acne'),
  );
  await restoreBackup(foyer, 'saved.db --revert acme');
  expect(await foyer.say(MEMBER, '/memories')).toContain('oolong');
  expect(await selectColumn(foyer, 'select user_id from memberships')).not.toContain(OTHER_TENANT_OWNER);
});

test('a user who is absent from an older replaced store is not treated as erased', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup older.db');
  await assignRole(foyer, 'telegram:9', 'acme', 'admin');
  await foyer.runCliJson('backup saved.db');
  await restoreBackup(foyer, 'older.db');
  expect((await restoreBackup(foyer)).carried_over.state).toBe('diverged');
  expect(await getWorkspaceRole(foyer, 'telegram:9')).toMatch(/acme\/admin/i);
});
