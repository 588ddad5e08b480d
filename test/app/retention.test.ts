import { expect, test, vi } from 'vitest';
import { pruneExpiredRows } from '../../core/runtime/retention.ts';
import { MaintenanceRepository } from '../../store/unscoped/maintenance.ts';
import { MEMBER, OTHER_TENANT_OWNER, OWNER, startTwoTenantFixture } from '../helpers/two-tenants.ts';
import { executeSql, failReply, selectColumn } from './backup/fixture.ts';

const DAY_MS = 86_400_000;
const getTimeDaysAgo = (days) => Date.now() - days * DAY_MS;
const buildSequenceSql = (n) => `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${n})`;
const countRows = async (foyer, from) => (await selectColumn(foyer, `select count(*) from ${from}`))[0];

/** Prunes as if `days` had passed. `settings` is not applied to the server, whose own pruning would interfere. */
function pruneAfterDays(foyer, days, settings = {}, signal = new AbortController().signal) {
  const { services } = foyer.server;
  const config = { ...services.config, retention: { ...services.config.retention, ...settings } };
  return pruneExpiredRows(
    { ...services, config, clock: { ...services.clock, now: () => getTimeDaysAgo(-days) } },
    signal,
  );
}

/** More sessions than one write scans, the first with more turns than one write deletes. */
async function startWithOldHistory() {
  const foyer = await startTwoTenantFixture();
  await executeSql(
    foyer,
    `${buildSequenceSql(1100)} insert into sessions (tenant, session_id, account, chat_id, thread_id, owner_id, epoch, history_after, created_at)
      select 't', 's' || i, 'a', 'c' || i, '', '', '', 0, 0 from n`,
  );
  await executeSql(
    foyer,
    `${buildSequenceSql(1200)} insert into history select 't', 's1', i, null, '[]', ${getTimeDaysAgo(0)} from n`,
  );
  await executeSql(
    foyer,
    `${buildSequenceSql(1100)} insert into history select 't', 's' || i, 5000, null, '[]', case when i % 20 = 0 then ${getTimeDaysAgo(0)} else ${getTimeDaysAgo(-5)} end from n`,
  );
  return foyer;
}

test('by default, history, the audit log and failed replies stay', async () => {
  const foyer = await startTwoTenantFixture();
  await failReply(foyer, MEMBER, 'hello');
  const countKeptRows = () => Promise.all(['history', 'audit', 'outbox'].map((table) => countRows(foyer, table)));
  const before = await countKeptRows();
  await pruneAfterDays(foyer, 6);
  expect(await countRows(foyer, 'receipts')).toBe(1);
  await pruneAfterDays(foyer, 3650);
  expect(await countRows(foyer, 'receipts')).toBe(0);
  expect(before).not.toContain(0);
  expect(await countKeptRows()).toEqual(before);
});

test('an expired turn is deleted with the summary that covers it, and the model sees neither', async () => {
  const foyer = await startTwoTenantFixture();
  for (const text of ['OLD TURN', 'new turn']) await foyer.say(MEMBER, text);
  await foyer.say(OWNER, 'recent');
  await executeSql(foyer, `update history set created_at = ${getTimeDaysAgo(31)} where messages like '%OLD TURN%'`);
  await executeSql(
    foyer,
    `update sessions set summary = 'SUMMARY of ' || owner_id,
       history_after = (select min(seq) from history where session_id = sessions.session_id)`,
  );
  await pruneAfterDays(foyer, 0.5, { history_days: 30 });
  expect(await selectColumn(foyer, 'select summary from sessions where summary is not null')).toEqual([
    `SUMMARY of ${OWNER}`,
  ]);
  expect(await countRows(foyer, 'history')).toBe(2);
  await foyer.say(MEMBER, 'again');
  const modelInput = JSON.stringify(foyer.model.requests.at(-1));
  expect(modelInput).toContain('new turn');
  expect(modelInput).not.toMatch(/OLD TURN|SUMMARY/);
});

test('a long pass runs in batches, resumes after an abort, and is not repeated immediately', async () => {
  const foyer = await startWithOldHistory();
  const controller = new AbortController();
  const { scanHistoryBatch } = MaintenanceRepository.prototype;
  const scanSpy = vi.spyOn(MaintenanceRepository.prototype, 'scanHistoryBatch').mockImplementation(function (...from) {
    controller.abort();
    return scanHistoryBatch.apply(this, from);
  });
  await pruneAfterDays(foyer, 31, { history_days: 30 }, controller.signal);
  expect(await countRows(foyer, 'history')).toBe(2300 - 500);
  await pruneAfterDays(foyer, 31, { history_days: 30 });
  expect(await countRows(foyer, 'history')).toBe(1100 - 55);
  scanSpy.mockClear();
  await pruneAfterDays(foyer, 31.01, { history_days: 30 });
  expect(scanSpy).not.toHaveBeenCalled();
  scanSpy.mockRestore();
});

test('a server prunes as it starts', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, 'hello');
  expect(await countRows(foyer, 'history')).toBe(1);
  await executeSql(foyer, `update history set created_at = ${getTimeDaysAgo(3)}`);
  foyer.deployment.configure({ retention: { history_days: 2 } });
  await foyer.restart();
  await expect.poll(() => countRows(foyer, 'history')).toBe(0);
});

test('pruning the audit log is audited, and locks it again', async () => {
  const foyer = await startTwoTenantFixture();
  const rows = await countRows(foyer, 'audit');
  await pruneAfterDays(foyer, 89, { audit_days: 90 });
  expect(await countRows(foyer, 'audit')).toBe(rows);
  await pruneAfterDays(foyer, 91, { audit_days: 90 });
  expect(await foyer.runCliJson('audit')).toMatchObject([
    { action: 'audit.prune', channel: 'retention', detail: expect.stringMatching(`^${rows} rows from before`) },
  ]);
  await expect(executeSql(foyer, 'delete from audit')).rejects.toThrow('append-only');
});

test('failed replies count their days from the failure, and held ones stay', async () => {
  const foyer = await startTwoTenantFixture();
  for (const user of [MEMBER, OTHER_TENANT_OWNER]) await failReply(foyer, user, 'hello');
  await executeSql(foyer, `update outbox set created_at = ${getTimeDaysAgo(9)}`);
  await executeSql(foyer, `update outbox set state = 'held' where user_id = '${OTHER_TENANT_OWNER}'`);
  await pruneAfterDays(foyer, 1, { failed_days: 2 });
  expect(await countRows(foyer, 'outbox')).toBe(2);
  await pruneAfterDays(foyer, 3, { failed_days: 2 });
  expect(await selectColumn(foyer, 'select state from outbox')).toEqual(['held']);
});

test("expired sign-ins, API replies, reply quotas and non-members' activity are deleted; other rows stay", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, 'hello');
  await executeSql(foyer, `update activity set last_seen_at = ${getTimeDaysAgo(400)}`);
  const buildTimeSql = (days) => `case when i = 700 then ${getTimeDaysAgo(-2)} else ${getTimeDaysAgo(days)} end`;
  const rows = {
    sign_ins: `'t', 'h' || i, 'link', 'u', '{}', ${buildTimeSql(0)}`,
    api_replies: `'t', 'u', 'k' || i, 'r', '{}', ${buildTimeSql(1)}`,
    allowances: `'c', 'm' || i, null, 0, ${buildTimeSql(3)}`,
    activity: `'t', 'u' || i, ${buildTimeSql(30)}, 0, 0, 0, 0, null`,
  };
  for (const [table, row] of Object.entries(rows))
    await executeSql(foyer, `${buildSequenceSql(1100)} insert into ${table} select ${row} from n`);
  await pruneAfterDays(foyer, 0.5);
  for (const table of ['sign_ins', 'api_replies', 'allowances']) expect(await countRows(foyer, table), table).toBe(1);
  expect(await selectColumn(foyer, 'select user_id from activity order by 1')).toEqual([MEMBER, 'u700']);
  expect(foyer.logs.join()).not.toContain('pruning failed');
});
