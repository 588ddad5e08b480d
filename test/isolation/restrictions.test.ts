import { describe, expect, test } from 'vitest';
import { createScriptedAccount } from '../../testing/harness.ts';
import { ManualClock } from '../../testing/manual-clock.ts';
import {
  ADMIN,
  assignRole,
  extractInviteCode,
  findTablesContaining,
  GROUP,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../helpers/two-tenants.ts';

function importUser(foyer, user, workspace, role) {
  foyer.deployment.write('users.csv', `user_id,role\n${user},${role}\n`);
  return foyer.runCli(`identity import users.csv --workspace ${workspace}`);
}

describe('erasure', () => {
  test('keeps a demotion without the user id, until an assignment lifts it', async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(UNREGISTERED_USER, 'hi');
    await assignRole(foyer, UNREGISTERED_USER, 'default', 'guest');
    for (let round = 0; round < 2; round++) {
      await sendAndConfirm(foyer, UNREGISTERED_USER, '/erase');
      expect(findTablesContaining(inspectDatabase(foyer), UNREGISTERED_USER)).toEqual([]);
      expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('default/guest');
    }
    await assignRole(foyer, UNREGISTERED_USER, 'default', 'member');
    await sendAndConfirm(foyer, UNREGISTERED_USER, '/erase');
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('default/member');
  });

  test('does not let an older invite undo a demotion', async () => {
    const foyer = await startTwoTenantFixture();
    const code = extractInviteCode(await foyer.say(OWNER, '/invite admin 5'));
    await foyer.say(OWNER, `/assign ${ADMIN} member`);
    await sendAndConfirm(foyer, ADMIN, '/erase');
    await foyer.say(ADMIN, `/join ${code}`);
    expect(await getWorkspaceRole(foyer, ADMIN)).toBe('acme/member');
  });

  test('keeps the message counters', async () => {
    const foyer = await startTwoTenantFixture({
      clock: new ManualClock(),
      config: { limits: { messages_per_minute: 3 } },
    });
    await foyer.say(UNREGISTERED_USER, 'hi');
    await sendAndConfirm(foyer, UNREGISTERED_USER, '/erase');
    expect(await foyer.say(UNREGISTERED_USER, 'hi')).toContain('limit of 3 messages');
  });
});

describe('an import', () => {
  test('does not readmit a removed user, even an erased one, but an assignment does', async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(OWNER, `/remove ${MEMBER}`);
    await foyer.runCliJson(`identity erase ${MEMBER} --confirm`);
    expect((await importUser(foyer, MEMBER, 'acme', 'member')).stderr).toContain(`${MEMBER} was removed from acme`);
    expect(await foyer.say(OWNER, `/assign ${MEMBER} member`)).toContain('Readmitted');
    expect((await importUser(foyer, MEMBER, 'acme', 'member')).code).toBe(0);
  });

  test('does not undo a demotion', async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(OWNER, `/assign ${MEMBER} guest`);
    expect((await importUser(foyer, MEMBER, 'acme', 'member')).stderr).toContain('was demoted to guest');
    expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/guest');
  });

  test("leaves a direct chat in another client's workspace, and tells the user once, on a shared bot only", async () => {
    const channels = {
      bot: createScriptedAccount('bot'),
      pinned: createScriptedAccount('pinned', { workspace: 'acme' }),
    };
    const foyer = await startTwoTenantFixture({ config: { channels } });
    await importUser(foyer, MEMBER, 'beta', 'member');
    expect(await foyer.say(MEMBER, 'hi', { account: 'pinned' })).not.toContain('beta');
    expect(await foyer.say(MEMBER, 'hi')).toContain('/workspace switch beta');
    expect(await foyer.say(MEMBER, 'hi')).toBe('You said: hi');
    expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/member');
  });

  test('moves a direct chat out of the default workspace', async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(UNREGISTERED_USER, '/workspace switch default');
    await importUser(foyer, UNREGISTERED_USER, 'beta', 'member');
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('beta/member');
  });
});

test.each([
  ['a removed user is not readmitted', MEMBER, 'member', 'user_removed'],
  ['a removed user is not added', MEMBER, 'none', 'user_removed'],
  ['a demotion is not undone', ADMIN, 'admin', 'role_changed'],
  ['an Owner is not added as a Member', OWNER, 'none', 'already_member'],
])('with an outdated expected_role, %s', async (_name, user, expected_role, code) => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(OWNER, `/remove ${MEMBER}`);
  await foyer.say(OWNER, `/assign ${ADMIN} guest`);
  const input = { workspace: 'acme', user, role: 'member', expected_role };
  await expect(foyer.manage('identity.assign', input)).rejects.toMatchObject({ code });
});

test.each([undefined, GROUP])('a first /join leaves no row in the default workspace (group: %s)', async (group) => {
  const foyer = await startTwoTenantFixture();
  const code = extractInviteCode(await foyer.say(OTHER_TENANT_OWNER, '/invite'));
  await foyer.say(UNREGISTERED_USER, `/join ${code}`, { group });
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('beta/member');
  expect(JSON.stringify(await foyer.runCliJson('workspace export default'))).not.toContain(UNREGISTERED_USER);
});
