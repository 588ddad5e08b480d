import { expect, test } from 'vitest';
import {
  ADMIN,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

test('the database refuses to change, delete or replace a row, after an erasure too', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson(`identity erase ${MEMBER} --confirm`);
  const db = inspectDatabase(foyer);
  const bulkStatement = foyer.deployment.postgres ? 'truncate audit' : 'replace into audit select * from audit';
  for (const sql of ["update audit set actor = 'x'", 'delete from audit', bulkStatement]) {
    expect(() => db.exec(sql)).toThrow('append-only');
  }
});

test('a change is rolled back if its audit row cannot be written', async () => {
  const foyer = await startTwoTenantFixture();
  inspectDatabase(foyer).exec(
    foyer.deployment.postgres
      ? "alter table audit add check (action <> 'identity.assign') not valid"
      : `create trigger broken before insert on audit when new.action = 'identity.assign'
           begin select raise(abort, 'broken'); end`,
  );
  expect(await foyer.say(OWNER, `/assign ${MEMBER} admin`)).not.toContain('is now');
  expect((await foyer.runCli(`identity assign ${MEMBER} --workspace acme --role admin`)).code).toBe(1);
  expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/member');
});

test('audit rows contain no user text', async () => {
  const foyer = await startTwoTenantFixture();
  const commands = [
    '',
    '/set name ',
    '/set marker ',
    '/config system_prompt ',
    '/config marker ',
    '/join ',
    '/revoke ',
  ];
  for (const prefix of [
    ...commands,
    '/remove ',
    '/assign marker ',
    '/workspace switch ',
    '/invite ',
    '/secret ',
    '/',
  ]) {
    await foyer.say(OWNER, `${prefix}marker`);
  }
  await foyer.say(OWNER, '/assign marker admin');
  const rows = await foyer.runCliJson(`audit --actor ${OWNER}`);
  expect(rows.length).toBeGreaterThan(10);
  expect(JSON.stringify(rows)).not.toContain('marker');
});

test("an Admin reads their own workspace's rows, which omit another tenant's refused attempts", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(OTHER_TENANT_OWNER, '/workspace switch acme');
  await foyer.say(ADMIN, `/assign ${MEMBER} guest`);
  const log = await foyer.say(ADMIN, '/audit');
  expect(log).toContain(`${ADMIN} · identity.assign · ${MEMBER} · ok · member -> guest`);
  expect(log).not.toMatch(new RegExp(`${OTHER_TENANT_OWNER}|beta`));
  expect(await foyer.say(OTHER_TENANT_OWNER, '/audit')).toContain('workspace.switch');
});
