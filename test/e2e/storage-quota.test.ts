import { expect, test } from 'vitest';
import { callTool } from '../agent-helpers.ts';
import {
  ADMIN,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  runAsUser,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../helpers/two-tenants.ts';

const getUsedBytes = async (foyer, workspace = 'acme') =>
  (await runAsOperator(foyer, 'workspace.info', { workspace })).storage.used_bytes;
const setQuota = (foyer, quotaBytes) =>
  runAsOperator(foyer, 'workspace.config', { workspace: 'acme', set: { 'limits.storage_bytes': String(quotaBytes) } });
const addDocument = (foyer, name, text) => runAsOperator(foyer, 'knowledge.add', { workspace: 'acme', name, text });
const storeMemory = (foyer, key, value) => callTool(foyer, MEMBER, 'memory_store', { key, value });

/** Compares the counters with sums over the counted tables. */
function expectExactCounters(foyer) {
  const db = inspectDatabase(foyer);
  const memoryBytes = '200 + octet_length(key) + octet_length(value) + coalesce(octet_length(signature), 0)';
  const expected = db.prepare(`select tenant, user_id, sum(bytes) as bytes from (
      select tenant, user_id, ${memoryBytes} as bytes from memories
      union all select tenant, '', ${memoryBytes} from memories
      union all select tenant, '', 200 + stored_bytes from documents
    ) sizes group by tenant, user_id order by 1, 2`);
  expect(db.prepare('select * from storage_usage order by 1, 2').all()).toEqual(expected.all());
}

test('the counters are exact after writes, replacements, an erasure and a deletion', async () => {
  const foyer = await startTwoTenantFixture();
  await Promise.all([
    ...[OWNER, ADMIN, MEMBER, OTHER_TENANT_OWNER].map((user) => foyer.say(user, `/remember ${user} 는 차를 마신다`)),
    addDocument(foyer, 'hours.md', 'We open at nine.'),
  ]);
  await storeMemory(foyer, 'drink', 'oolong');
  await storeMemory(foyer, 'drink', 'barley tea');
  await addDocument(foyer, 'hours.md', 'We open at nine, and close at five.');
  expectExactCounters(foyer);

  const usedBytes = await getUsedBytes(foyer);
  await sendAndConfirm(foyer, MEMBER, '/erase');
  await expect.poll(() => getUsedBytes(foyer)).toBeLessThan(usedBytes);
  expectExactCounters(foyer);

  await foyer.runCliJson('workspace delete acme --confirm');
  expect(inspectDatabase(foyer).prepare('select user_id from storage_usage order by 1').pluck().all()).toEqual([
    '',
    OTHER_TENANT_OWNER,
  ]);
});

test('the counters are exact after a restore that drops a removed document', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, '/remember I drink oolong');
  const usedBytes = await getUsedBytes(foyer);
  await addDocument(foyer, 'hours.md', 'We open at nine.');
  await foyer.runCliJson('backup saved.db');
  await foyer.runCliJson('knowledge remove acme hours.md');
  await foyer.pause();
  await foyer.runCliJson('restore saved.db --confirm');
  await foyer.resume();
  expect(await getUsedBytes(foyer)).toBe(usedBytes);
  expectExactCounters(foyer);
});

test('concurrent uploads never exceed the quota', async () => {
  const foyer = await startTwoTenantFixture();
  await addDocument(foyer, 'first.md', 'We open at nine.');
  const documentBytes = await getUsedBytes(foyer);
  // The size of an index varies by a few bytes.
  const quotaBytes = Math.floor(3.5 * documentBytes);
  await setQuota(foyer, quotaBytes);
  const uploads = [1, 2, 3, 4, 5, 6].map((index) => addDocument(foyer, `copy${index}.md`, 'We open at nine.'));
  const outcomes = (await Promise.allSettled(uploads)).map(({ reason }) => reason?.code ?? 'ok');
  expect(outcomes.toSorted()).toEqual(['ok', 'ok', ...Array(4).fill('storage_quota')]);
  expect(await getUsedBytes(foyer)).toBeLessThanOrEqual(quotaBytes);
});

test('at the quota, a refusal names the limit and keeps the previous value', async () => {
  const foyer = await startTwoTenantFixture();
  await storeMemory(foyer, 'drink', 'oolong');
  await setQuota(foyer, 100);
  const limit = 'limits.storage_bytes = 100';
  expect(await foyer.say(MEMBER, '/remember I drink tea')).toContain(limit);
  expect(await storeMemory(foyer, 'drink', 'oolong with a slice of lemon')).toContain(limit);
  foyer.deployment.write('hours.md', 'We open at nine.');
  expect(await foyer.runCli(['knowledge', 'add', 'acme', 'hours.md'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(limit),
  });
  expect(await foyer.say(MEMBER, '/memories')).toMatch(/oolong(?! with)/);
  expect(await foyer.say(OTHER_TENANT_OWNER, '/remember I drink tea')).toContain('/forget');
});

test('over the quota, shrinking and deleting still work', async () => {
  const foyer = await startTwoTenantFixture();
  await storeMemory(foyer, 'drink', 'oolong with a slice of lemon');
  await addDocument(foyer, 'hours.md', 'We open at nine, and close at five on weekdays.');
  await setQuota(foyer, 0);
  await storeMemory(foyer, 'drink', 'tea');
  expect(await foyer.say(MEMBER, '/memories')).not.toContain('lemon');
  expect(await addDocument(foyer, 'hours.md', 'Closed.')).toMatchObject({ replaced: true });
  await foyer.say(MEMBER, '/forget drink');
  await runAsOperator(foyer, 'knowledge.remove', { workspace: 'acme', name: 'hours.md' });
  expect(await getUsedBytes(foyer)).toBe(0);
});

test("one user's memories stop at a tenth of the quota", async () => {
  const foyer = await startTwoTenantFixture({ config: { limits: { storage_bytes: 3500 } } });
  await foyer.say(MEMBER, '/remember I drink tea');
  expect(await foyer.say(MEMBER, '/remember I eat rice')).toContain('350 bytes (10% of limits.storage_bytes)');
  await foyer.say(ADMIN, '/remember I eat rice');
  expect(await foyer.say(ADMIN, '/memories')).toContain('rice');
});

test('an Owner cannot change the quota', async () => {
  const foyer = await startTwoTenantFixture();
  const input = { workspace: 'acme', set: { 'limits.storage_bytes': 'unlimited' } };
  expect(await runAsUser(foyer, OWNER, 'acme', 'workspace.config', input)).toMatchObject({ ok: false });
  expect((await foyer.runCli(['workspace', 'info', 'acme'])).stdout).toMatch(/storage\W+0 B of 1 GiB/);
});
