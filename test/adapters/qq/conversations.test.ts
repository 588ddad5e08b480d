import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { QqServer } from '../../../testing/qq/server.ts';
import { advanceClockUntil, listAuditEntries } from '../../agent-helpers.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { SMALL_PNG } from '../../helpers/images.ts';
import { ANA, GROUP } from './setup.ts';

/** Starts Foyer with two QQ apps. */
async function startFoyer({ keys = {}, config = {}, clock = undefined } = {}) {
  const server = await registerCleanup(QqServer.start(clock));
  const [bot, second] = [server.bot(), server.bot()];
  const channels = { first: { ...server.account(bot), ...keys }, second: server.account(second) };
  const foyer = await startHarness({ clock, listen: keys.webhook, config: { channels, ...config } });
  for (const name of Object.keys(channels)) {
    await expect.poll(() => foyer.server.runtime.getHealth()[name].state).toBe('healthy');
  }
  const listUserIds = async () => (await foyer.runCliJson('identity list')).map(({ user_id }) => user_id).sort();
  /** Waits until the first app has sent `count` messages and Foyer is idle. */
  async function waitForSentCount(count) {
    await expect.poll(() => bot.sent.length).toBeGreaterThanOrEqual(count);
    await foyer.idle();
    expect(bot.sent).toHaveLength(count);
  }
  return { foyer, server, bot, second, listUserIds, waitForSentCount };
}

const listReplySequences = (bot) => bot.sent.map(({ msg_id, msg_seq }) => `${msg_id} ${msg_seq}`);
const createParagraphs = (count) => Array.from({ length: count }, (_, n) => `第${n}段${'字'.repeat(1850)}`);
const findSentParagraphs = (bot) =>
  bot
    .textsTo(ANA)
    .join('\n')
    .match(/第\d段字+/g);

test('ids are openids as received, and the event type decides between group and direct chat', async () => {
  const { foyer, bot, second, listUserIds, waitForSentCount } = await startFoyer();
  const inGroup = {
    t: 'GROUP_AT_MESSAGE_CREATE',
    d: { id: 'in-1', group_openid: GROUP, author: { member_openid: 'A41DCC90' }, content: ' hello' },
  };
  bot.dispatch(inGroup);
  await waitForSentCount(1);
  bot.say(ANA, 'CANARY in private');
  await waitForSentCount(2);
  second.dispatch(inGroup);
  await expect.poll(() => second.textsTo(GROUP)).toHaveLength(1);
  expect(foyer.model.requests.at(-1).messages.filter(({ role }) => role === 'user')).toHaveLength(1);
  bot.say(ANA.toLowerCase(), 'who am I?');
  await waitForSentCount(3);
  expect(foyer.model.requests.at(-1).raw).not.toContain('CANARY');
  expect(bot.sent.map(({ to }) => to)).toEqual([GROUP, ANA, ANA.toLowerCase()]);
  expect(await listUserIds()).toEqual(['qq:A41DCC90', 'qq:B7C1EE02', 'qq:b7c1ee02']);
});

test('an approval prompt and three chunks are numbered 1 to 4 under one message', async () => {
  const config = { security: { tool_policy: { default: 'supervised' } } };
  const { foyer, bot, waitForSentCount } = await startFoyer({ config });
  foyer.model.queue({ toolCalls: [{ name: 'memory_store', arguments: { key: 'tea', value: 'oolong' } }] });
  foyer.model.queue(createParagraphs(3).join('\n\n'));
  bot.say(ANA, 'remember my tea', { id: 'in-7' });
  await waitForSentCount(1);
  // The response to the first chunk is lost, so its retry gets the duplicate error 40054005.
  bot.faults.push(undefined, 'lose-answer');
  bot.say(ANA, /\/approve \w+/.exec(bot.sent[0].content)[0], { id: 'in-8' });
  await expect.poll(() => findSentParagraphs(bot)).toEqual(createParagraphs(3));
  await foyer.idle();
  expect(listReplySequences(bot).filter((each) => each.startsWith('in-7'))).toEqual([
    'in-7 1',
    'in-7 2',
    'in-7 3',
    'in-7 4',
  ]);
  expect(bot.faults).toEqual([]);
});

test('reaching the configured reply quota adds a notice, and the remainder follows the next message', async () => {
  const { foyer, bot, waitForSentCount } = await startFoyer({ keys: { direct_replies: 2 } });
  foyer.model.queue(createParagraphs(3).join('\n\n'));
  bot.say(ANA, 'tell me everything', { id: 'in-7' });
  await waitForSentCount(2);
  expect(bot.sent[1].content).toContain('Send /more');
  bot.say(ANA, '/more', { id: 'in-8' });
  await waitForSentCount(3);
  expect(listReplySequences(bot)).toEqual(['in-7 1', 'in-7 2', 'in-8 1']);
  expect(findSentParagraphs(bot)).toEqual(createParagraphs(3));
  expect(foyer.model.requests).toHaveLength(1);
});

test('when QQ allows fewer replies than configured, the rest is held and not lost', async () => {
  const { foyer, bot, waitForSentCount } = await startFoyer();
  bot.limits.users.replies = 2;
  foyer.model.queue(createParagraphs(3).join('\n\n'));
  bot.say(ANA, 'tell me everything');
  await waitForSentCount(2);
  bot.say(ANA, '/more');
  await waitForSentCount(3);
  expect(findSentParagraphs(bot)).toEqual(createParagraphs(3));
});

test('a reminder that falls due after the window is held until the next message', async () => {
  const clock = new ManualClock(Date.parse('2027-03-12T12:00:00Z'));
  // Uses the webhook, since a gateway connection would time out when the clock advances.
  const { foyer, bot, waitForSentCount } = await startFoyer({ clock, keys: { webhook: true } });
  const say = (text, id) => fetch(`${foyer.server.url}/channels/first`, bot.callback(bot.message(ANA, text, { id })));
  foyer.model.queue({
    toolCalls: [{ name: 'reminder_set', arguments: { text: 'water the FERN', at: '2027-03-12T14:00' } }],
  });
  foyer.model.queue('Noted.');
  await say('remind me', 'in-7');
  await waitForSentCount(1);
  await foyer.pause();
  clock.advance(2 * 3_600_000);
  await foyer.resume();
  await advanceClockUntil(clock, async () => (await listAuditEntries(foyer, 'reminder.fire')).length > 0, 1000);
  await expect.poll(() => foyer.model.requests).toHaveLength(3);
  await waitForSentCount(1);
  await say('/more', 'in-8');
  await waitForSentCount(2);
  expect(bot.sent[1]).toMatchObject({ msg_id: 'in-8', msg_seq: 1, content: expect.stringContaining('water the FERN') });
});

test('unsigned, wrongly signed, altered, stale and replayed callbacks register nobody and start no turn', async () => {
  const { foyer, bot, second, listUserIds, waitForSentCount } = await startFoyer({ keys: { webhook: true } });
  const postCallback = async (request) => (await fetch(`${foyer.server.url}/channels/first`, request)).status;
  const event = bot.message(ANA, 'hello');
  const genuine = bot.callback(event);
  const flawed = [
    { ...genuine, headers: {} },
    second.callback(event),
    { ...genuine, body: genuine.body.replace(ANA, 'FA15E') },
    bot.callback(event, Date.now() - 360_000),
    bot.callback(event, Date.now() + 360_000),
  ];
  for (const request of flawed) expect(await postCallback(request)).toBe(401);
  expect(await listUserIds()).toEqual([]);

  expect(await postCallback(genuine)).toBe(200);
  await waitForSentCount(1);
  await foyer.runCliJson(`identity erase qq:${ANA} --confirm`);
  expect(await postCallback(genuine)).toBe(200);
  await waitForSentCount(1);
  expect(await listUserIds()).toEqual([]);
  expect(foyer.model.requests).toHaveLength(1);
});

test('an image reaches the model', async () => {
  const { foyer, server, bot, waitForSentCount } = await startFoyer();
  const png = SMALL_PNG;
  bot.say(ANA, '', { attachments: [{ content_type: 'image/png', url: server.url + server.files.add(png) }] });
  await waitForSentCount(1);
  expect(foyer.model.requests[0].raw).toContain(`data:image/png;base64,${png.toString('base64')}`);
});
