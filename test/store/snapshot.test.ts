import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { iterateRawQuery, runRawQuery } from '../../store/query.ts';
import { MAX_BATCH_ROWS, MAX_BATCH_SIZE } from '../../store/row-batch.ts';
import {
  MAX_CONCURRENT_SNAPSHOTS,
  MAX_SNAPSHOTS_PER_KEY,
  SnapshotQueue,
  SnapshotQueueFullError,
} from '../../store/snapshot-queue.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { openTestStore } from './open.ts';

const openEmptyStore = () => openTestStore(createTempDeployment());
const addUser = (tx, userId) => tx.users.ensureUser(userId, 1);
const selectSequence = (rowCount, text = '') =>
  sql`with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < ${rowCount})
    select n, cast(${text} as text) as text from numbers`;
const readBatches = (store, statement) =>
  store.engine.readSnapshot((connection) => Array.fromAsync(iterateRawQuery({ connection, tenant: 'a' }, statement)));

test('a write commits during a snapshot, which does not see it', async () => {
  const store = await openEmptyStore();
  const userInSnapshot = await store.readSnapshot('a', async (snapshot) => {
    await store.write((tx) => addUser(tx, 'u'));
    return snapshot.users.findUser('u');
  });
  expect(userInSnapshot).toBeUndefined();
  expect(await store.readSnapshot('a', (snapshot) => snapshot.users.findUser('u'))).toBeDefined();
});

test('a snapshot rejects writes', async () => {
  const store = await openEmptyStore();
  await expect(store.readSnapshot('a', (snapshot) => addUser(snapshot, 'u'))).rejects.toThrow();
  expect(await store.read((tx) => tx.users.findUser('u'))).toBeUndefined();
});

test('the event loop runs while a snapshot executes a statement', async () => {
  const store = await openEmptyStore();
  const hasLoopRun = await store.engine.readSnapshot(async (connection) => {
    let hasRun = false;
    setImmediate(() => {
      hasRun = true;
    });
    await runRawQuery(connection, sql`select count(*) from (${selectSequence(200_000)}) as numbers`);
    return hasRun;
  });
  expect(hasLoopRun).toBe(true);
});

test('a cursor returns every row, in batches of bounded length', async () => {
  const batches = await readBatches(await openEmptyStore(), selectSequence(3000));
  expect(batches.flat().map((row) => row.n)).toEqual(Array.from({ length: 3000 }, (_, index) => index + 1));
  expect(Math.max(...batches.map((rows) => rows.length))).toBe(MAX_BATCH_ROWS);
});

test('a cursor returns fewer rows in a batch when they are large', async () => {
  const batches = await readBatches(await openEmptyStore(), selectSequence(40, 'x'.repeat(MAX_BATCH_SIZE / 8)));
  expect(batches.map((rows) => rows.length)).toEqual([8, 8, 8, 8, 8]);
});

test('an abandoned cursor does not affect the next snapshot', async () => {
  const store = await openEmptyStore();
  await store.engine.readSnapshot((connection) =>
    iterateRawQuery({ connection, tenant: 'a' }, selectSequence(3000)).next(),
  );
  expect((await readBatches(store, selectSequence(2))).flat()).toHaveLength(2);
});

test('keys get snapshot slots in rotation', async () => {
  const queue = new SnapshotQueue();
  const startOrder = [];
  const keys = Array.from({ length: MAX_CONCURRENT_SNAPSHOTS + 1 }, (_, index) => index);
  const runRead = (key) => queue.run(String(key), async () => void startOrder.push(key));
  await Promise.all(keys.flatMap((key) => [runRead(key), runRead(key)]));
  expect(startOrder).toEqual([...keys, ...keys]);
});

test('a full queue refuses its own key only', async () => {
  const queue = new SnapshotQueue();
  const { promise, resolve } = Promise.withResolvers();
  const queued = Array.from({ length: MAX_SNAPSHOTS_PER_KEY }, () => queue.run('a', () => promise));
  await expect(queue.run('a', async () => 1)).rejects.toThrow(SnapshotQueueFullError);
  expect(await queue.run('b', async () => 1)).toBe(1);
  resolve();
  await Promise.all(queued);
  expect(await queue.run('a', async () => 1)).toBe(1);
});
