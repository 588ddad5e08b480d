import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../testing/harness.ts';
import { openReleasedStore, SOURCES } from '../e2e/released-stores.ts';
import {
  assignRole,
  extractInviteCode,
  GROUP,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OWNER,
  startTwoTenantFixture,
} from '../helpers/two-tenants.ts';

const CLOSED_GROUP = 'telegram:-100701';
const [WRITER, INVITEE, UPGRADED, GUEST_INVITEE, OUTSIDER, EARLY_WRITER] = [1, 2, 3, 4, 5, 6].map(
  (id) => `telegram:${id}`,
);
const buildTeamOptions = (team) => ({ account: 'slack', person: { team } });

/** Takes the store back to the first schema, runs `statement` on it, and lets Foyer migrate it again. */
async function migrateAgain(foyer, statement = '') {
  await foyer.pause();
  inspectDatabase(foyer).exec(`
    drop table admissions; drop table demotions;
    alter table memberships drop column source; alter table memberships drop column team;
    alter table memberships drop column team_account; alter table users drop column offered_tenant;
    drop index if exists documents_source; alter table documents drop column source_path;
    delete from migrations where name = '002-membership-source'; ${statement}`);
  await foyer.resume();
}

async function createHistory() {
  const foyer = await startTwoTenantFixture({
    config: { channels: { bot: createScriptedAccount('bot'), slack: createScriptedAccount('s', {}, 'slack') } },
  });
  await foyer.say(WRITER, 'hi');
  await foyer.say(INVITEE, `/join ${extractInviteCode(await foyer.say(OWNER, '/invite'))}`);
  for (const [user, role] of [
    [UPGRADED, 'member'],
    [GUEST_INVITEE, 'guest'],
  ]) {
    await foyer.say(user, 'hi');
    await foyer.say(user, `/join ${(await foyer.manage('invite.create', { workspace: 'default', role })).code}`);
  }
  for (const scopeId of [GROUP, CLOSED_GROUP, 'slack:T1', 'slack:T2'])
    await foyer.runCliJson(`workspace bind acme ${scopeId}`);
  await foyer.say(OUTSIDER, 'hi', { group: GROUP });
  await foyer.say(EARLY_WRITER, 'hi', { group: CLOSED_GROUP });
  await foyer.say('slack:T1:U1', 'hi', buildTeamOptions('slack:T1'));
  await foyer.say('slack:T2:U2', 'hi', buildTeamOptions('slack:T2'));
  await foyer.runCliJson(`workspace bind acme ${CLOSED_GROUP} --first-contact invite`);
  await foyer.runCliJson('workspace unbind slack:T2');
  await assignRole(foyer, MEMBER, 'acme', 'guest');
  return foyer;
}

const listSources = async (foyer) =>
  Object.fromEntries((await foyer.runCliJson('identity list')).map((row) => [row.user_id, row.source]));

test('the migration derives every source, admission and demotion', async () => {
  const foyer = await createHistory();
  const expected = await listSources(foyer);
  expect(new Set(Object.values(expected)).size).toBe(5);
  await migrateAgain(foyer);
  expect(await listSources(foyer)).toEqual(expected);
  expect(await getWorkspaceRole(foyer, EARLY_WRITER, { group: CLOSED_GROUP })).toBe('acme/member');
  expect(await foyer.say(OUTSIDER, 'hi', { group: CLOSED_GROUP })).toContain('invitation only');
  expect(await foyer.say('slack:T2:U2', '/workspace switch acme', buildTeamOptions('slack:T2'))).toContain(
    'no such workspace',
  );
  const csv = `user_id,role\n${MEMBER},member`;
  await expect(foyer.manage('identity.import', { workspace: 'acme', csv })).rejects.toThrow('was demoted');
});

test('without the audit log, the migration chooses the narrower source', async () => {
  const foyer = await createHistory();
  await migrateAgain(
    foyer,
    "insert into audit_unlock values ('retention'); delete from audit; delete from audit_unlock",
  );
  expect(await listSources(foyer)).toMatchObject({
    [OWNER]: 'assigned',
    [WRITER]: 'first_contact',
    [UPGRADED]: 'first_contact',
    [INVITEE]: 'binding',
    [OUTSIDER]: 'binding',
  });
});

test('the migration derives the sources in a store that version 0.1.0 wrote', async () => {
  await using resources = new AsyncDisposableStack();
  const { foyer } = await openReleasedStore(SOURCES[0], resources);
  const rows = await foyer.runCliJson('identity list');
  const listUsers = (workspace, source) =>
    rows
      .filter((row) => row.workspace_id === workspace && row.source === source)
      .map((row) => row.user_id.split(':').at(-1));
  expect(listUsers('acme', 'assigned')).toEqual(expect.arrayContaining(['101', '102', '103', '111', '115']));
  expect(listUsers('acme', 'invited')).toEqual(['104', '118']);
  expect(listUsers('acme', 'team')).toEqual(['U0ANA', 'U0BEN']);
  expect(listUsers('acme', 'binding')).toEqual(['U0OUT', '106', '107', '113']);
  expect(listUsers('beta', 'binding')).toEqual(['U0CHO']);
  expect(listUsers('gamma', 'first_contact')).toEqual(['401']);
  expect(listUsers('default', 'assigned')).toEqual(['sam']);
  expect(listUsers('default', 'binding')).toEqual([]);
});
