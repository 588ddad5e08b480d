import { describe, expect, onTestFinished, test } from 'vitest';
import { ScriptedAdapter } from '../../../adapters/scripted/adapter.ts';
import { telegram } from '../../../adapters/telegram/platform.ts';
import { createFoyer, defineTool, Refusal, z } from '../../../app/index.ts';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { createTempDeployment, registerCleanup } from '../../helpers/fixtures.ts';
import { ROOT, runNode } from '../../package/project.ts';

const IN_MEMORY = { identity: { profiles: { backend: 'memory' } }, gateway: { port: 0 } };

async function createTestFoyer(options = {}) {
  const foyer = await createFoyer({ config: IN_MEMORY, env: {}, log: () => {}, ...options });
  onTestFinished(foyer.stop);
  return foyer;
}

async function sendAndWait(adapter, user, text, options = {}) {
  await expect.poll(() => adapter.host).toBeDefined();
  const deliveredCount = adapter.delivered.length;
  await adapter.host.receive([adapter.createMessage(user, text, options)]);
  await expect.poll(() => adapter.delivered.length).toBeGreaterThan(deliveredCount);
  return adapter.delivered.at(-1).text;
}

const describeCaller = ({ context }) => `${context.userId} in ${context.workspaceId}`;

test('a config file is used, and a reload applies a change without restarting a custom adapter', async () => {
  const deployment = createTempDeployment();
  const setDisplayName = (name) => deployment.configure({ workspaces: { acme: { display_name: name } } });
  setDisplayName('${CLIENT}');
  deployment.write('.env', 'CLIENT=From dotenv');
  const adapter = new ScriptedAdapter();
  const foyer = await createTestFoyer({
    config: `${deployment.directory}/config.toml`,
    accounts: { sms: { adapter } },
  });
  const getDisplayName = async () => (await foyer.manage('workspace.info', { workspace: 'acme' })).display_name;
  expect(await getDisplayName()).toBe('From dotenv');
  await expect(foyer.reload()).rejects.toThrow('Call start before reload');
  await foyer.start({ listen: false });
  await expect.poll(foyer.health).toEqual({ sms: { state: 'healthy' } });
  const { host } = adapter;

  setDisplayName('Changed');
  await foyer.reload();
  expect(await getDisplayName()).toBe('Changed');
  expect(adapter.host).toBe(host);
  setDisplayName(7);
  await expect(foyer.reload()).rejects.toThrow('workspaces.acme.display_name');
  expect(await getDisplayName()).toBe('Changed');
});

test('start returns the URL and a code that makes the first Owner', async () => {
  const adapter = new ScriptedAdapter();
  const foyer = await createTestFoyer({ accounts: { sms: { adapter } } });
  const { url, joinCode } = await foyer.start();
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  await sendAndWait(adapter, 'x-sms:+1', `/join ${joinCode}`);
  expect(await foyer.manage('identity.info', { user: 'x-sms:+1' })).toMatchObject([{ role: 'owner' }]);
});

test('manage works before start, is audited, and throws its refusals', async () => {
  const adapter = new ScriptedAdapter();
  const handler = async ({ secret }) => String((await secret('PIN'))?.length);
  const foyer = await createTestFoyer({ accounts: { sms: { adapter } }, handler });
  await foyer.manage('secret.set', { workspace: 'default', name: 'PIN', value: 'seven77' });
  await foyer.start({ listen: false });
  expect(await sendAndWait(adapter, 'x-sms:+1', 'hi')).toBe('7');
  expect((await foyer.manage('audit.list', { workspace: 'default' })).rows).toContainEqual(
    expect.objectContaining({ actor: 'operator', action: 'secret.set' }),
  );
  await expect(foyer.manage('workspace.info', { workspace: 'nobody' })).rejects.toThrow(Refusal);
  await expect(foyer.manage('workspace.create', { id: 'No Good' })).rejects.toThrow(/id: must be/);
  await expect(foyer.manage('workspace.creat', {})).rejects.toThrow('Did you mean workspace.create?');
});

test("custom accounts can share a channel, be pinned to different workspaces, and cannot submit another channel's users", async () => {
  const [acme, globex] = [new ScriptedAdapter(), new ScriptedAdapter()];
  const buildAccount = (adapter, workspace) => ({ adapter, workspace, channel: 'x-sms', firstContact: 'member' });
  const foyer = await createTestFoyer({
    config: { ...IN_MEMORY, workspaces: { acme: {}, globex: {} } },
    accounts: { acme: buildAccount(acme, 'acme'), globex: buildAccount(globex, 'globex') },
    handler: describeCaller,
  });
  await foyer.start({ listen: false });
  expect(await sendAndWait(acme, 'x-sms:+1', 'hi')).toBe('x-sms:+1 in acme');
  await globex.host.receive([globex.createMessage('telegram:501', 'hi')]);
  expect(await sendAndWait(globex, 'x-sms:+1', 'hi')).toBe('x-sms:+1 in globex');
  expect(globex.delivered).toHaveLength(1);
});

test('a wrapped built-in platform serves the accounts of its type', async () => {
  const server = await registerCleanup(TelegramServer.start());
  const bot = server.bot();
  async function createSuffixAdapter(keys, environment) {
    const adapter = await telegram.create(keys, environment);
    return { ...adapter, render: (content) => adapter.render({ ...content, text: `${content.text} (AI)` }) };
  }
  const foyer = await createTestFoyer({
    config: { ...IN_MEMORY, channels: { telegram: { bot_token: bot.token, api_url: server.url } } },
    platforms: { telegram: { ...telegram, create: createSuffixAdapter } },
    handler: () => 'pong',
  });
  await foyer.start({ listen: false });
  bot.say(501, 'ping');
  await expect.poll(() => bot.textsIn(501)).toEqual(['pong (AI)']);
});

test('two Foyers in one process share nothing, and one outlives the other', async () => {
  const [firstAdapter, secondAdapter] = [new ScriptedAdapter(), new ScriptedAdapter()];
  const createCountingHandler = (name) => (turn) => `${name} has ${turn.history.length}`;
  const first = await createTestFoyer({
    accounts: { sms: { adapter: firstAdapter } },
    handler: createCountingHandler('A'),
  });
  const second = await createTestFoyer({
    accounts: { sms: { adapter: secondAdapter } },
    handler: createCountingHandler('B'),
  });
  const [, { url }] = await Promise.all([first.start(), second.start()]);
  await first.manage('workspace.create', { id: 'acme' });
  expect(await second.manage('workspace.list')).toHaveLength(1);
  await sendAndWait(firstAdapter, 'x-sms:+1', 'hi', { key: 'same' });
  expect(await sendAndWait(firstAdapter, 'x-sms:+1', 'again')).toBe('A has 2');
  await first.stop();
  expect(await sendAndWait(secondAdapter, 'x-sms:+1', 'hi', { key: 'same' })).toBe('B has 0');
  expect((await fetch(`${url}/metrics`)).status).toBe(401);
});

test('a process ends by itself after stop: after a turn, before start, during start and after a failed start', async () => {
  const program = `
    import assert from 'node:assert';
    import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
    import { createFoyer } from 'foyer';
    import { eventually, ModelServer, TelegramServer } from 'foyer/testing';
    const [server, model] = [await TelegramServer.start(), await ModelServer.start()];
    const config = ${JSON.stringify(IN_MEMORY)};
    const create = (more, own) => createFoyer({ config: { ...config, ...more }, env: {}, log() {}, model: own });
    const local = { type: 'compatible', api_url: model.url, models: ['m'] };
    const running = [];
    for (const own of [undefined, createOpenAICompatible({ name: 'own', baseURL: model.url })('m')]) {
      const bot = server.bot(\`4\${running.length}:token\`);
      const channels = { telegram: { bot_token: bot.token, api_url: server.url } };
      running.push(await create({ channels, providers: { local } }, own));
      await running.at(-1).start();
      bot.say(501, 'hi');
      console.log(await eventually(() => bot.textsIn(501)[0].trim()));
    }
    await (await create()).stop();
    const stoppedEarly = await create();
    await Promise.all([stoppedEarly.start(), stoppedEarly.stop()]);
    const taken = await create({ gateway: { port: Number(new URL(server.url).port) } });
    await taken.start().catch(() => console.log('refused'));
    await Promise.all(running.map((foyer) => foyer.stop()));
    await Promise.all([server.close(), model.close()]);
    await eventually(() => assert.ok(!process.getActiveResourcesInfo().includes('Timeout')), 3000);`;
  const run = runNode(ROOT, ['--input-type=module', '--eval', program], {});
  onTestFinished(() => void run.child.kill('SIGKILL'));
  expect(await run.ended, run.output).toBe(0);
  expect(run.output).toContain('You said: hi\nYou said: hi\nrefused\n');
});

describe('invalid use gets an error that names the cause', () => {
  const createTool = (name) => defineTool({ name, description: 'A tool', input: z.object({}), run: () => '' });
  const command = { name: 'ping', description: 'Ping', permission: 'chat', run: () => '' };
  const adapter = new ScriptedAdapter();
  const createModel = (modelId) => ({ modelId, doStream() {} });
  const buildConfig = (overrides) => ({ ...IN_MEMORY, ...overrides });

  test.each([
    ['unknown key "tool": did you mean "tools"?', { tool: [] }],
    ["config: must be a file's path", { config: null }],
    ['no such file', { config: '/no/such/config.toml' }],
    ['did you mean "budget"?', { config: { budgte: {} } }],
    ['make the tool with defineTool', { tools: [{ name: 'raw', description: '', run() {} }] }],
    ['two have the name "a"', { tools: [createTool('a'), createTool('a')] }],
    ['is the name of a built-in tool', { tools: [createTool('memory_store')] }],
    ['single _', { tools: [createTool('shop__order')] }],
    ['with no slash', { commands: [{ ...command, name: '/ping' }] }],
    ['permission: must be one of chat,', { commands: [{ ...command, permission: undefined }] }],
    ['not its name', { model: 'gpt-4o' }],
    ['two have the modelId "m"', { model: [createModel('m'), createModel('m')] }],
    [
      '"b" is not among',
      { model: createModel('a'), config: buildConfig({ workspaces: { w: { default_model: 'b' } } }) },
    ],
    ['providers.app:', { model: createModel('a'), config: buildConfig({ providers: { app: { type: 'echo' } } }) }],
    ['start, stop and send', { accounts: { sms: { adapter: {} } } }],
    ['lower-case', { accounts: { SMS: { adapter } } }],
    ['channel: must be x-', { accounts: { sms: { adapter, channel: 'telegram' } } }],
    ['did you mean "workspace"?', { accounts: { sms: { adapter, workspce: 'acme' } } }],
    ['has the adapter of accounts.a', { accounts: { a: { adapter }, b: { adapter } } }],
    ['platforms.sms: must be x-', { platforms: { sms: { ...telegram, channel: 'x-sms' } } }],
    ['handler: must be a function', { handler: 'echo' }],
  ])('%s', async (message, options) => {
    await expect(createTestFoyer(options)).rejects.toThrow(message);
  });

  test.each([z.string(), { id: z.string() }])("a tool's input that is no zod object", (input) => {
    expect(() => defineTool({ name: 'a', description: '', input, run: () => '' })).toThrow('must be a z.object');
  });

  test("a tool's input that JSON cannot hold", () => {
    const input = z.object({ day: z.date() });
    expect(() => defineTool({ name: 'book', description: '', input, run: () => '' })).toThrow(/tool book .*Date/);
  });

  test("a command with a built-in's name", async () => {
    const foyer = await createTestFoyer({ commands: [{ ...command, name: 'help' }] });
    await expect(foyer.start()).rejects.toThrow('already a command named /help');
  });

  test('starting twice, and any use after stop', async () => {
    const foyer = await createTestFoyer();
    await foyer.start({ listen: false });
    await expect(foyer.start()).rejects.toThrow('starts once');
    await foyer.stop();
    for (const use of [foyer.start, foyer.reload, () => foyer.manage('workspace.list')])
      await expect(use()).rejects.toThrow('has stopped');
  });
});
