import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { advanceClockUntil, getLastRequest, isSummaryRequest, sendWithToolCalls } from '../../agent-helpers.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  findTablesContaining,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const ANA = 'telegram:501';
const UNAVAILABLE_RESPONSE = { error: { status: 503, headers: { 'retry-after': '0' } } };

test('a history window of any size contains only complete turns and the current message', async () => {
  const foyer = await startHarness({ config: { agent: { summarize: false } } });
  await sendWithToolCalls(foyer, ANA, [
    ['current_time', {}],
    ['memory_recall', { query: 'x' }],
  ]);
  const roleSequences = [];
  for (let size = 0; size <= 8; size++) {
    await foyer.runCliJson(`workspace config default --set agent.history_messages=${size}`);
    foyer.model.queue({ error: { status: 400 } });
    await foyer.say(ANA, `window ${size}`);
    // The server checks the pairing before it looks at its queue.
    expect(getLastRequest(foyer).lastUserText).toBe(`window ${size}`);
    roleSequences.push(
      getLastRequest(foyer)
        .messages.map(({ role }) => role[0])
        .join(''),
    );
  }
  expect(roleSequences).toEqual([...Array(5).fill('u'), ...Array(4).fill('uattau')]);
});

test('a large tool result is truncated, and truncated further after a context overflow', async () => {
  const foyer = await startHarness({ config: { agent: { summarize: false }, limits: { tool_result_bytes: 30_000 } } });
  for (let i = 0; i < 10; i++) await foyer.say(ANA, `/remember big ${i} ${'lorem '.repeat(650)}`);
  foyer.model.maxBodyBytes = 26_000;
  expect(await sendWithToolCalls(foyer, ANA, [['memory_recall', { query: 'big' }]])).toBe('You said: go');
  const sentResults = foyer.model.requests.slice(1).map(({ messages }) => messages.at(-1).content);
  expect(sentResults.map((result) => Buffer.byteLength(result))).toEqual([30_000, 8192]);
  expect(sentResults[0]).toMatch(/\[clipped: \d+ bytes in all\]$/);
});

test('a message that overflows the context fails after two retries without affecting the next one', async () => {
  const foyer = await startHarness({ config: { agent: { summarize: false } } });
  await foyer.say(ANA, 'first');
  foyer.model.maxBodyBytes = 26_000;
  const previousRequestCount = foyer.model.requests.length;
  expect(await foyer.say(ANA, 'x'.repeat(30_000))).toContain('more than the model can take');
  expect(foyer.model.requests.length - previousRequestCount).toBe(3);
  expect(await foyer.say(ANA, 'hi')).toBe('You said: hi');
});

test('after an overflow the session is summarised, so that later turns fit the first time', async () => {
  const foyer = await startHarness();
  foyer.model.respond = () => 'ok';
  await foyer.say(ANA, 'a'.repeat(30_000));
  foyer.model.maxBodyBytes = 20_000;
  expect(await foyer.say(ANA, 'hi')).toBe('ok');
  const previousRequestCount = foyer.model.requests.length;
  await foyer.say(ANA, 'again');
  expect(foyer.model.requests.length - previousRequestCount).toBe(1);
});

test.each([
  ['<think>plan</think>Hi', 'Hi'],
  ['plan</think>Hi', 'Hi'],
  ['<think>plan', expect.stringContaining('no answer')],
  ['Write a <think> tag first', 'Write a <think> tag first'],
])('the reply %j is delivered and stored without its reasoning', async (text, expected) => {
  const foyer = await startHarness();
  foyer.model.respond = () => ({ text, chunks: 7 });
  expect(await foyer.say(ANA, 'hello')).toEqual(expected);
  expect(findTablesContaining(inspectDatabase(foyer), 'plan')).toEqual([]);
});

async function startWithSummarizedSession() {
  const foyer = await startHarness({ config: { agent: { history_messages: 8 } } });
  foyer.model.respond = (request) => (isSummaryRequest(request) ? `DIGEST of ${request.raw.match(/fact\d/g)}` : 'ok');
  for (let i = 1; i <= 6; i++) await foyer.say(ANA, `fact${i}`);
  return foyer;
}

test('a long session is summarised in complete turns', async () => {
  const foyer = await startWithSummarizedSession();
  expect(foyer.model.requests.filter(isSummaryRequest)).toHaveLength(1);
  expect(getLastRequest(foyer).system).toContain('DIGEST of fact1,fact2,fact3');
  expect(getLastRequest(foyer).messages.map(({ content }) => content)).toEqual(['fact4', 'ok', 'fact5', 'ok', 'fact6']);
  expect(await foyer.runCliJson('usage')).toMatchObject([{ calls: 7 }]);
});

test('a summary reaches neither another user nor a new session', async () => {
  const foyer = await startWithSummarizedSession();
  expect(getLastRequest(foyer).system).toContain('DIGEST');
  await foyer.say('telegram:502', 'hello');
  await foyer.say(ANA, '/new');
  await foyer.say(ANA, 'hello');
  expect(foyer.model.requests.slice(-2).filter(({ raw }) => raw.includes('DIGEST'))).toEqual([]);
});

test("erasing a user deletes a group's summary that may quote them", async () => {
  const foyer = await startHarness({ config: { agent: { history_messages: 2 } } });
  foyer.model.respond = (request) => (isSummaryRequest(request) ? request.lastUserText : 'ok');
  await foyer.say(ANA, 'I am at MAPLE street', { group: 'telegram:-1' });
  await foyer.say('telegram:502', 'noted', { group: 'telegram:-1' });
  const db = inspectDatabase(foyer);
  expect(findTablesContaining(db, 'MAPLE')).toContain('sessions');
  await foyer.runCliJson(`identity erase ${ANA} --confirm`);
  expect(findTablesContaining(db, 'MAPLE')).toEqual([]);
});

test('after three failed attempts the fallback model answers and is charged', async () => {
  const fallbackServer = await registerCleanup(ModelServer.start());
  const providers = { spare: { type: 'anthropic', api_url: fallbackServer.url, api_key: 'spare-key' } };
  const foyer = await startHarness({ config: { providers, fallback: ['spare/m2'] } });
  foyer.model.queue(UNAVAILABLE_RESPONSE, UNAVAILABLE_RESPONSE);
  expect(await foyer.say(ANA, 'third time')).toBe('You said: third time');
  expect(fallbackServer.requests).toEqual([]);

  foyer.model.respond = () => UNAVAILABLE_RESPONSE;
  fallbackServer.queue({ toolCalls: [{ name: 'current_time' }] });
  expect(await foyer.say(ANA, 'fall back')).toBe('You said: fall back');
  expect(foyer.model.requests).toHaveLength(6);
  expect(fallbackServer.requests).toHaveLength(2);
  expect(await foyer.runCliJson('usage --by model')).toMatchObject([
    { model: 'local/m1', calls: 1 },
    { model: 'spare/m2', calls: 2 },
  ]);
});

test("a user's model overrides the workspace's model while the provider allows it", async () => {
  const foyer = await startTwoTenantFixture({ config: { providers: { local: { models: ['m1', 'm2', 'm3'] } } } });
  const getUsedModel = async (user) => (await foyer.say(user, 'hi')) && getLastRequest(foyer).model;
  await foyer.say(OWNER, '/config default_model m2');
  expect(await foyer.say(MEMBER, '/set model gpt-4o')).toContain('m1, m2, m3');
  await foyer.say(MEMBER, '/set model m3');
  expect(await getUsedModel(MEMBER)).toBe('m3');
  expect(await getUsedModel(ADMIN)).toBe('m2');
  expect(await getUsedModel(OTHER_TENANT_OWNER)).toBe('m1');
  await foyer.reload({ providers: { local: { models: ['m1', 'm2'] } } });
  expect(await getUsedModel(MEMBER)).toBe('m2');
});

test('a turn that reaches max_steps ends and is not stored', async () => {
  const foyer = await startHarness({ config: { agent: { max_steps: 3 } } });
  foyer.model.queue(...Array(3).fill({ toolCalls: [{ name: 'current_time' }] }));
  expect(await foyer.say(ANA, 'loop')).toContain('more steps');
  await foyer.say(ANA, 'hi');
  expect(foyer.model.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 1]);
});

test('tools are omitted after the model has rejected them once', async () => {
  const foyer = await startHarness();
  const toolsUnsupported = { error: { status: 400, body: { error: { message: 'm1 does not support tools' } } } };
  foyer.model.respond = ({ toolNames }) => (toolNames.length > 0 ? toolsUnsupported : 'ok');
  expect(await foyer.say(ANA, 'one')).toBe('ok');
  expect(await foyer.say(ANA, 'two')).toBe('ok');
  expect(foyer.model.requests).toHaveLength(3);
});

test('a reply that reaches the output limit gets a warning', async () => {
  const foyer = await startHarness();
  foyer.model.queue({ text: 'Once upon', finish: 'length' });
  expect(await foyer.say(ANA, 'story')).toMatch(/^Once upon\n.*length limit/);
});

test('a turn that exceeds turn_seconds ends with a notice', async () => {
  const clock = new ManualClock();
  const foyer = await startHarness({ clock, config: { limits: { turn_seconds: 5 } } });
  foyer.model.queue({ hang: true });
  await foyer.send(ANA, 'slow');
  await advanceClockUntil(clock, () => foyer.account().delivered.length > 0, 500);
  expect(foyer.account().delivered[0].text).toContain('too long');
});
