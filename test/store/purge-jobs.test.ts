import { expect, test, vi } from 'vitest';
import { systemClock } from '../../core/common/clock.ts';
import { executeOperation } from '../../core/operations/execute.ts';
import { finishPurgeJobs, PURGE_STEP_ROW_COUNT, runPurgeStep } from '../../core/operations/purge-jobs.ts';
import { deleteWorkspace } from '../../core/operations/workspaces.ts';
import { PurgeRepository } from '../../store/scoped/purge.ts';
import { Transaction } from '../../store/store.ts';
import { multiplyUserRows } from '../helpers/bulk-history.ts';
import {
  ADMIN,
  assignRole,
  findTablesContaining,
  GROUP,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  runAsUser,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../helpers/two-tenants.ts';
import { openTestStore } from './open.ts';

const inGroup = { group: GROUP };
const COPY_COUNT = 600;

/** `MEMBER` has more direct turns, group turns, usage rows and audit rows than one step removes. */
async function startFixture() {
  const foyer = await startTwoTenantFixture();
  await runAsOperator(foyer, 'workspace.bind', { workspace: 'acme', place: GROUP });
  await foyer.say(ADMIN, 'NEIGHBOUR_TURN', inGroup);
  await foyer.say(MEMBER, 'OLD_TURN in the group', inGroup);
  await foyer.say(MEMBER, 'OLD_TURN in the direct chat');
  const db = inspectDatabase(foyer);
  multiplyUserRows(db, MEMBER, 'OLD_TURN', COPY_COUNT);
  const countRows = (rows) => Number(db.prepare(`select count(*) from ${rows}`).pluck().get());
  // Until it is restored, no stored job advances.
  const suspension = vi.spyOn(PurgeRepository.prototype, 'findAndLockJob').mockResolvedValue(undefined);
  function finishJobs() {
    suspension.mockRestore();
    return finishPurgeJobs(foyer.server.services, {});
  }
  return { foyer, db, countRows, suspension, finishJobs };
}

const getLastPrompt = (foyer) => JSON.stringify(foyer.model.requests.at(-1));

test('each step of an erasure changes a bounded number of rows, and the last leaves none', async () => {
  const { foyer, db, countRows, suspension } = await startFixture();
  const countUserRows = () =>
    countRows(`(select 1 from history where messages like '%OLD_TURN%' union all
      select 1 from usage where user_id = '${MEMBER}' union all select 1 from audit where target = '${MEMBER}') r`);
  const counts = [countUserRows()];
  await runAsUser(foyer, MEMBER, 'acme', 'identity.erase', { user: MEMBER });
  await foyer.pause();
  suspension.mockRestore();
  const dependencies = { store: await openTestStore(foyer.deployment), clock: systemClock };
  const [job] = await dependencies.store.read((tx) => tx.maintenance.listPurgeJobs({}));
  do counts.push(countUserRows());
  while ((await runPurgeStep(dependencies, job)) === PURGE_STEP_ROW_COUNT);
  const stepSizes = counts.map((count, index) => count - (counts[index + 1] ?? 0));
  expect(stepSizes.length).toBeGreaterThan(4);
  expect(Math.max(...stepSizes)).toBeLessThanOrEqual(PURGE_STEP_ROW_COUNT);
  expect(findTablesContaining(db, MEMBER)).toEqual([]);
  expect(countRows("usage where user_id like 'erased:%'")).toBe(COPY_COUNT + 2);
});

test('while an erasure is pending, no prompt contains the turns that remain', async () => {
  const { foyer, countRows } = await startFixture();
  await sendAndConfirm(foyer, MEMBER, '/erase');
  expect(countRows(`history where speaker_id = '${MEMBER}' and seq > 0`)).toBe(1);
  await foyer.say(ADMIN, 'hello', inGroup);
  expect(getLastPrompt(foyer)).toContain('NEIGHBOUR_TURN');
  expect(getLastPrompt(foyer)).not.toContain('OLD_TURN');
  await assignRole(foyer, MEMBER, 'acme', 'member');
  await foyer.say(MEMBER, 'hello');
  expect(getLastPrompt(foyer)).not.toContain('OLD_TURN');
});

test('what the user sends after their erasure outlives its job', async () => {
  const { foyer, db, countRows, finishJobs } = await startFixture();
  await sendAndConfirm(foyer, MEMBER, '/erase');
  await assignRole(foyer, MEMBER, 'acme', 'member');
  await foyer.say(MEMBER, 'NEW_TURN');
  await foyer.say(MEMBER, 'NEW_TURN', inGroup);
  await finishJobs();
  expect(findTablesContaining(db, 'OLD_TURN')).toEqual([]);
  expect(countRows("history where messages like '%NEW_TURN%'")).toBe(2);
  expect(countRows(`usage where user_id = '${MEMBER}'`)).toBe(2);
  expect(countRows(`audit where target = '${MEMBER}' and action = 'identity.assign'`)).toBe(1);
});

test('the server finishes an erasure, and only then tells the user that it is complete', async () => {
  const { foyer, db, suspension } = await startFixture();
  expect(await sendAndConfirm(foyer, MEMBER, '/erase')).toContain('I will confirm');
  const countConfirmations = () => foyer.account().delivered.filter(({ text }) => text.includes('is erased')).length;
  expect(countConfirmations()).toBe(0);
  suspension.mockRestore();
  await expect.poll(countConfirmations).toBe(1);
  expect(findTablesContaining(db, 'OLD_TURN')).toEqual([]);
});

test('a pending erasure refuses reports and exports in its own workspaces, and in no other', async () => {
  const { foyer } = await startFixture();
  await sendAndConfirm(foyer, MEMBER, '/erase');
  const refused = { ok: false, refusal: { code: 'erasure_pending' } };
  for (const name of ['audit.list', 'audit.export', 'usage.list']) {
    expect(await runAsUser(foyer, OWNER, 'acme', name, { workspace: 'acme' })).toMatchObject(refused);
    expect(await runAsUser(foyer, OTHER_TENANT_OWNER, 'beta', name, { workspace: 'beta' })).toMatchObject({ ok: true });
  }
  expect(await runAsUser(foyer, MEMBER, 'acme', 'identity.export', { user: MEMBER })).toMatchObject(refused);
  expect(await sendAndConfirm(foyer, OTHER_TENANT_OWNER, '/export')).toContain('"user_id"');
});

test('a backup taken during an erasure restores to a store whose next export finishes it', async () => {
  const { foyer, db, suspension } = await startFixture();
  db.close();
  await sendAndConfirm(foyer, MEMBER, '/erase');
  await foyer.runCliJson('backup saved.db');
  await foyer.pause();
  suspension.mockRestore();
  await foyer.runCliJson('restore saved.db --revert-all --confirm');
  const exported = JSON.stringify(await foyer.runCliJson('workspace export acme'));
  const markers = ['NEIGHBOUR_TURN', 'OLD_TURN', `_id":"${MEMBER}","at`, `"target":"${MEMBER}`];
  expect(markers.filter((marker) => exported.includes(marker))).toEqual(['NEIGHBOUR_TURN']);
});

test('a restore of an earlier backup completes the erasure that the replaced store had begun', async () => {
  const { foyer, db, suspension } = await startFixture();
  db.close();
  await foyer.runCliJson('backup saved.db');
  await sendAndConfirm(foyer, MEMBER, '/erase');
  await foyer.pause();
  suspension.mockRestore();
  await foyer.runCliJson('restore saved.db --confirm');
  expect(findTablesContaining(inspectDatabase(foyer), 'OLD_TURN')).toEqual([]);
  expect(findTablesContaining(inspectDatabase(foyer), MEMBER)).toEqual([]);
});

test('a workspace is gone from the first commit of its deletion, and its job spares a successor', async () => {
  const { foyer, db, countRows, finishJobs } = await startFixture();
  await foyer.server.services.store.write(async (tx) => {
    const operator = { kind: 'operator', channel: 'cli', requestId: 'r' };
    await executeOperation(tx, foyer.server.services, operator, deleteWorkspace, { workspace: 'acme' });
  });
  expect(countRows('history')).toBeGreaterThan(2 * COPY_COUNT - PURGE_STEP_ROW_COUNT);
  expect(await getWorkspaceRole(foyer, MEMBER)).not.toContain('acme/');
  await runAsOperator(foyer, 'workspace.create', { id: 'acme', user: MEMBER });
  await foyer.say(MEMBER, '/workspace switch acme');
  await foyer.say(MEMBER, 'NEW_TURN');
  expect(getLastPrompt(foyer)).not.toContain('OLD_TURN');
  await finishJobs();
  expect(findTablesContaining(db, 'OLD_TURN')).toEqual([]);
  expect(findTablesContaining(db, 'NEW_TURN')).toEqual(['history']);
});

test.each(['identity.erase', 'identity.export'])('%s opens only the workspaces that know the user', async (name) => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, 'hello');
  const { tag: acmeTenant } = await runAsOperator(foyer, 'workspace.info', { workspace: 'acme' });
  const openWorkspace = vi.spyOn(Transaction.prototype, 'workspace');
  await runAsOperator(foyer, name, { user: MEMBER });
  expect(new Set(openWorkspace.mock.calls.flat())).toEqual(new Set([acmeTenant, '']));
});

test('memories that wait for their purge job are hidden, and one stored again under the same key survives', async () => {
  const { foyer, db, countRows, finishJobs } = await startFixture();
  for (const note of ['first OLD_NOTE', 'same note']) await foyer.say(MEMBER, `/remember ${note}`);
  // As if the clock had stepped back since.
  db.exec('update memories set updated_at = updated_at + 3600000');
  await sendAndConfirm(foyer, MEMBER, '/erase');
  expect(countRows('memories')).toBe(2);
  await assignRole(foyer, MEMBER, 'acme', 'member');
  await foyer.say(MEMBER, '/remember same note');
  expect(await foyer.say(MEMBER, '/memories')).toMatch(/^[^\n]*same note$/);
  await foyer.say(MEMBER, 'what was my first note?');
  expect(getLastPrompt(foyer)).not.toContain('OLD_NOTE');
  await finishJobs();
  expect(db.prepare('select value from memories').pluck().all()).toEqual(['same note']);
});
