import { expect, test } from 'vitest';
import { ScriptedAdapter } from '../../../adapters/scripted/adapter.ts';
import { ToolError } from '../../../app/index.ts';
import { startHarness } from '../../helpers/fixtures.ts';

const ANA = 'x-bot:ana';

async function startWithHandler(handler, config = {}) {
  const previews = [];
  const preview = { intervalMs: () => 0, update: async (_target, text) => `preview ${previews.push(text)}` };
  const adapter = Object.assign(new ScriptedAdapter(), { preview });
  const foyer = await startHarness({
    config: { channels: {}, ...config },
    additions: { handler, accounts: { bot: { adapter } } },
  });
  const getUsage = async () => (await foyer.manage('usage.list', { workspace: 'default' }))[0];
  return { foyer, adapter, previews, getUsage };
}

const createRequest = (content) => ({ messages: [{ role: 'user', content }] });
const echoWithHistory = ({ text, history }) => `${text} after [${history.map(({ content }) => content)}]`;

test("its answers become the session's history, which outlasts a restart and is nobody else's", async () => {
  const { foyer } = await startWithHandler(echoWithHistory);
  await foyer.say(ANA, 'one');
  await foyer.restart();
  await expect.poll(() => foyer.account().host).toBeDefined();
  expect(await foyer.say(ANA, 'two')).toBe('two after [one,one after []]');
  expect(await foyer.say('x-bot:ben', 'three')).toBe('three after []');
  expect(foyer.model.requests).toEqual([]);
});

test('returning nothing leaves the message to the built-in agent, on the same history', async () => {
  const { foyer } = await startWithHandler(({ text, history }) => {
    for (const message of history) message.content = 'mutated';
    return text === 'mine' ? 'handled' : undefined;
  });
  await foyer.say(ANA, 'mine');
  expect(await foyer.say(ANA, 'yours')).toBe('You said: yours');
  expect(foyer.model.requests[0].messages.map(({ content }) => content)).toEqual(['mine', 'handled', 'yours']);
});

test('a turn that fails or is stopped commits neither a reply nor history', async () => {
  let resolveReply: ((text: string) => void) | undefined;
  const { foyer, adapter } = await startWithHandler((turn) => {
    if (turn.text === 'refuse') throw new ToolError('Not today');
    if (turn.text === 'MARK') throw new Error(turn.text);
    return turn.text === 'hang' ? new Promise((resolve) => (resolveReply = resolve)) : echoWithHistory(turn);
  });
  expect(await foyer.say(ANA, 'refuse')).toBe('Not today');
  expect(await foyer.say(ANA, 'MARK')).toMatch(/wrong/);
  await foyer.send(ANA, 'hang');
  await expect.poll(() => resolveReply).toBeDefined();
  await foyer.say(ANA, '/stop');
  resolveReply?.('MARK');
  expect(await foyer.say(ANA, 'now')).toBe('now after []');
  expect(foyer.logs.join()).toMatch(/the handler threw Error at .*handler.test.ts/);
  expect(JSON.stringify([foyer.logs, adapter.delivered])).not.toContain('MARK');
});

test('a turn interrupted by shutdown runs again under the same request id, and is answered once', async () => {
  const ids = [];
  const handler = ({ context }) => (ids.push(context.requestId) === 1 ? new Promise(() => {}) : 'answered');
  const { foyer, adapter } = await startWithHandler(handler, { limits: { drain_seconds: 0 } });
  await foyer.send(ANA, 'hi');
  await expect.poll(() => ids).toHaveLength(1);
  await foyer.restart();
  await expect.poll(() => adapter.delivered.map(({ text }) => text)).toEqual(['answered']);
  expect(ids).toEqual([ids[0], ids[0]]);
});

test('each ask is charged once, even in parallel or left unawaited, and none works after the turn', async () => {
  let askAfterTurn: () => Promise<string>;
  const { foyer, getUsage } = await startWithHandler(async ({ ask }) => {
    const answers = await Promise.all(['a', 'b'].map((text) => ask({ system: 'Be brief', ...createRequest(text) })));
    void ask(createRequest('slow'));
    askAfterTurn = () => ask(createRequest('late'));
    return answers.join();
  });
  foyer.model.respond = ({ lastUserText: text }) => ({
    text,
    delayMs: text === 'slow' ? 50 : 0,
    usage: { inputTokens: 100, outputTokens: 10 },
  });
  expect(await foyer.say(ANA, 'hi')).toBe('a,b');
  expect(foyer.model.requests[0]).toMatchObject({ system: 'Be brief', toolNames: [] });
  expect(await getUsage()).toMatchObject({ calls: 3, input_tokens: 300, output_tokens: 30 });
  await expect(askAfterTurn()).rejects.toThrow('only until the handler returns');
});

test('an ask over the budget reaches no model, and the user is told why', async () => {
  const { foyer } = await startWithHandler(({ ask }) => ask(createRequest('hi')), { budget: { daily_tokens: 10 } });
  expect(await foyer.say(ANA, 'hi')).toMatch(/budget/);
  expect(foyer.model.requests).toEqual([]);
});

test('what it streams is shown and then replaced; what it asks is not shown; neither carries a secret', async () => {
  const { foyer, previews } = await startWithHandler(async ({ ask, stream, secret }) => {
    const token = await secret('TOKEN');
    await ask({ system: token, ...createRequest(`VERDICT on ${token}`) });
    stream(`So far ${token}`);
    await expect.poll(() => previews).toContain('So far [redacted]');
    return `Done ${token}`;
  });
  await foyer.manage('secret.set', { workspace: 'default', name: 'TOKEN', value: 'SECRETMARK' });
  foyer.model.queue({ text: 'The verdict is guilty', chunkDelayMs: 10 });
  expect(await foyer.sendAndCollect(ANA, 'hi')).toMatchObject([{ text: 'Done [redacted]', replaces: 'preview 1' }]);
  expect(previews).toEqual(['So far [redacted]']);
  expect(foyer.model.requests[0].lastUserText).toBe('VERDICT on [redacted]');
  expect(foyer.model.requests[0].raw).not.toContain('SECRETMARK');
});
