import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { ModelServer } from '../../../testing/model/server.ts';
import { listenOnLoopback, sendJson } from '../../../testing/shared/loopback.ts';
import { createModelConfig } from '../../../testing/temp-deployment.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../../helpers/fixtures.ts';
import { createDatabase, dropDatabase, runPsql } from '../../helpers/postgres.ts';
import { runCliInProcess, runDoctor } from '../cli/helpers.ts';

function createSqliteDeployment(config = {}) {
  const deployment = createTempDeployment();
  deployment.configure({ identity: { profiles: { backend: 'sqlite' } } });
  deployment.configure(config);
  return deployment;
}

test('a new deployment passes with warnings, and nothing is created', async () => {
  const deployment = createSqliteDeployment();
  chmodSync(deployment.write('.env', 'A=1'), 0o644);
  const { code, stdout } = await runCliInProcess(deployment, ['doctor']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^warning +config .*chmod 600 .*\.env$/m);
  expect(stdout).toMatch(/^ok +store +foyer start will create/m);
  expect(stdout).toMatch(/^warning +workspaces +No model is connected in default/m);
  expect(readdirSync(deployment.directory).sort()).toEqual(['.env', 'config.toml']);
});

test('a config that cannot be read is a failure with its cause', async () => {
  const report = await runDoctor(createSqliteDeployment({ default_modle: 'x' }));
  expect(report.code).toBe(1);
  expect(report.getFindings('config')).toMatch(/^failed .*did you mean "default_model"/s);
});

test('the store is read and left as it was, even when the file declares a new workspace', async () => {
  const deployment = createSqliteDeployment();
  await runCliInProcess(deployment, ['secret', 'set', 'default', 'NAME'], 'value');
  deployment.configure({ identity: { enabled: false }, workspaces: { acme: {} } });
  deployment.env.FOYER_MASTER_KEY = 'another-key-of-enough-length';
  const readState = () => [readdirSync(deployment.directory), readFileSync(deployment.database).toString('base64')];
  const before = readState();
  const report = await runDoctor(deployment);
  expect(report.getFindings('store')).toMatch(/^ok .*up to date\nfailed identity.enabled.*acme/);
  expect(report.getFindings('master key')).toMatch(/^failed .*Set FOYER_MASTER_KEY to the original/);
  expect(readState()).toEqual(before);
});

test('failed replies in the outbox are reported as a warning', async () => {
  const deployment = createSqliteDeployment();
  await runCliInProcess(deployment, ['workspace', 'list']);
  const database = new Database(deployment.database);
  onTestFinished(() => void database.close());
  const requiredColumns = database
    .prepare(`select name from pragma_table_info('outbox') where "notnull"`)
    .pluck()
    .all();
  database.exec(
    `insert into outbox (${requiredColumns}) values (${requiredColumns.map((name) => (name === 'state' ? "'failed'" : 1))})`,
  );
  expect((await runDoctor(deployment)).getFindings('store')).toMatch(/warning .*sent: 1\. .*foyer queue/);
});

test('a store from a newer Foyer fails only the store check', async () => {
  const deployment = createSqliteDeployment();
  await runCliInProcess(deployment, ['workspace', 'list']);
  const database = new Database(deployment.database);
  onTestFinished(() => void database.close());
  database.exec("insert into migrations values ('999-later', 0)");
  const report = await runDoctor(deployment);
  expect(report.failures).toEqual(['store']);
  expect(report.getFindings('store')).toContain('upgrade Foyer');
  expect(report.getFindings('gateway')).toMatch(/^ok/);
});

test("each model is tried once for each key, a workspace's own included", async () => {
  const model = await registerCleanup(ModelServer.start());
  model.requiredKey = 'operator-key';
  const deployment = createSqliteDeployment({ ...createModelConfig(model), workspaces: { acme: {}, beta: {} } });
  await runCliInProcess(deployment, ['secret', 'set', 'acme', 'LOCAL_API_KEY'], 'acme-wrong-key');
  const report = await runDoctor(deployment);
  expect(report.failures).toEqual(['model local/m1 (key of acme)']);
  expect(report.getFindings(report.failures[0])).toMatch(/401.*foyer secret set acme LOCAL_API_KEY/);
  expect(report.getFindings('model local/m1')).toMatch(/^ok/);
  expect(model.requests).toHaveLength(2);
  expect(report.output).not.toMatch(/acme-wrong-key|operator-key/);
});

test.each([
  { type: 'openai', route: '/v1/models', listed: 'm1', free: true },
  { type: 'openai', route: '/v1/models', listed: 'other', free: false },
  { type: 'anthropic', route: '/v1/models/m1', listed: 'm1', free: true },
  { type: 'gemini', route: '/v1/models', listed: 'models/m1', free: true },
  { type: 'compatible', route: '/v1/models', listed: 'm1', free: true },
  { type: 'compatible', route: '/v1/models', listed: 'm1', open: true, free: false },
  { type: 'openrouter', route: '/v1/key', listed: 'm1', open: true, free: true },
  { type: 'openrouter', route: '/v1/models', listed: 'm1', open: true, free: false },
])(
  'tokens are spent only when free requests cannot verify the key and the model: %o',
  async ({ type, route, listed, open, free }) => {
    let postCount = 0;
    const server = await registerCleanup(
      listenOnLoopback(({ method, url, headers }, response) => {
        if (method === 'POST') postCount++;
        const isServed =
          (open && url === '/v1/models') || (url === route && (headers.authorization ?? headers['x-api-key']));
        sendJson(response, isServed ? 200 : 404, { id: listed, data: [{ id: listed }] });
      }),
    );
    const providers = { local: { type, api_url: `${server.url}/v1`, api_key: 'the-key' } };
    const report = await runDoctor(
      createSqliteDeployment({ default_provider: 'local', default_model: 'm1', providers }),
    );
    expect(postCount).toBe(free ? 0 : 1);
    expect(report.getFindings('model local/m1')).toMatch(free ? /^ok/ : /^failed .*check the model's name/);
  },
);

test('a budget that allows no call is a failure', async () => {
  const model = await registerCleanup(ModelServer.start());
  const workspaces = { tiny: { budget: { user_daily_tokens: 4000 } }, paid: { budget: { daily_usd: 0.001 } } };
  const deployment = createSqliteDeployment({ ...createModelConfig(model), workspaces });
  expect((await runDoctor(deployment)).getFindings('workspaces')).toMatch(
    /^failed Workspace paid: .*\[prices."local\/m1"\]$/m,
  );
  deployment.configure({ prices: { m1: { input: 1, output: 1 } } });
  const lines = (await runDoctor(deployment)).getFindings('workspaces').split('\n').sort();
  expect(lines).toEqual([
    expect.stringMatching(/^failed Workspace paid: .*Raise budget.daily_usd,/),
    expect.stringMatching(/^failed Workspace tiny: .*Raise budget.user_daily_tokens,/),
  ]);
});

test('MCP servers are started with their secrets, which their errors do not show', async () => {
  const buildMcpServer = (args, workspaces) => ({
    command: process.execPath,
    args,
    env: { TOKEN: '{{secret.TOKEN}}' },
    workspaces,
  });
  const deployment = createSqliteDeployment({
    workspaces: { acme: {} },
    mcp: {
      good: buildMcpServer([join(import.meta.dirname, '../../core/tools/mcp/small-server.js')], ['acme', 'default']),
      crashing: buildMcpServer(['-e', 'console.error("bad " + process.env.TOKEN)'], ['acme']),
    },
  });
  await runCliInProcess(deployment, ['secret', 'set', 'acme', 'TOKEN'], 'acme-mcp-secret');
  const report = await runDoctor(deployment);
  expect(report.getFindings('mcp.good (in acme)')).toMatch(/^ok .*Tools: [1-9]/);
  expect(report.getFindings('mcp.crashing (in acme)')).toMatch(/^failed .*bad \[redacted\].*Check its command/);
  expect(report.getFindings('workspaces')).toContain('foyer secret set default TOKEN');
});

test("the gateway's port may be a running Foyer's, and public_url must then reach it", async () => {
  const otherServer = await registerCleanup(
    listenOnLoopback((_, response) => sendJson(response, 200, { status: 'ok' })),
  );
  const deployment = createSqliteDeployment();
  const { gateway } = await startFoyerProcess(deployment).waitForLog('started');
  const checkGateway = async (listenUrl, public_url) => {
    deployment.configure({ gateway: { port: Number(new URL(listenUrl).port), public_url } });
    return (await runDoctor(deployment)).getFindings('gateway');
  };
  expect(await checkGateway(gateway, gateway)).toMatch(/^ok A Foyer server is running.*\nok /);
  expect(await checkGateway(gateway, otherServer.url)).toMatch(/\nfailed No Foyer server responds/);
  expect(await checkGateway(otherServer.url, otherServer.url)).toMatch(/^failed .*EADDRINUSE.*\nwarning /);
});

const postgres = process.env.FOYER_TEST_POSTGRES;

test.runIf(postgres)('Postgres: nothing is migrated, and a table without row-level security is named', async () => {
  const [storeUrl, memoryUrl] = [createDatabase(postgres, 'migrated'), createDatabase(postgres)];
  onTestFinished(() => [storeUrl, memoryUrl].forEach(dropDatabase));
  const buildMemoryConfig = (url) => ({ memory: { backend: 'postgres', url } });
  const deployment = createSqliteDeployment({
    identity: { profiles: { backend: 'postgres', url: storeUrl } },
    workspaces: {
      acme: buildMemoryConfig(memoryUrl),
      beta: buildMemoryConfig(`${memoryUrl}_absent`.replace('@', ':hidden-password@')),
    },
  });
  await runCliInProcess(deployment, ['secret', 'set', 'acme', 'NAME'], 'value');
  const report = await runDoctor(deployment);
  expect(report.failures).toEqual(['workspaces.beta.memory']);
  expect(report.getFindings('store')).toMatch(/up to date\nok Row-level security is enforced/);
  expect(report.getFindings('master key')).toMatch(/^ok The key matches/);
  expect(report.getFindings('workspaces.acme.memory')).toMatch(/^ok .*will create its tables/);
  expect(report.output).not.toContain('hidden-password');
  expect(runPsql(memoryUrl, "select count(*) from pg_tables where schemaname = 'public'").trim()).toBe('0');
  runPsql(storeUrl, 'alter table memories no force row level security');
  expect((await runDoctor(deployment)).getFindings('store')).toContain(
    'failed Row-level security is not enforced on memories.',
  );
});
