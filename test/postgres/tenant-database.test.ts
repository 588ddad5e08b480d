import { expect, test } from 'vitest';
import { listStartupWarnings } from '../../app/startup-warnings.ts';
import { StoreUnavailableError } from '../../store/engine.ts';
import { openPostgres } from '../../store/postgres/engine.ts';
import { ManualClock } from '../../testing/manual-clock.ts';
import { getDeliveredTexts, getLastRequest, sendWithToolCalls } from '../agent-helpers.ts';
import { openDatabaseInspector, openPostgresInspector } from '../helpers/database-inspector.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import {
  ADMIN,
  findTablesContaining,
  GUEST,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../helpers/two-tenants.ts';
import { createEmptyDatabase, withLogin } from './databases.ts';
import { startTcpProxy } from './tcp-proxy.ts';

const buildMemoryConfig = (memory) => ({ workspaces: { acme: { memory } } });
const UNREACHABLE = 'cannot be reached';

/** Starts a fixture in which `acme` stores its memories in its own database, behind a TCP proxy. */
async function startWithTenantDatabase({ backend = 'postgres', url = createTempDeployment().postgres } = {}) {
  const proxy = await startTcpProxy(url);
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock, config: { identity: { profiles: { backend } } } });
  await foyer.reload(
    buildMemoryConfig({ backend: 'postgres', url: withLogin(proxy.url, 'postgres', 'PASSWORD_MARK') }),
  );
  const mainDatabase =
    backend === 'postgres'
      ? openDatabaseInspector(foyer.deployment)
      : openDatabaseInspector({ database: foyer.deployment.database });
  return { foyer, proxy, clock, mainDatabase, tenantDatabase: openPostgresInspector(url) };
}

test.each(['sqlite', 'postgres'])(
  'with a %s store, memories go to the tenant database, and export, erasure and deletion cover them',
  async (backend) => {
    const { foyer, mainDatabase, tenantDatabase } = await startWithTenantDatabase({
      backend,
      url: createEmptyDatabase(),
    });
    await foyer.say(MEMBER, '/remember plummark');
    await sendWithToolCalls(foyer, ADMIN, [['memory_store', { key: 'k', value: 'pearmark' }]]);
    await foyer.say(OTHER_TENANT_OWNER, '/remember figmark');
    expect(findTablesContaining(tenantDatabase, 'plummark')).toContain('memories');
    expect([
      ...findTablesContaining(mainDatabase, 'plummark'),
      ...findTablesContaining(tenantDatabase, 'figmark'),
    ]).toEqual([]);
    await foyer.say(MEMBER, 'hello');
    expect(getLastRequest(foyer).system).toContain('plummark');
    expect(getLastRequest(foyer).raw).not.toContain('pearmark');

    const exported = await sendAndConfirm(foyer, MEMBER, '/export');
    expect(exported).toContain('plummark');
    expect(exported).not.toContain('pearmark');
    expect((await foyer.runCliJson('workspace export acme')).memories).toHaveLength(2);
    await sendAndConfirm(foyer, MEMBER, '/erase');
    expect(findTablesContaining(tenantDatabase, MEMBER)).toEqual([]);
    expect(findTablesContaining(tenantDatabase, ADMIN)).toEqual(['memories', 'storage_usage']);
    await foyer.runCliJson('workspace delete acme --confirm');
    expect(findTablesContaining(tenantDatabase, ADMIN)).toEqual([]);
  },
);

test('two groups that move in one batch both keep their memories', async () => {
  const { foyer } = await startWithTenantDatabase();
  const buildChat = (id) => ({ chatId: id, place: id });
  const groups = ['telegram:-1', 'telegram:-2'];
  for (const group of groups) {
    await foyer.runCliJson(`workspace bind acme ${group}`);
    await foyer.say(MEMBER, `/remember note of ${group}`, { group });
  }
  await foyer
    .account()
    .host.receive(groups.map((group) => ({ type: 'moved', from: buildChat(group), to: buildChat(`${group}00`) })));
  for (const group of groups)
    expect(await foyer.say(MEMBER, '/memories', { group: `${group}00` })).toContain(`note of ${group}`);
});

test('a memory that is being stored while its author is erased is erased too', async () => {
  const { foyer, tenantDatabase } = await startWithTenantDatabase();
  const { ownDatabases } = foyer.server.services;
  const runTransaction = ownDatabases.runTransaction.bind(ownDatabases);
  ownDatabases.runTransaction = async (url, tenant, access, work) => {
    if (access === 'write') {
      ownDatabases.runTransaction = runTransaction;
      await foyer.runCliJson(`identity erase ${MEMBER} --confirm`);
    }
    return runTransaction(url, tenant, access, work);
  };
  await foyer.say(MEMBER, '/remember latemark');
  expect(await foyer.runCliJson('audit --action identity.erase')).not.toEqual([]);
  expect(findTablesContaining(tenantDatabase, 'latemark')).toEqual([]);
});

test("one workspace's failure starts no cooldown for another that uses the same database", async () => {
  const { foyer, proxy } = await startWithTenantDatabase();
  const { ownDatabases } = foyer.server.services;
  const readAs = (tenant, work) => ownDatabases.runTransaction(proxy.url, tenant, 'read', work);
  await expect(readAs('a', () => Promise.reject(new StoreUnavailableError('timeout')))).rejects.toThrow(UNREACHABLE);
  await expect(readAs('a', async () => 'read')).rejects.toThrow(UNREACHABLE);
  expect(await readAs('b', async () => 'read')).toBe('read');
});

test('a tenant database that was never written to is skipped, even while it is down', async () => {
  const { foyer, proxy } = await startWithTenantDatabase();
  proxy.setState('down');
  expect(await foyer.say(MEMBER, '/remember it')).toContain(UNREACHABLE);
  for (const command of [
    `identity export ${MEMBER}`,
    `identity erase ${MEMBER} --confirm`,
    'workspace export acme',
    'workspace delete acme --confirm',
  ])
    expect(await foyer.runCli(command)).toMatchObject({ code: 0 });
});

test('the memory location cannot change by reload, command or restart while it holds memories', async () => {
  const { foyer, proxy } = await startWithTenantDatabase({ backend: 'sqlite' });
  await foyer.say(OTHER_TENANT_OWNER, '/remember figmark');
  expect((await foyer.runCli('workspace config beta --set memory.backend=postgres')).stderr).toContain('strand');
  const [forget] = /\/forget \S+/.exec(await foyer.say(MEMBER, '/remember plummark'));
  expect((await foyer.runCli('workspace config acme --set memory.backend=main')).stderr).toContain('strand');
  await expect(foyer.reload(buildMemoryConfig({ url: `${proxy.url}_other` }))).rejects.toThrow('strand');
  await expect(foyer.reload(buildMemoryConfig({ backend: 'main', url: proxy.url }))).rejects.toThrow('strand');
  await expect(foyer.restart()).rejects.toThrow('strand');

  foyer.deployment.configure(buildMemoryConfig({ backend: 'postgres' }));
  await foyer.resume();
  expect(await foyer.say(MEMBER, '/memories')).toContain('plummark');
  await foyer.say(MEMBER, forget);
  await foyer.reload(buildMemoryConfig({ backend: 'main' }));
  expect(await foyer.say(MEMBER, '/remember again')).toContain('I will remember');
});

test("a tenant database's outage affects only its workspace, where erasure reports failure", async () => {
  const { foyer, proxy, clock, tenantDatabase } = await startWithTenantDatabase();
  await foyer.say(MEMBER, '/remember plummark');
  proxy.setState('hanging');
  await foyer.send(OWNER, '/remember stuck');
  await foyer.send(OTHER_TENANT_OWNER, '/remember figmark');
  await foyer.send(GUEST, 'hello');
  await expect
    .poll(() => [...getDeliveredTexts(foyer, OTHER_TENANT_OWNER), ...getDeliveredTexts(foyer, GUEST)])
    .toHaveLength(2);
  await foyer.runCliJson(`identity erase ${OTHER_TENANT_OWNER} --confirm`);
  expect(getDeliveredTexts(foyer, OWNER)).toEqual([]);

  proxy.setState('down');
  await expect.poll(() => getDeliveredTexts(foyer, OWNER).join()).toContain(UNREACHABLE);
  expect(await foyer.say(MEMBER, 'hello')).toBe('You said: hello');
  expect((await foyer.runCli(`identity erase ${MEMBER} --confirm`)).stderr).toContain(UNREACHABLE);
  expect(findTablesContaining(tenantDatabase, 'plummark')).toContain('memories');
  expect(foyer.logs.join()).toContain('own memory database failed');
  expect(foyer.logs.join()).not.toContain('PASSWORD_MARK');

  proxy.setState('up');
  clock.advance(3000);
  expect(await foyer.say(MEMBER, '/memories')).toContain('plummark');
});

test('writing to, connecting to and closing an unresponsive database all time out', async () => {
  const proxy = await startTcpProxy(createTempDeployment().postgres);
  const openEngine = () => openPostgres(proxy.url, { connections: 2, connectTimeoutMs: 1000, queryTimeoutMs: 1000 });
  const engine = await openEngine();
  const runQuery = (connection) => connection.execute('select 1', []);
  await Promise.all([engine.read(runQuery), engine.read(runQuery)]);
  proxy.setState('hanging');
  await Promise.all(
    [engine.write(runQuery), openEngine()].map((pending) => expect(pending).rejects.toThrow(StoreUnavailableError)),
  );
  await engine.close();
});

test('without memory.url, memory is disabled in that workspace only, with a start-up warning', async () => {
  const foyer = await startTwoTenantFixture({ config: { identity: { profiles: { backend: 'sqlite' } } } });
  await foyer.reload(buildMemoryConfig({ backend: 'postgres' }));
  expect(await listStartupWarnings(foyer.server.services)).toEqual([
    expect.stringMatching(/acme has no memory.*memory\.url/),
  ]);
  expect(await foyer.say(MEMBER, '/remember it')).toContain('not set up');
  expect(await foyer.say(MEMBER, 'hello')).toBe('You said: hello');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/remember it')).toContain('I will remember');
});
