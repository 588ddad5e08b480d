import { describe, expect, test } from 'vitest';
import { createScriptedAccount } from '../../testing/harness.ts';
import { callTool, getLastRequest } from '../agent-helpers.ts';
import {
  assignRole,
  extractInviteCode,
  GROUP,
  getWorkspaceRole,
  OWNER,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../helpers/two-tenants.ts';

const OTHER_GROUP = 'telegram:-100701';
const inGroup = { group: GROUP };
const inOtherGroup = { group: OTHER_GROUP };
const TEAM_USER = 'slack:T1:U1';
const fromTeam = { account: 'slack', person: { team: 'slack:T1' } };

async function startFixtureWithDocuments(config = {}) {
  const channels = {
    bot: createScriptedAccount('bot'),
    pinned: createScriptedAccount('pinned', { workspace: 'acme' }),
    slack: createScriptedAccount('slack', {}, 'slack'),
    'pinned-slack': createScriptedAccount('pinned-slack', { workspace: 'acme' }, 'slack'),
  };
  const foyer = await startTwoTenantFixture({ config: { channels, ...config } });
  foyer.deployment.write('hr.md', 'Salaries are SALARY_MARKER.');
  for (const workspace of ['acme', 'default']) await foyer.runCliJson(`knowledge add ${workspace} hr.md`);
  return foyer;
}

async function canReadDocument(foyer, user, options?) {
  await callTool(foyer, user, 'knowledge_search', { query: 'salaries' }, options);
  return JSON.stringify(getLastRequest(foyer).messages.at(-1)).includes('SALARY_MARKER');
}

const getSource = async (foyer, user, workspace) =>
  (await foyer.runCliJson(`identity list --workspace ${workspace}`)).find((row) => row.user_id === user)?.source;

const joinAcme = async (foyer, role) =>
  foyer.say(UNREGISTERED_USER, `/join ${extractInviteCode(await foyer.say(OWNER, `/invite ${role}`))}`);

describe('first contact', () => {
  test('gives memory but no document for Members, until an assignment', async () => {
    const foyer = await startFixtureWithDocuments();
    expect(await canReadDocument(foyer, UNREGISTERED_USER)).toBe(false);
    await foyer.say(UNREGISTERED_USER, '/remember I like tea');
    expect(await foyer.say(UNREGISTERED_USER, '/memories')).toContain('tea');
    expect((await foyer.runCli('identity list --workspace default')).stdout).toMatch(/member +first_contact/);
    await assignRole(foyer, UNREGISTERED_USER, 'default', 'member');
    expect(await canReadDocument(foyer, UNREGISTERED_USER)).toBe(true);
  });

  test.each([
    ['member', true],
    ['guest', false],
  ])('followed by an invite for a %s opens documents for Members: %s', async (role, expected) => {
    const foyer = await startFixtureWithDocuments();
    await foyer.say(UNREGISTERED_USER, 'hi');
    const { code } = await foyer.manage('invite.create', { workspace: 'default', role });
    await foyer.say(UNREGISTERED_USER, `/join ${code}`);
    expect(await canReadDocument(foyer, UNREGISTERED_USER)).toBe(expected);
  });

  test.each([
    ['member', true],
    ['guest', false],
    ['invite', false],
  ])('in a group bound with %s opens documents for Members there: %s', async (policy, expected) => {
    const foyer = await startFixtureWithDocuments();
    await foyer.runCliJson(`workspace bind default ${GROUP} --first-contact ${policy}`);
    await foyer.say(UNREGISTERED_USER, 'hi');
    expect(await canReadDocument(foyer, UNREGISTERED_USER, inGroup)).toBe(expected);
    expect(await canReadDocument(foyer, UNREGISTERED_USER)).toBe(false);
  });

  test('is widened by a grant', async () => {
    const foyer = await startFixtureWithDocuments();
    await foyer.say(UNREGISTERED_USER, 'hi');
    const grants = [{ user_id: UNREGISTERED_USER, workspaces: ['default'], role: 'member' }];
    await foyer.reload({ identity: { cross_workspace: { grants } } });
    expect(await canReadDocument(foyer, UNREGISTERED_USER)).toBe(true);
    expect(await getSource(foyer, UNREGISTERED_USER, 'default')).toBe('assigned');
  });
});

describe('access from a bound group', () => {
  async function admitThroughGroup() {
    const foyer = await startFixtureWithDocuments();
    await foyer.runCliJson(`workspace bind acme ${GROUP}`);
    await foyer.say(UNREGISTERED_USER, 'hi', inGroup);
    return foyer;
  }

  test('holds in that group', async () => {
    const foyer = await admitThroughGroup();
    expect(await getSource(foyer, UNREGISTERED_USER, 'acme')).toBe('binding');
    expect(await canReadDocument(foyer, UNREGISTERED_USER, inGroup)).toBe(true);
    await foyer.say(UNREGISTERED_USER, '/set name Ana', inGroup);
    expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toMatchObject([{ display_name: 'Ana' }]);
  });

  test('allows no switch, listing or direct chat with the pinned bot', async () => {
    const foyer = await admitThroughGroup();
    for (const options of [undefined, inGroup]) await foyer.say(UNREGISTERED_USER, '/workspace switch acme', options);
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe('default/member');
    expect(await foyer.say(UNREGISTERED_USER, '/workspace')).not.toContain('acme');
    expect(await foyer.say(UNREGISTERED_USER, 'hi', { account: 'pinned' })).toContain('invitation only');
  });

  test.each([
    ['invite', /invitation only|no role/i],
    ['guest', /^acme\/guest$/],
  ])('does not carry into a group bound with %s', async (policy, expected) => {
    const foyer = await admitThroughGroup();
    await foyer.runCliJson(`workspace bind acme ${OTHER_GROUP} --first-contact ${policy}`);
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, inOtherGroup)).toMatch(expected);
  });

  test('continues when the group is closed to newcomers', async () => {
    const foyer = await admitThroughGroup();
    await foyer.runCliJson(`workspace bind acme ${GROUP} --first-contact invite`);
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, inGroup)).toBe('acme/member');
  });

  test('ends with the binding, and continues in another bound group', async () => {
    const foyer = await admitThroughGroup();
    await foyer.runCliJson(`workspace bind acme ${OTHER_GROUP}`);
    await foyer.say(UNREGISTERED_USER, 'hi', inOtherGroup);
    await foyer.runCliJson(`workspace unbind ${GROUP}`);
    await foyer.runCliJson(`workspace bind acme ${GROUP} --first-contact invite`);
    expect(await foyer.say(UNREGISTERED_USER, 'hi', inGroup)).toContain('invitation only');
    expect(await canReadDocument(foyer, UNREGISTERED_USER, inOtherGroup)).toBe(true);
  });

  test('is not widened by a demotion', async () => {
    const foyer = await admitThroughGroup();
    await foyer.say(OWNER, `/assign ${UNREGISTERED_USER} guest`);
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, inGroup)).toBe('acme/guest');
    expect(await foyer.say(UNREGISTERED_USER, '/workspace switch acme')).toContain('no such workspace');
  });

  test.each(['member', 'guest'])("is widened by an invite, to the invite's role: %s", async (role) => {
    const foyer = await admitThroughGroup();
    await joinAcme(foyer, role);
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER)).toBe(`acme/${role}`);
    expect(await getSource(foyer, UNREGISTERED_USER, 'acme')).toBe('invited');
  });

  test('is described by /bind', async () => {
    const foyer = await startFixtureWithDocuments();
    foyer.account().chatAdmins.add(OWNER);
    expect(await foyer.say(OWNER, '/bind acme', inGroup)).toMatch(/anyone who can write here.*ends with the binding/s);
  });
});

describe('access from a team', () => {
  test('holds in the whole workspace until the team is unbound', async () => {
    const foyer = await startFixtureWithDocuments();
    await foyer.runCliJson('workspace bind acme slack:T1');
    expect(await canReadDocument(foyer, TEAM_USER, fromTeam)).toBe(true);
    expect(await getSource(foyer, TEAM_USER, 'acme')).toBe('team');
    await foyer.say(TEAM_USER, '/workspace switch acme', fromTeam);
    await foyer.runCliJson('workspace unbind slack:T1');
    expect(await foyer.say(TEAM_USER, 'hi', fromTeam)).toContain('no longer in the workspace');
    expect(await foyer.say(TEAM_USER, '/workspace switch acme', fromTeam)).toContain('no such workspace');
  });

  test('is given to the team that installed the pinned account', async () => {
    const foyer = await startFixtureWithDocuments();
    const options = { ...fromTeam, account: 'pinned-slack', chat: { home: 'slack:T1' } };
    expect(await canReadDocument(foyer, TEAM_USER, options)).toBe(true);
    expect(await getSource(foyer, TEAM_USER, 'acme')).toBe('team');
  });

  test('keeps the direct chat when the user is assigned elsewhere', async () => {
    const foyer = await startFixtureWithDocuments();
    await foyer.runCliJson('workspace bind acme slack:T1');
    await assignRole(foyer, TEAM_USER, 'beta', 'member');
    expect(await getWorkspaceRole(foyer, TEAM_USER, fromTeam)).toBe('acme/member');
  });
});
