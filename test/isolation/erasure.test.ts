import { expect, test } from 'vitest';
import {
  ADMIN,
  assignRole,
  findFilesContaining,
  findTablesContaining,
  GROUP,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../helpers/two-tenants.ts';

const USER = 'telegram:8642097531';
const inGroup = { group: GROUP };
const MARKERS = [
  'ACME_CHAT',
  'BETA_CHAT',
  'GROUP_CHAT',
  'NAME_MARK',
  'PREFERENCE_MARK',
  'DEFAULT_MARK',
  'handle_mark',
  'memorymark',
  'REMINDER_MARK',
];

/** Stores a marker for `USER` in every kind of personal data. */
async function startFixtureWithUserData() {
  const foyer = await startTwoTenantFixture();
  const person = { handle: 'handle_mark' };
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  await foyer.runCliJson(`identity set ${USER} --key note --value DEFAULT_MARK`);
  await assignRole(foyer, USER, 'beta', 'member');
  await foyer.say(USER, 'BETA_CHAT', { person });
  await assignRole(foyer, USER, 'acme', 'admin');
  await foyer.say(USER, '/workspace switch acme', { person });
  const messages = ['ACME_CHAT', '/set name NAME_MARK', '/set pet PREFERENCE_MARK', '/invite', '/config', '/erase'];
  for (const text of messages) await foyer.say(USER, text, { person });
  await foyer.say(USER, '/remember my memorymark', { person });
  foyer.model.queue({ toolCalls: [{ name: 'reminder_set', arguments: { text: 'REMINDER_MARK', in_minutes: 60 } }] });
  await foyer.say(USER, 'remind me', { person });
  expect(await foyer.say(USER, '/reminders', { person })).toContain('REMINDER_MARK');
  await foyer.say(USER, 'GROUP_CHAT', { ...inGroup, person });
  await foyer.say(MEMBER, 'NEIGHBOUR_CHAT', inGroup);
  return foyer;
}

test("a user's export contains all their data and no other user's", async () => {
  const foyer = await startFixtureWithUserData();
  const copies = [
    await sendAndConfirm(foyer, USER, '/export'),
    JSON.stringify(await foyer.runCliJson(`identity export ${USER}`)),
  ];
  for (const copy of copies) {
    expect(MARKERS.filter((marker) => !copy.includes(marker))).toEqual([]);
    expect(copy).not.toMatch(/NEIGHBOUR_CHAT|code_hash/);
  }
});

test("an Admin's refused attempt on an outsider does not show in that outsider's export", async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(OTHER_TENANT_OWNER, `/assign ${MEMBER} member`)).toContain('not in this workspace');
  expect(await sendAndConfirm(foyer, MEMBER, '/export')).not.toMatch(new RegExp(`beta|${OTHER_TENANT_OWNER}`));
});

test.each([
  ['the operator', (foyer) => foyer.runCliJson(`identity erase ${USER} --confirm`)],
  ['the user', (foyer) => sendAndConfirm(foyer, USER, '/erase')],
])('erasure by %s leaves no trace in any table or file', async (_who, erase) => {
  const foyer = await startFixtureWithUserData();
  const traces = [...MARKERS, USER.slice('telegram:'.length)];
  expect(traces.filter((marker) => findFilesContaining(foyer.deployment, marker).length === 0)).toEqual([]);
  const usageBefore = await foyer.runCliJson('usage');
  await erase(foyer);
  expect(await foyer.runCliJson('usage')).toEqual(usageBefore);
  const db = inspectDatabase(foyer);
  expect(traces.flatMap((marker) => findTablesContaining(db, marker))).toEqual([]);
  await expect
    .poll(() => MARKERS.filter((marker) => findFilesContaining(foyer.deployment, marker).length > 0))
    .toEqual([]);
  expect(findTablesContaining(db, 'NEIGHBOUR_CHAT')).toContain('history');
  expect(await foyer.runCliJson('audit --workspace acme --action invite.create')).toMatchObject([{ actor: 'erased' }]);
  // The erasure reply stores the chat id until it is sent, and the WAL file keeps it until the next checkpoint.
  db.close();
  await foyer.pause();
  expect(traces.flatMap((marker) => findFilesContaining(foyer.deployment, marker))).toEqual([]);
});

test('a turn that is running during an erasure stores nothing', async () => {
  const foyer = await startTwoTenantFixture();
  foyer.model.hold();
  await foyer.send(MEMBER, 'LATE_MARK');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await foyer.runCliJson(`identity erase ${MEMBER} --confirm`);
  foyer.model.release();
  await foyer.idle();
  expect(findTablesContaining(inspectDatabase(foyer), 'LATE_MARK')).toEqual([]);
});

test('a removal outlives erasure, under a keyed hash', async () => {
  const foyer = await startFixtureWithUserData();
  await foyer.say(OWNER, `/remove ${USER}`);
  await sendAndConfirm(foyer, USER, '/erase');
  expect(findTablesContaining(inspectDatabase(foyer), USER)).toEqual([]);
  const { code } = await foyer.runCliJson('workspace invite acme');
  expect(await getWorkspaceRole(foyer, USER, inGroup)).toContain('You were removed');
  expect(await foyer.say(USER, `/join ${code}`)).toContain('You were removed');
  await foyer.say(ADMIN, `/assign ${USER} guest`);
  expect(await getWorkspaceRole(foyer, USER, inGroup)).toBe('acme/guest');
});

test('a workspace is exported whole, deleted but for its usage and audit rows, and its id inherits nothing', async () => {
  const foyer = await startFixtureWithUserData();
  await foyer.runCliJson('secret set acme CRM_MARK', 'VALUE_MARK');
  await foyer.runCliJson('workspace config acme --set system_prompt=PROMPT_MARK');
  await foyer.say(OWNER, `/remove ${MEMBER}`);
  const { code } = await foyer.runCliJson('workspace invite acme');
  const acmeMarkers = ['ACME_CHAT', 'GROUP_CHAT', 'NEIGHBOUR_CHAT', 'NAME_MARK', 'PREFERENCE_MARK', 'PROMPT_MARK'];
  acmeMarkers.push('memorymark', 'REMINDER_MARK', 'documentmark');
  await foyer.runCliJson(['knowledge', 'add', 'acme', foyer.deployment.write('a.md', 'The documentmark.')]);
  foyer.deployment.write('a.md', '');
  const exported = JSON.stringify(await foyer.runCliJson('workspace export acme'));
  expect([...acmeMarkers, 'CRM_MARK'].filter((marker) => !exported.includes(marker))).toEqual([]);
  expect(exported).not.toMatch(new RegExp(`BETA_CHAT|VALUE_MARK|sealed|${OTHER_TENANT_OWNER}`));

  const db = inspectDatabase(foyer);
  const tenant = db.prepare("select tenant from workspaces where workspace_id = 'acme'").pluck().get();
  expect(await sendAndConfirm(foyer, OWNER, '/workspace delete')).toContain('Only the operator');
  await foyer.runCliJson('workspace delete acme --confirm');
  await expect.poll(() => acmeMarkers.flatMap((marker) => findFilesContaining(foyer.deployment, marker))).toEqual([]);
  // Bindings and workspace choices remain, so that its chats do not fall back to the default workspace.
  const kept = ['audit', 'usage', 'bindings', 'users', 'workspaces'];
  expect(findTablesContaining(db, tenant).filter((table) => !kept.includes(table))).toEqual([]);
  expect(findTablesContaining(db, 'BETA_CHAT')).toContain('history');

  await foyer.runCliJson('workspace create acme');
  expect(await foyer.say(OWNER, 'hello', inGroup)).toBe('');
  expect(await foyer.say(OWNER, 'hello')).toContain('Choose another');
  expect(await foyer.runCliJson(`audit --workspace default --actor ${OWNER}`)).toEqual([]);
  expect(await foyer.say(OTHER_TENANT_OWNER, `/join ${code}`)).toContain('does not work');
  expect(await foyer.runCliJson('secret list acme')).toEqual([]);
  await assignRole(foyer, USER, 'acme', 'owner');
  await foyer.say(USER, '/workspace switch acme');
  await foyer.say(USER, 'hello');
  expect(foyer.model.requests.at(-1).raw).not.toMatch(/ACME_CHAT|PROMPT_MARK|NAME_MARK/);
  expect(await foyer.say(USER, '/audit')).not.toContain(MEMBER);
  expect(await foyer.runCliJson('audit --workspace acme --action identity.remove')).toMatchObject([{ target: MEMBER }]);
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  expect(await getWorkspaceRole(foyer, MEMBER, inGroup)).toBe('acme/member');
});
