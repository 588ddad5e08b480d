import { describe, expect, test } from 'vitest';
import { assertContext, defineTool, ToolError, z } from '../../../app/index.ts';
import { ManualClock, TestBot } from '../../../testing/index.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';

const startTestBot = (options) => registerCleanup(TestBot.start(options));
const createTool = (run, overrides = {}) =>
  defineTool({ name: 'own', description: 'Own', input: z.object({}), run, ...overrides });

/** Runs a turn that calls the tool, and returns the result that the model receives. */
async function callTool(bot, user, args = {}, sendOptions = {}) {
  bot.model.queue({ toolCalls: [{ name: 'own', arguments: args }] }, 'done');
  await user.say('go', sendOptions);
  return bot.model.requests.at(-1).messages.at(-1).content;
}

describe('a tool', () => {
  test("gets checked arguments and the caller's context, whatever the model claims", async () => {
    const input = z.object({ seats: z.int().min(1), plan: z.string().default('basic') });
    const run = (args, { context }) => ({ ...args, who: `${context.userId} ${context.role} ${context.workspaceId}` });
    const bot = await startTestBot({ tools: [createTool(run, { input })] });
    const ana = await bot.user('ana', { workspace: 'acme', role: 'admin' });
    const result = await callTool(bot, ana, { seats: 2, context: { workspaceId: 'globex' } });
    expect(JSON.parse(result)).toEqual({ seats: 2, plan: 'basic', who: 'x-test:ana admin acme' });
    expect(await callTool(bot, ana, { seats: 0 })).toMatch(/^Invalid arguments: seats/);
    const offered = bot.model.requests[0].body.tools.find((item) => item.function.name === 'own');
    expect(offered.function.parameters).toMatchObject({ type: 'object', required: ['seats'] });
  });

  test('cannot copy or change its context', async () => {
    const contexts = [];
    const bot = await startTestBot({ tools: [createTool((_args, scope) => String(contexts.push(scope.context)))] });
    await callTool(bot, await bot.user('ana'));
    const [context] = contexts;
    assertContext(context);
    for (const copy of [{ ...context }, structuredClone(context), Object.create(context), undefined])
      expect(() => assertContext(copy)).toThrow('identity context');
    expect(() => Object.assign(context, { role: 'owner' })).toThrow(TypeError);
  });

  test("can access only the caller's memories and their workspace's documents", async () => {
    const run = async ({ keep }, { memories, knowledge, now }) => {
      if (keep) await memories.store('note', keep, now);
      return [await memories.search('*'), await knowledge.search('prices')];
    };
    const bot = await startTestBot({ tools: [createTool(run, { input: z.object({ keep: z.string().optional() }) })] });
    const [ana, ben] = [await bot.user('ana', { workspace: 'acme' }), await bot.user('ben', { workspace: 'acme' })];
    await bot.manage('knowledge.add', { workspace: 'acme', name: 'p.md', text: 'prices DOCMARK' });
    expect(await callTool(bot, ana, { keep: 'MEMMARK' })).toMatch(/MEMMARK.*DOCMARK/);
    expect(await callTool(bot, ben)).toMatch(/^\[\[\],.*DOCMARK/);
    expect(await callTool(bot, ana, {}, { in: await bot.group('team', { workspace: 'acme' }) })).toMatch(
      /^\[\[\],.*DOCMARK/,
    );
    expect(await callTool(bot, await bot.user('ana', { workspace: 'globex' }))).toBe('[[],[]]');
  });

  test("reads its own workspace's secret, which the model and the log never see", async () => {
    const readTokens = [];
    const run = async ({ fail }, { secret }) => {
      const token = await secret('SHOP_TOKEN');
      readTokens.push(token);
      if (fail) throw new (fail === 'tool-error' ? ToolError : Error)(`bad ${token}`);
      return { token };
    };
    const bot = await startTestBot({ tools: [createTool(run, { input: z.object({ fail: z.string().optional() }) })] });
    const ana = await bot.user('ana', { workspace: 'acme' });
    await bot.manage('secret.set', { workspace: 'acme', name: 'SHOP_TOKEN', value: 'SECRET"MARK' });
    expect(await callTool(bot, ana)).toBe('{"token":"[redacted]"}');
    expect(await callTool(bot, ana, { fail: 'tool-error' })).toBe('bad [redacted]');
    expect(await callTool(bot, ana, { fail: 'other-error' })).toBe('The tool failed.');
    await callTool(bot, await bot.user('ben', { workspace: 'globex' }));
    expect(readTokens).toEqual([...Array(3).fill('SECRET"MARK'), undefined]);
    expect([...bot.model.requests.map(({ raw }) => raw), ...bot.logs].join()).not.toContain('MARK');
  });

  test('is refused for a Guest, and waits for an Admin when it is supervised', async () => {
    let runCount = 0;
    const bot = await startTestBot({ tools: [createTool(() => `run ${++runCount}`, { usualPolicy: 'supervised' })] });
    const admin = await bot.user('admin', { role: 'admin' });
    expect(await callTool(bot, await bot.user('guest', { role: 'guest' }))).toMatch(/^Refused/);
    const ana = await bot.user('ana');
    await callTool(bot, ana);
    expect(runCount).toBe(0);
    await admin.say(/\/approve \w+/.exec(admin.inbox.join())[0]);
    expect(runCount).toBe(1);
    expect(ana.inbox.at(-1)).toBe('done');
  });
});

describe('a command', () => {
  const createCommand = (run, overrides = {}) => ({
    name: 'own',
    description: 'Does it',
    permission: 'chat',
    run,
    ...overrides,
  });

  test('is listed for, and run by, those with its permission alone, and is audited', async () => {
    const receivedArgs = [];
    const run = (args, { context }) => `${args} by ${context.userId}, run ${receivedArgs.push(args)}`;
    const bot = await startTestBot({ commands: [createCommand(run, { permission: 'manage_users', usage: 'ID' })] });
    const [admin, ana] = [await bot.user('admin', { role: 'admin' }), await bot.user('ana')];
    expect(await admin.say('/help')).toMatch(/\/own ID.*Does it/);
    expect(await ana.say('/help')).not.toContain('/own');
    expect(await ana.say('/own 6')).toContain('Admin');
    expect(await admin.say('/own 7 8')).toBe('7 8 by x-test:admin, run 1');
    const { rows } = await bot.manage('audit.list', { workspace: 'default' });
    expect(rows.filter(({ action }) => action === '/own').map(({ outcome }) => outcome)).toEqual(['ok', 'refused']);
    expect(bot.model.requests).toEqual([]);
  });

  test('answers a group privately, unless it says otherwise', async () => {
    const bot = await startTestBot({
      commands: [
        createCommand(() => 'private reply'),
        createCommand(() => 'public reply', { name: 'open', private: false }),
      ],
    });
    const [ana, team] = [await bot.user('ana'), await bot.group('team')];
    expect(await ana.say('/own', { in: team })).not.toContain('private reply');
    expect(await ana.say('/open', { in: team })).toBe('public reply');
    expect(ana.inbox).toEqual(['private reply']);
  });

  test('can store a memory through its scope', async () => {
    const bot = await startTestBot({
      commands: [createCommand((args, { memories, now }) => memories.store('city', args, now))],
    });
    const ana = await bot.user('ana');
    await ana.say('/own Busan');
    expect(await ana.say('/memories')).toContain('Busan');
  });

  test('shows a ToolError, and logs only the class and location of any other error', async () => {
    const run = (args) => {
      if (args === 'number') return 42;
      throw args === 'tool-error' ? new ToolError('No such order') : new RangeError(`${args}\n    at MARK:1:1`);
    };
    const bot = await startTestBot({ commands: [createCommand(run)] });
    const ana = await bot.user('ana');
    expect(await ana.say('/own tool-error')).toBe('No such order');
    expect((await bot.manage('audit.list', { workspace: 'default' })).rows[0]).toMatchObject({
      action: '/own',
      outcome: 'failed',
    });
    await ana.say('/own MARK');
    await ana.say('/own number');
    expect(ana.inbox).toHaveLength(3);
    expect(bot.logs.join()).toMatch(/\/own threw RangeError at .*tools-and-commands.test.ts:\d+.*ResultIsNotAString/s);
    expect([...bot.logs, ...ana.inbox].join()).not.toContain('MARK');
  });

  test('that hangs blocks no other user, and times out', async () => {
    const clock = new ManualClock();
    let signal: AbortSignal | undefined;
    const runForever = (_args, scope) => new Promise(() => (signal = scope.signal));
    const bot = await startTestBot({
      clock,
      config: { limits: { tool_seconds: 1 } },
      commands: [createCommand(runForever)],
    });
    const [ana, ben] = [await bot.user('ana'), await bot.user('ben')];
    const answer = ana.say('/own');
    await expect.poll(() => signal).toBeDefined();
    const otherReply = ben.say('hi');
    await expect.poll(() => ben.inbox).toEqual(['You said: hi']);
    clock.advance(1000);
    expect(await answer).toContain('took too long');
    expect(signal?.aborted).toBe(true);
    await otherReply;
  });
});
