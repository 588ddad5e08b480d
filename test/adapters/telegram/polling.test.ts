import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { telegram } from '../../../adapters/telegram/platform.ts';
import { listenOnLoopback, sendJson } from '../../../testing/shared/loopback.ts';
import { RecordingHost } from '../../helpers/recording-host.ts';
import { createAdapter, setUp, TOKEN } from './setup.ts';

const getTexts = (host) => host.messages.map((message) => message.text);

test('is healthy after a first poll that returns at once, then holds a long poll open', async () => {
  const { adapter, bot, host } = await setUp();
  await adapter.start(host);
  await expect.poll(() => bot.updates.polling).toBe(true);
  expect(host.heartbeats).toBe(1);
  expect(bot.callsTo('getUpdates').map((call) => call.timeout)).toEqual([0, 25]);
  bot.say(501, 'hello');
  await expect.poll(() => getTexts(host)).toEqual(['hello']);
  await adapter.stop();
  await adapter.stop();
  await expect.poll(() => bot.updates.polling).toBe(false);
  expect(host.failures).toEqual([]);
});

test('a backlog of several batches arrives complete and in order', async () => {
  const { adapter, bot, host } = await setUp();
  const backlog = Array.from({ length: 250 }, (_, n) => `message ${n}`);
  for (const text of backlog) bot.say(501, text);
  await adapter.start(host);
  await expect.poll(() => bot.updates.pending.length).toBe(0);
  expect(getTexts(host)).toEqual(backlog);
});

test('an update fetched just before a stop comes again under the same key', async () => {
  const { adapter, bot, host } = await setUp();
  host.beforeStoring = () => adapter.stop();
  bot.say(501, 'hello');
  await adapter.start(host);
  await expect.poll(() => host.messages.length).toBe(1);
  expect(bot.updates.pending).toHaveLength(1);
  const next = new RecordingHost();
  await adapter.start(next);
  await expect.poll(() => next.messages.map((message) => message.key)).toEqual([host.messages[0].key]);
});

test('neither acknowledges updates nor reports health while storing fails', async () => {
  const { adapter, bot, host } = await setUp();
  host.rejectWith = new Error('disk full');
  bot.say(501, 'hello');
  await adapter.start(host);
  await expect.poll(() => host.failures).toEqual([host.rejectWith]);
  expect(bot.updates.pending).toHaveLength(1);
  expect(host.heartbeats).toBe(0);
  host.rejectWith = undefined;
  await adapter.stop();
  await adapter.start(host);
  await expect.poll(() => getTexts(host)).toEqual(['hello']);
});

test('a conflict names its cause, and polling recovers with one poll open', async () => {
  const { adapter, bot, host } = await setUp();
  bot.fail('getUpdates', { status: 409 }, { times: 2 });
  for (const failures of [1, 2]) {
    await adapter.start(host);
    await expect.poll(() => host.failures.length).toBe(failures);
    await adapter.stop();
  }
  expect(host.failures[0].message).toMatch(/409.*another program is polling/);
  expect(host.heartbeats).toBe(0);
  await adapter.start(host);
  await expect.poll(() => bot.updates.polling).toBe(true);
  expect(host.heartbeats).toBe(1);
  expect(bot.updates.conflicts).toBe(0);
});

test('a real second poller ends the first', async () => {
  const { adapter, bot, host, server } = await setUp();
  await adapter.start(host);
  await expect.poll(() => bot.updates.polling).toBe(true);
  await (await createAdapter(server.url)).adapter.start(new RecordingHost());
  await expect.poll(() => host.failures[0]?.message).toMatch(/another program is polling/);
});

test("leaves someone else's webhook alone, and says how to remove it", async () => {
  const { adapter, bot, host } = await setUp();
  bot.updates.webhook = { url: 'http://127.0.0.1/other' };
  await adapter.start(host);
  await expect.poll(() => host.failures[0]?.message).toMatch(/Set webhook_url.*\/deleteWebhook/);
  expect(bot.updates.webhook).toBeDefined();
});

test('explains a wrong token', async () => {
  const { server, host } = await setUp();
  const { adapter } = await createAdapter(server.url, { bot_token: '7:wrong' });
  await expect(adapter.start(host)).rejects.toThrow(/401.*token is wrong.*@BotFather/);
});

test('waits for the retry delay of a 429 before it reports the failure', async () => {
  const { adapter, bot, host, clock } = await setUp();
  bot.fail('getUpdates', { status: 429, retryAfter: 21 });
  await adapter.start(host);
  await expect.poll(() => clock.waits).toEqual([21_000]);
  expect(host.failures).toEqual([]);
  clock.advance(21_000);
  await expect.poll(() => host.failures.length).toBe(1);
});

test('stop aborts a start that hangs', async () => {
  const { adapter, bot, host } = await setUp();
  bot.fail('getMe', 'hang');
  const starting = adapter.start(host).catch((error) => error);
  await expect.poll(() => bot.calls.length).toBe(1);
  await adapter.stop();
  expect(await starting).toBeInstanceOf(Error);
  expect(bot.callsTo('getUpdates')).toEqual([]);
});

test('a malformed update is logged without its text, and blocks nothing', async () => {
  const { adapter, bot, host, logged } = await setUp();
  bot.say(501, 'PLUM-4417', { fields: { chat: null } });
  bot.push({ some_future_kind: {} });
  bot.say(501, 'after');
  await adapter.start(host);
  await expect.poll(() => bot.updates.pending).toEqual([]);
  expect(getTexts(host)).toEqual(['after']);
  expect(logged).toEqual([expect.stringContaining('message.chat')]);
  expect(logged.join()).not.toContain('PLUM');
});

test('pauses between empty polls that a server answers at once, under a path prefix', async () => {
  const paths = [];
  const server = await listenOnLoopback((request, response) => {
    paths.push(request.url);
    sendJson(response, 200, { ok: true, result: request.url.endsWith('getMe') ? { id: 42, username: 'a_bot' } : [] });
  });
  onTestFinished(() => server.close());
  const { adapter, clock } = await createAdapter(`${server.url}/proxy`);
  await adapter.start(new RecordingHost());
  await expect.poll(() => clock.waits).toEqual([100]);
  expect(paths).toEqual(['getMe', 'getUpdates', 'getUpdates'].map((method) => `/proxy/bot${TOKEN}/${method}`));
});

test.each(['reset', { status: 500, description: `no route for /bot${TOKEN}/` }])(
  'no error holds the token (%j)',
  async (failure) => {
    const { adapter, bot, host } = await setUp();
    bot.files.set('f', Buffer.from('x'));
    for (const method of ['getMe', 'sendMessage', 'download']) bot.fail(method, failure);
    const results = await Promise.allSettled([
      adapter.start(host),
      adapter.send({ chatId: '501', direct: true }, { text: 'CANARY_text' }, { key: 'k', index: 0 }),
      adapter.download({ kind: 'document', ref: 'f' }, 10, new AbortController().signal),
    ]);
    expect(results.map((result) => result.status)).toEqual(['rejected', 'rejected', 'rejected']);
    expect(inspect(results, { depth: null, showHidden: true })).not.toContain('CANARY');
  },
);

const commands = [
  { name: 'help', description: { en: 'Help', ko: '도움말' }, leastRole: 'guest' },
  { name: 'users', description: { en: 'Users' }, leastRole: 'admin' },
];

test('publishes the common commands in three languages', async () => {
  const { adapter, bot, host } = await setUp({ commands });
  await adapter.start(host);
  await expect
    .poll(() => bot.callsTo('setMyCommands'))
    .toEqual([
      { commands: [{ command: 'help', description: 'Help' }] },
      { commands: [{ command: 'help', description: '도움말' }], language_code: 'ko' },
      { commands: [{ command: 'help', description: 'Help' }], language_code: 'zh' },
    ]);
});

test.each(['hang', { status: 500 }])('a menu that fails (%j) does not hold up messages', async (failure) => {
  const { adapter, bot, host } = await setUp({ commands });
  bot.fail('setMyCommands', failure);
  await adapter.start(host);
  await expect.poll(() => bot.callsTo('setMyCommands').length).toBe(1);
  bot.say(501, 'hello');
  await expect.poll(() => getTexts(host)).toEqual(['hello']);
  expect(host.failures).toEqual([]);
});

test('reads its token from the environment', () => {
  expect(telegram.fromEnvironment({ TELEGRAM_BOT_TOKEN: TOKEN })).toEqual({ bot_token: TOKEN });
  expect(telegram.fromEnvironment({ TELEGRAM_BOT_TOKEN: ' ' })).toBeUndefined();
});

test('rejects a token that would change the request path', () => {
  expect(telegram.keys.safeParse({ bot_token: '42:a/b' }).error.message).toContain('@BotFather');
});
