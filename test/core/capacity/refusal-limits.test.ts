import { expect, test } from 'vitest';
import { createLog } from '../../../core/common/log.ts';
import { Redactor } from '../../../core/common/redactor.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { getDeliveredTexts } from '../../agent-helpers.ts';
import { GROUP, MEMBER, OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const STRANGER = 'telegram:987654';

async function startWithGroup(config?) {
  const foyer = await startTwoTenantFixture({ config });
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  return foyer;
}

test('a removed user gets one notice in a group, whatever they send', async () => {
  const foyer = await startWithGroup({ limits: { messages_per_minute: 12 } });
  await foyer.say(OWNER, `/remove ${MEMBER}`);
  for (let roundCount = 0; roundCount < 3; roundCount++)
    for (const text of ['/help', '/stop', '/bind', '/nonsense', 'hello'])
      await foyer.say(MEMBER, text, { group: GROUP });
  expect(getDeliveredTexts(foyer, GROUP)).toEqual([expect.stringContaining('removed')]);
});

test('a removed user can still use commands in a direct chat', async () => {
  const foyer = await startWithGroup();
  await foyer.say(OWNER, `/remove ${MEMBER}`);
  expect(await foyer.say(MEMBER, '/help')).toContain('/export');
});

test('/remove bars somebody who has never addressed the bot, until they are assigned', async () => {
  const foyer = await startWithGroup();
  expect(await foyer.say(OWNER, `/remove ${STRANGER}`)).toContain('was not a member');
  expect(await foyer.say(STRANGER, 'hello', { group: GROUP })).toContain('removed');
  await foyer.say(OWNER, `/assign ${STRANGER} member`);
  expect(await foyer.say(STRANGER, 'hello', { group: GROUP })).toContain('You said');
});

test('/remove and /assign cannot enrol somebody who has never addressed the bot', async () => {
  const foyer = await startWithGroup();
  await foyer.say(OWNER, `/remove ${STRANGER}`);
  expect(await foyer.say(OWNER, `/assign ${STRANGER} admin`)).toContain('not in this workspace');
});

test('a log line repeats at most 100 times a minute for each workspace', () => {
  const clock = new ManualClock();
  const lines = [];
  const log = createLog('info', new Redactor(), (line) => lines.push(JSON.parse(line)), clock).child({
    account: 'bot',
  });
  for (let index = 0; index < 500; index++) log.warn({ tenant: 'a' }, 'a send failed');
  log.warn({ tenant: 'b' }, 'a send failed');
  clock.advance(60_000);
  log.warn({ tenant: 'a' }, 'a send failed');
  expect(lines.slice(100)).toMatchObject([
    { tenant: 'a', repeated_msg: 'a send failed' },
    { tenant: 'b', msg: 'a send failed' },
    { tenant: 'a', msg: 'a send failed' },
  ]);
});
