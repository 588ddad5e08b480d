import { qq } from '../../../adapters/qq/platform.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { QqServer } from '../../../testing/qq/server.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

export const ANA = 'B7C1EE02';
export const GROUP = '9F3A77D0';

export async function setUp(keys = {}) {
  const clock = new ManualClock();
  const server = await registerCleanup(QqServer.start(clock));
  const bot = server.bot();
  return { server, bot, ...(await createStandaloneAdapter(qq, { ...server.account(bot), ...keys }, { clock })) };
}

export async function setUpConnected(keys = {}) {
  const fixture = await setUp(keys);
  await fixture.adapter.start(fixture.host);
  return fixture;
}
