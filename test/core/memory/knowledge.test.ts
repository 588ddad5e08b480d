import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitIntoChunks } from '../../../core/memory/chunking.ts';
import { createScriptedAccount } from '../../../testing/harness.ts';
import { callTool, getLastRequest } from '../../agent-helpers.ts';
import { GROUP, GUEST, MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

async function startWithHandbook(options?) {
  const foyer = await startTwoTenantFixture(options);
  const filler = 'The office is open on weekdays. '.repeat(80);
  foyer.deployment.write(
    'handbook.md',
    `\uFEFF# Office\r\n${filler}\r\n\r\n# Refunds\r\nRefunds take FORTY days. 환불은 40일 걸립니다.`,
  );
  await foyer.runCliJson('knowledge add acme handbook.md');
  return foyer;
}
const searchKnowledge = (foyer, user, query, messageOptions?) =>
  callTool(foyer, user, 'knowledge_search', { query }, messageOptions);

test('a search returns the matching chunk and its source, in English and Korean', async () => {
  const foyer = await startWithHandbook();
  for (const query of ['how long does a refund take', '환불']) {
    expect(JSON.parse(await searchKnowledge(foyer, MEMBER, query))).toEqual([
      { source: 'handbook.md', text: expect.stringContaining('FORTY') },
    ]);
  }
});

test("a search returns only the caller's workspace's documents", async () => {
  const foyer = await startWithHandbook();
  foyer.deployment.write('own.txt', 'Refunds are instant.');
  await foyer.runCliJson('knowledge add beta own.txt');
  expect(JSON.parse(await searchKnowledge(foyer, OTHER_TENANT_OWNER, 'refund'))).toEqual([
    { source: 'own.txt', text: 'Refunds are instant.' },
  ]);
});

test('a Guest is not offered the tool while no document is public', async () => {
  const foyer = await startWithHandbook();
  expect(await searchKnowledge(foyer, GUEST, 'refund')).toContain('Refused');
  expect(getLastRequest(foyer).toolNames).toEqual([]);
});

test('a Guest finds only public documents', async () => {
  const foyer = await startWithHandbook();
  foyer.deployment.write('faq.txt', 'Ask the desk about a refund.');
  await foyer.runCliJson('knowledge add acme faq.txt --public');
  expect(JSON.parse(await searchKnowledge(foyer, GUEST, 'refund')).map(({ source }) => source)).toEqual(['faq.txt']);
  expect(getLastRequest(foyer).toolNames).toEqual(['knowledge_search']);
});

test('documents are searchable in a group only once it is bound', async () => {
  const foyer = await startWithHandbook();
  await foyer.runCliJson('knowledge add default handbook.md');
  await foyer.runCliJson('identity assign telegram:501 --workspace default --role member');
  expect(await searchKnowledge(foyer, 'telegram:501', 'refund')).toContain('FORTY');
  expect(await searchKnowledge(foyer, 'telegram:501', 'refund', { group: GROUP })).toContain('Refused');
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  expect(await searchKnowledge(foyer, MEMBER, 'refund', { group: GROUP })).toContain('FORTY');
});

test('documents are searchable in a shared channel only if that channel itself is bound', async () => {
  const foyer = await startWithHandbook({
    config: { channels: { bot: createScriptedAccount('bot'), slack: createScriptedAccount('s', {}, 'slack') } },
  });
  const getChannelOptions = (shared) => ({
    account: 'slack',
    group: 'slack:T1:C1',
    chat: { places: ['slack:T1:C1', 'slack:T1'], shared },
  });
  await foyer.runCliJson('workspace bind acme slack:T1');
  expect(await searchKnowledge(foyer, 'slack:T1:U1', 'refund', getChannelOptions(false))).toContain('FORTY');
  expect(await searchKnowledge(foyer, 'slack:T1:U1', 'refund', getChannelOptions(true))).toContain('Refused');
  await foyer.runCliJson('workspace bind acme slack:T1:C1');
  expect(await searchKnowledge(foyer, 'slack:T1:U1', 'refund', getChannelOptions(true))).toContain('FORTY');
});

test('adding a file again replaces its document', async () => {
  const foyer = await startWithHandbook();
  foyer.deployment.write('handbook.md', 'Refunds take TEN days.');
  expect(await foyer.runCliJson('knowledge add acme handbook.md')).toMatchObject([{ replaced: true }]);
  expect(await searchKnowledge(foyer, MEMBER, 'refund')).not.toContain('FORTY');
});

test('one unreadable file prevents adding the others', async () => {
  const foyer = await startWithHandbook();
  foyer.deployment.write('good.txt', 'Fine.');
  foyer.deployment.write('bad.pdf', 'not a PDF');
  expect(await foyer.runCli('knowledge add acme good.txt bad.pdf')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('bad.pdf'),
  });
  expect(await foyer.runCliJson('knowledge list acme')).toMatchObject([{ name: 'handbook.md', public: false }]);
});

test('removing a document deletes it', async () => {
  const foyer = await startWithHandbook();
  await foyer.runCliJson('knowledge remove acme handbook.md');
  expect(await foyer.runCliJson('knowledge list acme')).toEqual([]);
});

test('a document that is added again keeps its visibility, unless a flag changes it', async () => {
  const foyer = await startWithHandbook();
  const publicFlags = [];
  for (const flags of [[], ['--public'], [], ['--members'], []]) {
    await foyer.runCliJson(['knowledge', 'add', 'acme', 'handbook.md', ...flags]);
    publicFlags.push((await foyer.runCliJson('knowledge list acme'))[0].public);
  }
  expect(publicFlags).toEqual([false, true, true, false, false]);
});

test('--public and --members are mutually exclusive', async () => {
  const foyer = await startWithHandbook();
  expect((await foyer.runCli('knowledge add acme handbook.md --public --members')).stderr).toContain(
    'cannot be used with',
  );
});

test('adding a document says who can read it and how to change that', async () => {
  const foyer = await startWithHandbook();
  expect((await foyer.runCli('knowledge add acme handbook.md')).stdout).toMatch(/assigned or invited.*--public/s);
  expect((await foyer.runCli('knowledge add acme handbook.md --public')).stdout).toMatch(/Anyone who.*--members/);
});

async function startWithIndexFiles() {
  const foyer = await startTwoTenantFixture();
  for (const directory of ['billing', 'shipping']) mkdirSync(join(foyer.deployment.directory, directory));
  foyer.deployment.write('billing/index.md', 'Invoices are payable within thirty days.');
  foyer.deployment.write('shipping/index.md', 'Parcels leave the warehouse within two days.');
  return foyer;
}

test.each([
  ['one command', ['billing/index.md shipping/index.md'], 'billing/index.md'],
  ['two commands', ['billing/index.md', 'shipping/index.md'], 'index.md'],
])(
  'files of one name that are added in %s each replace only their own document',
  async (_how, commands, billingName) => {
    const foyer = await startWithIndexFiles();
    for (const files of commands) await foyer.runCliJson(`knowledge add acme ${files}`);
    const absolutePath = foyer.deployment.write('shipping/index.md', 'Parcels leave by drone.');
    expect(await foyer.runCliJson(['knowledge', 'add', 'acme', absolutePath])).toMatchObject([{ replaced: true }]);
    expect(JSON.parse(await searchKnowledge(foyer, MEMBER, 'invoices'))).toMatchObject([{ source: billingName }]);
    expect(JSON.parse(await searchKnowledge(foyer, MEMBER, 'parcels'))).toEqual([
      { source: 'shipping/index.md', text: 'Parcels leave by drone.' },
    ]);
  },
);

test('a document without a source path is replaced by a file of its name', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.manage('knowledge.add', { workspace: 'acme', name: 'faq.md', text: 'Old.', public: true });
  expect(await foyer.runCliJson(['knowledge', 'add', 'acme', foyer.deployment.write('faq.md', 'New.')])).toMatchObject([
    { name: 'faq.md', replaced: true, public: true },
  ]);
});

test('an index.md without a source path is replaced by its revision, and not by another index.md', async () => {
  const foyer = await startWithIndexFiles();
  const text = 'Invoices are payable within sixty days.';
  await foyer.manage('knowledge.add', { workspace: 'acme', name: 'index.md', text, public: true });
  expect((await foyer.runCli('knowledge add acme shipping/index.md')).stdout).toMatch(
    /Added shipping\/index.md.*for Members.*Kept index.md/s,
  );
  expect(await foyer.runCliJson('knowledge add acme billing/index.md')).toMatchObject([
    { name: 'index.md', replaced: true },
  ]);
});

test('chunking yields well-formed chunks that cover the whole text', () => {
  const piece = fc.constantFrom('word ', '\n', '\n\n', '가나다', '🦊'.repeat(150), '. ', 'x'.repeat(500), '会议。');
  return fc.assert(
    fc.property(fc.array(piece, { maxLength: 80, size: 'max' }), (pieces) => {
      const texts = [...splitIntoChunks(pieces.join(''))];
      expect(texts.filter((text) => !text.isWellFormed() || text.length > 1200)).toEqual([]);
      expect(texts.join('').replace(/\s/g, '')).toBe(pieces.join('').replace(/\s/g, ''));
    }),
    { seed: 5, numRuns: 60 },
  );
});
