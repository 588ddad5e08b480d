import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createProgressReporter } from '../../../app/backup/transfer.ts';
import { writeManifest } from '../../../store/transfer/backup-file.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { MEMBER, OWNER } from '../../helpers/two-tenants.ts';
import {
  createEmptyDeployment,
  executeSql,
  expectedFailure,
  expectPopulatedDataIntact,
  getFilePath,
  selectColumn,
  startPopulatedFixture,
} from './fixture.ts';

function withSqliteFile(path, work) {
  const db = new Database(path);
  try {
    return work(db);
  } finally {
    db.close();
  }
}

/** Returns a stopped harness whose store has one turn more than the backup `saved.db`. */
async function createBackedUpFixture() {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup saved.db');
  await foyer.say(OWNER, 'said after the backup');
  await foyer.pause();
  return foyer;
}

const listTurnsAfterBackup = (foyer, location?) =>
  selectColumn(foyer, "select seq from history where messages like '%after the backup%'", location);
const listTempFiles = (foyer) => readdirSync(foyer.deployment.directory).filter((name) => name.includes('.partial-'));

test('a backup is one private file, and names what it lacks', async () => {
  const foyer = await startPopulatedFixture();
  await executeSql(
    foyer,
    "insert into memory_holders select tenant, 'u', 'h', 0 from workspaces where workspace_id = 'beta'",
  );
  const { code, stdout } = await foyer.runCli('backup saved.db');
  expect(code).toBe(0);
  for (const text of [
    getFilePath(foyer, 'master.key'),
    getFilePath(foyer, 'config.toml'),
    'memories of workspace beta',
  ]) {
    expect(stdout).toContain(text);
  }
  expect(readdirSync(foyer.deployment.directory).filter((name) => name.startsWith('saved'))).toEqual(['saved.db']);
  expect(statSync(getFilePath(foyer, 'saved.db')).mode & 0o777).toBe(0o600);
  const key = readFileSync(getFilePath(foyer, 'master.key'), 'utf8').trim();
  expect(readFileSync(getFilePath(foyer, 'saved.db')).includes(key)).toBe(false);
});

test('a backup replaces only an earlier backup, and only when asked', async () => {
  const foyer = await startPopulatedFixture();
  await foyer.runCliJson('backup saved.db');
  expect(await foyer.runCli('backup saved.db')).toMatchObject(expectedFailure('--overwrite'));
  expect(await foyer.runCli('backup saved.db --overwrite')).toMatchObject({ code: 0 });
  expect(await foyer.runCli('backup master.key --overwrite')).toMatchObject(expectedFailure('is not a backup'));
  expect(await foyer.runCli('backup nowhere/saved.db')).toMatchObject(expectedFailure('nowhere does not exist'));
});

test('a backup taken under traffic contains each message once, in the history or the inbox', async () => {
  const foyer = await startHarness({ config: { agent: { summarize: false } } });
  let isSending = true;
  const senders = [1, 2, 3, 4].map(async (n) => {
    do await foyer.say(`telegram:${n}`, 'hello');
    while (isSending);
  });
  await expect.poll(() => foyer.account().delivered.length).toBeGreaterThan(4);
  for (const n of [1, 2, 3]) {
    await foyer.runCliJson(`backup ${n}.db`);
    const { received, kept } = withSqliteFile(getFilePath(foyer, `${n}.db`), (db) =>
      db
        .prepare(`select (select count(*) from receipts) received,
        (select count(*) from history) + (select count(*) from inbox) kept`)
        .get(),
    );
    expect(received).toBeGreaterThan(4);
    expect(kept).toBe(received);
  }
  isSending = false;
  await Promise.all(senders);
});

test('a store that was only opened can be restored without --confirm', async () => {
  const old = await createBackedUpFixture();
  const foyer = await createEmptyDeployment(old);
  await foyer.runCliJson('workspace list');
  expect(await foyer.runCliJson(['restore', getFilePath(old, 'saved.db')])).toMatchObject({ kept_aside: null });
  expect(await selectColumn(foyer, 'select node_id from nodes union select node_id from account_leases')).toEqual([]);
  expect(await foyer.runCliJson('audit --action store.restore')).toHaveLength(1);
  await expectPopulatedDataIntact(foyer);
});

test('a restore replaces data only with --confirm, and never while a server runs', async () => {
  const foyer = await createBackedUpFixture();
  expect(await foyer.runCli('restore saved.db')).toMatchObject(expectedFailure('--confirm'));
  await foyer.resume();
  const inUse = await foyer.runCli('restore saved.db --confirm');
  expect(inUse).toMatchObject(expectedFailure('Stop it first'));
  expect(inUse.stderr.includes('ten seconds')).toBe(Boolean(foyer.deployment.postgres));
  await foyer.pause();
  expect(await listTurnsAfterBackup(foyer)).toHaveLength(1);

  const { kept_aside: path, notes } = await foyer.runCliJson('restore saved.db --confirm');
  expect(notes.join()).toContain('Erasures');
  expect(await listTurnsAfterBackup(foyer)).toEqual([]);
  expect(readdirSync(foyer.deployment.directory).filter((name) => /-(wal|shm|journal)$/.test(name))).toEqual([]);
  if (!foyer.deployment.postgres)
    expect(await listTurnsAfterBackup(foyer, { backend: 'sqlite', path })).toHaveLength(1);
  await expect(executeSql(foyer, 'delete from audit')).rejects.toThrow('append-only');
  await expectPopulatedDataIntact(foyer);
});

test('a reply that was queued at the time is sent after a restore with --revert-all', async () => {
  const foyer = await startPopulatedFixture();
  const release = await new Promise((resolve) => {
    foyer.account().beforeSend = () => new Promise(resolve);
    void foyer.send(MEMBER, '/whoami');
  });
  await foyer.runCliJson('backup saved.db');
  release();
  await foyer.pause();
  expect(await foyer.runCliJson('restore saved.db --confirm --revert-all')).toMatchObject({
    queued: { messages: 0, replies: 1 },
  });
  await foyer.resume();
  await expect.poll(() => foyer.account().delivered).toMatchObject([{ text: expect.stringContaining('acme') }]);
});

test('a bad file or a wrong key is refused, and nothing changes', async () => {
  const foyer = await createBackedUpFixture();
  const validBytes = readFileSync(getFilePath(foyer, 'saved.db'));
  const corruptedBytes = Buffer.from(validBytes);
  corruptedBytes.write('P', validBytes.indexOf('parcel is'));
  const newer = foyer.deployment.write('newer.db', validBytes);
  withSqliteFile(newer, (db) => db.exec("insert into migrations values ('999-future', 0)"));
  await writeManifest(newer, new Date(), {}, () => {});
  withSqliteFile(getFilePath(foyer, 'other.db'), (db) => db.exec('create table recipes (name text)'));
  const cases = [
    [foyer.deployment.write('flipped.db', corruptedBytes), 'history fails its checksum'],
    [foyer.deployment.write('cut.db', validBytes.subarray(0, validBytes.length / 2)), 'damaged'],
    [foyer.deployment.write('empty.db', ''), 'not a Foyer backup'],
    ['config.toml', 'not a Foyer backup'],
    ['other.db', 'not a Foyer backup'],
    ['absent.db', 'no file'],
    [newer, 'a newer Foyer'],
  ];
  for (const [file, expectedMessage] of cases)
    expect(await foyer.runCli(['restore', file, '--confirm'])).toMatchObject(expectedFailure(expectedMessage));
  foyer.deployment.write('master.key', 'another key, long enough');
  expect(await foyer.runCli('restore saved.db --confirm')).toMatchObject(expectedFailure('is not the one'));
  rmSync(getFilePath(foyer, 'master.key'));
  expect(await foyer.runCli('restore saved.db --confirm')).toMatchObject(expectedFailure('master key is missing'));
  expect(await listTurnsAfterBackup(foyer)).toHaveLength(1);
  expect(listTempFiles(foyer)).toEqual([]);
});

test('a restore applies the migrations that the backup lacks', async () => {
  const foyer = await createBackedUpFixture();
  const file = getFilePath(foyer, 'older.db');
  const manifest = JSON.stringify({ taken_at: new Date(0), tables: { migrations: { rows: 0, checksum: 0 } } });
  withSqliteFile(file, (db) =>
    db.exec(`create table migrations (name text primary key, applied_at bigint);
      create table backup_manifest as select '${manifest}' as json`),
  );
  await foyer.runCliJson('restore older.db --confirm');
  expect(await selectColumn(foyer, 'select action from audit')).toEqual(['store.restore']);
});

describe.skipIf(process.env.FOYER_TEST_STORE === 'postgres')('on SQLite', () => {
  test('a store too damaged to open is replaced, and kept', async () => {
    const foyer = await createBackedUpFixture();
    foyer.deployment.write('foyer.db', 'what a bad disk left '.repeat(500));
    expect(await foyer.runCli('restore saved.db')).toMatchObject(expectedFailure('--confirm'));
    const { kept_aside, notes } = await foyer.runCliJson('restore saved.db --confirm');
    expect(notes.join()).toContain('could not be read');
    expect(readFileSync(kept_aside, 'utf8')).toContain('bad disk');
    expect(statSync(foyer.deployment.database).mode & 0o777).toBe(0o600);
    await expectPopulatedDataIntact(foyer);
  });

  test('a missing store is not backed up as an empty one', async () => {
    const foyer = await createBackedUpFixture();
    rmSync(foyer.deployment.database);
    expect(await foyer.runCli('backup none.db')).toMatchObject(expectedFailure('There is no store'));
    expect(existsSync(getFilePath(foyer, 'none.db'))).toBe(false);
    expect(listTempFiles(foyer)).toEqual([]);
  });
});

test('progress is printed at most once a second, and not during the first', () => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(5000);
  onTestFinished(() => now.mockRestore());
  const printDiagnostic = vi.fn();
  const progress = createProgressReporter({ printDiagnostic });
  for (const elapsed of [0, 999, 1000, 1500, 2000]) {
    now.mockReturnValue(5000 + elapsed);
    progress('copying', 'history', elapsed);
  }
  expect(printDiagnostic.mock.calls.flat()).toEqual(['copying history: 1,000 rows', 'copying history: 2,000 rows']);
});
