import { expect, test } from 'vitest';
import { readExportedRows } from '../helpers/exported-rows.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { openTestStore } from './open.ts';

const openEmptyStore = () => openTestStore(createTempDeployment());
const runConcurrently = (count, run) => Promise.all(Array.from({ length: count }, (_, index) => run(index)));
const addMemory = (tx, tenant, key, value = 'v') =>
  tx.workspace(tenant).memories('u', 'direct').add({ key, value }, 'signature', 1);
const listMemories = (store, tenant) =>
  store.read((tx) => tx.workspace(tenant).memories('u', 'direct').listRecent({ limit: 99, offset: 0 }));
const listMemoryKeys = async (store, tenant) => (await listMemories(store, tenant)).map(({ key }) => key).sort();
const registerNode = (store, node_id) =>
  store.write((tx) => tx.nodes.register({ node_id, host: 'h', pid: 1, started_at: 0, expires_at: 0 }));
const QUEUE_ROW = { tenant: 'a', account: 'bot', user_id: 'u', node_id: 'one', payload: '{}', created_at: 0 };
const RESERVATION = { call_id: 'c', user_id: 'u', node_id: 'n0', terms: '' };
const INBOX_ROW = { ...QUEUE_ROW, lane: 'lane', session_id: null, kind: 'turn', album_id: null, not_before: 0 };

test('a write is atomic, and a failed savepoint rolls back only its own changes', async () => {
  const store = await openEmptyStore();
  const effects = [];
  const writeAndFail = async (tx, key) => {
    tx.afterCommit(() => effects.push(key));
    await addMemory(tx, 'a', key);
    for (const _attempt of [1, 2]) await tx.workspace('a').ledger.addReservation(RESERVATION);
  };
  await expect(store.write((tx) => writeAndFail(tx, 'write'))).rejects.toThrow(/unique/i);
  await store.write(async (tx) => {
    await addMemory(tx, 'b', 'before');
    await expect(tx.runInSavepoint(() => writeAndFail(tx, 'attempt'))).rejects.toThrow(/unique/i);
    await addMemory(tx, 'a', 'after');
    tx.afterCommit(() => effects.push('kept'));
  });
  expect(await listMemoryKeys(store, 'a')).toEqual(['after']);
  expect(await listMemoryKeys(store, 'b')).toEqual(['before']);
  expect(effects).toEqual(['kept']);
});

test('text round-trips, and keys sort in byte order', async () => {
  const store = await openEmptyStore();
  const value = `'"\\ ? $1 %_ 한글 😀\r\n`;
  for (const key of ['a', 'B', '_', 'é']) await store.write((tx) => addMemory(tx, 'a', key, value));
  const found = (await listMemories(store, 'a')).toReversed();
  expect(found).toMatchObject(['B', '_', 'a', 'é'].map((key) => ({ key, value })));
});

test('the largest safe integer round-trips', async () => {
  const store = await openEmptyStore();
  const created_at = Number.MAX_SAFE_INTEGER;
  const id = await store.write((tx) => tx.inbox.add({ ...INBOX_ROW, created_at }));
  expect(await store.read((tx) => tx.inbox.findPartitionHead({ id, nodeId: 'one' }))).toMatchObject({ id, created_at });
});

test('workspaces that use the same names at once see, export and delete their own rows only', async () => {
  const store = await openEmptyStore();
  await runConcurrently(12, (index) => store.write((tx) => addMemory(tx, `w${index}`, 'key', `of w${index}`)));
  await store.write((tx) => tx.workspace('w0').lifecycle.deleteAll());
  await store.write((tx) => tx.workspace('w1').lifecycle.eraseUser('u'));
  const exports = await runConcurrently(12, (index) => readExportedRows(store, `w${index}`));
  expect(exports.map(({ memories }) => memories?.map(({ value }) => value))).toEqual(
    exports.map((_, index) => (index < 2 ? undefined : [`of w${index}`])),
  );
});

test('exactly one concurrent write claims a deduplication key, a session, an account lease or a reservation', async () => {
  const store = await openEmptyStore();
  await runConcurrently(8, (index) => registerNode(store, `n${index}`));
  await store.write((tx) => tx.workspace('a').ledger.addReservation(RESERVATION));
  const chat = { account: 'bot', chatId: 'c', threadId: '', ownerId: '', epoch: '' };
  for (const tryClaim of [
    (tx) => tx.inbox.claimDedupKey('key', 0),
    async (tx, name) => (await tx.workspace('a').sessions.create(chat, name, 0)) === name,
    (tx, name) => tx.nodes.acquireAccountLease('bot', name),
    (tx) => tx.workspace('a').ledger.releaseReservation('c'),
  ]) {
    expect(
      (await runConcurrently(8, (index) => store.write((tx) => tryClaim(tx, `n${index}`)))).filter(Boolean),
    ).toHaveLength(1);
  }
});

test('concurrent increments of message counts, spend and partition length are serialised', async () => {
  const store = await openEmptyStore();
  const change = { tokens: 1, cost: 0, held_tokens: 0, held_cost: 0 };
  for (const count of [
    async (tx) =>
      (
        await tx
          .workspace('a')
          .activity('u')
          .countMessage(0, 0, async () => 'u')
      ).minute,
    async (tx) => (await tx.workspace('a').ledger.addToTotals({ day: 'd', month: 'm' }, 'u', change))[0].tokens,
    async (tx) => {
      const { length } = await tx.inbox.getPartitionState('lane');
      await tx.inbox.add(INBOX_ROW);
      return length + 1;
    },
  ]) {
    expect(new Set(await runConcurrently(20, () => store.write(count)))).toEqual(
      new Set(await runConcurrently(20, (index) => index + 1)),
    );
  }
});

test.each([
  ['acquireLock', (tx) => tx.acquireLock('name')],
  ['lockWorkspaceManagement', (tx) => tx.locks.lockWorkspaceManagement('w0')],
  ['lockUserTurns', (tx) => tx.inbox.lockUserTurns('lane', 'u')],
])('%s serialises read-modify-write transactions', async (_name, acquireLock) => {
  const store = await openEmptyStore();
  await runConcurrently(10, () =>
    store.write(async (tx) => {
      await acquireLock(tx);
      await addMemory(tx, 'a', String(await tx.workspace('a').memories('u', 'direct').count()));
    }),
  );
  expect((await listMemoryKeys(store, 'a')).join('')).toBe('0123456789');
});

test("a dead node's rows go to one other node, and it can no longer change them", async () => {
  const store = await openEmptyStore();
  for (const node of ['one', 'two']) await registerNode(store, node);
  const inbox = { id: await store.write((tx) => tx.inbox.add(INBOX_ROW)), nodeId: 'one' };
  const outbox = { id: await store.write((tx) => tx.outbox.add({ ...QUEUE_ROW, chat_id: 'c' })), nodeId: 'one' };
  const claimOrphans = () =>
    store.write(async (tx) => [
      ...(await tx.inbox.claimOrphanedRows('bot', 'two')),
      ...(await tx.outbox.claimOrphanedRows('bot', 'two')),
    ]);
  expect(await claimOrphans()).toEqual([]);
  await store.write((tx) => tx.nodes.delete('one'));
  expect(await claimOrphans()).toHaveLength(2);
  expect(await claimOrphans()).toEqual([]);

  await store.write(async (tx) => {
    expect(await tx.nodes.renewLease('one', 9)).toBe(false);
    expect(await tx.inbox.lockClaim(inbox)).toBe(false);
    expect(await tx.inbox.finish(inbox)).toBe(false);
    expect(await tx.outbox.setPayload(outbox, 'x')).toBe(false);
    await tx.outbox.finish(outbox);
    expect(await tx.outbox.findChatHead({ ...outbox, nodeId: 'two' })).toMatchObject({ payload: '{}' });
  });
});

test('each runOutsideTransaction call runs once and returns its own result', async () => {
  const store = await openEmptyStore();
  let callCount = 0;
  const incrementOutside = (tx) => tx.runOutsideTransaction('same', async () => ++callCount);
  const outcomes = await store.write(async (tx) => {
    await addMemory(tx, 'a', 'once');
    return [await incrementOutside(tx), await incrementOutside(tx)];
  });
  expect(outcomes).toEqual([1, 2]);
  expect(callCount).toBe(2);
  expect(await listMemoryKeys(store, 'a')).toEqual(['once']);
});
