import { expect, test } from 'vitest';
import { callTool, getLastRequest, getToolResults, listAuditEntries, sendWithToolCalls } from '../../agent-helpers.ts';
import {
  ADMIN,
  assignRole,
  GROUP,
  GUEST,
  MEMBER,
  OTHER_TENANT_OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const startWithPolicy = (tool_policy) => startTwoTenantFixture({ config: { security: { tool_policy } } });
const listOfferedTools = async (foyer, user, messageOptions?) => {
  await foyer.say(user, 'hello', messageOptions);
  return getLastRequest(foyer).toolNames;
};

test('the model is offered only the permitted tools', async () => {
  const foyer = await startWithPolicy({ tools: { memory_store: 'deny' } });
  expect(await listOfferedTools(foyer, MEMBER)).toEqual([
    'memory_recall',
    'memory_forget',
    'reminder_set',
    'reminder_cancel',
    'current_time',
    'http_fetch',
  ]);
});

test('a call to a denied or unknown tool is refused and audited', async () => {
  const foyer = await startWithPolicy({ tools: { memory_store: 'deny' } });
  await sendWithToolCalls(foyer, MEMBER, [
    ['memory_store', { key: 'k', value: 'v' }],
    ['my_SECRET_plan', {}],
    ['current_time', {}],
  ]);
  expect(getToolResults(foyer)).toEqual([
    expect.stringContaining('Refused'),
    expect.stringContaining('Refused'),
    expect.stringContaining('UTC'),
  ]);
  expect(await listAuditEntries(foyer, 'tool.call')).toMatchObject([
    { actor: MEMBER, target: 'memory_store', outcome: 'refused' },
    { target: 'unknown', outcome: 'refused' },
    { target: 'current_time', outcome: 'ok' },
  ]);
  expect(await foyer.say(MEMBER, '/why')).toContain('tool policy');
});

test('rules match by role, channel and audience', async () => {
  const foyer = await startWithPolicy({
    default: 'deny',
    rules: [
      { tools: ['current_time'], roles: ['guest'], policy: 'allow' },
      { tools: ['memory_recall'], audience: 'direct', policy: 'allow' },
      { tools: ['reminder_set'], channels: ['discord'], policy: 'allow' },
      { tools: ['http_fetch'], roles: ['admin'], channels: ['telegram'], policy: 'allow' },
    ],
  });
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  expect(await listOfferedTools(foyer, GUEST)).toEqual(['current_time']);
  expect(await listOfferedTools(foyer, MEMBER)).toEqual(['memory_recall']);
  expect(await listOfferedTools(foyer, ADMIN, { group: GROUP })).toEqual(['http_fetch']);
});

test("an Admin's override applies to one workspace and cannot loosen a configured policy", async () => {
  const foyer = await startWithPolicy({ tools: { reminder_set: 'supervised' } });
  expect(await foyer.say(ADMIN, '/tools reminder_set allow')).toContain('never loosen');
  expect(await foyer.say(ADMIN, '/tools http_fech deny')).toContain('http_fetch');
  await foyer.say(ADMIN, '/tools reminder_set deny');
  await foyer.say(ADMIN, '/tools http_fetch allow');
  expect(await foyer.say(ADMIN, '/tools')).toMatch(/reminder_set: deny[^$]*http_fetch: allow/);
  expect(await foyer.say(OTHER_TENANT_OWNER, '/tools')).toMatch(/reminder_set: supervised[^$]*http_fetch: supervised/);
  await foyer.reload({ security: { tool_policy: { tools: { http_fetch: 'deny' } } } });
  expect(await listOfferedTools(foyer, MEMBER)).not.toContain('http_fetch');
});

test('a supervised default exempts current_time', async () => {
  const foyer = await startWithPolicy({ default: 'supervised' });
  await foyer.say(MEMBER, '/set timezone Asia/Seoul');
  expect(await callTool(foyer, MEMBER, 'current_time', '')).toContain('Asia/Seoul');
});

test('a tool call is refused if the caller was demoted during the model call', async () => {
  const foyer = await startTwoTenantFixture();
  foyer.model.hold();
  const toolResult = callTool(foyer, MEMBER, 'memory_store', { key: 'k', value: 'v' });
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await assignRole(foyer, MEMBER, 'acme', 'guest');
  foyer.model.release();
  expect(await toolResult).toContain('Refused');
});

test('invalid arguments are returned to the model as an error', async () => {
  const foyer = await startTwoTenantFixture();
  await sendWithToolCalls(foyer, MEMBER, [
    ['memory_store', '{"key":'],
    ['memory_store', { key: 'k' }],
  ]);
  expect(getToolResults(foyer)).toEqual([
    'Invalid arguments: they are not JSON',
    'Invalid arguments: value: is required',
  ]);
});
