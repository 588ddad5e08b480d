import { parse } from 'csv-parse/sync';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MAX_CHAT_EXPORT_MIB, MAX_VALUE_EXPORT_MIB } from '../../core/operations/exports.ts';
import { MAX_TENANT_REPORT_LINES } from '../../core/operations/usage.ts';
import { MAX_SNAPSHOTS_PER_KEY } from '../../store/snapshot-queue.ts';
import { createKeyClient, matchHttpError, startGatewayFixture } from '../app/gateway/api/client.ts';
import { ADMIN, inspectDatabase, MEMBER, OTHER_TENANT_OWNER, runAsOperator } from '../helpers/two-tenants.ts';

const acme = { workspace: 'acme' };

async function startFixture() {
  const foyer = await startGatewayFixture();
  const { store } = foyer.server.services;
  const { tenant } = await store.read((tx) => tx.workspaces.findById('acme'));
  const database = inspectDatabase(foyer);
  /** `values` is SQL, in which `n` is the row's number. */
  const insertRows = (table, columns, rowCount, values) =>
    database.exec(`with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < ${rowCount})
      insert into ${table} (tenant, ${columns}) select '${tenant}', ${values} from numbers`);
  const insertTurns = (rowCount, messages, sessionId = 'a') =>
    insertRows(
      'history',
      'session_id, seq, speaker_id, messages, created_at',
      rowCount,
      `'${sessionId}', n, '${MEMBER}', '${messages}', 1`,
    );
  const insertUsageOfUsers = (userCount) =>
    insertRows(
      'usage',
      'user_id, at, call_id, session_id, provider, model, input_tokens, output_tokens, cached_tokens, estimated, own_key',
      userCount,
      "'telegram:' || n, 1, 'c' || n, 's', 'p', 'm', 1, 1, 0, 0, 0",
    );
  return { foyer, store, tenant, insertRows, insertTurns, insertUsageOfUsers };
}

const buildMessages = (length) => JSON.stringify([{ text: 'x'.repeat(length) }]);

test('the command line, the admin API and the library export the same rows', async () => {
  const { foyer, insertTurns } = await startFixture();
  insertTurns(1200, buildMessages(100));
  const operator = await createKeyClient(foyer, { operator: true });
  const omitChangingFields = ({ exported_at, audit, ...fields }) => fields;
  const expected = omitChangingFields(await runAsOperator(foyer, 'workspace.export', acme));
  expect(expected.history).toHaveLength(1200);
  expect(omitChangingFields(await foyer.runCliJson('workspace export acme'))).toEqual(expected);
  expect(omitChangingFields((await operator.admin('workspace.export', acme)).body)).toEqual(expected);
});

test('an export that fails midway is not a complete result', async () => {
  const { foyer, insertTurns } = await startFixture();
  insertTurns(1200, buildMessages(100));
  insertTurns(1, 'invalid JSON', 'z');
  const { code, stdout } = await foyer.runCli('workspace export acme');
  expect(code).toBe(1);
  expect(stdout).toContain('"history"');
  expect(() => JSON.parse(stdout)).toThrow();

  vi.spyOn(console, 'error').mockImplementation(() => {});
  const operator = await createKeyClient(foyer, { operator: true });
  const response = await operator.send('/v1/admin/workspace.export', acme);
  await expect(response.text()).rejects.toThrow('terminated');
});

test('an export that is refused before its first chunk gets an error status', async () => {
  const { foyer } = await startFixture();
  const operator = await createKeyClient(foyer, { operator: true });
  expect(await operator.admin('identity.export', { user: 'telegram:1' })).toMatchObject({ status: 404 });
});

test('/export past its limit names the command that streams', async () => {
  const { foyer, insertTurns } = await startFixture();
  insertTurns(MAX_CHAT_EXPORT_MIB * 16, buildMessages(2 ** 16));
  expect(await foyer.say(MEMBER, '/export')).toMatch(new RegExp(`8 MiB.*foyer identity export ${MEMBER}`));
  expect((await foyer.runCliJson(`identity export ${MEMBER}`)).workspaces[0].history).toHaveLength(128);
});

test('an export as one value is refused past its limit', async () => {
  const { foyer, insertTurns } = await startFixture();
  insertTurns(MAX_VALUE_EXPORT_MIB * 16, buildMessages(2 ** 16));
  await expect(runAsOperator(foyer, 'workspace.export', acme)).rejects.toThrow(/64 MiB.*foyer workspace export acme/);
});

test("a workspace's full report queue affects neither chat nor another workspace's reports", async () => {
  const { foyer, store, tenant } = await startFixture();
  const { promise, resolve } = Promise.withResolvers();
  const queuedReads = Array.from({ length: MAX_SNAPSHOTS_PER_KEY }, () => store.readSnapshot(tenant, () => promise));
  onTestFinished(async () => {
    resolve();
    await Promise.all(queuedReads);
  });
  const admin = await createKeyClient(foyer, { ...acme, role: 'admin' });
  for (const name of ['usage.list', 'usage.top', 'audit.list', 'audit.export', 'identity.list', 'workspace.info'])
    expect(await admin.admin(name, acme), name).toMatchObject(matchHttpError(503, 'too_many_reports'));
  for (const command of ['/usage all', '/audit', '/users', '/export'])
    expect(await foyer.say(ADMIN, command), command).toContain(`${MAX_SNAPSHOTS_PER_KEY} reports in progress`);
  expect(await foyer.say(ADMIN, 'hello')).toContain('hello');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/users')).toContain(OTHER_TENANT_OWNER);
});

test('a long usage report has every line, as JSON and as CSV', async () => {
  const { foyer, insertUsageOfUsers } = await startFixture();
  insertUsageOfUsers(1200);
  const admin = await createKeyClient(foyer, { ...acme, role: 'admin' });
  const input = { ...acme, by: 'user' };
  const userIds = (await admin.admin('usage.list', input)).body.map((line) => line.user_id);
  const response = await admin.send('/v1/admin/usage.list', input, { headers: { accept: 'text/csv' } });
  expect(new Set(userIds).size).toBe(1200);
  expect(parse(await response.text(), { columns: true }).map((line) => line.user_id)).toEqual(userIds);
});

test("a workspace's usage report is refused past its line limit", async () => {
  const { foyer, insertUsageOfUsers } = await startFixture();
  insertUsageOfUsers(MAX_TENANT_REPORT_LINES + 1);
  const admin = await createKeyClient(foyer, { ...acme, role: 'admin' });
  const response = await admin.admin('usage.list', { ...acme, by: 'user' });
  expect(response).toMatchObject(matchHttpError(409, 'report_too_long'));
});

test('a page of members with large profiles is streamed whole', async () => {
  const { foyer } = await startFixture();
  const profile = JSON.stringify({ preferences: { note: 'x'.repeat(100_000) } });
  inspectDatabase(foyer).exec(`update memberships set profile = '${profile}'`);
  const admin = await createKeyClient(foyer, { ...acme, role: 'admin' });
  const response = await admin.send('/v1/admin/identity.list', acme);
  expect(response.headers.get('transfer-encoding')).toBe('chunked');
  expect(await response.json()).toEqual(await runAsOperator(foyer, 'identity.list', acme));
});
