import { expect, test } from 'vitest';
import { RecordingHost } from '../../helpers/recording-host.ts';
import { createAdapter, setUp } from './setup.ts';

const keys = { webhook_url: 'http://127.0.0.1/channels/telegram' };

async function setUpConnected() {
  const setup = await setUp({ keys });
  await setup.adapter.start(setup.host);
  await expect.poll(() => setup.host.heartbeats).toBe(1);
  return setup;
}

test('a polling account serves no webhook', async () => {
  expect((await setUp()).adapter.webhook).toBeUndefined();
});

test('keeps the backlog, never polls, and stays registered after a stop', async () => {
  const { adapter, bot, host } = await setUp({ keys });
  bot.say(501, 'before');
  await adapter.start(host);
  expect(await bot.deliver(adapter.webhook)).toEqual([200]);
  await adapter.stop();
  bot.say(501, 'after');
  expect(await bot.deliver(adapter.webhook)).toEqual([503]);
  expect(host.messages).toMatchObject([{ text: 'before' }]);
  expect(bot.callsTo('getUpdates')).toEqual([]);
});

test('nodes with one token agree on the secret, and other bots have another', async () => {
  const { bot, server } = await setUpConnected();
  const other = server.bot('43:other');
  for (const { token } of [bot, other]) {
    await (await createAdapter(server.url, { ...keys, bot_token: token })).adapter.start(new RecordingHost());
  }
  const [one, two] = bot.callsTo('setWebhook').map((call) => call.secret_token);
  expect(two).toBe(one);
  expect(other.updates.webhook.secret).not.toBe(one);
});

test('answers 2xx only once the update is stored', async () => {
  const { adapter, bot, host } = await setUpConnected();
  bot.say(501, 'hello');
  host.rejectWith = new Error('disk full');
  expect(await bot.deliver(adapter.webhook)).toEqual([503]);
  host.rejectWith = undefined;
  expect(await bot.deliver(adapter.webhook)).toEqual([200]);
  expect(host.messages).toHaveLength(1);
});

test('refuses a missing or wrong secret, and a broken or oversized body', async () => {
  const { adapter, bot, host } = await setUpConnected();
  const { secret } = bot.updates.webhook;
  const update = JSON.stringify({ update_id: 1, message: bot.say(501, 'hello') });
  const post = async (given, body) => {
    const headers = given ? { 'x-telegram-bot-api-secret-token': given } : {};
    return (await adapter.webhook(new Request(keys.webhook_url, { method: 'POST', headers, body }))).status;
  };
  for (const wrong of [undefined, 'short', 'x'.repeat(secret.length)]) expect(await post(wrong, update)).toBe(401);
  expect(await post(secret, '{')).toBe(400);
  expect(await post(secret, update + ' '.repeat(2 ** 20))).toBe(413);
  expect((await adapter.webhook(new Request(keys.webhook_url))).status).toBe(405);
  expect(host.events).toEqual([]);
  expect(await post(secret, update)).toBe(200);
});

test('is not healthy while Telegram cannot deliver, and is again once it can', async () => {
  const { adapter, bot, host, clock, logged } = await setUpConnected();
  bot.say(501, 'hello');
  await bot.deliver(async () => new Response(null, { status: 502 }));
  clock.advance(30_000);
  await expect.poll(() => logged.join()).toContain('Wrong response from the webhook: 502');
  expect(host.heartbeats).toBe(1);
  expect(host.failures).toEqual([]);
  await bot.deliver(adapter.webhook);
  clock.advance(30_000);
  await expect.poll(() => host.heartbeats).toBe(2);
});

test('fails when another program takes the webhook', async () => {
  const { bot, host, clock } = await setUpConnected();
  bot.updates.webhook = undefined;
  clock.advance(30_000);
  await expect.poll(() => host.failures[0]?.message).toMatch(/changed or removed the webhook/);
});
