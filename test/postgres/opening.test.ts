import { expect, test } from 'vitest';
import { StoreUnavailableError } from '../../store/engine.ts';
import { TABLE_RULES } from '../../store/scoped/data-lifecycle.ts';
import { runBuiltCli } from '../helpers/built-cli.ts';
import { openPostgresInspector } from '../helpers/database-inspector.ts';
import { createTempDeployment, startHarness } from '../helpers/fixtures.ts';
import { runPsql } from '../helpers/postgres.ts';
import { createTelegramDeployment } from '../helpers/telegram-deployment.ts';
import { openTestStore } from '../store/open.ts';
import { buildStoreConfig, createDatabaseWithPlainOwner, createEmptyDatabase, withLogin } from './databases.ts';
import { startTcpProxy } from './tcp-proxy.ts';

test.each([
  ['a superuser', createEmptyDatabase],
  ['a plain owner', createDatabaseWithPlainOwner],
])('for %s, a statement with no workspace filter reaches its own rows only', async (_role, createDatabaseUrl) => {
  const url = createDatabaseUrl();
  const foyer = await startHarness({ config: buildStoreConfig(url) });
  await foyer.say('telegram:501', 'FOREIGN_MARK');
  await foyer.say('telegram:501', '/remember FOREIGN_MARK');
  await foyer.pause();
  const { engine } = await openTestStore(foyer.deployment, url);
  const queryAs = (tenant, sql) => engine.write((connection) => connection.execute(sql, [], tenant));
  const selectAllSql = Object.keys(TABLE_RULES)
    .map((table) => `select tenant, '${table}' as source from ${table}`)
    .join(' union ');
  const all = await queryAs(undefined, selectAllSql);
  expect(all.length).toBeGreaterThan(6);
  expect(await queryAs(all[0].tenant, selectAllSql)).toHaveLength(all.length);

  for (const otherTenant of ['rival', '*', '']) {
    expect(await queryAs(otherTenant, selectAllSql)).toEqual([]);
    expect(await queryAs(otherTenant, 'delete from memories returning key')).toEqual([]);
    expect(await queryAs(otherTenant, "update history set messages = '' returning seq")).toEqual([]);
    await expect(queryAs(otherTenant, `insert into removals values ('${all[0].tenant}', 'u', 0)`)).rejects.toThrow(
      'row-level',
    );
  }
  // A rollback restores the wider scope that the connection had before.
  await queryAs(undefined, selectAllSql);
  const rolledBack = engine.write((connection) =>
    connection.execute(selectAllSql, [], 'rival').then(() => Promise.reject(0)),
  );
  await expect(rolledBack).rejects.toBe(0);
  expect(await queryAs('rival', selectAllSql)).toEqual([]);
});

test('nodes that start together migrate once', async () => {
  const deployment = createTempDeployment();
  const url = createEmptyDatabase();
  await Promise.all([1, 2, 3, 4].map(() => openTestStore(deployment, url)));
  const listMigrations = (database) => runPsql(database, 'select name from migrations order by name');
  expect(listMigrations(url)).toBe(listMigrations(deployment.postgres));
});

test('a database from a newer version is refused untouched', async () => {
  const { at, bot } = await createTelegramDeployment();
  const db = openPostgresInspector(at.postgres);
  db.exec("insert into migrations values ('999-future', 0); revoke all on meta from foyer_confined");
  const takeSnapshot = () => [db.contents(), db.prepare("select relacl from pg_class where relname = 'meta'").get()];
  const before = takeSnapshot();
  const { code, stderr } = await runBuiltCli(at, 'start');
  expect(stderr).toMatch(/newer Foyer.*999-future.*upgrade/);
  expect(code).toBe(1);
  expect(takeSnapshot()).toEqual(before);
  expect(bot.calls).toEqual([]);
});

test("an outage leaves messages unacknowledged, and the URL's password reaches no log or error", async () => {
  const proxy = await startTcpProxy(createTempDeployment().postgres);
  const url = withLogin(proxy.url, 'postgres', 'p@ss/PASSWORD_MARK');
  const foyer = await startHarness({ config: buildStoreConfig(url) });
  proxy.setState('down');
  await expect(foyer.send('telegram:501', 'during')).rejects.toThrow(StoreUnavailableError);
  const failures = [await foyer.runCli('identity list')];
  proxy.setState('up');
  await expect.poll(() => foyer.say('telegram:501', 'after').catch(String)).toBe('You said: after');

  const { host } = new URL(url);
  for (const invalidUrl of [
    withLogin(url, 'nobody', 'PASSWORD_MARK'),
    `postgres://postgres@${host}/missing?password=PASSWORD_MARK`,
    `postgres://postgres:a/PASSWORD_MARK@${host}/unescaped`,
    // A password that starts with digits and contains an unescaped slash is parsed as a port and a path.
    `postgres://${host}/PASSWORD_MARK@${host}/unescaped`,
  ]) {
    foyer.deployment.configure(buildStoreConfig(invalidUrl));
    failures.push(await foyer.runCli('identity list'));
  }
  for (const { code, stderr } of failures) {
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/Cannot open the store|identity\.profiles\.url/);
    expect(stderr).not.toContain('PASSWORD_MARK');
  }
  expect(foyer.logs.join()).not.toContain('PASSWORD_MARK');
});
