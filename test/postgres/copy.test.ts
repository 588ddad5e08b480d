import { parse } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { TABLE_RULES } from '../../store/scoped/data-lifecycle.ts';
import {
  executeSql,
  expectedFailure,
  expectPopulatedDataIntact,
  selectColumn,
  startPopulatedFixture,
} from '../app/backup/fixture.ts';
import { createDatabase, dropDatabase, runPsql } from '../helpers/postgres.ts';

const PASSWORD = 'open-sesame';

async function prepareCopy(template?) {
  const foyer = await startPopulatedFixture({ identity: { profiles: { backend: 'sqlite' } } });
  await foyer.pause();
  const url = createDatabase(process.env.FOYER_TEST_POSTGRES, template).replace('@', `:${PASSWORD}@`);
  onTestFinished(() => dropDatabase(url));
  return { foyer, url, runCopy: () => foyer.runCli(['store', 'copy', url]) };
}

test('Foyer runs on the copy with the config lines that the command prints', async () => {
  const { foyer, url, runCopy } = await prepareCopy();
  await executeSql(foyer, 'update memories set value = value || char(0) || \' \\ "daily"\', updated_at = 1.5');
  const [lastInboxId] = await selectColumn(
    foyer,
    "update sqlite_sequence set seq = seq + 900 where name = 'inbox' returning seq",
  );
  const { code, stdout, stderr } = await runCopy();
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^(\w+ \w+: [\d,]+ rows\n)*$/) });
  expect(stdout).toContain('in 1 values they became U+FFFD');
  expect(stdout + stderr).not.toContain(PASSWORD);
  expect(runPsql(url, 'select value from memories')).toBe('I drink oolong\ufffd \\ "daily"');
  expect(runPsql(url, "select count(*) > 0 from pg_stats where tablename = 'memories'")).toBe('t');
  expect((await runCopy()).stdout).toContain('Already copied');
  const { tables } = await foyer.runCliJson(['store', 'copy', url]);
  expect(Object.keys(tables)).toEqual(
    expect.arrayContaining(Object.keys(TABLE_RULES).filter((name) => name !== 'storage_usage')),
  );

  foyer.deployment.configure(parse(stdout.slice(stdout.indexOf('[identity'))));
  foyer.deployment.env.FOYER_STORE_URL = url;
  await expectPopulatedDataIntact(foyer);
  expect(Number(runPsql(url, 'select max(seq) from history'))).toBeGreaterThan(lastInboxId);
});

test('a running server, a target with other data and an invalid URL are refused', async () => {
  const { foyer, url, runCopy } = await prepareCopy('migrated');
  await foyer.resume();
  expect(await runCopy()).toMatchObject(expectedFailure('Stop it first'));
  await foyer.pause();
  runPsql(url, "insert into memories values ('t', 'u', 'direct', 'k', 'theirs', 0)");
  expect(await runCopy()).toMatchObject(expectedFailure('holds other data'));
  expect(runPsql(url, 'select value from memories')).toBe('theirs');
  for (const invalidUrl of [
    `${url}_absent`,
    url.replace('postgres:', 'mysql:'),
    `postgres://127.0.0.1:1/${PASSWORD}@127.0.0.1/db`,
  ]) {
    const { code, stderr } = await foyer.runCli(['store', 'copy', invalidUrl]);
    expect(code).toBe(1);
    expect(stderr).not.toContain(PASSWORD);
  }
});

test.each([
  ['loses its connection', 'perform pg_terminate_backend(pg_backend_pid())', 'unavailable'],
  ['fails verification', 'new.announce = 9', 'users differs'],
])('a copy that %s leaves nothing, and can be run again', async (_, fault, expectedMessage) => {
  const { url, runCopy } = await prepareCopy('migrated');
  runPsql(
    url,
    `create function fault() returns trigger language plpgsql security definer as $$ begin ${fault}; return new; end $$;
     create trigger fault before insert on users for each row execute function fault()`,
  );
  expect(await runCopy()).toMatchObject(expectedFailure(expectedMessage));
  expect(runPsql(url, 'select count(*) from history')).toBe('0');
  runPsql(url, 'drop trigger fault on users');
  expect(await runCopy()).toMatchObject({ code: 0 });
  expect(runPsql(url, 'select count(*) from history')).toBe('1');
});

test('a copy has the storage counters of its source', async () => {
  const { foyer, url, runCopy } = await prepareCopy();
  const selectCountersSql = "select user_id || ' ' || bytes from storage_usage order by user_id";
  const expected = await selectColumn(foyer, selectCountersSql);
  expect(expected).toHaveLength(2);
  await runCopy();
  expect(runPsql(url, selectCountersSql)).toBe(expected.join('\n').trim());
});
