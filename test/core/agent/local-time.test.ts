import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { getLastRequest } from '../../agent-helpers.ts';
import { GUEST, MEMBER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const HOUR_MS = 3_600_000;

async function startOnFridayEvening(config?) {
  const clock = new ManualClock(Date.parse('2027-03-12T18:00:00Z'));
  const foyer = await startTwoTenantFixture({ clock, config });
  const skipTime = async (durationMs) => {
    await foyer.pause();
    clock.advance(durationMs);
    await foyer.resume();
  };
  return { clock, foyer, skipTime };
}

test("a Guest's prompt has the date and weekday, and says which timezone is assumed", async () => {
  const { foyer } = await startOnFridayEvening();
  await foyer.say(GUEST, 'are you open tomorrow?');
  expect(getLastRequest(foyer).system).toMatch(/Friday, March 12, 2027\..* UTC is assumed/);
});

test("a custom prompt is followed by the user's name, language and local date", async () => {
  const { foyer } = await startOnFridayEvening({ system_prompt: 'You sell shoes.' });
  await foyer.say(MEMBER, 'hi', { person: { name: 'Mina', language: 'ko', timezone: 'Asia/Seoul' } });
  expect(getLastRequest(foyer).system).toMatch(
    /^You sell shoes\.\n.*"Mina".*"ko".*Saturday, March 13, 2027\. Their timezone is Asia\/Seoul\.$/s,
  );
});

test('each request of one day starts with the whole previous request', async () => {
  const { foyer, skipTime } = await startOnFridayEvening();
  await foyer.say(MEMBER, 'first');
  await skipTime(2 * HOUR_MS);
  await foyer.say(MEMBER, 'second');
  await skipTime(60_000);
  await foyer.say(MEMBER, 'third');
  const [, second, third] = foyer.model.requests;
  expect(third.system).toBe(second.system);
  expect(third.messages.slice(0, second.messages.length)).toEqual(second.messages);
  expect(third.lastUserText).toBe('third');
});

test('the model is told when the history is old', async () => {
  const { foyer, skipTime } = await startOnFridayEvening();
  await foyer.say(MEMBER, 'my flight is tomorrow');
  await skipTime(69 * HOUR_MS);
  await foyer.say(MEMBER, 'hi');
  expect(getLastRequest(foyer).lastUserText).toMatch(/paused at 2027-03-12 18:00 UTC.* 2027-03-15 15:00 UTC/);
});

test('the model is told when a delayed message was sent', async () => {
  const { foyer, clock } = await startOnFridayEvening();
  await foyer.say(MEMBER, 'I arrive in 20 minutes', { sentAt: clock.now() - 69 * HOUR_MS });
  expect(getLastRequest(foyer).lastUserText).toMatch(/sent at 2027-03-09 21:00 UTC.* 2027-03-12 18:00 UTC/);
});
