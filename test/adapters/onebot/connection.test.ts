import { expect, test } from 'vitest';
import { describeError } from '../../../core/common/errors.ts';
import { createMentionSegment, createTextSegment } from '../../../testing/onebot/cq.ts';
import { OneBotServer } from '../../../testing/onebot/server.ts';
import { advanceClockUntil } from '../../agent-helpers.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { ANA, BEN, GROUP, setUp, setUpConnected } from './setup.ts';

const IN_GROUP = { chatId: `group:${GROUP}`, direct: false };
const sendText = (adapter, target) => adapter.send(target, { text: 'CANARY' }, { key: 'k', index: 0 });

async function startFoyer(server, config) {
  const foyer = await startHarness({
    config: { channels: { onebot: server.account }, delivery: { pace: false }, ...config },
  });
  await expect.poll(() => foyer.server.runtime.getHealth().onebot.state).toBe('healthy');
  return foyer;
}

test.each(['handshake', 'frame'])('a wrong token, refused by %s, is named', async (refusesToken) => {
  const { adapter, host } = await setUp({ refusesToken }, { access_token: 'wrong' });
  await expect(adapter.start(host)).rejects.toThrow('refused access_token');
});

test.each([
  ['is logged out', (server) => Object.assign(server, { online: false })],
  ['did not answer get_status', (server) => server.ignored.add('get_status')],
])('health ends with the reason: %s', async (reason, fail) => {
  const { server, host, clock } = await setUpConnected();
  clock.advance(20_000);
  await expect.poll(() => host.heartbeats).toBe(2);
  fail(server);
  await advanceClockUntil(clock, () => host.failures.length > 0, 1000);
  expect(describeError(host.failures[0])).toContain(reason);
  expect(host.heartbeats).toBe(2);
});

test('a stopped adapter can still send, and leaves no connection or timer', async () => {
  const { adapter, server, host, clock } = await setUpConnected();
  await adapter.stop();
  await sendText(adapter, IN_GROUP);
  expect(server.textsTo(GROUP, true)).toEqual(['CANARY']);
  await expect.poll(() => server.connections).toBe(0);
  await expect.poll(() => clock.waits).toEqual([]);
  expect(host.failures).toEqual([]);
});

test('a rejected send fails permanently on the third attempt, unless the account is logged out', async () => {
  const { adapter, server } = await setUpConnected();
  async function sendThreeTimes() {
    const errors = [];
    for (let n = 0; n < 3; n++) errors.push(await sendText(adapter, IN_GROUP).catch((error) => error));
    expect(errors.map(describeError).join()).not.toContain('CANARY');
    return errors.map(({ failure }) => failure?.kind);
  }
  server.online = false;
  expect(await sendThreeTimes()).toEqual([undefined, undefined, undefined]);
  server.online = true;
  server.muted.add(GROUP);
  expect(await sendThreeTimes()).toEqual([undefined, undefined, 'refused']);
});

test('only a friend has a private target', async () => {
  const { adapter, server, host } = await setUp();
  server.friends.add(ANA);
  await adapter.start(host);
  const getPrivateTarget = (user) => adapter.privately({ ...IN_GROUP, userId: `qq:${user}` });
  await sendText(adapter, getPrivateTarget(ANA));
  expect(server.textsTo(ANA)).toEqual(['CANARY']);
  expect(getPrivateTarget(BEN)).toBeUndefined();
  server.push({ post_type: 'notice', notice_type: 'friend_add', user_id: BEN });
  await expect.poll(() => getPrivateTarget(BEN)?.direct).toBe(true);
});

test("a group's owner and admins administer it", async () => {
  const { adapter, server } = await setUpConnected();
  for (const [n, role] of ['owner', 'admin', 'member'].entries()) server.roles.set(`${GROUP} ${ANA + n}`, role);
  const answers = [0, 1, 2, 3].map((n) => adapter.administers(`qq:${ANA + n}`, { id: IN_GROUP.chatId }));
  expect(await Promise.all(answers)).toEqual([true, true, false, false]);
});

test('a temporary session is a direct chat, and is never answered in its group', async () => {
  const server = await registerCleanup(OneBotServer.start());
  await startFoyer(server, {});
  for (const user of [ANA, BEN]) server.roles.set(`${GROUP} ${user}`, 'member');
  server.say(ANA, '/whoami', { sub_type: 'group', group_id: GROUP });
  server.say(BEN, '/whoami', { sub_type: 'group', sender: { group_id: GROUP } });
  await expect.poll(() => server.sent).toHaveLength(2);
  for (const user of [ANA, BEN]) expect(server.textsTo(user)).toEqual([expect.stringContaining(`qq:${user}`)]);
});

test('a bot on an ordinary account that answers every reply is stopped after one notice', async () => {
  const server = await registerCleanup(OneBotServer.start());
  const foyer = await startFoyer(server, { limits: { messages_per_minute: 5 } });
  foyer.model.respond = () => 'pong';
  const time = Math.floor(Date.now() / 1000);
  const ping = () =>
    server.say(BEN, [createMentionSegment(server.selfId), createTextSegment(' ping')], { group: GROUP, time });
  server.onMessage = ({ group }) => group && ping();
  ping();
  await expect.poll(() => server.sent.length).toBeGreaterThan(5);
  // The other bot's reply to the notice is stored before this message.
  server.say(ANA, 'still there?');
  await expect.poll(() => server.textsTo(ANA)).toEqual(['pong']);
  await foyer.idle();
  expect(server.textsTo(GROUP, true)).toEqual([...Array(5).fill('pong'), expect.stringContaining('5')]);
});
