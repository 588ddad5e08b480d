import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { advanceClockUntil, getDeliveredTexts, getReservedTotal } from '../../agent-helpers.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  findTablesContaining,
  GUEST,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

/** A call then reserves 300 tokens of output and about 270 of input. */
const BASE_CONFIG = {
  system_prompt: 'Hi.',
  agent: { max_output_tokens: 300, history_messages: 0 },
  security: { tool_policy: { default: 'deny' } },
};
const respondWithUsage = (inputTokens, outputTokens) => () => ({ text: 'ok', usage: { inputTokens, outputTokens } });
const createUserIds = (count) => Array.from({ length: count }, (_, i) => `telegram:${1000 + i}`);
const getSpentTokens = async (foyer) =>
  (await foyer.runCliJson('usage')).reduce((sum, line) => sum + line.input_tokens + line.output_tokens, 0);

test('further calls are rejected while calls in flight reserve the whole budget', async () => {
  const clock = new ManualClock();
  const foyer = await startHarness({
    clock,
    config: { ...BASE_CONFIG, agent: { max_output_tokens: 130 }, budget: { daily_tokens: 1000 } },
  });
  foyer.model.respond = respondWithUsage(10, 90);
  foyer.model.hold();
  await Promise.all(createUserIds(10).map((user) => foyer.send(user, 'hi')));
  const { delivered } = foyer.account();
  await advanceClockUntil(clock, () => delivered.length === 8);
  expect(delivered.filter(({ text }) => text.includes('set aside'))).toHaveLength(8);
  foyer.model.release();
  await foyer.idle();
  expect(foyer.model.requests).toHaveLength(2);
  expect(await getSpentTokens(foyer)).toBe(200);
  expect(getReservedTotal(inspectDatabase(foyer))).toBe(0);
});

test('200 concurrent turns never overspend a nearly spent budget', async () => {
  const foyer = await startHarness({ config: { ...BASE_CONFIG, budget: { daily_tokens: 5000 } } });
  foyer.model.respond = respondWithUsage(15, 300);
  await Promise.all(createUserIds(200).map((user) => foyer.send(user, 'hi')));
  await foyer.idle();
  const answeredCount = foyer.account().delivered.filter(({ text }) => text === 'ok').length;
  expect(foyer.account().delivered).toHaveLength(200);
  expect(answeredCount).toBe(15);
  expect(foyer.model.requests).toHaveLength(answeredCount);
  expect(await getSpentTokens(foyer)).toBe(answeredCount * 315);
  expect(getReservedTotal(inspectDatabase(foyer))).toBe(0);
});

test('each step of a tool loop makes its own reservation', async () => {
  const foyer = await startHarness({ config: { ...BASE_CONFIG, budget: { daily_tokens: 2000 } } });
  foyer.model.respond = () => ({
    toolCalls: [{ name: 'current_time' }],
    usage: { inputTokens: 10, outputTokens: 290 },
  });
  expect(await foyer.say(MEMBER, 'loop')).toContain('budget for today');
  expect(foyer.model.requests.length).toBeGreaterThan(1);
  expect(await getSpentTokens(foyer)).toBe(foyer.model.requests.length * 300);
  expect(await getSpentTokens(foyer)).toBeLessThanOrEqual(2000);
});

test("a user's daily limit blocks only that user until the next day, even after erasure", async () => {
  const clock = new ManualClock(Date.parse('2027-01-15T23:00:00Z'));
  const foyer = await startHarness({ clock, config: { ...BASE_CONFIG, budget: { user_daily_tokens: 600 } } });
  foyer.model.respond = respondWithUsage(20, 280);
  expect(await foyer.say(MEMBER, 'one')).toBe('ok');
  expect(await foyer.say(MEMBER, 'two')).toContain('your allowance');
  expect(await foyer.say(MEMBER, '/usage')).toContain('300 / 600 tokens');
  expect(await foyer.say(GUEST, 'one')).toBe('ok');

  await sendAndConfirm(foyer, MEMBER, '/erase');
  expect(findTablesContaining(inspectDatabase(foyer), MEMBER)).toEqual([]);
  expect((await foyer.runCliJson('usage --by user')).map((line) => line.user_id)).toEqual([
    expect.stringMatching(/^erased:/),
    GUEST,
  ]);
  expect(await foyer.say(MEMBER, 'three')).toContain('your allowance');
  clock.advance(3_600_000);
  expect(await foyer.say(MEMBER, 'four')).toBe('ok');
});

test("a workspace created from chat spends the default workspace's budget until it has its own", async () => {
  const foyer = await startHarness({
    config: { ...BASE_CONFIG, identity: { allow_workspace_creation: true }, budget: { user_daily_tokens: 600 } },
  });
  foyer.model.respond = respondWithUsage(20, 280);
  await foyer.say(MEMBER, 'one');
  await foyer.say(MEMBER, '/workspace create mine');
  await foyer.say(MEMBER, '/workspace switch mine');
  expect(await foyer.say(MEMBER, 'two')).toContain('your allowance');
  await foyer.runCliJson('workspace config mine --set budget.daily_tokens=9000');
  expect(await foyer.say(MEMBER, 'three')).toBe('ok');
  expect(await foyer.runCliJson('usage')).toMatchObject([
    { workspace_id: 'default', calls: 1 },
    { workspace_id: 'mine', calls: 1 },
  ]);
});

test("a workspace's Admins are warned once, at 80%", async () => {
  const foyer = await startTwoTenantFixture({ config: { ...BASE_CONFIG, budget: { daily_tokens: 3000 } } });
  foyer.model.respond = respondWithUsage(20, 280);
  const listWarnings = (user) =>
    getDeliveredTexts(foyer, user).filter((text) => text.includes('% of its daily budget'));
  for (let i = 0; i < 7; i++) await foyer.say(MEMBER, 'hi');
  expect(listWarnings(ADMIN)).toEqual([]);
  for (let i = 0; i < 3; i++) await foyer.say(MEMBER, 'hi');
  for (const user of [OWNER, ADMIN]) expect(listWarnings(user), user).toHaveLength(1);
  for (const user of [MEMBER, OTHER_TENANT_OWNER]) expect(listWarnings(user), user).toEqual([]);
  expect(listWarnings(ADMIN)[0]).toContain('acme has used 80%');
  expect(await foyer.say(OTHER_TENANT_OWNER, 'hi')).toContain('ok');
});

test('a cost budget rejects a model until it has a configured price', async () => {
  const foyer = await startHarness({ config: { ...BASE_CONFIG, budget: { monthly_usd: 0.01 } } });
  foyer.model.respond = respondWithUsage(20, 280);
  expect(await foyer.say(MEMBER, 'hi')).toContain('no known price');
  expect(foyer.model.requests).toEqual([]);
  await foyer.reload({ prices: { 'local/m1': { input: 10, output: 20 } } });
  expect(await foyer.say(MEMBER, 'hi')).toBe('ok');
  expect(await foyer.say(MEMBER, 'hi')).toContain('budget for this month');
  expect(await foyer.runCliJson('usage')).toMatchObject([{ cost_usd: 0.0058, unpriced_calls: 0 }]);
});

test('usage is priced from the catalogue, and is null for an unlisted model', async () => {
  const foyer = await startTwoTenantFixture({ config: { workspaces: { default: { default_model: 'gpt-4o' } } } });
  foyer.model.respond = () => ({ text: 'ok', usage: { inputTokens: 1000, cacheReadTokens: 400, outputTokens: 100 } });
  await foyer.say('telegram:501', 'hi');
  await foyer.say(MEMBER, 'hi');
  expect(await foyer.runCliJson('usage --by model')).toMatchObject([
    { workspace_id: 'acme', model: 'local/m1', cost_usd: null, unpriced_calls: 1 },
    // 600 at $2.50, 400 at $1.25 and 100 at $10 a million.
    { workspace_id: 'default', model: 'local/gpt-4o', cached_tokens: 400, cost_usd: 0.003 },
  ]);
});

test('a call that the provider rejects costs nothing', async () => {
  const foyer = await startHarness({ config: BASE_CONFIG });
  foyer.model.queue({ error: { status: 400 } });
  await foyer.say(MEMBER, 'refused');
  expect(await foyer.runCliJson('usage')).toEqual([]);
});

test('a call without reported usage and a stopped call are recorded as estimates', async () => {
  const foyer = await startHarness({ config: BASE_CONFIG });
  foyer.model.queue({ text: 'x'.repeat(400), usage: null }, { hang: true });
  await foyer.say(MEMBER, 'no figures');
  await foyer.send(MEMBER, 'slow');
  await expect.poll(() => foyer.model.requests.length).toBe(2);
  await foyer.say(MEMBER, '/stop');
  const [line] = await foyer.runCliJson('usage');
  expect(line).toMatchObject({ calls: 2, estimated_calls: 2, output_tokens: 101 });
  expect(line.input_tokens).toBeGreaterThan(0);
  expect(getReservedTotal(inspectDatabase(foyer))).toBe(0);
});

test("a deleted workspace's usage stays in the operator's reports only", async () => {
  const clock = new ManualClock(Date.parse('2027-01-31T23:59:00Z'));
  const foyer = await startTwoTenantFixture({
    clock,
    config: { ...BASE_CONFIG, prices: { m1: { input: 0.001, output: 0.002 } } },
  });
  foyer.model.respond = respondWithUsage(20, 40);
  await foyer.say(MEMBER, 'january');
  await foyer.runCliJson('secret set acme LOCAL_API_KEY', 'acmes-own-key');
  await foyer.say(MEMBER, 'january, own key');
  clock.advance(120_000);
  await foyer.say(MEMBER, 'february');
  await foyer.runCliJson('workspace delete acme --confirm');
  await foyer.runCliJson('workspace create acme');
  expect((await foyer.runCli('usage --workspace acme --by user --month 2027-01 --csv')).stdout).toBe(
    'workspace_id,user_id,calls,input_tokens,output_tokens,cached_tokens,cost_usd,own_key_cost_usd,estimated_calls,unpriced_calls,deleted\n' +
      `acme,${MEMBER},2,40,80,0,0.0000002,0.0000001,0,0,true\n`,
  );
  expect((await foyer.runCliJson('usage --by day')).map(({ day, calls }) => [day, calls])).toEqual([
    ['2027-01-31', 2],
    ['2027-02-01', 1],
  ]);
  await foyer.runCliJson(`identity assign ${ADMIN} --workspace acme --role admin`);
  expect(await foyer.say(ADMIN, '/usage all')).not.toContain(MEMBER);
});

test('a call cut off by a shutdown keeps its whole reservation, since the provider may have finished it', async () => {
  const foyer = await startHarness({ config: { agent: { max_output_tokens: 5000 }, limits: { drain_seconds: 0 } } });
  foyer.model.hold();
  await foyer.send(MEMBER, 'go');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await foyer.pause();
  foyer.model.release();
  const { tokens, held_tokens } = inspectDatabase(foyer).prepare('select tokens, held_tokens from spend').get();
  expect(tokens).toBeGreaterThan(5000);
  expect(held_tokens).toBe(0);
});

test('stopped calls keep their reservations, so repeating /stop cannot exceed the budget', async () => {
  const foyer = await startHarness({
    config: { ...BASE_CONFIG, agent: { max_output_tokens: 4096 }, budget: { daily_tokens: 10_000 } },
  });
  foyer.model.respond = () => ({ reasoning: 'hmm '.repeat(4000), hang: 1 });
  for (let callCount = 1; callCount <= 2; callCount++) {
    await foyer.send(MEMBER, 'think');
    await expect.poll(() => foyer.model.requests.length).toBe(callCount);
    await foyer.say(MEMBER, '/stop');
  }
  expect(await foyer.say(MEMBER, 'think')).toContain('budget for today');
});

test('a call without reported usage keeps its reservation in a cost budget', async () => {
  const prices = { m1: { input: 10, output: 20 } };
  const foyer = await startHarness({ config: { ...BASE_CONFIG, prices, budget: { monthly_usd: 0.01 } } });
  foyer.model.respond = () => ({ text: 'ok', usage: null });
  expect(await foyer.say(MEMBER, 'hi')).toBe('ok');
  expect(await foyer.say(MEMBER, 'hi')).toContain('budget for this month');
  expect((await foyer.runCliJson('usage'))[0].cost_usd, 'the report shows the estimate').toBeLessThan(0.001);
});
