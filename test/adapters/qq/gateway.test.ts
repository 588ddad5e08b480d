import { expect, test } from 'vitest';
import { describeError } from '../../../core/common/errors.ts';
import { advanceClockUntil } from '../../agent-helpers.ts';
import { ANA, GROUP, setUp, setUpConnected } from './setup.ts';

const listHandshakes = (bot) =>
  bot.gateway.frames.filter(({ op }) => op !== 1).map(({ op, d }) => (op === 6 ? `resume ${d.seq}` : 'identify'));

test('a resumed connection delivers the messages sent while it was down', async () => {
  const { bot, host, texts, restart } = await setUpConnected();
  bot.say(ANA, 'before');
  await expect.poll(texts).toEqual(['before']);
  bot.gateway.drop();
  bot.say(ANA, 'meanwhile');
  await expect.poll(() => host.failures).toHaveLength(1);
  await restart();
  await expect.poll(texts).toEqual(['before', 'meanwhile']);
  expect(listHandshakes(bot)).toEqual(['identify', 'resume 2']);
});

test('messages that fail to store are not acknowledged to QQ, and are stored in order later', async () => {
  const { bot, host, clock, logged, texts, restart } = await setUpConnected();
  await expect.poll(() => host.heartbeats).toBe(1);
  host.rejectWith = new Error('the disk is full');
  bot.say(ANA, 'CANARY one');
  bot.say(ANA, 'CANARY two');
  await expect.poll(() => logged.join()).toContain('the disk is full');
  clock.advance(41_250);
  await expect.poll(() => host.heartbeats).toBe(2);
  expect(bot.gateway.frames.at(-1)).toEqual({ op: 1, d: 1 });

  await restart();
  expect(listHandshakes(bot)).toEqual(['identify', 'resume 1']);
  host.rejectWith = undefined;
  await advanceClockUntil(clock, () => texts().length > 1);
  expect([...new Set(texts())]).toEqual(['CANARY one', 'CANARY two']);
  expect(new Set(host.messages.map(({ key }) => key)).size).toBe(2);
  expect(logged.join()).not.toContain('CANARY');
});

test('a reconnect request from QQ is not reported as a failure', async () => {
  const { bot, host, clock, texts } = await setUpConnected();
  await expect.poll(() => host.heartbeats).toBe(1);
  clock.advance(61_000);
  bot.gateway.askToReconnect();
  bot.say(ANA, 'meanwhile');
  await expect.poll(texts).toEqual(['meanwhile']);
  expect(host.failures).toEqual([]);
});

test('a connection that stops answering heartbeats is replaced', async () => {
  const { bot, host, clock } = await setUpConnected();
  await expect.poll(() => host.heartbeats).toBe(1);
  bot.gateway.answersHeartbeats = false;
  clock.advance(2 * 41_250);
  await expect.poll(() => listHandshakes(bot)).toEqual(['identify', 'resume 1']);
  expect(host.heartbeats).toBe(1);
});

test('an expired session is replaced, and the gap is logged', async () => {
  const { bot, logged, texts, restart } = await setUpConnected();
  bot.gateway.forgetSession();
  await expect(restart()).rejects.toThrow('ended the session');
  await restart();
  bot.say(ANA, 'again');
  await expect.poll(texts).toEqual(['again']);
  expect(listHandshakes(bot)).toEqual(['identify', 'resume 1', 'identify']);
  expect(logged.join()).toContain('cannot be resumed');
});

test.each([
  [4009, 'code 4009', 'resume 1'],
  [4004, 'refused the access token', 'resume 1'],
  [4914, 'not published', 'identify'],
])('close code %i is explained, and decides whether to resume', async (code, reason, handshake) => {
  const { bot, host, restart } = await setUpConnected();
  bot.gateway.drop(code);
  await expect.poll(() => host.failures.map(describeError).join()).toContain(reason);
  await restart();
  expect(listHandshakes(bot).at(-1)).toBe(handshake);
});

test('stop aborts a pending start, and leaves no timer or connection', async () => {
  const { adapter, bot, host, clock } = await setUp();
  const starting = adapter.start(host);
  await adapter.stop();
  await expect(starting).rejects.toThrow();
  await adapter.start(host);
  await adapter.stop();
  await expect.poll(() => bot.gateway.connected).toBe(false);
  await expect.poll(() => clock.waits).toEqual([]);
  expect(host.failures).toEqual([]);
});

test('an openid that looks like a QQ number or contains a path is skipped without blocking later messages', async () => {
  const { bot, host, texts } = await setUpConnected();
  bot.say('20001', 'a number');
  bot.say(ANA, 'a numbered group', { group: '20001' });
  bot.say('../groups/x', 'a path');
  bot.gateway.dispatch('C2C_MESSAGE_CREATE', null);
  bot.gateway.dispatch('FRIEND_ADD', { openid: ANA });
  bot.say('1'.repeat(32), 'an openid of digits');
  await expect.poll(texts).toEqual(['an openid of digits']);
  expect(host.failures).toEqual([]);
});

test('mentions become user ids in commands and names elsewhere, and faces become words', async () => {
  const { bot, host, texts } = await setUpConnected();
  const mentions = [
    { id: 'B0T', is_you: true },
    { member_openid: 'BE11', username: 'Ben' },
  ];
  const ext = Buffer.from('{"text":"微笑"}').toString('base64');
  bot.dispatch({
    ...bot.message(ANA, '<@B0T> /assign<@BE11>admin', { group: GROUP, mentions }),
    t: 'GROUP_MESSAGE_CREATE',
  });
  bot.say(ANA, `ask <@BE11> or <@!12> <faceType=1,faceId="14",ext="${ext}">`, { group: GROUP, mentions });
  await expect.poll(texts).toEqual(['/assign qq:BE11 admin', 'ask @Ben or <@12> [微笑]']);
  expect(host.messages[0]).toMatchObject({ addressed: true, chat: { direct: false, places: [`qq:${GROUP}`] } });
});

test('someone administers a group only while their latest message there says so', async () => {
  const { adapter, bot, host } = await setUpConnected();
  const isAdminAfterMessage = async (member_role, group = GROUP) => {
    const count = host.messages.length;
    bot.say(ANA, '/bind acme', { group, author: { member_openid: ANA, member_role } });
    await expect.poll(() => host.messages).toHaveLength(count + 1);
    return adapter.administers(`qq:${ANA}`, host.messages[0].chat);
  };
  expect(await isAdminAfterMessage('member')).toBe(false);
  expect(await isAdminAfterMessage('owner', 'E15E')).toBe(false);
  expect(await isAdminAfterMessage('admin')).toBe(true);
  expect(await isAdminAfterMessage(undefined)).toBe(false);
});
