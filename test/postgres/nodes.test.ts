import { expect, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { createModelConfig, mergeToml } from '../../testing/temp-deployment.ts';
import { advanceClockUntil } from '../agent-helpers.ts';
import { createTempDeployment, startHarness } from '../helpers/fixtures.ts';
import { startTelegramFixture } from '../helpers/telegram-deployment.ts';
import { assignRole, inspectDatabase } from '../helpers/two-tenants.ts';
import { buildStoreConfig } from './databases.ts';
import { startTcpProxy } from './tcp-proxy.ts';

const env = { FOYER_MASTER_KEY: 'ab'.repeat(32) };
const webhook = { channels: { telegram: { webhook_url: 'http://127.0.0.1/channels/telegram' } } };

/** Two nodes in this process, on one database, model and bot. */
async function startTwoNodes(changes = {}, { clock, base = webhook } = {}) {
  const { bot, config: telegramConfig } = await startTelegramFixture();
  const config = mergeToml(mergeToml(telegramConfig, base), changes);
  const one = await startHarness({ config, env, clock });
  const two = await startHarness({
    config: { ...config, ...createModelConfig(one.model), ...buildStoreConfig(one.deployment.postgres) },
    env,
    clock,
  });
  const nodes = [one, two];
  await expect.poll(() => one.server.runtime.getHealth().telegram.state).toBe('healthy');
  if (base === webhook) await expect.poll(() => two.server.runtime.getHealth().telegram.state).toBe('healthy');
  /** Posts the newest update to each of these nodes at once. */
  async function postUpdate(...targets) {
    const body = JSON.stringify(bot.updates.pending.pop());
    const headers = { 'x-telegram-bot-api-secret-token': bot.updates.webhook.secret };
    const buildRequest = () => new Request(bot.updates.webhook.url, { method: 'POST', headers, body });
    const responses = await Promise.all(
      targets.map(({ server }) => server.runtime.findAdapter('telegram').webhook(buildRequest())),
    );
    expect(responses.map(({ status }) => status)).toEqual(targets.map(() => 200));
  }
  const sendMessage = (node, ...sayArguments) => bot.say(...sayArguments) && postUpdate(node);
  const db = inspectDatabase(one);
  const countQueuedRows = () => db.prepare('select count(*) + (select count(*) from outbox) from inbox').pluck().get();
  const waitForEmptyQueues = () => expect.poll(countQueuedRows, { interval: 50 }).toBe(0);
  return { one, two, nodes, bot, model: one.model, db, postUpdate, sendMessage, waitForEmptyQueues };
}

test('a chat whose messages reach either node, or both, is answered once and in order', async () => {
  const { nodes, bot, model, postUpdate, waitForEmptyQueues } = await startTwoNodes();
  const texts = Array.from({ length: 9 }, (_, index) => `m${index}`);
  for (const [index, text] of texts.entries()) {
    bot.say(501, text);
    await postUpdate(...(index % 3 === 2 ? nodes : [nodes[index % 3]]));
  }
  await waitForEmptyQueues();
  expect(bot.textsIn(501)).toEqual(texts.map((text) => `You said: ${text}`));
  expect(model.requests.at(-1).messages).toHaveLength(17);
});

test("an album's items that reach both nodes at once make one turn", async () => {
  const { nodes, model, sendMessage, waitForEmptyQueues } = await startTwoNodes();
  await sendMessage(nodes[0], 501, '/whoami');
  const fields = { media_group_id: 'album' };
  await Promise.all([0, 1, 2, 3, 4, 5].map((index) => sendMessage(nodes[index % 2], 501, `item${index}`, { fields })));
  await waitForEmptyQueues();
  expect(model.requests.map(({ lastUserText }) => lastUserText.match(/item\d/g).length)).toEqual([6]);
});

test('one node polls, and hands the account over when it stops', async () => {
  const { one, two, bot } = await startTwoNodes({}, { base: {} });
  expect(two.server.runtime.getHealth().telegram.state).toBe('standby');
  await one.pause();
  bot.say(501, 'hello');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: hello']);
  expect(bot.updates.conflicts).toBe(0);
});

test('a budget and a message limit count the usage of both nodes', async () => {
  const { nodes, bot, model, sendMessage, waitForEmptyQueues } = await startTwoNodes({
    system_prompt: 'Hi.',
    agent: { max_output_tokens: 300, history_messages: 0 },
    security: { tool_policy: { default: 'deny' } },
    budget: { daily_tokens: 2300 },
    limits: { messages_per_minute: 3 },
  });
  model.respond = () => ({ text: 'ok', usage: { inputTokens: 15, outputTokens: 300 } });
  await Promise.all(Array.from({ length: 30 }, (_, index) => sendMessage(nodes[index % 2], 1000 + index, 'hi')));
  await Promise.all(Array.from({ length: 8 }, (_, index) => sendMessage(nodes[index % 2], 501, '/whoami')));
  await waitForEmptyQueues();
  // A call spends 315 tokens and reserves about 570, so the seventh does not fit.
  expect(model.requests).toHaveLength(6);
  expect(
    bot
      .textsIn(501)
      .map((text) => text.includes('Role:'))
      .sort(),
  ).toEqual([false, true, true, true]);
});

test('an approval that is pressed on both nodes runs its call once', async () => {
  const { one, two, nodes, bot, model, postUpdate, sendMessage, waitForEmptyQueues } = await startTwoNodes();
  await assignRole(one, 'telegram:900', 'default', 'owner');
  await sendMessage(two, 900, '/whoami');
  model.queue({ toolCalls: [{ name: 'http_fetch', arguments: { url: 'ftp://files.example/' } }] });
  await sendMessage(one, 501, 'go');
  await expect.poll(() => bot.messagesIn(900).at(-1)?.buttons.length).toBeGreaterThan(0);
  const request = bot.messagesIn(900).at(-1);
  await Promise.all(nodes.map((node) => bot.press(900, request, request.buttons[0].label) && postUpdate(node)));
  await waitForEmptyQueues();
  expect(bot.textsIn(501).at(-1)).toBe('You said: go');
  expect(await one.runCliJson('audit --action tool.call')).toContainEqual(expect.objectContaining({ outcome: 'ok' }));
  expect(model.requests).toHaveLength(2);
  expect((await one.runCliJson('audit --action approval.decide')).map(({ outcome }) => outcome).sort()).toEqual([
    'ok',
    'refused',
  ]);
});

test('a reminder that both nodes find due fires once', async () => {
  const clock = new ManualClock();
  const { one, bot, model, db, sendMessage, waitForEmptyQueues } = await startTwoNodes({}, { clock });
  model.queue({ toolCalls: [{ name: 'reminder_set', arguments: { text: 'FERN', in_minutes: 60 } }] });
  await sendMessage(one, 501, 'remind me');
  await waitForEmptyQueues();
  db.exec('update reminders set due_at = 0, not_before = 0');
  clock.advance(2000);
  await advanceClockUntil(clock, () => bot.textsIn(501).length > 1, 10);
  await waitForEmptyQueues();
  expect(bot.textsIn(501)).toEqual(['You said: remind me', expect.stringContaining('FERN')]);
  expect(await one.runCliJson('audit --action reminder.fire')).toHaveLength(1);
});

test('/stop on one node ends the call that the other is making', async () => {
  const { one, two, bot, model, sendMessage } = await startTwoNodes();
  model.queue({ hang: true });
  await sendMessage(one, 501, 'go');
  await expect.poll(() => model.requests.length).toBe(1);
  await sendMessage(two, 501, '/stop');
  await Promise.all([one.idle(), two.idle()]);
  expect(bot.textsIn(501)).toEqual([expect.stringContaining('Stopped')]);
});

test('a removal on one node rejects a message that is already queued on the other', async () => {
  const { one, two, bot, model, sendMessage, waitForEmptyQueues } = await startTwoNodes();
  await assignRole(one, 'telegram:900', 'default', 'owner');
  model.hold();
  await sendMessage(one, 501, 'first');
  await sendMessage(one, 501, 'second');
  await expect.poll(() => model.requests.length).toBe(1);
  await sendMessage(two, 900, '/remove telegram:501');
  await two.idle();
  model.release();
  await waitForEmptyQueues();
  expect(model.requests).toHaveLength(1);
  expect(bot.textsIn(501).at(-1)).toContain('You were removed');
});

test("a dead node's call keeps its whole reservation in the budget, and is billed as an estimate", async () => {
  const clock = new ManualClock();
  const { one, model, db, sendMessage } = await startTwoNodes({ agent: { max_output_tokens: 5000 } }, { clock });
  model.hold();
  await sendMessage(one, 501, 'go');
  await expect.poll(() => model.requests.length).toBe(1);
  db.exec("update reservations set node_id = 'dead'");
  clock.advance(2000);
  await expect
    .poll(() => db.prepare('select estimated, output_tokens from usage').all())
    .toEqual([{ estimated: 1, output_tokens: 1 }]);
  const { tokens, held_tokens } = db.prepare('select * from spend').get();
  expect(tokens).toBeGreaterThan(5000);
  expect(held_tokens).toBe(0);
  model.release();
  await one.idle();
});

test.each([
  ['a reminder', 'insert into "reminders"'],
  ['the reply', 'insert into "history"'],
])('when the commit acknowledgement of %s is lost, it is stored exactly once', async (_what, statement) => {
  const deployment = createTempDeployment();
  const proxy = await startTcpProxy(deployment.postgres);
  const foyer = await startHarness({ config: buildStoreConfig(proxy.url) });
  const account = foyer.account();
  foyer.model.queue({ toolCalls: [{ name: 'reminder_set', arguments: { text: 'FERN', in_minutes: 60 } }] });
  proxy.dropCommitAcknowledgement(statement);
  await foyer.send('telegram:501', 'go');
  await expect.poll(() => account.delivered.map(({ text }) => text)).toEqual(['You said: go']);
  expect(foyer.server.services.store.engine.unknownCommitCount).toBe(1);
  const { reminders, history } = inspectDatabase({ deployment }).contents();
  expect(reminders).toHaveLength(1);
  expect(history).toHaveLength(1);
});

test('a node whose connections are all busy keeps its lease', async () => {
  const clock = new ManualClock();
  const foyer = await startHarness({ clock, config: { identity: { profiles: { connections: 2 } } } });
  const { store } = foyer.server.services;
  const resolvers = [];
  const reads = [1, 2].map(() => store.read(() => new Promise((resolve) => resolvers.push(resolve))));
  await expect.poll(() => resolvers.length).toBe(2);
  clock.advance(11_000);
  await expect.poll(() => foyer.server.runtime.isReady).toBe(true);
  expect(inspectDatabase(foyer).prepare('select expires_at from nodes').pluck().get()).toBeGreaterThan(clock.now());
  for (const resolve of resolvers) resolve();
  await Promise.all(reads);
});
