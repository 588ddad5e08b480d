import { describe, expect, test } from 'vitest';
import { telegram } from '../../../adapters/telegram/platform.ts';
import { defineTool, z } from '../../../app/index.ts';
import { adapterContract, checkIsolation, TelegramServer, TestBot } from '../../../testing/index.ts';
import { createTelegramDriver } from '../../contracts/telegram-driver.ts';
import { createTempDeployment, registerCleanup } from '../../helpers/fixtures.ts';

const startTestBot = (options) => registerCleanup(TestBot.start(options));

test('the test bot ignores the config keys that would contact an external service', async () => {
  const config = {
    system_prompt: 'PROMPTMARK',
    default_provider: 'paid',
    default_model: 'dear',
    providers: { paid: { type: 'compatible', api_url: 'http://127.0.0.1:1/v1', api_key: '${UNSET}' } },
    identity: { first_contact: 'guest', profiles: { backend: 'postgres', url: '${UNSET}' } },
    channels: { telegram: { bot_token: '${UNSET}' } },
    mcp: { shop: { command: '${UNSET}', workspaces: ['acme'] } },
    workspaces: { acme: { default_provider: 'anthropic', memory: { backend: 'postgres', url: '${UNSET}' } } },
  };
  const bot = await startTestBot({ config });
  for (const user of [await bot.user('ana'), await bot.user('ben', { workspace: 'acme' })])
    expect(await user.say('hi')).toBe('You said: hi');
  expect(bot.model.requests).toMatchObject([
    { protocol: 'openai', system: expect.stringContaining('PROMPTMARK'), toolNames: [] },
    { protocol: 'anthropic' },
  ]);
});

test("the test bot takes a file's prompt and .env, and connects no account that the variables name", async () => {
  const server = await registerCleanup(TelegramServer.start());
  const realBot = server.bot();
  const deployment = createTempDeployment();
  deployment.configure({
    system_prompt: '${PROMPT}',
    channels: { telegram: { bot_token: realBot.token, api_url: server.url } },
  });
  deployment.write('.env', 'PROMPT=PROMPTMARK');
  const config = `${deployment.directory}/config.toml`;
  const bot = await startTestBot({ config, env: { FOYER_CONFIG: config } });
  await (await bot.user('ana')).say('hi');
  expect(bot.model.requests[0].system).toContain('PROMPTMARK');
  expect(realBot.calls).toEqual([]);
});

const customModels = ['large', 'small'].map((modelId) => ({ modelId, doStream() {} }));
const dollarBudget = { budget: { daily_usd: 5 } };

test.each([
  ['gpt', { config: dollarBudget }],
  ['claude', { config: { ...dollarBudget, default_provider: 'anthropic' } }],
  ['claude', { config: { providers: { anthropic: {}, openai: {} } } }],
  ['echo', { config: { default_provider: 'echo' } }],
  ['large', { model: customModels, config: { ...dollarBudget, prices: { 'app/large': { input: 1, output: 1 } } } }],
])('the scripted model answers under the name and price of the real one: %s (%#)', async (name, options) => {
  const bot = await startTestBot(options);
  bot.model.queue('scripted');
  expect(await (await bot.user('ana')).say('hi')).toBe('scripted');
  expect(bot.model.requests[0].model).toContain(name);
});

test("a user can pick among the program's own models", async () => {
  const bot = await startTestBot({ model: customModels });
  const ana = await bot.user('ana');
  await ana.say('/set model small');
  await ana.say('hi');
  expect(bot.model.requests[0].model).toBe('small');
});

test('what a tool, a command or a handler throws can be read', async () => {
  const createFailingCallback = (message) => () => Promise.reject(new Error(message));
  const bot = await startTestBot({
    tools: [
      defineTool({ name: 'own', description: 'Own', input: z.object({}), run: createFailingCallback('in the tool') }),
    ],
    commands: [{ name: 'own', description: 'Own', permission: 'chat', run: createFailingCallback('in the command') }],
    handler: ({ text }) => (text === 'mine' ? createFailingCallback('in the handler')() : undefined),
  });
  const ana = await bot.user('ana');
  bot.model.queue({ toolCalls: [{ name: 'own' }] });
  for (const text of ['go', '/own', 'mine']) await ana.say(text);
  expect(bot.errors.map(({ message }) => message)).toEqual(['in the tool', 'in the command', 'in the handler']);
});

test('a mistake in the config names the real file', async () => {
  const config = createTempDeployment().write('mine.toml', 'budgte = 1');
  await expect(startTestBot({ config })).rejects.toThrow(`Cannot use ${config}`);
  await expect(startTestBot({ config: null })).rejects.toThrow("config: must be a file's path");
});

describe('checkIsolation', () => {
  const tool = defineTool({
    name: 'note',
    description: 'A',
    input: z.object({ title: z.string() }),
    run: () => 'None.',
  });
  const probe = { tool, plant: ({ key }) => ({ name: key }), hunt: ({ key }) => [{ title: key }] };

  test.each([
    ['did you mean "tools"?', { tool: [probe] }],
    ['tools[0]: must be like { tool, plant, hunt }', { tools: [tool] }],
    ['tools[0].sharedWith: must be', { tools: [{ ...probe, sharedWith: 'everyone' }] }],
  ])('refuses a mistake: %s', (message, options) => expect(checkIsolation(options)).rejects.toThrow(message));

  test('quotes the answers of a tool that it could not check', async () => {
    const { surfaces } = await checkIsolation({ tools: [probe], env: {} });
    const [problem] = surfaces.find(({ surface }) => surface === 'tool note').problems;
    expect(problem).toMatch(/Storing it gave "Invalid arguments: title.*reading it "None."/);
  });
});

test('a name that cannot be an id is refused, since its messages would be ignored', async () => {
  await expect((await startTestBot()).user('Ana Kim')).rejects.toThrow('without spaces');
});

test('the contract fails an adapter that keys a message by its delivery', async () => {
  async function createAdapter(keys, environment) {
    const adapter = await telegram.create(keys, environment);
    const assignRandomKeys = (events) => events.map((event) => ({ ...event, key: crypto.randomUUID() }));
    return {
      ...adapter,
      start: (host) => adapter.start({ ...host, receive: (events) => host.receive(assignRandomKeys(events)) }),
    };
  }
  const testBodies = new Map();
  const driver = {
    ...createTelegramDriver('webhook'),
    platforms: { telegram: { ...telegram, create: createAdapter } },
  };
  adapterContract(driver, (name, _options, body) => testBodies.set(name, body));
  const [, testBody] = [...testBodies].find(([name]) => name.includes('delivered twice'));
  await expect(testBody()).rejects.toMatchObject({
    actual: ['re wordSame', 're wordSame', 're wordSame', 're wordLast'],
  });
});
