import { expect, test } from 'vitest';
import { createScriptedAccount } from '../../../../testing/harness.ts';
import { ManualClock } from '../../../../testing/manual-clock.ts';
import { listAuditEntries } from '../../../agent-helpers.ts';
import { startHarness } from '../../../helpers/fixtures.ts';
import {
  ADMIN,
  assignRole,
  GROUP,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  startTwoTenantFixture,
} from '../../../helpers/two-tenants.ts';
import { ConsoleClient, extractToken, requestConsoleLink, signInAs, startConsoleFixture } from './client.ts';

const acme = { workspace: 'acme' };

test('only an Admin or Owner gets a link, and only in a direct chat', async () => {
  const foyer = await startConsoleFixture();
  await runAsOperator(foyer, 'workspace.bind', { ...acme, place: GROUP });
  expect(await foyer.say(MEMBER, '/console')).toContain('needs the Admin role');
  expect(await foyer.say(ADMIN, '/console', { group: GROUP })).toBe(
    'The answer to that is private. Ask me in a direct chat.',
  );
  const { body } = await (await signInAs(foyer, ADMIN)).request('GET', 'session');
  expect(body).toMatchObject({ user_id: ADMIN, role: 'admin', workspace: { workspace_id: 'acme' } });
});

test('without public_url, chat names the setting, and the operator gets the local address', async () => {
  const foyer = await startTwoTenantFixture({ config: { gateway: { port: 16_999 } } });
  expect(await foyer.say(OWNER, '/console')).toContain('must set gateway.public_url');
  const { stdout, stderr } = await foyer.runCli('console');
  expect(stdout).toMatch(/^http:\/\/127\.0\.0\.1:16999\/console\/#sign-in=\w{40}\n$/);
  expect(stderr).toContain('gateway.public_url');
});

test('a link survives a preview, works once under concurrent use, and is audited but never stored or logged', async () => {
  const foyer = await startConsoleFixture({ config: { log: { level: 'debug' } } });
  const link = await requestConsoleLink(foyer, ADMIN);
  await (await fetch(link)).text();
  const clients = Array.from({ length: 4 }, () => new ConsoleClient(foyer));
  const responses = await Promise.all(clients.map((client) => client.signIn(link)));
  expect(responses.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);

  const { headers } = clients.find((client) => client.headers.cookie);
  const rows = await foyer.server.services.store.engine.read((db) => db.execute('select * from sign_ins', []));
  expect(rows).toHaveLength(1);
  for (const secret of [extractToken(link), extractToken(headers.cookie), headers['x-foyer-console']])
    expect(JSON.stringify([rows, foyer.logs, await foyer.runCliJson('audit')])).not.toContain(secret);
  for (const action of ['console.link', 'console.sign_in'])
    expect(await listAuditEntries(foyer, action)).toMatchObject([{ actor: ADMIN, outcome: 'ok' }]);
});

test('a link is invalidated by a newer link or by a demotion', async () => {
  const foyer = await startConsoleFixture();
  const getStatus = async (link) => (await new ConsoleClient(foyer).signIn(link)).status;
  const replaced = await requestConsoleLink(foyer, OWNER);
  await requestConsoleLink(foyer, OWNER);
  const demoted = await requestConsoleLink(foyer, ADMIN);
  await assignRole(foyer, ADMIN, 'acme', 'member');
  expect(await getStatus(replaced), 'replaced link').toBe(401);
  expect(await getStatus(demoted), 'link of a demoted user').toBe(403);
});

test('a link expires after ten minutes, and a session after twelve hours', async () => {
  const clock = new ManualClock();
  const foyer = await startConsoleFixture({ clock });
  const link = await requestConsoleLink(foyer, OWNER);
  const otherTenantClient = await signInAs(foyer, OTHER_TENANT_OWNER);
  const start = clock.now();
  clock.now = () => start + 10 * 60_000;
  expect((await new ConsoleClient(foyer).signIn(link)).status, 'expired link').toBe(401);
  expect((await otherTenantClient.request('GET', 'session')).status, 'open session').toBe(200);
  clock.now = () => start + 12 * 3_600_000;
  expect((await otherTenantClient.request('GET', 'session')).status).toBe(401);
  clock.now = () => start;
});

test('the cookie is HttpOnly and strict, Secure on https, and rejected without the proof header or from another site', async () => {
  const foyer = await startConsoleFixture();
  const client = new ConsoleClient(foyer);
  const getCookie = async () => (await client.signIn(await requestConsoleLink(foyer, OWNER))).headers.get('set-cookie');
  expect(await getCookie()).toMatch(/^foyer_console=\w{40}; Max-Age=43200; HttpOnly; SameSite=Strict$/);
  await foyer.reload({ gateway: { public_url: 'https://bots.example/foyer' } });
  expect(await getCookie()).toContain('; Secure');

  const getStatus = async (headers) => (await client.runOperation('identity.list', acme, headers)).status;
  expect(await getStatus({})).toBe(200);
  expect(await getStatus({ 'x-foyer-console': 'guess' })).toBe(401);
  expect(await getStatus({ cookie: '' })).toBe(401);
  expect(await getStatus({ 'sec-fetch-site': 'same-site' })).toBe(403);
  for (const path of ['session', 'session/end'])
    expect((await client.request('POST', path, { token: 't' }, { 'sec-fetch-site': 'cross-site' })).status).toBe(403);
  expect((await fetch(`${foyer.server.url}/v1/me`, { headers: client.headers })).status).toBe(401);
});

test("signing out ends that person's sessions on every device, and nobody else's", async () => {
  const foyer = await startConsoleFixture();
  const clients = [await signInAs(foyer, OWNER), await signInAs(foyer, OWNER), await signInAs(foyer, ADMIN)];
  expect(await clients[0].request('POST', 'session/end', {})).toMatchObject({ status: 200 });
  const responses = await Promise.all(clients.map((client) => client.runOperation('identity.list', acme)));
  expect(responses.map(({ status }) => status)).toEqual([401, 401, 200]);
  expect(await listAuditEntries(foyer, 'console.sign_out')).toMatchObject([{ actor: OWNER }]);
});

test('a session stays in its workspace, even for the Owner of another, and cannot renew itself', async () => {
  const foyer = await startConsoleFixture();
  const owner = await signInAs(foyer, OWNER);
  await assignRole(foyer, OWNER, 'beta', 'owner');
  const listMembers = async (workspace) => (await owner.runOperation('identity.list', { workspace })).body;
  expect((await listMembers('acme')).rows).toHaveLength(4);
  expect(await listMembers('beta')).toEqual(await listMembers('nowhere'));
  expect((await owner.runOperation('workspace.list', { user: OWNER })).body).toMatchObject([{ workspace_id: 'acme' }]);

  expect((await owner.runOperation('console.link', acme)).status).toBe(404);
  await owner.request('POST', 'api/chat', { message: '/console' });
  expect(await listAuditEntries(foyer, 'console.link')).toHaveLength(1);
});

test('the role is looked up on every request', async () => {
  const foyer = await startConsoleFixture();
  const owner = await signInAs(foyer, OWNER);
  const getStatuses = async () => ({
    secrets: (await owner.runOperation('secret.list', acme)).status,
    members: (await owner.runOperation('identity.list', acme)).status,
  });
  expect(await getStatuses()).toEqual({ secrets: 200, members: 200 });
  await assignRole(foyer, OWNER, 'acme', 'admin');
  expect(await getStatuses()).toEqual({ secrets: 403, members: 200 });
  await assignRole(foyer, OWNER, 'acme', 'member');
  expect(await getStatuses()).toEqual({ secrets: 403, members: 403 });
  await assignRole(foyer, OWNER, 'acme', 'owner');
  await runAsOperator(foyer, 'workspace.delete', acme);
  await runAsOperator(foyer, 'workspace.create', { id: 'acme', user: OWNER });
  expect(await getStatuses()).toEqual({ secrets: 401, members: 401 });
});

test('a tenant sees its own accounts and the state of shared ones; the operator sees all, with causes', async () => {
  const channels = {
    bot: createScriptedAccount('a'),
    'for-beta-and-others': createScriptedAccount('b', {}, 'discord'),
    'acme-slack': createScriptedAccount('c', acme, 'slack'),
    'beta-slack': createScriptedAccount('d', { workspace: 'beta' }, 'slack'),
  };
  const foyer = await startHarness({
    listen: true,
    config: { channels, gateway: { public_url: 'http://127.0.0.1:1' } },
  });
  await assignRole(foyer, ADMIN, 'acme', 'admin');
  const failing = foyer.account('for-beta-and-others');
  failing.start = () => Promise.reject(new Error('beta broke it'));
  failing.host.failed(new Error('beta broke it'));
  const operator = await ConsoleClient.createSignedIn(foyer, (await foyer.runCliJson('console')).url);
  const admin = await signInAs(foyer, ADMIN);

  expect((await admin.runOperation('account.list', acme)).body).toEqual([
    { name: null, channel: 'telegram', workspace_id: null, state: 'healthy', reason: null },
    { name: null, channel: 'discord', workspace_id: null, state: 'unhealthy', reason: null },
    { name: 'acme-slack', channel: 'slack', workspace_id: 'acme', state: 'healthy', reason: null },
  ]);
  const { body } = await operator.runOperation('account.list', {});
  expect(body.map(({ name }) => name)).toEqual(Object.keys(channels));
  expect(body[1].reason).toBe('beta broke it');
});

test('pages forbid framing and external scripts, and only the built files are served', async () => {
  const foyer = await startConsoleFixture();
  const fetchPage = (path) => fetch(`${foyer.server.url}/console${path}`, { redirect: 'manual' });
  const { headers, status } = await fetchPage('/');
  expect(status).toBe(200);
  expect(headers.get('content-security-policy')).toMatch(/default-src 'none'; script-src 'self';.*ancestors 'none'/);
  expect(headers.get('referrer-policy')).toBe('no-referrer');
  expect(headers.get('cache-control')).toContain('no-store');
  expect((await fetchPage('')).headers.get('location')).toBe('console/');
  for (const path of ['/..%2fapp/main.js', '/..%2f..%2fpackage.json']) expect((await fetchPage(path)).status).toBe(404);
});
