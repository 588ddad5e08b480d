import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { ManualClock } from '../../../../testing/manual-clock.ts';
import {
  assignRole,
  findFilesContaining,
  MEMBER,
  runAsOperator,
  UNREGISTERED_USER,
} from '../../../helpers/two-tenants.ts';
import { createApiClient, createKeyClient, matchHttpError, readEventStream, startGatewayFixture } from './client.ts';

test('a key is shown once, stored hashed, audited, and invalid as soon as it is revoked', async () => {
  const foyer = await startGatewayFixture();
  const { key, user_id, id } = await foyer.runCliJson('key create --workspace acme --role Admin');
  expect(user_id).toBe(`api:${createHash('sha256').update(key).digest('hex').slice(0, 32)}`);
  const client = createApiClient(foyer, key);
  const expectedIdentity = { user_id, workspace_id: 'acme', role: 'admin', channel: 'http' };
  const { session_id } = (await client.chat('hello')).body;
  expect((await client.call('/v1/me')).body).toMatchObject({ ...expectedIdentity, session_id });
  const { code } = (await client.admin('invite.create', { workspace: 'acme' })).body;
  expect(await foyer.runCliJson('key list')).toMatchObject([{ id, user_id, workspace_id: 'acme', role: 'admin' }]);

  await foyer.runCliJson(`key revoke ${id}`);
  expect(await client.call('/v1/me')).toMatchObject(matchHttpError(401, 'unauthorized'));
  await foyer.say(UNREGISTERED_USER, `/join ${code}`);
  expect(await foyer.runCliJson(`identity info ${UNREGISTERED_USER}`)).toMatchObject([{ workspace_id: 'default' }]);
  const audit = await foyer.runCliJson('audit --workspace acme');
  expect(audit.map(({ action }) => action)).toEqual(expect.arrayContaining(['key.create', 'key.revoke']));
  expect(findFilesContaining(foyer.deployment, key)).toEqual([]);
  expect(foyer.logs.join()).not.toContain(key);
});

test('an unknown key gets 401 everywhere and registers nobody', async () => {
  const foyer = await startGatewayFixture();
  const before = await foyer.runCliJson('identity list');
  const client = createApiClient(foyer, 'foyer_unknown');
  for (const path of ['/v1/me', '/v1/models', '/metrics', '/v1/admin/workspace.list'])
    expect(await client.call(path)).toMatchObject(matchHttpError(401, 'unauthorized'));
  expect((await client.chat('hello')).status).toBe(401);
  expect((await fetch(`${foyer.server.url}/v1/me`)).headers.get('www-authenticate')).toBe('Bearer');
  expect(await foyer.runCliJson('identity list')).toEqual(before);
});

test('a key expires', async () => {
  const clock = new ManualClock();
  const foyer = await startGatewayFixture({ clock });
  const client = await createKeyClient(foyer, { workspace: 'acme', days: 1 });
  expect((await client.call('/v1/me')).status).toBe(200);
  const now = clock.now();
  clock.now = () => now + 86_400_000;
  expect((await client.call('/v1/me')).status).toBe(401);
});

test("a key acts as a service, never as a person, and a second key does not change the service's role", async () => {
  const foyer = await startGatewayFixture();
  const service = { workspace: 'acme', user: 'crm-bot' };
  for (const input of [
    { ...service, user: MEMBER },
    { ...service, user: 'operator' },
    { ...service, operator: true },
    {},
  ])
    await expect(createKeyClient(foyer, input)).rejects.toMatchObject({ code: 'invalid_input' });
  await createKeyClient(foyer, { ...service, role: 'guest' });
  expect(await createKeyClient(foyer, service)).toMatchObject({ user_id: 'crm-bot', role: 'guest' });
  await expect(createKeyClient(foyer, { ...service, role: 'owner' })).rejects.toThrow('already guest');
  await runAsOperator(foyer, 'identity.remove', service);
  await expect(createKeyClient(foyer, service)).rejects.toThrow('was removed');
});

test("X-Workspace picks among the user's own workspaces, and no other header selects anything", async () => {
  const grants = [{ user_id: 'shared-bot', workspaces: ['beta'], role: 'guest' }];
  const foyer = await startGatewayFixture({ config: { identity: { cross_workspace: { grants } } } });
  const client = await createKeyClient(foyer, { workspace: 'acme', user: 'shared-bot' });
  const withWorkspaceHeader = (workspace) => ({ headers: { 'x-workspace': workspace } });
  expect((await client.call('/v1/me', undefined, withWorkspaceHeader('beta'))).body).toMatchObject({
    workspace_id: 'beta',
    role: 'guest',
  });
  await client.chat('ACME-MARKER');
  await client.chat('hello', {}, withWorkspaceHeader('beta'));
  expect(foyer.model.requests[1].raw).not.toContain('ACME-MARKER');

  const foreign = await client.chat('hello', {}, withWorkspaceHeader('default'));
  expect(foreign.status).toBe(403);
  for (const unknown of ['nowhere', 'No Such!'])
    expect(await client.chat('hello', {}, withWorkspaceHeader(unknown))).toEqual(foreign);
  const headers = { baggage: `workspace_id=beta,user_id=${MEMBER}`, 'x-user-id': MEMBER };
  expect((await client.call('/v1/me', undefined, { headers })).body).toMatchObject({
    user_id: 'shared-bot',
    workspace_id: 'acme',
  });
});

test.each([
  ['identity.remove', { workspace: 'acme', user: 'crm-bot' }, 403],
  ['identity.erase', { user: 'crm-bot' }, 401],
  ['workspace.delete', { workspace: 'acme' }, 401],
])("%s ends a key's access everywhere", async (name, input, status) => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer, { workspace: 'acme', user: 'crm-bot' });
  await assignRole(foyer, 'crm-bot', 'beta', 'member');
  await runAsOperator(foyer, name, input);
  if (name === 'workspace.delete') await runAsOperator(foyer, 'workspace.create', { id: 'acme' });
  for (const workspace of ['acme', 'beta'])
    expect((await client.chat('hello', {}, { headers: { 'x-workspace': workspace } })).status).toBe(status);
  expect(foyer.model.requests).toEqual([]);
});

test('revoking a key ends its stream and its model call', async () => {
  const foyer = await startGatewayFixture();
  await createKeyClient(foyer, { workspace: 'acme', user: 'crm-bot' });
  const client = await createKeyClient(foyer, { workspace: 'acme', user: 'crm-bot' });
  foyer.model.queue({ text: 'one two three four', hang: 3 });
  const { ended } = readEventStream(await client.send('/v1/chat', { message: 'hello', stream: true }));
  await foyer.runCliJson(`key revoke ${client.id}`);
  expect((await ended).at(-1)).toMatchObject({ event: 'error', error: { code: 'unauthorized' } });
  await expect.poll(() => foyer.model.open).toBe(0);
});

test("the operator's key reads the metrics and cannot chat, and an Owner's does the opposite", async () => {
  const foyer = await startGatewayFixture();
  const operator = await createKeyClient(foyer, { operator: true });
  const owner = await createKeyClient(foyer, { workspace: 'acme', role: 'owner' });
  expect((await owner.chat('hello')).status).toBe(200);
  expect(await owner.call('/metrics')).toMatchObject(matchHttpError(403, 'operator_only'));
  expect(await (await operator.send('/metrics')).text()).toContain('channel="http"');
  expect(await operator.chat('hello')).toMatchObject(matchHttpError(403, 'no_chat_identity'));
});
