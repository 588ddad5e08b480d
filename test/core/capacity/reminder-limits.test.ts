import { expect, onTestFinished, test, vi } from 'vitest';
import { SendError } from '../../../core/contracts/outbound.ts';
import { processDueWork } from '../../../core/runtime/scheduled-work.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { callTool, getToolResults, sendWithToolCalls } from '../../agent-helpers.ts';
import { inspectDatabase, MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const MINUTE_MS = 60_000;

async function startWithLimits(limits = {}) {
  const clock = new ManualClock(Date.parse('2027-03-12T12:00:00Z'));
  const foyer = await startTwoTenantFixture({ clock, config: { limits } });
  /** Moves the wall clock without firing timers, then runs the due work `runCount` times and answers its turns. */
  const runAfter = async (ms, runCount = 1) => {
    clock.stepWallClock(ms);
    for (let index = 0; index < runCount; index++) await processDueWork(foyer.server.services);
    await foyer.restart();
    await foyer.idle();
  };
  return { clock, foyer, runAfter };
}
const setReminders = (foyer, user, count, schedule) =>
  sendWithToolCalls(
    foyer,
    user,
    Array.from({ length: count }, (_, index) => ['reminder_set', { text: `FERN ${index}.`, ...schedule }]),
  );
const listFiredTexts = (foyer) =>
  foyer.model.requests.flatMap(({ lastUserText }) => lastUserText.match(/FERN \d+/) ?? []);

test('reminders over the message limit wait for the next minute, and each fires before any repeats', async () => {
  const { foyer, runAfter } = await startWithLimits({ messages_per_minute: 4 });
  await setReminders(foyer, MEMBER, 6, { cron: '* * * * *' });
  await runAfter(MINUTE_MS, 3);
  expect(listFiredTexts(foyer)).toHaveLength(3);
  await runAfter(MINUTE_MS, 3);
  expect(listFiredTexts(foyer).sort()).toEqual([0, 1, 2, 3, 4, 5].map((index) => `FERN ${index}`));
});

test('reminders leave part of the message limit to their owner', async () => {
  const { foyer, runAfter } = await startWithLimits({ messages_per_minute: 4 });
  await setReminders(foyer, MEMBER, 6, { cron: '* * * * *' });
  await runAfter(MINUTE_MS, 3);
  expect(await foyer.say(MEMBER, 'first')).toContain('You said: first');
  expect(await foyer.say(MEMBER, 'second')).toContain('limit of 4 messages');
});

test('a blocked chat pauses its reminders until the user writes again', async () => {
  const { foyer, runAfter } = await startWithLimits();
  await setReminders(foyer, MEMBER, 3, { cron: '* * * * *' });
  const adapterPrototype = Object.getPrototypeOf(foyer.account());
  const send = vi.spyOn(adapterPrototype, 'send').mockRejectedValue(new SendError('blocked', { kind: 'refused' }));
  onTestFinished(() => send.mockRestore());
  for (let minute = 0; minute < 3; minute++) await runAfter(MINUTE_MS);
  expect(listFiredTexts(foyer)).toHaveLength(3);
  send.mockRestore();
  await foyer.say(MEMBER, 'back again');
  await runAfter(1000);
  expect(listFiredTexts(foyer)).toHaveLength(6);
});

test("a reminder's turn cannot set a reminder", async () => {
  const { foyer, runAfter } = await startWithLimits();
  await setReminders(foyer, MEMBER, 1, { in_minutes: 1 });
  foyer.model.queue({ toolCalls: [{ name: 'reminder_set', arguments: { text: 'again', in_minutes: 1 } }] });
  await runAfter(MINUTE_MS);
  expect(getToolResults(foyer)).toEqual([expect.stringContaining('cannot set another reminder')]);
  expect(await foyer.say(MEMBER, '/reminders')).toContain('nothing to show');
});

test("one workspace's backlog of due reminders does not delay another's reminder", async () => {
  const { clock, foyer } = await startWithLimits();
  await setReminders(foyer, MEMBER, 1, { in_minutes: 1 });
  await setReminders(foyer, OTHER_TENANT_OWNER, 1, { in_minutes: 2 });
  const database = inspectDatabase(foyer);
  database.exec(`with recursive copies(n) as (select 1 union all select n + 1 from copies where n < 1000)
    insert into reminders (tenant, reminder_id, user_id, audience, account, origin, text, timezone, due_at, not_before)
    select tenant, 'copy' || n, user_id, audience, account, origin, text, timezone, due_at, not_before
    from reminders, copies where user_id = '${MEMBER}'`);
  clock.stepWallClock(2 * MINUTE_MS);
  await processDueWork(foyer.server.services);
  const queuedUserIds = database.prepare('select user_id from inbox').pluck().all();
  expect(queuedUserIds.sort()).toEqual([MEMBER, MEMBER, MEMBER, MEMBER, OTHER_TENANT_OWNER].sort());
});

test.each([
  ['that is too long', `${'0-59,'.repeat(1000)}0 * * * *`, 'at most 256 characters'],
  ['that never matches', '0 0 30 2 *', 'no time in the next ten years'],
  ['whose first match is decades away', '0 0 29 2 +6', 'no time in the next ten years'],
])('a cron expression %s is refused', async (_, cron, cause) => {
  const { foyer } = await startWithLimits();
  expect(await callTool(foyer, MEMBER, 'reminder_set', { text: 'FERN', cron })).toContain(cause);
});
