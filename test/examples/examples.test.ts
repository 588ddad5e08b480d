import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ModelServer } from '../../testing/model/server.ts';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { createModelConfig, TempDeployment } from '../../testing/temp-deployment.ts';
import { runBuiltCli } from '../helpers/built-cli.ts';
import { createTempDeployment, registerCleanup } from '../helpers/fixtures.ts';
import { compileProject, ROOT, runNode } from '../package/project.ts';

const RELEASED_DIRECTORY = join(ROOT, 'test/fixtures/released-0.1.0');

/** The block in isolation-check.md uses these two tools without defining them. */
const NOTE_TOOLS = `import { defineTool, z } from 'foyer';
const notes = new Map<string, string>();
const saveNote = defineTool({
  name: 'save_note',
  description: 'Saves a note',
  input: z.object({ title: z.string(), text: z.string() }),
  run({ title, text }, { context }) {
    notes.set([context.tenant, context.userId, context.sessionId, title].join(), text);
    return 'Saved.';
  },
});
const readNote = defineTool({
  name: 'read_note',
  description: 'Reads a note',
  input: z.object({ title: z.string() }),
  run: ({ title }, { context }) => notes.get([context.tenant, context.userId, context.sessionId, title].join()) ?? 'None.',
});
`;

const readText = (directory: string, path: string) => readFileSync(join(directory, path), 'utf8');

/** Returns the TypeScript blocks of `docs/<page>.md` as `[fileName, code]` pairs. */
const extractCodeBlocks = (directory: string, page: string) =>
  [...readText(directory, `docs/${page}.md`).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
    `${page}-${index}.ts`,
    code,
  ]);
const buildImports = (blocks: string[][]) => blocks.map(([name]) => `await import('./${name}');\n`).join('');

async function startMockServers() {
  const [telegram, model] = [await registerCleanup(TelegramServer.start()), await registerCleanup(ModelServer.start())];
  const bot = telegram.bot();
  const deployment = createTempDeployment();
  const channels = { telegram: { bot_token: bot.token, api_url: telegram.url } };
  deployment.configure({ ...createModelConfig(model), channels, delivery: { pace: false } });
  const waitForText = (user: number, text: string) => expect.poll(() => bot.textsIn(user).join('\n')).toContain(text);
  return { deployment, bot, model, waitForText };
}

test('every export and documented member of version 0.1.0 exists in the built package', async () => {
  const project = createTempDeployment();
  const files = { 'documented-api.ts': readText(RELEASED_DIRECTORY, 'documented-api.ts') };
  expect(await compileProject(project.directory, files)).toBe('');
  const program = runNode(project.directory, ['documented-api.js'], project.env);
  expect(await program.ended, program.output).toBe(0);
});

describe.each([
  ['the current version', ROOT],
  ['version 0.1.0', RELEASED_DIRECTORY],
])('the programs of %s', (_version, directory) => {
  let project: TempDeployment;
  let compilerOutput: string;

  beforeAll(async () => {
    project = new TempDeployment();
    const [library, testing, isolation] = ['library', 'testing', 'isolation-check'].map((page) =>
      extractCodeBlocks(directory, page),
    );
    const examples = readdirSync(join(directory, 'examples')).map((name) => [
      name,
      readText(directory, `examples/${name}`),
    ]);
    compilerOutput = await compileProject(project.directory, {
      ...Object.fromEntries([...examples, ...library, ...testing]),
      // These blocks start servers and leave them running.
      'library.ts': `${buildImports(library)}console.log('ran ${library.length}');\nprocess.exit(0);`,
      'testing.ts': buildImports(testing),
      'isolation-check.ts': `${NOTE_TOOLS}${isolation[0][1]}console.log(\`ok: \${report.ok}\`);`,
    });
  });
  afterAll(() => project.remove());

  function startProgram(deployment: TempDeployment, file: string, flags: string[] = []) {
    const program = runNode(deployment.directory, [...flags, join(project.directory, file)], deployment.env);
    onTestFinished(() => void program.child.kill('SIGKILL'));
    return program;
  }

  async function expectTestsToPass(file: string, count: number) {
    const tests = startProgram(createTempDeployment(), file, ['--test-reporter=tap']);
    expect(await tests.ended, tests.output).toBe(0);
    expect(tests.output).toContain(`# pass ${count}\n`);
  }

  test("the examples and the manual's blocks compile against the built package", () => {
    expect(compilerOutput).toBe('');
  });

  test("the custom tool calls the shop as the caller, with the workspace's key, and the program ends on SIGTERM", async () => {
    const { deployment, bot, model, waitForText } = await startMockServers();
    const shop = await registerCleanup(
      listenOnLoopback(({ url, headers }, response) => void response.end(`${url} for ${headers.authorization}`)),
    );
    deployment.env.SHOP_URL = shop.url;
    await runBuiltCli(deployment, 'secret set default SHOP_TOKEN', 'shop-token-1');
    const program = startProgram(deployment, 'custom-tool.js');

    model.queue({ toolCalls: [{ name: 'order_status', arguments: { number: 7 } }] }, 'It has shipped');
    bot.say(501, 'Where is order 7?');
    await waitForText(501, 'It has shipped');
    expect(model.requests[1]?.messages.at(-1)?.content).toBe('/orders/7?customer=telegram%3A501 for Bearer [redacted]');
    program.child.kill('SIGTERM');
    expect(await program.ended).toBe(0);
  });

  test("one bot gives each client's Admin that client's prompt and documents alone", async () => {
    const { deployment, bot, model, waitForText } = await startMockServers();
    model.respond = ({ system, messages }) =>
      messages.at(-1)?.role === 'tool'
        ? `${system} ${messages.at(-1)?.content} fin`
        : { toolCalls: [{ name: 'knowledge_search', arguments: { query: 'refunds' } }] };
    const program = startProgram(deployment, 'several-clients.js');
    const findJoinCommands = () => program.output.match(/\/join \S+/g) ?? [];
    await expect.poll(findJoinCommands).toHaveLength(2);

    for (const [index, join] of findJoinCommands().entries())
      for (const text of [join, 'Refunds?']) bot.say(501 + index, text);
    for (const user of [501, 502]) await waitForText(user, ' fin');
    const [acme, globex] = [501, 502].map((user) => bot.textsIn(user).join('\n'));
    expect(acme).toMatch(/help desk of ACME Corp.*30 days/s);
    expect(acme).not.toMatch(/Globex|never given/);
    expect(globex).toMatch(/help desk of Globex.*never given/s);
    expect(globex).not.toMatch(/ACME|30 days/);
  });

  test('the custom adapter is under 60 lines', () => {
    expect(readText(directory, 'examples/custom-adapter.ts').trimEnd().split('\n').length).toBeLessThan(60);
  });

  test('the custom adapter passes the contract under node:test', () => expectTestsToPass('custom-adapter.test.js', 12));

  test('the blocks of library.md run', async () => {
    const deployment = createTempDeployment();
    deployment.configure({ identity: { profiles: { backend: 'memory', url: undefined } } });
    const blocks = startProgram(deployment, 'library.js');
    expect(await blocks.ended, blocks.output).toBe(0);
    expect(blocks.output).toContain('ran 6');
  });

  test('the tests in testing.md pass', () => expectTestsToPass('testing.js', 3));

  test('the block of isolation-check.md passes with correctly scoped tools', async () => {
    const program = startProgram(createTempDeployment(), 'isolation-check.js');
    expect(await program.ended, program.output).toBe(0);
    expect(program.output).toContain('ok: true');
  });
});
