import { describe, expect, test } from 'vitest';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  assignRole,
  extractInviteCode,
  GROUP,
  getWorkspaceRole,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';

const inGroup = { group: GROUP };
const buildSlackOptions = (keys) => ({ config: { channels: { bot: createScriptedAccount('bot', keys, 'slack') } } });
const buildTeamSender = (team, outsider?) => ({ team: `slack:${team}`, outsider });
const buildChannelOptions = (id, chat = {}) => ({
  group: `slack:THOME:${id}`,
  chat: { places: [`slack:THOME:${id}`, 'slack:THOME'], home: 'slack:THOME', ...chat },
});

describe('first contact', () => {
  test("makes a Member of the default workspace, with the platform's name and language until they set their own", async () => {
    const foyer = await startHarness({ config: { identity: { default_workspace: 'lobby' } } });
    await foyer.say(UNREGISTERED_USER, 'hi', { person: { name: 'Ana', language: 'pt-BR', timezone: 'Europe/Lisbon' } });
    expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toMatchObject([
      { workspace_id: 'lobby', role: 'member', display_name: 'Ana', language: 'pt', timezone: 'Europe/Lisbon' },
    ]);
    await foyer.say(UNREGISTERED_USER, '/set name Annie');
    await foyer.say(UNREGISTERED_USER, 'hi', { person: { name: 'Ana Silva', language: 'es' } });
    expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toMatchObject([
      { display_name: 'Annie', language: 'es' },
    ]);
  });

  test('by invitation gives an unregistered user one notice, no membership and no model call', async () => {
    const foyer = await startHarness({ config: { identity: { first_contact: 'invite' } } });
    expect(await foyer.say(UNREGISTERED_USER, 'hi')).toMatch(/by invitation only.*\n.*\/join CODE/);
    expect(await foyer.say(UNREGISTERED_USER, 'hi again')).toBe('');
    expect(await foyer.say(UNREGISTERED_USER, '/workspace switch default')).toContain('no such workspace');
    expect(foyer.model.requests).toEqual([]);
    expect(await foyer.runCliJson('identity list')).toEqual([]);
  });

  test("follows the binding's setting, else the account's, else the deployment's", async () => {
    const channels = { bot: createScriptedAccount('a'), open: createScriptedAccount('b', { first_contact: 'guest' }) };
    const foyer = await startTwoTenantFixture({ config: { channels, identity: { first_contact: 'invite' } } });
    await foyer.runCliJson(`workspace bind acme ${GROUP} --first-contact member`);
    await foyer.runCliJson('workspace bind beta telegram:-2');
    expect(await getWorkspaceRole(foyer, 'telegram:1', { account: 'open', ...inGroup })).toBe('acme/member');
    expect(await getWorkspaceRole(foyer, 'telegram:2', { account: 'open', group: 'telegram:-2' })).toBe('beta/guest');
    expect(await getWorkspaceRole(foyer, 'telegram:3', { group: 'telegram:-2' })).toContain('by invitation only');
  });
});

describe('a group', () => {
  test("runs in its own binding, else its guild's, else the default workspace, whatever its speaker chose", async () => {
    const foyer = await startTwoTenantFixture({
      config: { channels: { bot: createScriptedAccount('bot', {}, 'discord') } },
    });
    await assignRole(foyer, 'discord:5', 'beta', 'admin');
    await foyer.runCliJson('workspace bind acme discord:10');
    await foyer.runCliJson('workspace bind beta discord:10:2');
    const buildGuildOptions = (guild, id) => ({
      group: `discord:${guild}:${id}`,
      chat: { places: [`discord:${guild}:${id}`, `discord:${guild}`] },
    });
    expect(await getWorkspaceRole(foyer, 'discord:5', buildGuildOptions(10, 1))).toBe('acme/member');
    expect(await getWorkspaceRole(foyer, 'discord:5', buildGuildOptions(10, 2))).toBe('beta/admin');
    expect(await getWorkspaceRole(foyer, 'discord:5', buildGuildOptions(11, 3))).toBe('default/member');
    expect(await getWorkspaceRole(foyer, 'discord:5')).toBe('beta/admin');

    await assignRole(foyer, 'discord:5', 'beta', 'owner');
    foyer.account().chatAdmins.add('discord:5');
    expect(await foyer.say('discord:5', '/bind beta', buildGuildOptions(10, 1))).toContain('already bound');
  });

  test('starts a new session each time it is bound or unbound', async () => {
    const foyer = await startTwoTenantFixture();
    const changes = ['bind acme', 'bind beta', 'bind acme', 'unbind'];
    await foyer.say(MEMBER, 'MARKER', inGroup);
    for (const change of changes) {
      await foyer.runCliJson(`workspace ${change} ${GROUP}`);
      await foyer.say(MEMBER, 'MARKER', inGroup);
    }
    expect(foyer.model.requests.map(({ messages }) => messages.length)).toEqual([1, 1, 1, 1, 1]);
  });
});

describe('a direct chat', () => {
  test("moves on the operator's assign, and the next reply alone names the workspace", async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(UNREGISTERED_USER, 'first');
    await assignRole(foyer, UNREGISTERED_USER, 'acme', 'member');
    expect(await foyer.say(UNREGISTERED_USER, 'second')).toMatch(/acme.*\n\nYou said: second/);
    expect(await foyer.say(UNREGISTERED_USER, 'third')).toBe('You said: third');
    expect(foyer.model.requests.at(-1).raw).not.toContain('first');
  });

  test("never moves on an Admin's /assign", async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.runCliJson(`workspace bind acme ${GROUP}`);
    await foyer.say(OTHER_TENANT_OWNER, 'hi', inGroup);
    expect(await foyer.say(ADMIN, `/assign ${OTHER_TENANT_OWNER} guest`)).toContain('is now Guest');
    expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER)).toBe('beta/owner');
  });

  test('asks someone who was removed to choose before any turn runs', async () => {
    const foyer = await startTwoTenantFixture();
    await foyer.say(ADMIN, `/remove ${MEMBER}`);
    expect(await foyer.say(MEMBER, 'our plans')).toMatch(/Choose another.*\n.*\/workspace switch/);
    expect(foyer.model.requests).toEqual([]);
    await foyer.say(MEMBER, '/workspace switch default');
    expect(await getWorkspaceRole(foyer, MEMBER)).toBe('default/member');
  });

  test("follows the Slack team's binding, and an outsider is a Guest until assigned", async () => {
    const foyer = await startTwoTenantFixture(buildSlackOptions());
    await foyer.runCliJson('workspace bind acme slack:THOME');
    expect(await getWorkspaceRole(foyer, 'slack:THOME:U1', { person: buildTeamSender('THOME') })).toBe('acme/member');
    const outsider = { ...buildChannelOptions('C1', { shared: true }), person: buildTeamSender('TELSE', true) };
    expect(await getWorkspaceRole(foyer, 'slack:TELSE:U2', outsider)).toBe('acme/guest');
    await assignRole(foyer, 'slack:TELSE:U2', 'acme', 'member');
    expect(await getWorkspaceRole(foyer, 'slack:TELSE:U2', outsider)).toBe('acme/member');
  });

  test('a pinned Slack account admits its own team, and others by invite', async () => {
    const foyer = await startTwoTenantFixture(buildSlackOptions({ workspace: 'acme' }));
    const own = { ...buildChannelOptions('C1'), person: buildTeamSender('THOME') };
    expect(await getWorkspaceRole(foyer, 'slack:THOME:U1', own)).toBe('acme/member');
    const other = { ...buildChannelOptions('C1', { shared: true }), person: buildTeamSender('TELSE', true) };
    expect(await getWorkspaceRole(foyer, 'slack:TELSE:U2', other)).toContain('by invitation only');
  });
});

describe('a queued message', () => {
  async function sendBehindRunningTurn(foyer, user, text, whileQueued) {
    foyer.model.hold();
    await foyer.send(user, 'first');
    await expect.poll(() => foyer.model.requests.length).toBe(1);
    await foyer.send(user, text);
    await whileQueued();
    foyer.model.release();
    await foyer.idle();
    return foyer.account().delivered.at(-1).text;
  }

  test('is subject to a demotion made while it was queued', async () => {
    const foyer = await startTwoTenantFixture();
    const demote = () => foyer.runCliJson(`identity assign ${ADMIN} --workspace acme --role member`);
    expect(await sendBehindRunningTurn(foyer, ADMIN, `/remove ${MEMBER}`, demote)).toContain('needs the Admin role');
    expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/member');
  });

  test('never reaches the model if its sender was removed meanwhile', async () => {
    const foyer = await startTwoTenantFixture();
    const remove = () => foyer.runCliJson(`identity remove ${MEMBER} --workspace acme`);
    expect(await sendBehindRunningTurn(foyer, MEMBER, 'second', remove)).toContain('You were removed');
    expect(foyer.model.requests).toHaveLength(1);
  });

  test('stays in the workspace where it was stored', async () => {
    const foyer = await startTwoTenantFixture({ config: { system_prompt: 'in {{identity.workspace_id}}' } });
    await sendBehindRunningTurn(foyer, OWNER, 'second', () => assignRole(foyer, OWNER, 'beta', 'member'));
    expect(foyer.model.requests.map(({ system }) => system.split('\n')[0])).toEqual(['in acme', 'in acme']);
  });
});

describe('a command that takes someone into another workspace', () => {
  const abe = { person: { name: 'Abe Lim', handle: 'Abe', language: 'ko' } };
  const matchProfile = (workspace_id) =>
    expect.objectContaining({ workspace_id, display_name: 'Abe Lim', language: 'ko' });

  test.each(['member', 'invite'])(
    '/join stores their name and handle, with first contact by %s',
    async (first_contact) => {
      const foyer = await startTwoTenantFixture({ config: { identity: { first_contact } } });
      await foyer.say(UNREGISTERED_USER, `/join ${extractInviteCode(await foyer.say(ADMIN, '/invite'))}`, abe);
      expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toContainEqual(matchProfile('acme'));
      expect(await sendAndConfirm(foyer, ADMIN, '/assign @abe admin')).toContain('is now Admin');
    },
  );

  test.each([
    ['/workspace create mine', 'mine', {}],
    ['/workspace switch acme', 'acme', {}],
    ['/workspace switch granted', 'granted', {}],
    ['/bind acme', 'acme', inGroup],
  ])('%s stores their name', async (command, workspace, chatOptions) => {
    const grants = [{ user_id: OWNER, workspaces: ['granted'], role: 'member' }];
    const identity = { allow_workspace_creation: true, cross_workspace: { grants } };
    const foyer = await startTwoTenantFixture({ config: { identity, workspaces: { granted: {} } } });
    await assignRole(foyer, OWNER, 'default', 'member');
    foyer.account().chatAdmins.add(OWNER);
    await foyer.say(OWNER, command, { ...abe, ...chatOptions });
    expect(await foyer.runCliJson(`identity info ${OWNER}`)).toContainEqual(matchProfile(workspace));
  });

  test("names that workspace alone, even just after the operator's assign", async () => {
    const foyer = await startTwoTenantFixture();
    await assignRole(foyer, UNREGISTERED_USER, 'beta', 'member');
    expect(await foyer.say(UNREGISTERED_USER, '/workspace switch default')).toBe(
      'You are now in the workspace default, as Member.',
    );
    expect(await foyer.say(UNREGISTERED_USER, 'hi')).toBe('You said: hi');
    await assignRole(foyer, UNREGISTERED_USER, 'beta', 'member');
    expect(await foyer.say(UNREGISTERED_USER, '/workspace switch nowhere')).toMatch(/beta.*no such workspace/s);
  });
});

describe("binding a scope that is already the workspace's", () => {
  const channels = { bot: createScriptedAccount('a'), own: createScriptedAccount('b', { workspace: 'acme' }) };
  async function startBindingFixture() {
    const foyer = await startTwoTenantFixture({ config: { channels } });
    for (const account of ['bot', 'own']) foyer.account(account).chatAdmins.add(OWNER).add(OTHER_TENANT_OWNER);
    return foyer;
  }

  test.each([
    ['bot', 'bot', 'bot'],
    ['bot', 'bot', 'operator'],
    ['own', 'own', 'own'],
    ['own', 'own', 'operator'],
    ['own', 'operator', 'own'],
  ])('on %s, bound by %s, %s changes its first contact and keeps its session', async (account, first, second) => {
    const foyer = await startBindingFixture();
    const chatOptions = { account, ...inGroup };
    const bind = (by, firstContact?) =>
      by === 'operator'
        ? foyer.runCliJson(`workspace bind acme ${GROUP}${firstContact ? ` --first-contact ${firstContact}` : ''}`)
        : foyer.say(OWNER, `/bind acme ${firstContact ?? ''}`, { account: by, ...inGroup });
    await bind(first, 'member');
    await foyer.say(MEMBER, 'MARKER', chatOptions);
    await bind(second, 'invite');
    expect(await getWorkspaceRole(foyer, 'telegram:1', chatOptions)).toContain('by invitation only');
    await bind(second);
    expect(await getWorkspaceRole(foyer, 'telegram:2', chatOptions)).toContain('by invitation only');
    await foyer.say(MEMBER, 'again', chatOptions);
    expect(foyer.model.requests.at(-1).raw).toContain('MARKER');
  });

  test('is for its Owner alone, and through a pinned account holds for that account alone', async () => {
    const foyer = await startBindingFixture();
    await foyer.runCliJson(`workspace bind acme ${GROUP} --first-contact guest`);
    expect(await foyer.say(OTHER_TENANT_OWNER, '/bind beta member', inGroup)).toContain('already bound');
    expect(await foyer.say(ADMIN, '/bind acme member', inGroup)).toContain('needs the Owner role');
    expect(await foyer.say(OWNER, '/bind acme member', { account: 'own', ...inGroup })).toMatch(
      /already belongs.*\nNewcomers here become Members/,
    );
    expect(await getWorkspaceRole(foyer, UNREGISTERED_USER, inGroup)).toBe('acme/guest');
  });
});
