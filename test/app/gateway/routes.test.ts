import { expect, test } from 'vitest';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { startTelegramHarness } from '../../helpers/telegram-deployment.ts';

async function getJson(foyer, path) {
  const response = await fetch(foyer.server.url + path);
  return { status: response.status, body: await response.json() };
}

test('a webhook is stored before it is acknowledged, answered once, and refused without its secret', async () => {
  // Never called: the test posts to the gateway itself.
  const config = { channels: { telegram: { webhook_url: 'https://127.0.0.1/channels/telegram' } } };
  const { bot, foyer, model } = await startTelegramHarness({ config, listen: true });
  await expect.poll(() => bot.updates.webhook).toBeDefined();
  const postWebhook = (init, account = 'telegram') =>
    fetch(`${foyer.server.url}/channels/${account}`, { method: 'POST', ...init });
  const forwardRequest = async (request) => postWebhook({ headers: request.headers, body: await request.text() });

  model.hold();
  bot.say(501, 'hello');
  const [update] = bot.updates.pending;
  expect(await bot.deliver(forwardRequest)).toEqual([200]);
  await foyer.reload({ limits: { drain_seconds: 0 } });
  await foyer.restart();
  model.release();
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: hello']);

  await expect.poll(() => bot.callsTo('setWebhook')).toHaveLength(2);
  bot.push(update);
  expect(await bot.deliver(forwardRequest)).toEqual([200]);
  const unsigned = JSON.stringify({ ...update, message: { ...update.message, message_id: 99 } });
  expect((await postWebhook({ body: unsigned })).status).toBe(401);
  expect((await postWebhook({ body: unsigned }, 'nobody')).status).toBe(404);
  await foyer.idle();
  expect(bot.sent).toHaveLength(1);
  expect(bot.callsTo('getUpdates')).toEqual([]);
});

test('a body over the limit gets a 413 that states the limit', async () => {
  const foyer = await startHarness({ listen: true, config: { limits: { http_body_bytes: 100 } } });
  const response = await fetch(`${foyer.server.url}/channels/bot`, { method: 'POST', body: 'x'.repeat(101) });
  expect(response.status).toBe(413);
  expect(await response.text()).toContain('100 bytes');
});

test('/readyz follows the polls and names no account, and /healthz only says that the process is up', async () => {
  const { telegram, bot, foyer } = await startTelegramHarness({ listen: true });
  await expect
    .poll(() => getJson(foyer, '/readyz'))
    .toEqual({ status: 200, body: { status: 'ok', accounts: { telegram: { healthy: 1 } } } });

  await foyer.reload({ channels: { acme: { type: 'telegram', api_url: telegram.url, bot_token: '43:REVOKED' } } });
  await expect
    .poll(() => getJson(foyer, '/readyz'))
    .toEqual({ status: 200, body: { status: 'degraded', accounts: { telegram: { healthy: 1, unhealthy: 1 } } } });

  bot.fail('getUpdates', { status: 502 }, { times: Infinity });
  bot.say(501, 'ends the open poll');
  await expect
    .poll(() => getJson(foyer, '/readyz'))
    .toEqual({ status: 503, body: { status: 'unavailable', accounts: { telegram: { unhealthy: 2 } } } });
  expect(await getJson(foyer, '/healthz')).toEqual({ status: 200, body: { status: 'ok' } });
});

test('start-up fails if the configured port is in use', async () => {
  const port = Number(new URL((await registerCleanup(listenOnLoopback(() => {}))).url).port);
  await expect(startHarness({ listen: true, config: { gateway: { port } } })).rejects.toThrow(
    /Cannot listen.*gateway\.port/,
  );
});

test('a webhook sent in chunks reaches its adapter whole, and is refused past the limit', async () => {
  const foyer = await startHarness({ listen: true, config: { limits: { http_body_bytes: 10 } } });
  foyer.account().webhook = async (request) => new Response(await request.text());
  const postWebhook = async (body) => {
    const response = await fetch(`${foyer.server.url}/channels/bot`, { method: 'POST', body, duplex: 'half' });
    return response.ok ? response.text() : response.status;
  };
  expect(await postWebhook(new Blob(['short']).stream())).toBe('short');
  expect(await postWebhook(new Blob(['much too long']).stream()), 'chunked body').toBe(413);
  expect(await postWebhook('much too long'), 'body with Content-Length').toBe(413);
});
