import { expect, test, vi } from 'vitest';
import { MAX_QUEUED_CHARACTERS } from '../../../core/memory/document-indexer.ts';
import { searchDocuments } from '../../../core/memory/document-search.ts';
import { STEP_PASSAGE_COUNT } from '../../../core/memory/document-staging.ts';
import { IndexSession, JOB_TIMEOUT_MS, STEP_POSTING_COUNT } from '../../../core/memory/index-job.ts';
import { mergeSegments } from '../../../core/memory/segment-merge.ts';
import { maintainIndexes } from '../../../core/runtime/index-maintenance.ts';
import { createWorkspaceStore } from '../../../core/runtime/workspace-store.ts';
import { DocumentIndexRepository } from '../../../store/scoped/document-index.ts';
import { DocumentRepository } from '../../../store/scoped/documents.ts';
import { callTool } from '../../agent-helpers.ts';
import { inspectDatabase, MEMBER, runAsOperator, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

const INDEX_TABLES = ['passages', 'index_jobs', 'index_segments', 'index_ranges', 'index_blocks'];

/** Han characters in an order in which few bigrams repeat. */
const LONG_TEXT = Array.from({ length: 24_000 }, (_, index) =>
  String.fromCodePoint(0x4e00 + (Math.floor(index ** 2.1) % 20_000)),
).join('');

async function startIndexFixture() {
  const foyer = await startTwoTenantFixture();
  const { services } = foyer.server;
  const { store, documentIndexer } = services;
  const { tenant } = await store.read((tx) => tx.workspaces.findById('acme'));
  const scopedStore = { read: (work) => store.read((tx) => work(tx.workspace(tenant))) };
  const runOperation = (operation, input) =>
    runAsOperator(foyer, operation, { workspace: 'acme', ...input }).finally(() => documentIndexer.waitUntilIdle());
  const selectNumber = (sql) => Number(inspectDatabase(foyer).prepare(sql).pluck().all()[0]);
  return {
    foyer,
    services,
    tenant,
    selectNumber,
    add: (name, text, options?) => runOperation('knowledge.add', { name, text, ...options }),
    remove: (name) => runOperation('knowledge.remove', { name }),
    searchNames: async (query, publicOnly = false) =>
      (await searchDocuments(scopedStore, { tenant, publicOnly }, query)).map(({ name }) => name),
    countIndexRows: () =>
      selectNumber(`select ${INDEX_TABLES.map((table) => `(select count(*) from ${table})`).join(' + ')}`),
  };
}

const createSession = ({ store, clock }, tenant) =>
  new IndexSession(
    { clock, createWorkspaceStore: () => createWorkspaceStore(store, tenant) },
    tenant,
    new AbortController().signal,
  );

/** Runs `callback` before the next segment blocks are written, outside any transaction. */
function interceptBeforeBlocks(callback) {
  const { write } = IndexSession.prototype;
  const addRanges = vi.spyOn(DocumentIndexRepository.prototype, 'addRanges');
  const spy = vi.spyOn(IndexSession.prototype, 'write').mockImplementation(async function (this: unknown, work) {
    if (addRanges.mock.calls.length > 0) {
      spy.mockRestore();
      await callback();
    }
    return write.call(this, work);
  });
}

test('a large document is written in bounded steps, and its index is smaller than five times its text', async () => {
  const { add, selectNumber, searchNames } = await startIndexFixture();
  const stagePassages = vi.spyOn(DocumentRepository.prototype, 'stagePassages');
  const addBlocks = vi.spyOn(DocumentIndexRepository.prototype, 'addBlocks');
  await add('large.txt', LONG_TEXT);
  expect(stagePassages.mock.calls.map(([, texts]) => texts.length)).toEqual([
    STEP_PASSAGE_COUNT,
    STEP_PASSAGE_COUNT,
    4,
  ]);
  expect(Math.max(...addBlocks.mock.calls.map(([, , postingCount]) => postingCount))).toBeLessThan(STEP_POSTING_COUNT);
  expect(selectNumber('select sum(length(data)) from index_blocks')).toBeLessThan(5 * Buffer.byteLength(LONG_TEXT));
  expect(await searchNames(LONG_TEXT.slice(-4))).toContain('large.txt');
});

test('a staged version reaches neither search nor exports, and is deleted once its job expires', async () => {
  const { foyer, services, tenant, add, searchNames, countIndexRows } = await startIndexFixture();
  await add('terms.md', 'Refunds take forty days.');
  const rowCount = countIndexRows();
  const { version } = await services.documentIndexer.stage(tenant, {
    name: 'terms.md',
    text: 'QUINCE',
    isPublic: false,
  });
  expect(await searchNames('quince')).toEqual([]);
  expect(await searchNames('refunds')).toEqual(['terms.md']);
  expect((await foyer.runCliJson('workspace export acme')).passages).toEqual([
    { name: 'terms.md', position: 0, text: 'Refunds take forty days.' },
  ]);
  await maintainIndexes(services, new AbortController().signal);
  expect(countIndexRows()).toBeGreaterThan(rowCount);

  inspectDatabase(foyer).exec(`update index_jobs set expires_at = expires_at - ${JOB_TIMEOUT_MS}`);
  await maintainIndexes(services, new AbortController().signal);
  expect(countIndexRows()).toBe(rowCount);
  expect(await services.store.write((tx) => tx.workspace(tenant).documents.publish({ version }))).toBe(false);
});

test('an interrupted replacement is refused, and the earlier version stays', async () => {
  const { services, add, searchNames } = await startIndexFixture();
  await add('terms.md', 'Refunds take forty days.');
  interceptBeforeBlocks(() => void services.documentIndexer.interrupt());
  await expect(add('terms.md', LONG_TEXT)).rejects.toMatchObject({ code: 'indexing_interrupted' });
  expect(await searchNames('refunds')).toEqual(['terms.md']);
});

test('no staged row outlives a workspace that is deleted during indexing', async () => {
  const { foyer, add, countIndexRows } = await startIndexFixture();
  interceptBeforeBlocks(() => runAsOperator(foyer, 'workspace.delete', { workspace: 'acme' }));
  await expect(add('large.txt', LONG_TEXT)).rejects.toMatchObject({ kind: 'not_found' });
  expect(countIndexRows()).toBe(0);
});

test('merges keep few segments, find every document, and leave no row of removed ones', async () => {
  const { add, remove, searchNames, selectNumber, countIndexRows } = await startIndexFixture();
  const names = Array.from({ length: 12 }, (_, index) => `invoice-${index}`);
  // Three passages each, so that the common terms' lists get blocks of their own.
  for (const [index, name] of names.entries()) await add(name, `${'payment due '.repeat(230)} INV-2024-${index + 10}`);
  expect(selectNumber('select count(*) from index_segments')).toBeLessThan(5);
  await remove('invoice-0');
  for (const [index, name] of names.entries().drop(1))
    expect((await searchNames(`INV-2024-${index + 10}`))[0]).toBe(name);
  expect(await searchNames('INV-2024-10')).not.toContain('invoice-0');
  for (const name of names.slice(1)) await remove(name);
  expect(countIndexRows()).toBe(0);
});

test('a document that is removed during a merge stays removed', async () => {
  const { services, tenant, add, searchNames, selectNumber } = await startIndexFixture();
  await add('a', 'apple pie');
  await add('b', 'apple tart');
  const session = createSession(services, tenant);
  const segments = await session.read(({ index }) => index.listSegments(false));
  interceptBeforeBlocks(() => services.store.write((tx) => tx.workspace(tenant).documents.delete('a')));
  await mergeSegments(session, segments);
  expect(await searchNames('apple')).toEqual(['b']);
  await maintainIndexes(services, new AbortController().signal);
  expect(selectNumber('select count(*) from index_ranges')).toBe(1);
});

test('of two merges of the same segments, only one is published', async () => {
  const { services, tenant, add, searchNames } = await startIndexFixture();
  await add('a', 'apple pie');
  await add('b', 'apple tart');
  const session = createSession(services, tenant);
  const segments = await session.read(({ index }) => index.listSegments(false));
  await Promise.all([mergeSegments(session, segments), mergeSegments(session, segments)]);
  expect((await searchNames('apple')).toSorted()).toEqual(['a', 'b']);
});

test("members-only documents do not affect a Guest's ranking", async () => {
  const { add, searchNames } = await startIndexFixture();
  for (const [name, text] of Object.entries({ a: 'banana', b: 'banana', c: 'cherry' }))
    await add(name, text, { public: true });
  for (const name of ['x', 'y', 'z']) await add(name, 'cherry');
  expect((await searchNames('banana cherry'))[0]).toBe('a');
  expect((await searchNames('banana cherry', true))[0]).toBe('c');
});

test.each([
  ['an exact code', 'INV-2024-17', 'Paid: INV-2024-17.', 'INV-2024-18 and INV-2023-17 of 17 May 2024'],
  ['a whole word', 'plan', 'The plan costs ten euros a month.', 'Planets and plants'],
  ['a German compound', 'Rückerstattung', 'Die Rückerstattungsfrist beträgt 14 Tage.', 'Die Lieferung dauert 2 Tage.'],
  ['a Russian inflection', 'возврат', 'Срок возврата денег', 'Срок доставки'],
  ['Arabic without vowel marks', 'كتاب', 'هذا الكِتَابُ جديد', 'هذا البيت جديد'],
  ['Japanese', '返金できますか', '返金は十日かかります', '配送は二日かかります'],
  ['Thai', 'คืนเงิน', 'การคืนเงินใช้เวลาสิบวัน', 'การจัดส่งใช้เวลาสองวัน'],
])('search ranks %s first', async (_kind, query, expectedText, otherText) => {
  const { add, searchNames } = await startIndexFixture();
  await add('a', otherText);
  await add('b', expectedText);
  expect((await searchNames(query))[0]).toBe('b');
});

test("a full indexing queue refuses that workspace's next document, and not another's", async () => {
  const { services, tenant } = await startIndexFixture();
  const stage = (key, text) => services.documentIndexer.stage(key, { name: 'a', text, isPublic: false });
  const otherWorkspace = await services.store.read((tx) => tx.workspaces.findById('beta'));
  const results = await Promise.allSettled([
    stage(tenant, 'a'.padEnd(MAX_QUEUED_CHARACTERS)),
    stage(tenant, 'b'),
    stage(otherWorkspace.tenant, 'c'),
  ]);
  expect(results.map(({ reason }) => reason?.code)).toEqual([undefined, 'indexing_queue_full', undefined]);
});

test('a document in the earlier index format is searchable before and after it is reindexed', async () => {
  const { foyer, services, tenant, searchNames, selectNumber } = await startIndexFixture();
  inspectDatabase(foyer).exec(`
    insert into documents (tenant, name, public, characters, added_at) values ('${tenant}', 'old.md', 0, 7, 1);
    insert into passages (tenant, name, version, position, text) values ('${tenant}', 'old.md', '', 0, 'Refunds');
    insert into passage_terms values ('${tenant}', 'refund', 'old.md', 0, 100)`);
  expect(await searchNames('refunds')).toEqual(['old.md']);
  expect(await searchNames('refunds', true)).toEqual([]);
  await maintainIndexes(services, new AbortController().signal);
  expect(selectNumber('select count(*) from passage_terms')).toBe(0);
  expect(await searchNames('refunds')).toEqual(['old.md']);
});

test('a memory without a signature is searchable before and after it is indexed', async () => {
  const { foyer, services, selectNumber } = await startIndexFixture();
  await foyer.say(MEMBER, `/remember ${LONG_TEXT.slice(0, 3900)}`);
  const searchMemories = () => callTool(foyer, MEMBER, 'memory_recall', { query: LONG_TEXT.slice(3000, 3002) });
  inspectDatabase(foyer).exec('update memories set signature = null');
  expect(await searchMemories()).toContain(LONG_TEXT.slice(0, 20));
  await maintainIndexes(services, new AbortController().signal);
  expect(selectNumber('select length(signature) from memories') / (3900 * 3)).toSatisfy(
    (ratio) => ratio > 0 && ratio < 3,
  );
  expect(await searchMemories()).toContain(LONG_TEXT.slice(0, 20));
});

test('at the limit on documents, only replacing one is allowed', async () => {
  const { add } = await startIndexFixture();
  await add('a', 'apple');
  vi.spyOn(DocumentRepository.prototype, 'count').mockResolvedValue(50_000);
  await expect(add('b', 'banana')).rejects.toThrow('50000');
  expect(await add('a', 'apricot')).toMatchObject({ replaced: true });
});
