import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { OWNER, runAsOperator, UNREGISTERED_USER } from '../../helpers/two-tenants.ts';

const channels = {
  bot: createScriptedAccount('bot'),
  pinned: createScriptedAccount('a', { workspace: 'acme', first_contact: 'member' }),
};
const startWithDeclaredWorkspace = () => startHarness({ config: { channels, workspaces: { acme: {} } } });

test.each([
  ['a member', 'identity.assign', { user: OWNER, role: 'owner' }],
  ['a document', 'knowledge.add', { name: 'a.md', text: 'Tea is 3.' }],
  ['a binding', 'workspace.bind', { place: 'telegram:-1' }],
])('creating a declared workspace that has %s is refused and changes nothing', async (_data, operation, input) => {
  const foyer = await startWithDeclaredWorkspace();
  await runAsOperator(foyer, operation, { workspace: 'acme', ...input });
  const before = await foyer.manage('workspace.info', { workspace: 'acme' });
  await expect(
    foyer.manage('workspace.create', { id: 'acme', display_name: 'Other', user: UNREGISTERED_USER }),
  ).rejects.toMatchObject({ code: 'name_taken' });
  expect(await foyer.manage('workspace.info', { workspace: 'acme' })).toEqual(before);
});

test('a declared workspace can be created while it is empty, and is not renamed by a second create', async () => {
  const foyer = await startWithDeclaredWorkspace();
  expect(await foyer.runCliJson('workspace create acme --display-name ACME')).toMatchObject({ display_name: 'ACME' });
  expect((await foyer.runCli('workspace create acme --display-name Other')).stderr).toContain('already taken');
});

test('a deleted workspace that the file declares stays deleted and silent until it is created again', async () => {
  const foyer = await startWithDeclaredWorkspace();
  const sendToPinnedAccount = () => foyer.say(UNREGISTERED_USER, 'hello', { account: 'pinned' });
  await foyer.runCliJson('workspace delete acme --confirm');
  expect(await sendToPinnedAccount(), 'after the deletion').toBe('');
  await foyer.reload({});
  await foyer.restart();
  expect(await foyer.runCliJson('workspace list')).toMatchObject([{ workspace_id: 'default' }]);
  expect(await sendToPinnedAccount(), 'after a reload, a restart and a command').toBe('');
  await foyer.runCliJson('workspace create acme');
  expect(await sendToPinnedAccount()).toContain('hello');
});

test('doctor names a deleted workspace that the file declares, its silent account and the fix', async () => {
  const foyer = await startWithDeclaredWorkspace();
  await foyer.runCliJson('workspace delete acme --confirm');
  expect((await foyer.runCli('doctor')).stdout).toMatch(
    /acme is deleted.*account pinned.*foyer workspace create acme/s,
  );
});

test('a deleted workspace is created again when the file makes it the default one', async () => {
  const foyer = await startWithDeclaredWorkspace();
  await foyer.runCliJson('workspace delete acme --confirm');
  await foyer.reload({ identity: { default_workspace: 'acme' } });
  expect(await foyer.say(UNREGISTERED_USER, '/whoami')).toContain('Workspace: acme');
});
