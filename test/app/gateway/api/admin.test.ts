import { Validator } from '@seriousme/openapi-schema-validator';
import { expect, test } from 'vitest';
import { OPERATIONS } from '../../../../core/operations/registry.ts';
import { buildPage, buildPdf } from '../../../core/text/documents/sample-files.ts';
import { assignRole, OTHER_TENANT_OWNER, runAsOperator, UNREGISTERED_USER } from '../../../helpers/two-tenants.ts';
import { createKeyClient, matchHttpError, startGatewayFixture } from './client.ts';

const workspace = 'acme';

test('the OpenAPI document is valid and has every operation', async () => {
  const foyer = await startGatewayFixture();
  const document = await (await fetch(`${foyer.server.url}/openapi.json`)).json();
  expect(await new Validator().validate(document)).toEqual({ valid: true });
  for (const { name, readOnly } of OPERATIONS)
    expect('get' in document.paths[`/v1/admin/${name}`], `${name} accepts GET`).toBe(Boolean(readOnly));
  const { schema } = document.paths['/v1/admin/identity.assign'].post.requestBody.content['application/json'];
  expect(schema.required).toEqual(['workspace', 'user', 'role']);
});

test('GET takes its input from the query, and is refused for a mutation', async () => {
  const foyer = await startGatewayFixture();
  const owner = await createKeyClient(foyer, { workspace, role: 'owner' });
  const { body } = await owner.call('/v1/admin/identity.list?workspace=acme&limit=2');
  expect(body).toMatchObject({ rows: [{}, {}], more: true });
  expect(await owner.call('/v1/admin/identity.list?workspace=acme&limit=x')).toMatchObject(
    matchHttpError(400, 'invalid_input'),
  );
  expect(await owner.call('/v1/admin/invite.create?workspace=acme')).toMatchObject(matchHttpError(405, 'use_post'));
});

test('a body that is not an object gets 400, and an unknown operation 404', async () => {
  const owner = await createKeyClient(await startGatewayFixture(), { workspace, role: 'owner' });
  expect(await owner.admin('identity.list', 'null')).toMatchObject(matchHttpError(400, 'invalid_input'));
  expect(await owner.admin('no.such')).toMatchObject(matchHttpError(404, 'not_found'));
});

test("another workspace's id or object gets the same response as one that does not exist", async () => {
  const foyer = await startGatewayFixture();
  const owner = await createKeyClient(foyer, { workspace, role: 'owner', user: 'crm-bot' });
  // The key is restricted to acme, whatever role its user has in beta.
  await assignRole(foyer, 'crm-bot', 'beta', 'owner');
  const invite = await runAsOperator(foyer, 'invite.create', { workspace: 'beta' });
  await runAsOperator(foyer, 'knowledge.add', { workspace: 'beta', name: 'plans.md', text: 'Plans.' });
  await runAsOperator(foyer, 'secret.set', { workspace: 'beta', name: 'CRM_KEY', value: 'v' });
  for (const [name, field, foreignValue, unknownValue] of [
    ['identity.list', 'workspace', 'beta', 'nowhere'],
    ['workspace.delete', 'workspace', 'beta', 'nowhere'],
    ['invite.revoke', 'id', invite.id, 'abcdefgh'],
    ['knowledge.remove', 'name', 'plans.md', 'none.md'],
    ['secret.remove', 'name', 'CRM_KEY', 'NO_KEY'],
  ]) {
    const response = await owner.admin(name, { workspace, [field]: foreignValue });
    expect(response.status, name).toBe(404);
    expect(response).toEqual(await owner.admin(name, { workspace, [field]: unknownValue }));
  }
  for (const user of [OTHER_TENANT_OWNER, UNREGISTERED_USER]) {
    const { body } = await owner.admin('identity.remove', { workspace, user });
    expect(body).toEqual({ user_id: user, workspace_id: workspace, was_member: false });
  }
  expect((await owner.admin('workspace.list', { user: 'crm-bot' })).body).toMatchObject([{ workspace_id: 'acme' }]);
});

test('usage is returned as CSV for Accept: text/csv', async () => {
  const foyer = await startGatewayFixture();
  const admin = await createKeyClient(foyer, { workspace, role: 'admin' });
  await admin.chat('hello');
  const response = await admin.send('/v1/admin/usage.list?workspace=acme&by=User', undefined, {
    headers: { accept: 'text/csv' },
  });
  expect(response.headers.get('content-type')).toContain('text/csv');
  expect(await response.text()).toMatch(new RegExp(`^workspace_id,user_id,calls,.*\nacme,${admin.user_id},1,`));
});

test('an uploaded file becomes a document, and is parsed only for an authorised caller', async () => {
  const foyer = await startGatewayFixture({ config: { limits: { http_body_bytes: 200, attachment_bytes: 2000 } } });
  const [admin, member] = [await createKeyClient(foyer, { workspace, role: 'admin' }), await createKeyClient(foyer)];
  const uploadFile = (client, name, bytes) =>
    client.admin(`knowledge.upload?workspace=acme&public=true&name=${name}`, bytes);
  const added = await uploadFile(admin, 'prices.pdf', buildPdf([buildPage('(Tea is three.)')]));
  expect(added).toMatchObject({ status: 200, body: { name: 'prices.pdf', public: true, characters: 13 } });
  const binary = Buffer.from([0xff, 0xfe, 0, 1]);
  expect(await uploadFile(admin, 'a.txt', binary)).toMatchObject(matchHttpError(400, 'unreadable_document'));
  expect(await uploadFile(member, 'a.txt', binary)).toMatchObject(matchHttpError(403, 'needs_role'));
  expect(await uploadFile(admin, 'a.txt', 'a'.repeat(2001))).toMatchObject(matchHttpError(413, 'too_large'));
  expect(await foyer.runCliJson('knowledge list acme')).toMatchObject([{ name: 'prices.pdf' }]);
});

test('the rate limit on management calls applies to each key separately', async () => {
  const foyer = await startGatewayFixture({ config: { limits: { admin_calls_per_minute: 2 } } });
  const [limitedClient, otherClient] = [await createKeyClient(foyer), await createKeyClient(foyer)];
  const listAudit = (key) => key.admin('audit.list', { workspace });
  for (const call of ['first call', 'second call']) expect((await listAudit(limitedClient)).status, call).toBe(403);
  expect(await listAudit(limitedClient)).toMatchObject({
    ...matchHttpError(429, 'admin_limit'),
    retryAfter: expect.stringMatching(/^\d+$/),
  });
  expect((await listAudit(otherClient)).status).toBe(403);
});
