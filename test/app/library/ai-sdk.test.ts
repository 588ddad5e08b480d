import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { defaultSettingsMiddleware, wrapLanguageModel } from 'ai';
import { expect, test } from 'vitest';
import { defineTool, z } from '../../../app/index.ts';
import { adaptLanguageModel } from '../../../core/models/ai-sdk.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { SMALL_PNG } from '../../helpers/images.ts';

const ANA = 'telegram:501';

async function startSdkProvider() {
  const server = await registerCleanup(ModelServer.start());
  const provider = createOpenAICompatible({ name: 'own', baseURL: server.url, apiKey: 'KEYMARK', includeUsage: true });
  return { server, provider };
}

/** `foyer.model` is the file's provider, and `server` the one behind the AI SDK. */
async function startWithSdkModels({ config, tools } = {}) {
  const { server, provider } = await startSdkProvider();
  const foyer = await startHarness({ config, additions: { model: [provider('large'), provider('small')], tools } });
  const getUsage = async () => (await foyer.manage('usage.list', { workspace: 'default' }))[0];
  return { server, foyer, getUsage };
}

async function createSdkModel(timeoutMs = 30_000) {
  const { server, provider } = await startSdkProvider();
  const model = adaptLanguageModel(provider('m'), timeoutMs);
  const request = {
    model: 'm',
    system: '',
    messages: [{ role: 'user', content: 'hi' }],
    tools: [],
    maxOutputTokens: 9,
  };
  return { server, callModel: (options = {}) => model(request, { signal: new AbortController().signal, ...options }) };
}

test('the first model answers with the prompt and history, and a user may pick another', async () => {
  const { server, foyer } = await startWithSdkModels({
    config: { system_prompt: 'Be kind', agent: { max_output_tokens: 77 } },
  });
  expect(await foyer.say(ANA, 'one')).toBe('You said: one');
  await foyer.say(ANA, '/set model small');
  await foyer.say(ANA, 'two');
  expect(server.requests).toMatchObject([
    { model: 'large', system: expect.stringContaining('Be kind'), body: { max_tokens: 77 } },
    { model: 'small', messages: [{ content: 'one' }, { content: 'You said: one' }, { content: 'two' }] },
  ]);
  expect(foyer.model.requests).toEqual([]);
});

test('parallel tool calls run, and go back with their results and reasoning, which the user never sees', async () => {
  const input = z.object({ n: z.number() });
  const double = defineTool({ name: 'double', description: 'Doubles', input, run: ({ n }) => String(2 * n) });
  const { server, foyer } = await startWithSdkModels({ tools: [double] });
  const toolCalls = [2, 'x'].map((n) => ({ name: 'double', arguments: { n } }));
  server.queue({ reasoning: 'THOUGHT', toolCalls }, { reasoning: 'THOUGHT', text: 'Four' });
  expect(await foyer.say(ANA, 'go')).toBe('Four');
  expect(server.requests[0].toolNames).toContain('double');
  expect(server.requests[1].messages.slice(1)).toMatchObject([
    { toolCalls: [{ arguments: '{"n":2}' }, { arguments: '{"n":"x"}' }] },
    { role: 'tool', content: '4' },
    { role: 'tool', content: expect.stringContaining('Invalid arguments') },
  ]);
  expect(server.requests[1].raw).toContain('THOUGHT');
  expect(await foyer.say(ANA, 'again')).toBe('You said: again');
});

test("the SDK's middleware applies", async () => {
  const { server, provider } = await startSdkProvider();
  const middleware = defaultSettingsMiddleware({ settings: { temperature: 0.2 } });
  const foyer = await startHarness({ additions: { model: wrapLanguageModel({ model: provider('m'), middleware }) } });
  await foyer.say(ANA, 'hi');
  expect(server.requests[0].body.temperature).toBe(0.2);
});

test('an image reaches the model', async () => {
  const { server, foyer } = await startWithSdkModels();
  foyer.account().files.set('photo', SMALL_PNG);
  await foyer.say(ANA, 'look', { attachments: [{ kind: 'image', ref: 'photo', mimeType: 'image/png' }] });
  expect(server.requests[0].messages[0].images).toEqual([`data:image/png;base64,${SMALL_PNG.toString('base64')}`]);
});

test("usage is priced, estimated when missing, and never put on a workspace's own key", async () => {
  const { server, foyer, getUsage } = await startWithSdkModels({
    config: { prices: { large: { input: 1000, output: 2000 } } },
  });
  await foyer.manage('secret.set', { workspace: 'default', name: 'APP_API_KEY', value: 'never-used' });
  server.queue({ text: 'a', usage: { inputTokens: 100, outputTokens: 10, cacheReadTokens: 40 } });
  await foyer.say(ANA, 'one');
  expect(await getUsage()).toMatchObject({ input_tokens: 100, output_tokens: 10, cached_tokens: 40, cost_usd: 0.12 });
  expect((await getUsage()).own_key_cost_usd).toBe(0);
  server.queue({ text: 'b', usage: null });
  await foyer.say(ANA, 'two');
  expect(await getUsage()).toMatchObject({ calls: 2, estimated_calls: 1 });
});

test("a transient failure is retried, a refused key falls back to the file's provider, and no key is logged", async () => {
  const { server, foyer } = await startWithSdkModels({ config: { fallback: ['local/m1'] } });
  server.queue({ error: { status: 429, headers: { 'retry-after-ms': '1' } } }, 'Second try');
  expect(await foyer.say(ANA, 'one')).toBe('Second try');
  server.requiredKey = 'another';
  foyer.model.queue('Fallback');
  expect(await foyer.say(ANA, 'two')).toBe('Fallback');
  expect(foyer.logs.join()).toContain('answered 401');
  expect(foyer.logs.join()).not.toContain('KEYMARK');
});

test('a stored setting that names a model which was not given is named in the log', async () => {
  const { server, foyer } = await startWithSdkModels();
  await foyer.manage('workspace.config', { workspace: 'default', set: { default_model: 'huge' } });
  await foyer.say(ANA, 'hi');
  expect(foyer.logs.join()).toContain("is not among the program's own models: large, small");
  expect(server.requests).toEqual([]);
});

test('/stop closes the request, and the call is charged by estimate', async () => {
  const { server, foyer, getUsage } = await startWithSdkModels();
  server.queue({ text: 'Never finished', hang: 2 });
  await foyer.send(ANA, 'hi');
  await expect.poll(() => server.requests).toHaveLength(1);
  expect(await foyer.say(ANA, '/stop')).not.toContain('Never');
  await expect.poll(() => server.open).toBe(0);
  expect(await getUsage()).toMatchObject({ calls: 1, estimated_calls: 1 });
});

test('no text is visible before an expected closing tag', async () => {
  const { server, callModel } = await createSdkModel();
  const previews = [];
  server.queue({ text: 'plan</think>Hi', chunks: 14 });
  const reply = await callModel({
    expectsClosingTag: true,
    onText: (getPartialText) => previews.push(getPartialText()),
  });
  expect(reply).toMatchObject({ text: 'Hi', hasUnpairedTag: true });
  expect(previews.filter(Boolean)).toEqual(['H', 'Hi']);
});

test('text is streamed incrementally, and a truncated reply has the finish reason length', async () => {
  const { server, callModel } = await createSdkModel();
  const previews = [];
  server.queue({ text: 'abcd', chunks: 2, finish: 'length' });
  expect(await callModel({ onText: (getPartialText) => previews.push(getPartialText()) })).toMatchObject({
    text: 'abcd',
    finish: 'length',
  });
  expect(previews).toEqual(['ab', 'abcd']);
});

test.each([
  [{ error: { status: 500 } }, { failure: 'unavailable', accepted: false }],
  [{ error: { status: 429, headers: { 'retry-after': '3' } } }, { failure: 'unavailable', retryAfterMs: 3000 }],
  [{ error: { status: 400, body: { error: { message: 'context length' } } } }, { failure: 'context-overflow' }],
  [{ error: { status: 404 } }, { failure: 'rejected' }],
  [{ cut: true }, { failure: 'unavailable', accepted: false }],
  [
    { text: 'Half an answer', cut: 3 },
    { failure: 'unavailable', accepted: true },
  ],
])('%j fails as %j', async (answer, error) => {
  const { server, callModel } = await createSdkModel();
  server.queue(answer);
  await expect(callModel()).rejects.toMatchObject(error);
});

test.each([true, 2])('a model that stops responding (hang: %s) times out, and its request is closed', async (hang) => {
  const { server, callModel } = await createSdkModel(200);
  server.queue({ text: 'Never finished', hang });
  await expect(callModel()).rejects.toMatchObject({
    failure: 'unavailable',
    message: expect.stringContaining('said nothing'),
  });
  await expect.poll(() => server.open).toBe(0);
});

test('an abort ends the call with its reason, even if the model ignores it', async () => {
  const unresponsiveModel = adaptLanguageModel(
    { provider: 'unresponsive', modelId: 'm', doStream: () => new Promise(() => {}) },
    30_000,
  );
  const controller = new AbortController();
  const call = unresponsiveModel({ system: '', messages: [], tools: [] }, { signal: controller.signal });
  controller.abort('enough');
  await expect(call).rejects.toBe('enough');
});
