import { statSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { StoreUnavailableError } from '../../store/engine.ts';
import { openSqlite } from '../../store/sqlite/open.ts';
import { Store } from '../../store/store.ts';
import { createTempDeployment, registerCleanup } from '../helpers/fixtures.ts';

function openSecondConnection(path: string) {
  const database = new Database(path);
  onTestFinished(() => void database.close());
  return database;
}

async function openTestEngine() {
  const path = createTempDeployment().database;
  const engine = await registerCleanup(openSqlite(path));
  const secondConnection = openSecondConnection(path);
  return {
    path,
    engine,
    secondConnection,
    listCommittedKeys: () => secondConnection.prepare('select key from meta order by key').pluck().all(),
  };
}

const insertMeta =
  (key: string, value = '', verb = 'insert') =>
  (connection) =>
    connection.execute(`${verb} into meta values (?, ?)`, [key, value]);
const settleWrites = async (writes) => (await Promise.allSettled(writes)).map((write) => write.reason ?? 'done');

test('writes of one tick share a commit, and resolve only once it is made', async () => {
  const { engine, listCommittedKeys } = await openTestEngine();
  const first = engine.write(insertMeta('a')).then(listCommittedKeys);
  const seenBySecond = engine.write((connection) => insertMeta('b')(connection).then(listCommittedKeys));
  expect(await seenBySecond).toEqual([]);
  expect(await first).toEqual(['a', 'b']);
});

test('a failing write is rolled back, and the rest of its batch commits', async () => {
  const { engine, listCommittedKeys } = await openTestEngine();
  const failingWrite = (connection) => insertMeta('b')(connection).then(() => insertMeta('a')(connection));
  const results = await settleWrites(
    [insertMeta('a'), failingWrite, insertMeta('c')].map((work) => engine.write(work)),
  );
  expect(results).toMatchObject(['done', { code: 'SQLITE_CONSTRAINT_PRIMARYKEY' }, 'done']);
  expect(listCommittedKeys()).toEqual(['a', 'c']);
});

test('a write that rolls back the whole transaction fails alone, even if it catches the error', async () => {
  const { engine, listCommittedKeys } = await openTestEngine();
  const failingWrite = (connection) =>
    insertMeta('a', '', 'insert or rollback')(connection).catch(() => insertMeta('b')(connection));
  const results = await settleWrites(
    [insertMeta('a'), failingWrite, insertMeta('c')].map((work) => engine.write(work)),
  );
  expect(results).toEqual(['done', expect.any(StoreUnavailableError), 'done']);
  expect(listCommittedKeys()).toEqual(['a', 'c']);
});

test('a write that exceeds the free space fails alone, with a retryable error', async () => {
  const { engine, listCommittedKeys } = await openTestEngine();
  await engine.read((connection) => connection.execute('pragma max_page_count = 1', []));
  const results = await settleWrites(
    [insertMeta('a'), insertMeta('b', 'x'.repeat(1e6)), insertMeta('c')].map((work) => engine.write(work)),
  );
  expect(results).toEqual(['done', expect.any(StoreUnavailableError), 'done']);
  expect(listCommittedKeys()).toEqual(['a', 'c']);
});

test('a read never sees a write that is then rolled back', async () => {
  const { engine } = await openTestEngine();
  let reading: Promise<unknown>;
  const writing = engine.write(async (connection) => {
    await insertMeta('a')(connection);
    reading = engine.read((reader) => reader.execute('select key from meta', []));
    throw new Error('planted failure');
  });
  await expect(writing).rejects.toThrow('planted failure');
  expect(await reading).toEqual([]);
});

test('afterCommit callbacks run only for committed changes', async () => {
  const store = new Store((await openTestEngine()).engine);
  const effects = [];
  const addCallback = (tx, name) => tx.afterCommit(() => effects.push(name));
  const failingWrite = async (tx, name) => Promise.reject(new Error(String(addCallback(tx, name))));
  await settleWrites([
    store.write((tx) => failingWrite(tx, 'failed write')),
    store.write((tx) =>
      tx.runInSavepoint(() => failingWrite(tx, 'failed attempt')).catch(() => addCallback(tx, 'kept')),
    ),
  ]);
  expect(effects).toEqual(['kept']);
});

test("a write waits for another program's lock without blocking reads", async () => {
  const { engine, secondConnection, listCommittedKeys } = await openTestEngine();
  secondConnection.exec('begin immediate');
  const writing = engine.write(insertMeta('a'));
  await delay(20);
  expect(await engine.read((connection) => connection.execute('select key from meta', []))).toEqual([]);
  secondConnection.exec('commit');
  await writing;
  expect(listCommittedKeys()).toEqual(['a']);
});

test('a new file opens while another process is setting it up', async () => {
  const path = createTempDeployment().database;
  const other = openSecondConnection(path);
  other.exec('begin immediate');
  const opening = registerCleanup(openSqlite(path));
  await delay(20);
  other.exec('commit');
  expect((await opening).dialect).toBe('sqlite');
});

test('the database and its WAL have mode 0600', async () => {
  const { path } = await openTestEngine();
  for (const file of [path, `${path}-wal`]) expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('every commit is synced', async () => {
  const { engine } = await openTestEngine();
  expect(await engine.read((connection) => connection.execute('pragma synchronous', []))).toEqual([{ synchronous: 2 }]);
});

test("another program's database is refused", async () => {
  const path = createTempDeployment().database;
  openSecondConnection(path).exec('create table invoices (id)');
  await expect(openSqlite(path)).rejects.toThrow('has no migrations table');
});

test('however many writes of a batch fail, no other write runs more than twice', async () => {
  const { engine, listCommittedKeys } = await openTestEngine();
  let runCount = 0;
  const countedWrite = (connection) => insertMeta('a')(connection).then(() => runCount++);
  const failingWrite = (key) => (connection) =>
    insertMeta(key)(connection).then(() => Promise.reject(new Error('refused')));
  const results = await settleWrites(
    [countedWrite, ...['x', 'y', 'z'].map(failingWrite), insertMeta('b')].map((work) => engine.write(work)),
  );
  expect(results.map((result) => result.message ?? result)).toEqual(['done', 'refused', 'refused', 'refused', 'done']);
  expect(runCount).toBe(2);
  expect(listCommittedKeys()).toEqual(['a', 'b']);
});

test("a read sees another program's latest commit, and an open read blocks no write", async () => {
  const { engine, secondConnection } = await openTestEngine();
  const selectKeys = (connection) => connection.execute('select key from meta order by key', []);
  expect(await engine.read(selectKeys)).toEqual([]);
  secondConnection.exec("insert into meta values ('a', '')");
  expect(await engine.read(selectKeys)).toEqual([{ key: 'a' }]);
  const slowRead = engine.read((connection) => selectKeys(connection).then(() => engine.write(insertMeta('b'))));
  await slowRead;
  expect(await engine.read(selectKeys)).toEqual([{ key: 'a' }, { key: 'b' }]);
});

test('a log truncation that a snapshot prevents is repeated when the snapshot ends', async () => {
  const { engine, path } = await openTestEngine();
  await engine.readSnapshot(async () => {
    await engine.write(insertMeta('a'));
    await engine.truncateWal();
    expect(statSync(`${path}-wal`).size).toBeGreaterThan(0);
  });
  expect(statSync(`${path}-wal`).size).toBe(0);
});
