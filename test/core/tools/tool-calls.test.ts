import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { expect, onTestFinished, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { advanceClockUntil, callTool, getLastRequest, getReservedTotal, getToolResults } from '../../agent-helpers.ts';
import { createTempDeployment, startHarness } from '../../helpers/fixtures.ts';
import { createTelegramDeployment } from '../../helpers/telegram-deployment.ts';
import {
  ADMIN,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

function configureCountingServer(workspaces, env = {}) {
  const file = join(createTempDeployment().directory, 'calls');
  const server = { command: process.execPath, args: [join(import.meta.dirname, 'counting-server.js')], workspaces };
  return {
    config: {
      mcp: { crm: { ...server, env: { CALLS: file, ...env } } },
      security: { tool_policy: { default: 'allow' } },
    },
    readCalls: () => (existsSync(file) ? readFileSync(file, 'utf8').trim().split(/ *\n/) : []),
  };
}

test('turns resume after SIGKILL without repeating a tool call or leaking a reservation', async () => {
  const { config, readCalls } = configureCountingServer(['default']);
  const { at, bot, model, start, runCliJson } = await createTelegramDeployment(config);
  model.queue({ toolCalls: [{ name: 'crm__quick' }, { name: 'crm__slow' }] }, { hang: true });
  const first = await start();
  const db = inspectDatabase({ deployment: at });
  bot.say(501, 'use both');
  await expect.poll(() => db.prepare('select journal from inbox').pluck().get()).toContain('done by');
  await expect.poll(readCalls).toHaveLength(2);
  bot.say(502, 'in the model');
  await expect.poll(() => model.requests.length).toBe(2);
  await first.sendSignal('SIGKILL');

  await start();
  await expect
    .poll(() => [...bot.textsIn(501), ...bot.textsIn(502)])
    .toEqual(['You said: use both', 'You said: in the model']);
  expect(readCalls()).toEqual(['quick', 'slow']);
  const resumed = model.requests.findLast(({ lastUserText }) => lastUserText === 'use both');
  expect(resumed.messages.slice(2).map(({ content }) => content)).toEqual([
    expect.stringContaining('done by'),
    expect.stringContaining('interrupted'),
  ]);
  expect(getReservedTotal(db)).toBe(0);
  expect(await runCliJson('usage')).toMatchObject([{ calls: 4, estimated_calls: 1 }]);
});

test('an MCP server has a separate process, secret and policy in each of its workspaces', async () => {
  const { config, readCalls } = configureCountingServer(['acme', 'beta'], { CLIENT: '{{secret.CRM}}' });
  const foyer = await startTwoTenantFixture({ config });
  await foyer.runCliJson('secret set acme CRM', 'acmes-token');
  const acmeResult = await callTool(foyer, MEMBER, 'crm__quick', {});
  expect(await callTool(foyer, OTHER_TENANT_OWNER, 'crm__quick', {})).toContain('Refused');
  await foyer.runCliJson('secret set beta CRM', 'betas-token');
  expect(await callTool(foyer, OTHER_TENANT_OWNER, 'crm__quick', {})).not.toBe(acmeResult);
  expect(await callTool(foyer, 'telegram:501', 'crm__quick', {})).toContain('Refused');
  expect(readCalls()).toEqual(['quick acmes-token', 'quick betas-token']);
  expect(await foyer.say(ADMIN, '/tools crm__quick deny')).toContain('crm__quick: deny');
  expect(await callTool(foyer, MEMBER, 'crm__quick', {})).toContain('Refused');
});

test('a 300 KB result is truncated before it is stored', async () => {
  const foyer = await startHarness({ config: configureCountingServer(['default']).config });
  expect(Buffer.byteLength(await callTool(foyer, MEMBER, 'crm__huge', {}))).toBe(32_768);
  expect(inspectDatabase(foyer).prepare('select length(messages) from history').pluck().get()).toBeLessThan(34_000);
});

test('a call that exceeds tool_seconds fails without affecting a parallel call', async () => {
  const clock = new ManualClock();
  const { config, readCalls } = configureCountingServer(['default']);
  const foyer = await startHarness({ clock, config: { ...config, limits: { tool_seconds: 3 } } });
  foyer.model.queue({ toolCalls: [{ name: 'crm__slow' }, { name: 'current_time' }] });
  await foyer.send(MEMBER, 'go');
  await expect.poll(readCalls).toEqual(['slow']);
  await advanceClockUntil(clock, () => foyer.account().delivered.length > 0, 500);
  expect(getToolResults(foyer)).toEqual(['The tool took too long.', expect.stringContaining('UTC')]);
  expect(getLastRequest(foyer).toolNames).toContain('crm__slow');
});

test.each(['openai', 'anthropic'])('a tool turn on %s works against aimock', async (type) => {
  const mock = new LLMock({ host: '127.0.0.1', port: 0 });
  mock.on({ hasToolResult: true }, { content: 'Noted.' });
  mock.on(
    { userMessage: 'tea' },
    { toolCalls: [{ name: 'memory_store', arguments: '{"key":"drink","value":"tea"}' }] },
  );
  await mock.start();
  onTestFinished(() => mock.stop());
  const foyer = await startHarness({ config: { providers: { local: { type, api_url: `${mock.url}/v1` } } } });
  expect(await foyer.say(MEMBER, 'I like tea')).toBe('Noted.');
  expect(await foyer.say(MEMBER, '/memories')).toBe('drink: tea');
});
