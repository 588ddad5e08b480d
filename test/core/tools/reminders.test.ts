import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import {
  advanceClockUntil,
  callTool,
  getDeliveredTexts,
  getLastRequest,
  listAuditEntries,
} from '../../agent-helpers.ts';
import { assignRole, GROUP, MEMBER, OWNER, runAsOperator, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const HOUR_MS = 3_600_000;

async function startAtNoon(config?) {
  const clock = new ManualClock(Date.parse('2027-03-12T12:00:00Z'));
  const foyer = await startTwoTenantFixture({ clock, config });
  const countFired = async () => (await listAuditEntries(foyer, 'reminder.fire')).length;
  /** Advances the clock by `ms`, then waits until `expectedCount` reminders in total have fired and been answered. */
  const advanceUntilFired = async (ms, expectedCount) => {
    clock.advance(ms);
    await advanceClockUntil(clock, async () => (await countFired()) >= expectedCount, 2000);
    await foyer.restart();
    await foyer.idle();
  };
  /** Stops the server for `durationMs`, then waits for the reminders that are due. */
  const skipTime = async (durationMs) => {
    await foyer.pause();
    clock.advance(durationMs);
    await foyer.resume();
    await foyer.idle();
  };
  return { clock, foyer, advanceUntilFired, countFired, skipTime };
}
const setReminder = (foyer, args, messageOptions?) =>
  callTool(foyer, MEMBER, 'reminder_set', { text: 'water the FERN', ...args }, messageOptions);
const countReminderRequests = (foyer) =>
  foyer.model.requests.filter(({ lastUserText }) => lastUserText.includes('FERN')).length;

test("a one-off reminder fires once at the user's local time, across a restart", async () => {
  const { clock, foyer, countFired } = await startAtNoon();
  await foyer.say(MEMBER, '/set timezone Asia/Seoul');
  expect(await setReminder(foyer, { at: '2027-03-13T09:00' })).toContain('2027-03-13 09:00 Asia/Seoul');
  await foyer.pause();
  clock.advance(12 * HOUR_MS - 1000);
  await foyer.resume();
  expect(await countFired()).toBe(0);
  await advanceClockUntil(clock, () => getDeliveredTexts(foyer, MEMBER).length > 0, 500);
  expect(getDeliveredTexts(foyer, MEMBER)).toEqual([expect.stringContaining('water the FERN')]);
  expect(await foyer.say(MEMBER, '/reminders')).toContain('nothing to show');
});

test('a recurring reminder fires once after downtime and keeps its local hour across a DST change', async () => {
  const { clock, foyer } = await startAtNoon();
  await foyer.say(MEMBER, '/set timezone America/New_York');
  const id = /Reminder (\w+)/.exec(await setReminder(foyer, { cron: '0 9 * * *' }))[1];
  await foyer.pause();
  clock.advance(72 * HOUR_MS);
  await foyer.resume();
  await foyer.idle();
  expect(countReminderRequests(foyer)).toBe(1);
  expect(await foyer.say(MEMBER, '/reminders')).toContain(`${id} · 2027-03-15 09:00 America/New_York`);
});

test('/reminders cancel deletes a recurring reminder', async () => {
  const { foyer } = await startAtNoon();
  const id = /Reminder (\w+)/.exec(await setReminder(foyer, { cron: '0 9 * * *' }))[1];
  expect(await foyer.say(MEMBER, `/reminders cancel ${id}`)).toBe('Cancelled.');
  expect(await callTool(foyer, MEMBER, 'reminder_cancel', {})).toContain('[]');
});

test("a reminder runs with the user's membership at the time that it fires", async () => {
  const { foyer, advanceUntilFired } = await startAtNoon();
  await setReminder(foyer, { cron: '30 * * * *' });
  await assignRole(foyer, MEMBER, 'acme', 'guest');
  await advanceUntilFired(HOUR_MS, 1);
  expect(getLastRequest(foyer)).toMatchObject({ toolNames: [], lastUserText: expect.stringContaining('FERN') });
  const previousRequestCount = countReminderRequests(foyer);
  await foyer.runCliJson(`identity remove ${MEMBER} --workspace acme`);
  await advanceUntilFired(HOUR_MS, 2);
  expect(countReminderRequests(foyer)).toBe(previousRequestCount);
  expect((await listAuditEntries(foyer, 'reminder.fire')).map(({ outcome }) => outcome)).toEqual(['ok', 'refused']);
});

test('a reminder is not posted in a group that now belongs to another workspace', async () => {
  const { foyer, advanceUntilFired } = await startAtNoon();
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  await setReminder(foyer, { in_minutes: 30 }, { group: GROUP });
  expect(await foyer.say(MEMBER, '/reminders')).not.toContain('FERN');
  await foyer.runCliJson(`workspace bind beta ${GROUP}`);
  await advanceUntilFired(HOUR_MS, 1);
  expect(countReminderRequests(foyer)).toBe(0);
});

test('a reminder arrives as plain text when the budget is spent', async () => {
  const { clock, foyer } = await startAtNoon();
  await setReminder(foyer, { in_minutes: 1 });
  await foyer.runCliJson('workspace config acme --set budget.daily_tokens=0');
  await advanceClockUntil(clock, () => getDeliveredTexts(foyer, MEMBER).includes('Reminder: water the FERN'), 2000);
  expect(countReminderRequests(foyer)).toBe(0);
});

test.each([
  [{}, 'exactly one'],
  [{ at: '2020-01-01T09:00' }, 'not in the future'],
  [{ at: 'tomorrow' }, 'at must be like'],
  [{ cron: '* * * * * *' }, 'five fields'],
  [{ cron: '99 9 * * *' }, 'not a valid schedule'],
])('%j is refused with the cause', async (args, cause) => {
  const { foyer } = await startAtNoon();
  expect(await setReminder(foyer, args)).toContain(cause);
});

const DAILY_AT_NINE = { cron: '0 9 * * *' };

test.each([
  ['/set', (foyer) => foyer.say(MEMBER, '/set timezone Seoul')],
  ['the platform', (foyer) => foyer.say(MEMBER, '/whoami', { person: { timezone: 'Asia/Seoul' } })],
  [
    "the user's defaults",
    (foyer) => runAsOperator(foyer, 'identity.set', { user: MEMBER, key: 'timezone', value: 'UTC+9' }),
  ],
  ["the workspace's setting", (foyer) => foyer.say(OWNER, '/config timezone Seoul')],
])('a recurring reminder fires at its local hour after a timezone change by %s', async (_source, changeTimezone) => {
  const { foyer, skipTime } = await startAtNoon();
  await setReminder(foyer, DAILY_AT_NINE);
  await changeTimezone(foyer);
  await skipTime(12 * HOUR_MS - 60_000);
  expect(countReminderRequests(foyer)).toBe(0);
  await skipTime(60_000);
  expect(countReminderRequests(foyer)).toBe(1);
  expect(await foyer.say(MEMBER, '/reminders')).toContain('2027-03-14 09:00');
});

test('an occurrence between a timezone change and a restart is not skipped', async () => {
  const { foyer, skipTime } = await startAtNoon();
  await setReminder(foyer, DAILY_AT_NINE);
  await foyer.say(MEMBER, '/set timezone Seoul');
  await skipTime(13 * HOUR_MS);
  expect(getLastRequest(foyer).lastUserText).toContain('was due at 2027-03-13 09:00 Asia/Seoul');
});

test('a local time follows a timezone change, and a delay or a time with an offset keeps its instant', async () => {
  const { foyer } = await startAtNoon();
  await setReminder(foyer, { text: 'local', at: '2027-03-14T09:00' });
  await setReminder(foyer, { text: 'offset', at: '2027-03-14T09:00:00Z' });
  await setReminder(foyer, { text: 'delay', in_minutes: 60 });
  await foyer.say(MEMBER, '/set timezone UTC+9');
  expect((await foyer.say(MEMBER, '/reminders')).match(/2027.*/g)).toEqual([
    '2027-03-12 22:00 +09:00 · delay',
    '2027-03-14 09:00 +09:00 · local',
    '2027-03-14 18:00 +09:00 · offset',
  ]);
});

test('the confirmation says that the timezone was assumed only while the user has none', async () => {
  const { foyer } = await startAtNoon();
  expect(await setReminder(foyer, DAILY_AT_NINE)).toContain('UTC was assumed');
  await foyer.say(MEMBER, '/set timezone UTC');
  expect(await setReminder(foyer, DAILY_AT_NINE)).not.toContain('assumed');
});

test("/reminders describes a schedule in the user's language", async () => {
  const { foyer } = await startAtNoon();
  await setReminder(foyer, { cron: '0 9 * * 1-5' });
  expect(await foyer.say(MEMBER, '/reminders')).toMatch(/At 09:00, Monday through Friday.*UTC is assumed/s);
  await foyer.say(MEMBER, '/set language ko');
  expect(await foyer.say(MEMBER, '/reminders')).toContain('월요일');
});

test.each([
  ['the model', 5_000_000, 'This reminder was due at 2027-03-12 12:20 UTC'],
  ['the user, if the model cannot be called,', 0, 'Late reminder, due at 2027-03-12 12:20 UTC'],
])('%s is told when a late reminder was due', async (_recipient, dailyTokens, expected) => {
  const { foyer, skipTime } = await startAtNoon();
  await setReminder(foyer, { in_minutes: 20 });
  await foyer.runCliJson(`workspace config acme --set budget.daily_tokens=${dailyTokens}`);
  await skipTime(69 * HOUR_MS);
  expect(getDeliveredTexts(foyer, MEMBER).at(-1)).toContain(expected);
});

test('only a reminder in a group mentions its owner', async () => {
  const { foyer, clock } = await startAtNoon();
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  await setReminder(foyer, { in_minutes: 1 });
  await setReminder(foyer, { in_minutes: 1 }, { group: GROUP, person: { name: '김'.repeat(30) } });
  const { delivered } = foyer.account();
  await advanceClockUntil(clock, () => delivered.length === 4, 2000);
  expect(delivered.filter(({ target }) => target.mention)).toMatchObject([
    {
      text: expect.stringContaining('FERN'),
      target: { chatId: GROUP, mention: { userId: MEMBER, name: '김'.repeat(21) } },
    },
  ]);
});
