import { expect, test } from 'vitest';
import { getDisplayedText } from '../../../testing/slack/wire.ts';
import { ANA, ANA_DM, DEV, startFoyer } from './setup.ts';

const config = { workspaces: { acme: {} } };
const SHARED = 'C0SHARED';
const createWhoamiPattern = (id, workspace, role) =>
  new RegExp(`ID: ${id}\n.*Workspace: ${workspace}\nRole: ${role}`, 'si');
const createGridUser = (id, enterprise_id, ...teams) => ({
  team_id: teams[0],
  enterprise_user: { id, enterprise_id, teams },
});

test('an outsider is a Guest under their own team, and a home user has one id everywhere', async () => {
  const { app, foyer, getReplyText } = await startFoyer({ config });
  await foyer.runCliJson('workspace bind acme slack:T0HOME');
  app.users.set('U0EXT1', { team_id: 'T0PARTNER' });
  const messageOptions = { channel: SHARED, envelope: { team_id: 'T0PARTNER', is_ext_shared_channel: true } };
  const outsider = await getReplyText('U0EXT1', '/whoami', {
    ...messageOptions,
    event: { team: 'T0HOME', user_team: 'T0PARTNER' },
  });
  expect(outsider).toMatch(createWhoamiPattern('slack:T0PARTNER:U0EXT1', 'acme', 'guest'));
  expect(await getReplyText('U0HOME1', '/whoami', messageOptions)).toMatch(
    createWhoamiPattern('slack:T0HOME:U0HOME1', 'acme', 'member'),
  );
  expect(await getReplyText('U0HOME1', '/whoami')).toMatch(
    createWhoamiPattern('slack:T0HOME:U0HOME1', 'acme', 'member'),
  );
});

test.each([
  ['a workspace', {}, 'T0HOME'],
  ['a Grid workspace', { team: 'T0SALES', enterprise: 'E0ORG' }, 'E0ORG'],
  ['a Grid organisation', { team: null, enterprise: 'E0ORG' }, 'E0ORG'],
])('an account pinned in %s admits its own team, and no outsider', async (_name, options, organisation) => {
  const { app, foyer, getReplyText } = await startFoyer({ options, config, account: { workspace: 'acme' } });
  app.users.set('U0EXT1', createGridUser('U0EXT1', 'E0RIVAL', 'T0PARTNER'));
  expect(await getReplyText(ANA, '/whoami')).toMatch(
    createWhoamiPattern(`slack:${organisation}:U0ANA`, 'acme', 'member'),
  );
  expect(await getReplyText(ANA, 'hello', { channel: DEV })).toContain('hello');
  await getReplyText('U0EXT1', 'outsider marker', { channel: SHARED });
  expect(JSON.stringify([foyer.model.requests, await foyer.runCliJson('identity list')])).not.toMatch(/marker|U0EXT1/);
});

test("on Grid, one person has one id in every workspace, and the organisation's binding", async () => {
  const { app, foyer, collectReplies, getReplyText } = await startFoyer({
    options: { team: null, enterprise: 'E0ORG' },
    config,
  });
  await foyer.runCliJson('workspace bind acme slack:E0ORG');
  app.users.set('W0ANA', createGridUser('W0ANA', 'E0ORG', 'T0SALES', 'T0ENG'));
  const ana = createWhoamiPattern('slack:E0ORG:W0ANA', 'acme', 'member');
  for (const team of ['T0SALES', 'T0ENG']) {
    expect(
      await getReplyText('W0ANA', '/whoami', { channel: DEV, envelope: { team_id: team }, event: { team } }),
    ).toMatch(ana);
  }
  const blocks = [{ type: 'actions', elements: [{ text: { text: 'Who' }, action_id: 'a', value: '/whoami' }] }];
  const [pressed] = await collectReplies(ANA_DM, () =>
    app.press('W0ANA', { channel: ANA_DM, ts: '1.1', blocks } as never, 'Who'),
  );
  expect(getDisplayedText(pressed)).toMatch(ana);
});

test("a Grid workspace's binding takes its members' direct chats, and not those of a sister workspace", async () => {
  const { app, foyer, getReplyText } = await startFoyer({ options: { team: 'T0SALES', enterprise: 'E0ORG' }, config });
  await foyer.runCliJson('workspace bind acme slack:T0SALES');
  app.users
    .set('W0ANA', createGridUser('W0ANA', 'E0ORG', 'T0ENG', 'T0SALES'))
    .set('W0BEN', createGridUser('W0BEN', 'E0ORG', 'T0ENG'));
  expect(await getReplyText('W0ANA', '/whoami')).toMatch(createWhoamiPattern('slack:E0ORG:W0ANA', 'acme', 'member'));
  expect(await getReplyText('W0BEN', '/whoami')).toMatch(createWhoamiPattern('slack:E0ORG:W0BEN', 'default', 'member'));
});

test('only an admin of the installing team can bind a channel, and the binding follows a new channel id', async () => {
  const { app, foyer, collectReplies, getReplyText } = await startFoyer({ config });
  app.users.set('U0EXT1', { team_id: 'T0PARTNER', is_admin: true });
  for (const user of ['T0HOME:U0ANA', 'T0PARTNER:U0EXT1']) {
    await foyer.runCliJson(`identity assign slack:${user} --workspace acme --role owner`);
    await getReplyText(user.split(':')[1], '/bind acme', { channel: DEV });
    expect(await getReplyText('U0BEN', '/whoami', { channel: DEV })).toContain('Workspace: default');
  }
  app.users.set(ANA, { is_admin: true });
  await getReplyText(ANA, '/bind acme', { channel: DEV });
  await collectReplies(DEV, () =>
    app.emit({ type: 'channel_id_changed', old_channel_id: DEV, new_channel_id: 'C0NEW' }),
  );
  expect(await getReplyText('U0BEN', '/whoami', { channel: 'C0NEW' })).toContain('Workspace: acme');
});
