import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { JsonSocket } from '../../../adapters/shared/json-socket.ts';
import { slack } from '../../../adapters/slack/platform.ts';
import { readAccounts, readAccountsFromEnvironment } from '../../../core/config/accounts.ts';
import { ANA, setUp, setUpConnected, waitForAcknowledgements } from './setup.ts';

describe('configuration', () => {
  const listConfigErrors = (tables) => {
    const problems = [];
    readAccounts(tables, { slack }, problems);
    return problems.join('\n');
  };
  const fromEnvironment = (env) => listConfigErrors(readAccountsFromEnvironment({ slack }, env));

  test('setting only one token variable reports the missing one', () => {
    expect(fromEnvironment({ SLACK_BOT_TOKEN: 'xoxb-1', SLACK_APP_TOKEN: ' ' })).toContain('SLACK_APP_TOKEN');
    expect(fromEnvironment({ SLACK_APP_TOKEN: 'xapp-1' })).toContain('SLACK_BOT_TOKEN');
    expect(fromEnvironment({ SLACK_BOT_TOKEN: 'xoxb-1', SLACK_APP_TOKEN: 'xapp-1' })).toBe('');
  });

  test('configuring both transports is rejected', () => {
    expect(listConfigErrors({ slack: { bot_token: 'b', app_token: 'a', signing_secret: 's' } })).toContain('not both');
  });

  test('swapped tokens are rejected', () => {
    expect(listConfigErrors({ slack: { bot_token: 'xapp-1', app_token: 'xoxb-1' } })).toMatch(
      /with xoxb-.*with xapp-/s,
    );
  });
});

describe('Socket Mode', () => {
  test('an event is acknowledged only once it is stored', async () => {
    const { app, host, logged } = await setUpConnected();
    host.rejectWith = new Error('disk full');
    await app.say(ANA, 'kept');
    await expect.poll(() => logged.join()).toContain('not acknowledged');
    host.rejectWith = undefined;
    await app.say(ANA, 'later');
    await expect.poll(() => [...app.deliveries.pending.keys()]).toEqual(['envelope-1']);
  });

  test('a wrong app token is named', async () => {
    const { adapter, host } = await setUp({ keys: { app_token: 'xapp-revoked' } });
    await expect(adapter.start(host)).rejects.toThrow(/invalid_auth.*app_token/);
    expect(host.heartbeats).toBe(0);
  });

  test('a refresh request from Slack is not reported as a failure', async () => {
    const { app, host, clock } = await setUpConnected();
    clock.advance(3_600_000);
    app.deliveries.disconnect('refresh_requested');
    await app.say(ANA, 'meanwhile');
    await waitForAcknowledgements(app);
    expect(host.messages).toHaveLength(1);
    expect(host.failures).toEqual([]);
  });

  test('during a refresh, the old socket receives until its replacement is open', async () => {
    const { app, host } = await setUpConnected();
    const hasHung = app.fail('apps.connections.open', 'hang');
    app.deliveries.disconnect('warning');
    await expect.poll(hasHung).toBe(true);
    await app.say(ANA, 'meanwhile');
    await waitForAcknowledgements(app);
    expect(host.messages).toHaveLength(1);
  });

  test('a replaced socket is closed after the overlap', async () => {
    const { app, host, clock } = await setUpConnected();
    app.deliveries.disconnect('warning');
    await expect.poll(() => app.deliveries.socketCount).toBe(2);
    await app.say(ANA, 'on the new socket');
    await waitForAcknowledgements(app);
    clock.advance(30_000);
    await expect.poll(() => app.deliveries.socketCount).toBe(1);
    expect(app.deliveries.connected).toBe(true);
    expect(host.failures).toEqual([]);
  });

  test('a socket whose peer sends no pong is closed', async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0, autoPong: false });
    onTestFinished(() => server.close());
    await once(server, 'listening');
    const options = { peer: 'Slack', proxy: undefined, pingIntervalMs: 10, onFrame() {} };
    const socket = new JsonSocket(`ws://127.0.0.1:${server.address().port}`, options);
    expect(await socket.ended).toMatchObject({ cause: { code: 'request_timeout' } });
  });

  test('a token refused on reconnecting fails the account, and not the process', async () => {
    const { app, host, clock } = await setUpConnected();
    clock.advance(3_600_000);
    app.fail('apps.connections.open', { error: 'invalid_auth' });
    app.deliveries.disconnect();
    await expect.poll(() => String(host.failures)).toContain('app_token');
  });

  test.each(['auth.test', 'apps.connections.open'])('stop cuts short a start that waits for %s', async (method) => {
    const { app, adapter, host } = await setUp();
    const hung = app.fail(method, 'hang');
    const outcome = expect(adapter.start(host)).rejects.toThrow();
    await expect.poll(hung).toBe(true);
    await adapter.stop();
    await outcome;
    expect(app.deliveries.connected).toBe(false);
  });
});

test.each(['socket', 'http'] as const)('health by %s follows the bot token', async (transport) => {
  const { app, host, clock } = await setUpConnected({ transport });
  const check = async () => {
    await expect.poll(() => clock.waits).toContain(30_000);
    clock.advance(30_000);
  };
  await check();
  await expect.poll(() => host.heartbeats).toBe(2);
  app.fail('auth.test', { status: 503 });
  app.fail('auth.test', { error: 'token_revoked' });
  await check();
  await check();
  await expect.poll(() => String(host.failures)).toContain('bot_token');
  expect(host.heartbeats).toBe(2);
  expect(host.failures).toHaveLength(1);
});

describe('HTTP', () => {
  async function setUpFixture() {
    const fixture = await setUpConnected({ transport: 'http' });
    const { app, adapter } = fixture;
    const post = (init) => adapter.webhook(new Request('http://127.0.0.1/channels/slack', init));
    const event = (signing = {}) => app.deliveries.signed('events_api', app.callback(app.message(ANA, 'hi')), signing);
    return { ...fixture, post, event };
  }

  test('url_verification is answered only when signed', async () => {
    const { app, post } = await setUpFixture();
    const signed = (signing) =>
      app.deliveries.signed('events_api', { type: 'url_verification', challenge: 'c' }, signing);
    expect(await (await post(signed({}))).json()).toEqual({ challenge: 'c' });
    expect((await post(signed({ secret: 'other' }))).status).toBe(401);
  });

  test('an unsigned ssl_check gets 200', async () => {
    const { post } = await setUpFixture();
    const response = await post({ method: 'POST', body: new URLSearchParams({ ssl_check: '1', token: 'legacy' }) });
    expect(response.status).toBe(200);
  });

  test('stale, future, altered, unsigned and oversized requests are refused', async () => {
    const { post, event, host, clock } = await setUpFixture();
    const requests = [
      event({ at: clock.now() - 310_000 }),
      event({ at: clock.now() + 310_000 }),
      { ...event(), body: event().body },
      { ...event(), headers: {} },
      { ...event(), body: 'x'.repeat(2 ** 20 + 1) },
      { method: 'GET' },
    ];
    const statuses = await Promise.all(requests.map(async (request) => (await post(request)).status));
    expect(statuses).toEqual([401, 401, 401, 401, 413, 405]);
    expect(host.events).toEqual([]);
  });

  test('an event that fails to store gets 503, so that Slack redelivers it', async () => {
    const { post, event, host, adapter } = await setUpFixture();
    host.rejectWith = new Error('disk full');
    expect((await post(event())).status).toBe(503);
    host.rejectWith = undefined;
    expect((await post(event())).status).toBe(200);
    await adapter.stop();
    expect((await post(event())).status).toBe(503);
    expect(host.events).toHaveLength(1);
  });
});
