import { expect, test } from 'vitest';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  getWorkspaceRole,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsUser,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';

const buildCrossAccessConfig = (cross_workspace, identity = {}) => ({ identity: { ...identity, cross_workspace } });
const buildGrant = (user_id, workspaces, role = 'member') => ({ grants: [{ user_id, workspaces, role }] });

test('a grant admits to its workspaces alone, is audited there, and ends when the file drops it', async () => {
  const foyer = await startTwoTenantFixture({
    config: buildCrossAccessConfig(buildGrant(UNREGISTERED_USER, ['acme', 'later'], 'admin')),
  });
  expect(await foyer.say(UNREGISTERED_USER, '/workspace switch beta')).toContain('no such workspace');
  await foyer.say(UNREGISTERED_USER, '/workspace switch acme');
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('acme/admin');
  expect(await foyer.runCliJson('audit --workspace acme --action workspace.enter')).toMatchObject([
    { actor: UNREGISTERED_USER, detail: 'grant' },
  ]);
  expect(await foyer.say(OWNER, `/remove ${UNREGISTERED_USER}`)).toContain('must change that grant first');
  await foyer.reload(buildCrossAccessConfig({ grants: [] }));
  expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toContain('Choose another');
});

test('a service user is listed where it is granted or assigned, with its defaults', async () => {
  const foyer = await startTwoTenantFixture({ config: buildCrossAccessConfig(buildGrant('shared-bot', ['acme'])) });
  await foyer.runCliJson('identity set shared-bot --key team --value ops');
  const { stdout } = await foyer.runCli('identity assign shared-bot --workspace beta --role guest');
  expect(stdout).toContain('service user');
  expect(await foyer.runCliJson('identity info shared-bot')).toMatchObject([
    { workspace_id: 'acme', role: 'member', metadata: { team: 'ops' } },
    { workspace_id: 'beta', role: 'guest', metadata: { team: 'ops' } },
  ]);
  expect(await foyer.say('shared-bot', 'a platform cannot speak as one')).toBe('');
});

test('admin_cross_access makes Owners and Admins an Admin elsewhere, audited there, until they are removed', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(OWNER, '/workspace switch beta')).toContain('no such workspace');
  await foyer.reload(buildCrossAccessConfig({ admin_cross_access: true }));
  for (const user of [OWNER, ADMIN]) {
    await foyer.say(user, '/workspace switch beta');
    expect(await getWorkspaceRole(foyer, user)).toBe('beta/admin');
    expect(await foyer.runCliJson(`audit --workspace beta --action workspace.enter --actor ${user}`)).toHaveLength(1);
  }
  expect(await foyer.say(MEMBER, '/workspace switch beta')).toContain('no such workspace');
  expect(await foyer.say(OWNER, `/remove ${OTHER_TENANT_OWNER}`)).toContain('Only an Owner');
  await foyer.say(OTHER_TENANT_OWNER, `/remove ${OWNER}`);
  expect(await getWorkspaceRole(foyer, OWNER)).toContain('Choose another');
  await foyer.runCliJson(`identity assign ${ADMIN} --workspace acme --role member`);
  expect(await foyer.say(ADMIN, '/workspace switch beta')).toContain('no such workspace');
});

test('a workspace made from chat gains nothing elsewhere, and opens to no other Admin', async () => {
  const identity = { allow_workspace_creation: true };
  const foyer = await startTwoTenantFixture({
    config: buildCrossAccessConfig({ admin_cross_access: true, ...buildGrant('bot', ['soon']) }, identity),
  });
  expect(await foyer.say(UNREGISTERED_USER, '/workspace create club')).toContain('Made the workspace club');
  expect(await foyer.say(UNREGISTERED_USER, '/workspace switch acme')).toContain('no such workspace');
  expect(await foyer.say(OWNER, '/workspace switch club')).toContain('no such workspace');
  expect(await foyer.say(UNREGISTERED_USER, '/workspace create soon')).toContain('already taken');
  await expect(foyer.reload(buildCrossAccessConfig(buildGrant('bot', ['club'])))).rejects.toThrow(
    'club was made from chat',
  );
});

test('making workspaces from chat is off by default, and limited to three each and max_workspaces', async () => {
  const foyer = await startHarness();
  expect(await foyer.say(UNREGISTERED_USER, '/workspace create a')).toContain('Only the operator');
  await foyer.reload({ identity: { allow_workspace_creation: true, max_workspaces: 5 } });
  for (const id of ['a', 'b', 'c']) await foyer.say(UNREGISTERED_USER, `/workspace create ${id}`);
  expect(await foyer.say(UNREGISTERED_USER, '/workspace create d')).toContain('at most 3');
  await foyer.runCliJson('workspace create d');
  expect(await foyer.say(MEMBER, '/workspace create e')).toContain('limit of 5');
  expect((await foyer.runCli('workspace create e')).stderr).toContain('identity.max_workspaces');
});

test('identity.enabled = false allows one workspace, and keeps chats private', async () => {
  const foyer = await startTwoTenantFixture();
  const single = { identity: { enabled: false, allow_workspace_creation: true } };
  await expect(foyer.reload(single)).rejects.toThrow(/one workspace only.*acme, beta/);
  for (const id of ['acme', 'beta']) await foyer.runCliJson(`workspace delete ${id} --confirm`);
  await foyer.reload(single);
  expect((await foyer.runCli('workspace create x')).stderr).toContain('identity.enabled is false');
  expect(await foyer.say('telegram:1', '/workspace create x')).toContain('one workspace only');
  await foyer.say('telegram:1', 'MARKER');
  await foyer.say('telegram:2', 'hello');
  expect(foyer.model.requests.map(({ raw }) => raw)).toEqual([
    expect.stringContaining('MARKER'),
    expect.not.stringContaining('MARKER'),
  ]);
});

test("an Admin sees a workspace's members and bindings, and only its Owner the settings", async () => {
  const foyer = await startTwoTenantFixture();
  const getWorkspaceInfo = async (user) =>
    (await runAsUser(foyer, user, 'acme', 'workspace.info', { workspace: 'acme' })).result;
  expect((await getWorkspaceInfo(ADMIN)).settings).toEqual({});
  expect((await getWorkspaceInfo(OWNER)).settings).toHaveProperty('system_prompt');
});

test('a role follows the id, never the handle', async () => {
  const foyer = await startHarness();
  const withHandle = (handle) => ({ person: { handle, name: 'Mina' } });
  await foyer.runCliJson('identity assign telegram:501 --workspace default --role admin');
  await foyer.say('telegram:501', 'hi', withHandle('mina_k'));
  expect(await getWorkspaceRole(foyer, 'telegram:501', withHandle('renamed'))).toBe('default/admin');
  expect(await foyer.say('telegram:502', '/users', withHandle('mina_k'))).toContain('yours is Member');
});

test('a grant that names a handle is a configuration error', async () => {
  await expect(
    startHarness({ config: buildCrossAccessConfig(buildGrant('telegram:@mina_k', ['default'])) }),
  ).rejects.toThrow(/grants\[0\]\.user_id: .*@name can change hands/);
});

test('snowflakes that are equal as numbers stay apart, and an unquoted one is refused', async () => {
  const [first, second] = ['discord:1290000000000000123', 'discord:1290000000000000124'];
  const channels = { bot: { type: 'scripted-discord', bot: 'b' } };
  const foyer = await startHarness({
    config: { channels, ...buildCrossAccessConfig(buildGrant(first, ['default'], 'admin')) },
  });
  expect(await getWorkspaceRole(foyer, first)).toBe('default/admin');
  expect(await getWorkspaceRole(foyer, second)).toBe('default/member');
  expect((await foyer.runCliJson('identity list')).map(({ user_id }) => user_id)).toEqual([first, second]);
  await expect(foyer.reload(buildCrossAccessConfig(buildGrant(1290000000000000123n, ['default'])))).rejects.toThrow(
    'put it in quotes',
  );
});
