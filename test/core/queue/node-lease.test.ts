import { expect, test } from 'vitest';
import { Server } from '../../../app/server.ts';
import { openServices } from '../../../app/services.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { startTelegramHarness } from '../../helpers/telegram-deployment.ts';

test('a server that was frozen past its lease commits nothing when it wakes, and stands by', async () => {
  const frozenClock = new ManualClock();
  const { bot, foyer, model, acknowledged } = await startTelegramHarness({ clock: frozenClock });
  let resolveModelCall: (text: string) => void;
  model.respond = () =>
    new Promise((resolve) => {
      resolveModelCall = resolve;
    });
  bot.say(501, 'hello');
  await acknowledged();
  await expect.poll(() => model.requests.length).toBe(1);

  model.queue('From the second');
  const laterClock = new ManualClock(frozenClock.now() + 11_000);
  const secondServer = await Server.start(
    await openServices(foyer.server.services.config, { clock: laterClock, writeLog() {} }),
  );
  await registerCleanup(Promise.resolve({ close: () => secondServer.stop() }));
  await expect.poll(() => bot.textsIn(501)).toEqual(['From the second']);

  resolveModelCall('From the first');
  await foyer.idle();
  await expect.poll(() => frozenClock.advance(100) ?? foyer.logs.join()).toMatch(/lost its lease.*standing by/s);
  expect(bot.textsIn(501)).toEqual(['From the second']);
});
