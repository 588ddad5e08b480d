import { describe, expect, test } from 'vitest';
import { ANA, DEV, setUpConnected, waitForAcknowledgements } from './setup.ts';

test('130 people who chat without a mention cause no lookup, and a mention is still stored', async () => {
  const { app, host } = await setUpConnected({ options: { rateLimits: true } });
  const thread = app.nextTs();
  for (let index = 0; index < 130; index++)
    await app.say(`U0CHAT${index}`, 'hi <@U0BEN>', { channel: DEV, thread: index % 2 ? thread : undefined });
  await app.emit(app.message(ANA, 'ping', { channel: DEV, mention: true }));
  await waitForAcknowledgements(app);
  expect(host.messages).toMatchObject([{ text: 'ping' }]);
  expect(app.calls.slice(2)).toMatchObject([{ method: 'users.info', params: { user: ANA } }]);
});

test('users.info is not called during its Retry-After, and the messages are stored afterwards', async () => {
  const { app, host, clock } = await setUpConnected();
  const countWaitingMessages = () => clock.waits.filter((waitMs) => waitMs === 20_000).length;
  app.fail('users.info', { retryAfter: 20 });
  await app.say(ANA, 'one');
  await expect.poll(countWaitingMessages).toBe(1);
  await app.say('U0BEN', 'two');
  await expect.poll(countWaitingMessages).toBe(2);
  expect(app.callsTo('users.info')).toHaveLength(1);
  clock.advance(20_000);
  await waitForAcknowledgements(app);
  expect(host.messages).toHaveLength(2);
});

describe('slash commands', () => {
  test('a command is acknowledged while conversations.info hangs', async () => {
    const { app, clock } = await setUpConnected();
    const hasHung = app.fail('conversations.info', 'hang');
    const delivery = await app.command(ANA, 'whoami', DEV);
    await expect.poll(hasHung).toBe(true);
    clock.advance(2000);
    await expect.poll(() => delivery.acknowledgement).toEqual({});
  });

  test("a failure goes to response_url, in the sender's language", async () => {
    const { app } = await setUpConnected();
    app.users.set(ANA, { locale: 'ko-KR' });
    app.fail('conversations.info', { retryAfter: 30 });
    const delivery = await app.command(ANA, 'whoami', DEV);
    await expect
      .poll(() => app.responses)
      .toEqual([
        {
          text: expect.stringContaining('명령을 실행하지 못했습니다'),
          response_type: 'ephemeral',
          replace_original: false,
        },
      ]);
    await expect.poll(() => delivery.acknowledgement).toEqual({});
  });

  test('a hint that is later than the acknowledgement goes to response_url', async () => {
    const { app, host, clock } = await setUpConnected();
    const commit = Promise.withResolvers();
    host.beforeStoring = () => commit.promise;
    await app.command(ANA, 'whoami', DEV);
    await app.command(ANA, 'new', DEV);
    await expect.poll(() => app.callsTo('conversations.info')).toHaveLength(2);
    clock.advance(2000);
    await waitForAcknowledgements(app);
    commit.resolve();
    await expect.poll(() => app.responses).toMatchObject([{ text: expect.stringContaining('@foyer /new') }]);
    expect(host.messages).toMatchObject([{ text: '/whoami' }]);
  });

  test('a response_url on another host is not called', async () => {
    const { app, logged } = await setUpConnected();
    app.fail('conversations.info', { status: 503 });
    const payload = {
      command: '/foyer',
      user_id: ANA,
      channel_id: DEV,
      trigger_id: 't',
      response_url: 'file:///response',
    };
    await app.deliveries.push('slash_commands', payload);
    await expect.poll(() => logged.join()).toContain('not on a Slack host');
  });
});
