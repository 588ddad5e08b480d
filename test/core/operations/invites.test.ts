import { expect, test } from 'vitest';
import { createBootstrapInvite } from '../../../core/operations/invites.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  extractInviteCode,
  findFilesContaining,
  GUEST,
  getWorkspaceRole,
  OTHER_TENANT_OWNER,
  OWNER,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';

const DAY_MS = 86_400_000;
const tryJoin = async (foyer, user, code) => (await foyer.say(user, `/join ${code}`)).includes('You are now in');

test('a code is stored as a hash, and admits `uses` users in any letter case', async () => {
  const foyer = await startTwoTenantFixture();
  const { code } = await foyer.runCliJson('workspace invite acme --role guest --uses 2');
  expect(findFilesContaining(foyer.deployment, code)).toEqual([]);
  const users = ['telegram:1', 'telegram:2', 'telegram:3'];
  await Promise.all(users.map((user) => foyer.send(user, `/join ${code.toUpperCase()}`)));
  await foyer.idle();
  const roles = [];
  for (const user of users) roles.push(await getWorkspaceRole(foyer, user));
  expect(roles.sort()).toEqual(['acme/guest', 'acme/guest', 'default/member']);
});

test('a code expires after seven days', async () => {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock });
  const code = extractInviteCode(await foyer.say(ADMIN, '/invite 5'));
  await foyer.pause();
  clock.advance(7 * DAY_MS - 1);
  await foyer.resume();
  expect(await tryJoin(foyer, 'telegram:1', code)).toBe(true);
  clock.advance(1);
  expect(await tryJoin(foyer, 'telegram:2', code)).toBe(false);
});

test('only the issuing workspace can revoke a code', async () => {
  const foyer = await startTwoTenantFixture();
  const revoked = await foyer.say(ADMIN, '/invite');
  const id = /Invite (\w+)/.exec(revoked)[1];
  expect(await foyer.say(OTHER_TENANT_OWNER, `/revoke ${id}`)).toContain('nothing by that name');
  expect(await foyer.say(ADMIN, '/invites')).toMatch(new RegExp(`^${id} – Member, uses left: 1.*\n.*/revoke ID$`));
  await foyer.say(ADMIN, `/revoke ${id}`);
  expect(await tryJoin(foyer, UNREGISTERED_USER, extractInviteCode(revoked))).toBe(false);
});

test('a code is invalid once its issuer is demoted below Admin', async () => {
  const foyer = await startTwoTenantFixture();
  const orphaned = extractInviteCode(await foyer.say(ADMIN, '/invite'));
  await foyer.say(OWNER, `/assign ${ADMIN} member`);
  expect(await tryJoin(foyer, UNREGISTERED_USER, orphaned)).toBe(false);
});

test('an older code does not undo a demotion', async () => {
  const foyer = await startTwoTenantFixture();
  const code = extractInviteCode(await foyer.say(OWNER, '/invite admin 9'));
  await foyer.say(OWNER, `/assign ${ADMIN} guest`);
  await foyer.say(ADMIN, `/join ${code}`);
  expect(await getWorkspaceRole(foyer, ADMIN)).toBe('acme/guest');
});

test('using a bootstrap code makes one Owner and invalidates all bootstrap codes', async () => {
  const foyer = await startHarness({ config: { identity: { first_contact: 'invite' } } });
  const { services } = foyer.server;
  const [earlier, code] = [await createBootstrapInvite(services), await createBootstrapInvite(services)];
  await foyer.say(OWNER, `/join ${code}`);
  expect(await getWorkspaceRole(foyer, OWNER)).toBe('default/owner');
  expect(await createBootstrapInvite(services)).toBeUndefined();
  await foyer.runCliJson(`identity remove ${OWNER} --workspace default`);
  expect(await tryJoin(foyer, GUEST, code), 'the used code').toBe(false);
  expect(await tryJoin(foyer, GUEST, earlier), 'the earlier code').toBe(false);
});
