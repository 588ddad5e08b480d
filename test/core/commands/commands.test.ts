import { expect, test } from 'vitest';
import { SENT_PRIVATELY_TEXT } from '../../../core/i18n/conversation.ts';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import {
  ADMIN,
  GROUP,
  GUEST,
  getWorkspaceRole,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  sendAndConfirm,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';

const inGroup = { group: GROUP };

test('/help lists only the commands that the caller may use', async () => {
  const foyer = await startTwoTenantFixture();
  const listHelpCommands = async (user) => {
    const help = await foyer.say(user, '/help');
    return ['/whoami', '/users', '/config'].filter((command) => help.includes(`\n${command} `));
  };
  expect(await listHelpCommands(GUEST)).toEqual(['/whoami']);
  expect(await listHelpCommands(ADMIN)).toEqual(['/whoami', '/users']);
  expect(await listHelpCommands(OWNER)).toEqual(['/whoami', '/users', '/config']);
  expect(foyer.model.requests).toEqual([]);
});

test('a mistyped command gets a hint without a model call', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.say(ADMIN, '/usres')).toContain('Did you mean /users?');
  expect(await foyer.say(ADMIN, `/assign ${MEMBER}`)).toContain('Use it like this: /assign USER');
  expect(foyer.model.requests).toEqual([]);
});

test('/help shows only the forms of a command that the caller may use', async () => {
  const channels = { bot: createScriptedAccount('a'), own: createScriptedAccount('b', { workspace: 'acme' }) };
  const foyer = await startTwoTenantFixture({ config: { channels, identity: { allow_workspace_creation: true } } });
  const listHelpForms = async (user, options?) =>
    (await foyer.say(user, '/help', options)).match(/^\/(usage|workspace).*(?= –)/gm);
  expect(await listHelpForms(GUEST)).toEqual(['/usage', '/workspace [switch NAME]']);
  expect(await listHelpForms(OWNER)).toEqual(['/usage [all]', '/workspace [switch NAME]']);
  expect(await listHelpForms(OWNER, { account: 'own' })).toEqual(['/usage [all]', '/workspace']);
  expect(await listHelpForms(UNREGISTERED_USER)).toEqual(['/usage', '/workspace [switch NAME | create NAME]']);
  await foyer.say(UNREGISTERED_USER, '/workspace create mine');
  await foyer.say(UNREGISTERED_USER, '/workspace switch mine');
  expect(await listHelpForms(UNREGISTERED_USER)).toEqual([
    '/usage [all]',
    '/workspace [switch NAME | create NAME | delete]',
  ]);
});

test('an unknown command that resembles none gets no suggestion', async () => {
  expect(await (await startTwoTenantFixture()).say(ADMIN, '/weather')).toMatch(
    /I do not know that command. \/help lists them all.$/,
  );
});

test.each([
  ['ko', /\p{Script=Hangul}/u],
  ['zh', /\p{Script=Han}/u],
])('/set says what is wrong with a value in %s', async (language, script) => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, `/set language ${language}`);
  const long = 'x'.repeat(1001);
  const invalidSettings = [
    'timezone x',
    'language xx',
    'verbosity x',
    `name ${long}`,
    `model ${long}`,
    'model x',
    'role owner',
  ];
  for (const setting of [...invalidSettings, 'user_id x', '$$ x', `pet ${long}`]) {
    const answer = await foyer.say(MEMBER, `/set ${setting}`);
    expect(answer, setting).toMatch(script);
    expect(answer, setting).not.toMatch(/must|cannot|changed|저장했|已保存/);
  }
});

test("/why explains one's own last refusal", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, '/users');
  expect(await foyer.say(MEMBER, '/why')).toMatch(/^\/users was refused at .*\nThat needs the Admin role/);
  expect(await foyer.say(GUEST, '/why')).toContain('Nothing of yours');
});

test.each([
  ['ko', /\p{Script=Hangul}/u],
  ['zh', /\p{Script=Han}/u],
])('every answer and refusal comes in %s', async (language, script) => {
  const foyer = await startTwoTenantFixture();
  const commands = ['help', 'whoami', 'new', 'stop', 'workspace', 'workspace switch x', 'why', 'join x', 'users'];
  commands.push('invite', 'invites', 'revoke x', `assign ${GUEST} member`, 'assign', 'bind x', 'erase', 'nope');
  for (const command of [`set language ${language}`, ...commands]) {
    expect(await foyer.say(OWNER, `/${command}`), command).toMatch(script);
  }
  await foyer.reload({ identity: { first_contact: 'invite' } });
  expect(await foyer.say(UNREGISTERED_USER, 'hi', { person: { language: `${language}-XX` } })).toMatch(script);
});

test('/users pages through everyone once', async () => {
  const foyer = await startTwoTenantFixture();
  const users = Array.from({ length: 39 }, (_, index) => `telegram:${index + 1}`);
  const csv = `user_id,role\n${users.map((user) => `${user},guest`).join('\n')}`;
  await runAsOperator(foyer, 'identity.import', { workspace: 'beta', csv });
  const [first, second] = [
    await foyer.say(OTHER_TENANT_OWNER, '/users'),
    await foyer.say(OTHER_TENANT_OWNER, '/users 2'),
  ];
  expect(first).toMatch(/More: \/users 2$/);
  expect(second).not.toContain('More');
  expect(`${first}\n${second}`.match(/^telegram:\d+/gm).sort()).toEqual([...users, OTHER_TENANT_OWNER].sort());
});

test('a user is named by id, by replying to them, or by a handle that must be confirmed', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, 'hi', { person: { handle: 'Mina_K' } });
  await foyer.say(ADMIN, '/assign 7003 guest');
  expect(await getWorkspaceRole(foyer, MEMBER, { person: { handle: 'Mina_K' } })).toBe('acme/guest');
  expect(await foyer.say(ADMIN, '/assign admin', { quote: { text: 'hi', userId: MEMBER } })).toContain('is now Admin');
  expect(await foyer.say(ADMIN, '/remove Mina')).toContain('cannot tell whom');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/remove @mina_k')).toContain('cannot tell whom');
  expect(await foyer.say(ADMIN, '/remove @mina_k')).toContain(`(${MEMBER}). Is this who you mean?`);
  expect(await sendAndConfirm(foyer, ADMIN, '/remove @mina_k')).toContain(`Removed ${MEMBER}`);
});

test('only the operator can demote or remove the last Owner', async () => {
  const foyer = await startTwoTenantFixture();
  for (const command of [`/assign ${OWNER} admin`, `/remove ${OWNER}`, '/erase']) {
    expect(await sendAndConfirm(foyer, OWNER, command)).toContain('without an Owner');
  }
  await foyer.runCliJson(`identity assign ${OWNER} --workspace acme --role guest`);
  expect(await getWorkspaceRole(foyer, OWNER)).toBe('acme/guest');
});

test('in a group, private answers go to the caller alone, or are refused where they cannot', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  const commands = ['/users', '/invite', '/invites', '/audit', '/config', '/export', '/workspace', '/why'];
  for (const command of commands) {
    const sent = await foyer.sendAndCollect(OWNER, command, inGroup);
    const groupMessages = sent.filter(({ target }) => target.chatId !== OWNER);
    expect(groupMessages, command).toMatchObject([{ text: SENT_PRIVATELY_TEXT.en }]);
    expect(sent.length, command).toBeGreaterThan(1);
  }
  foyer.account().privately = () => undefined;
  for (const command of commands) expect(await foyer.say(OWNER, command, inGroup)).toContain('Ask me in a direct chat');
  expect(await foyer.runCliJson('workspace invites acme')).toHaveLength(1);
});

test("a Guest cannot reset a group's session", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  expect(await foyer.say(GUEST, '/new', inGroup)).toContain('needs the Member role');
});

test('a confirmation is for one person, once, within five minutes', async () => {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock });
  const requestErasure = async () =>
    (await foyer.sendAndCollect(MEMBER, '/erase'))[0].buttons.map(({ command }) => command);
  const [confirmCommand, cancelCommand] = await requestErasure();
  expect(await foyer.say(GUEST, confirmCommand)).toContain('nothing by that name');
  expect(await foyer.say(MEMBER, cancelCommand)).toContain('Cancelled');
  expect(await foyer.say(MEMBER, confirmCommand)).toContain('nothing by that name');
  const [expiredCommand] = await requestErasure();
  await foyer.pause();
  clock.advance(5 * 60_000);
  await foyer.resume();
  expect(await foyer.say(MEMBER, expiredCommand)).toContain('expired');
  expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/member');
});
