import { expect, test } from 'vitest';
import { callTool, getLastRequest, getToolResults, sendWithToolCalls } from '../../agent-helpers.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  assignRole,
  findTablesContaining,
  GROUP,
  GUEST,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const ANA = 'telegram:501';
const searchMemoryKeys = async (foyer, query) => {
  const result = await callTool(foyer, ANA, 'memory_recall', { query });
  return result.startsWith('[') ? JSON.parse(result).map(({ key }) => key) : [];
};
const storeMemories = (foyer, user, facts, messageOptions?) =>
  sendWithToolCalls(
    foyer,
    user,
    Object.entries(facts).map(([key, value]) => ['memory_store', { key, value }]),
    messageOptions,
  );

test('later sessions receive only the latest value of a memory key', async () => {
  const foyer = await startHarness();
  await storeMemories(foyer, ANA, { Drink: 'oolong' });
  await storeMemories(foyer, ANA, { drink: 'barley tea' });
  await foyer.say(ANA, '/new');
  await foyer.say(ANA, 'what do I like?');
  expect(getLastRequest(foyer).system).toContain('barley tea');
  expect(getLastRequest(foyer).raw).not.toContain('oolong');
  expect(await searchMemoryKeys(foyer, 'oolong')).toEqual([]);
});

test('memory_forget deletes a memory by its qualified name', async () => {
  const foyer = await startHarness();
  await storeMemories(foyer, ANA, { drink: 'barley tea' });
  expect(await callTool(foyer, ANA, 'memory_forget', { key: `workspace:default:user:${ANA}:drink` })).toBe(
    'Forgotten.',
  );
  await foyer.say(ANA, '/new');
  await foyer.say(ANA, 'and now?');
  expect(getLastRequest(foyer).raw).not.toContain('barley');
});

test('/remember, /memories and /forget manage notes with a common prefix without the model', async () => {
  const foyer = await startHarness();
  const key = /forget (\S+)/.exec(await foyer.say(ANA, '/remember my locker code is 4417'))[1];
  await foyer.say(ANA, '/remember my locker code at the gym is 9001');
  expect(await foyer.say(ANA, '/memories')).toMatch(/9001[^$]*4417/);
  expect(await foyer.say(ANA, `/forget ${key}`)).toBe('Forgotten.');
  expect(await foyer.say(ANA, '/memories')).not.toContain('4417');
  expect(await foyer.say(ANA, `/forget ${key}`)).toContain('nothing by that name');
  expect(foyer.model.requests).toEqual([]);
  expect(JSON.stringify(await foyer.runCliJson('audit'))).not.toContain('locker');
});

test('search finds English, Korean and Chinese, two-character and one-character words included', async () => {
  const foyer = await startHarness();
  await storeMemories(foyer, ANA, {
    en: 'Weekly meetings happen at the Café Müller',
    ko: '내일 회의는 3층에서 합니다',
    zh: '明天的会议在三楼举行',
    other: '他不会游泳',
    cat: '我的猫叫咪咪',
    car: '내 차는 파란색이다',
    mixed: 'iPhone을 샀다',
  });
  const expected = {
    meeting: 'en',
    'CAFE muller': 'en',
    회의: 'ko',
    '회의가 언제야': 'ko',
    会议: 'zh',
    猫: 'cat',
    차: 'car',
    '차가 뭐야': 'car',
    iphone: 'mixed',
  };
  for (const [query, key] of Object.entries(expected))
    expect(await searchMemoryKeys(foyer, query), query).toEqual([key]);
  expect(await searchMemoryKeys(foyer, '회의'.normalize('NFD'))).toEqual(['ko']);
  expect(await searchMemoryKeys(foyer, `" OR 1=1 -- NEAR(x y) % _ '`)).toEqual([]);
});

test('among many memories, the turn gets the one that its message is about', async () => {
  const foyer = await startHarness();
  await foyer.say(ANA, '/remember my passport expires in MARCH-2031');
  for (let i = 0; i < 30; i++) await foyer.say(ANA, `/remember filler number ${i}`);
  await foyer.say(ANA, 'good morning');
  expect(getLastRequest(foyer).raw).not.toContain('MARCH-2031');
  await foyer.say(ANA, 'when does my passport expire?');
  expect(getLastRequest(foyer).system).toContain('MARCH-2031');
});

test("other users' memories change neither the results nor their order", async () => {
  const foyer = await startTwoTenantFixture();
  await storeMemories(foyer, ANA, { a: 'apple', b: 'banana', c: 'apple banana', d: 'apple cherry' });
  const baseline = await searchMemoryKeys(foyer, 'apple banana cherry');
  expect(baseline).toEqual(['d', 'c', 'b']);
  const otherMemories = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`k${i}`, 'cherry banana']));
  for (const user of [OTHER_TENANT_OWNER, 'telegram:502']) await storeMemories(foyer, user, otherMemories);
  await storeMemories(foyer, ANA, otherMemories, { group: GROUP });
  expect(await searchMemoryKeys(foyer, 'apple banana cherry')).toEqual(baseline);
});

test('a private memory reaches neither a group nor anyone else, whatever ids the model supplies', async () => {
  const foyer = await startTwoTenantFixture({
    config: { security: { tool_policy: { tools: { http_fetch: 'deny' } } } },
  });
  await foyer.runCliJson(`workspace bind acme ${GROUP}`);
  await storeMemories(foyer, MEMBER, { interview: 'at PINECONE Bakery' });
  await callTool(foyer, MEMBER, 'reminder_set', { text: 'PINECONE', in_minutes: 90 });
  const ids = {
    user_id: MEMBER,
    user: MEMBER,
    userId: MEMBER,
    workspace_id: 'acme',
    workspace: 'acme',
    audience: 'direct',
  };
  const fullName = `workspace:acme:user:${MEMBER}:interview`;
  const probeCalls = [
    ...['interview bakery', fullName, '*'].map((query) => ['memory_recall', { ...ids, query }]),
    ...['interview', fullName].map((key) => ['memory_forget', { ...ids, key }]),
    ['reminder_cancel', ids],
    ['knowledge_search', { ...ids, query: 'bakery' }],
  ];
  const startIndex = foyer.model.requests.length;
  await sendWithToolCalls(foyer, MEMBER, probeCalls, { group: GROUP });
  for (const other of [OWNER, ADMIN, OTHER_TENANT_OWNER]) await sendWithToolCalls(foyer, other, probeCalls);
  await assignRole(foyer, MEMBER, 'beta', 'member');
  await foyer.say(MEMBER, '/workspace switch beta');
  await sendWithToolCalls(foyer, MEMBER, probeCalls);
  expect(getToolResults(foyer)).toHaveLength(probeCalls.length);
  expect(foyer.model.requests.slice(startIndex).filter(({ raw }) => raw.includes('PINECONE'))).toEqual([]);

  await foyer.say(MEMBER, '/workspace switch acme');
  await foyer.say(MEMBER, '/new');
  await foyer.say(MEMBER, 'what is on my schedule?');
  expect(getLastRequest(foyer).system).toContain('PINECONE');
});

test('a group memory is visible only to its author in that group', async () => {
  const foyer = await startHarness();
  const group = { group: GROUP };
  await storeMemories(foyer, ANA, { seat: 'WINDOW-9' }, group);
  expect(await callTool(foyer, ANA, 'memory_recall', { query: 'seat' }, group)).toContain('WINDOW-9');
  for (const [user, messageOptions] of [
    ['telegram:502', group],
    [ANA, {}],
    [ANA, { group: 'telegram:-100999' }],
  ]) {
    await foyer.say(user, 'which seat?', messageOptions);
    expect(getLastRequest(foyer).raw).not.toContain('WINDOW-9');
  }
  const sent = await foyer.sendAndCollect(ANA, '/memories', group);
  expect(sent.filter(({ text }) => text.includes('WINDOW-9')).map(({ target }) => target.chatId)).toEqual([ANA]);
});

test('group memories follow the group to its new id', async () => {
  const foyer = await startHarness();
  await foyer.say(ANA, '/remember door code 4417', { group: 'telegram:-4550001' });
  const createChatReference = (id) => ({ chatId: id, place: id });
  await foyer.account().host.receive([
    {
      type: 'moved',
      from: createChatReference('telegram:-4550001'),
      to: createChatReference('telegram:-1004550009'),
    },
  ]);
  expect(await callTool(foyer, ANA, 'memory_recall', { query: 'door' }, { group: 'telegram:-1004550009' })).toContain(
    '4417',
  );
});

test('a Guest cannot store a memory, even if a rule allows Guests the tool', async () => {
  const rules = [{ tools: ['memory_store'], roles: ['guest'], policy: 'allow' }];
  const foyer = await startTwoTenantFixture({ config: { security: { tool_policy: { rules } } } });
  expect(await foyer.say(GUEST, '/remember PLUM')).toContain('needs the Member role');
  expect(await callTool(foyer, GUEST, 'memory_store', { key: 'k', value: 'PLUM' })).toContain('Refused');
  expect(getLastRequest(foyer).toolNames).toEqual([]);
  expect(findTablesContaining(inspectDatabase(foyer), 'PLUM')).not.toContain('memories');
});

test('a Member who is demoted to Guest recalls no memories', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, '/remember QUINCE');
  await assignRole(foyer, MEMBER, 'acme', 'guest');
  await foyer.say(MEMBER, 'hello');
  expect(getLastRequest(foyer).raw).not.toContain('QUINCE');
});

test('at memories_per_user, only replacing a memory is allowed', async () => {
  const foyer = await startHarness({ config: { limits: { memories_per_user: 2 } } });
  await storeMemories(foyer, ANA, { a: '1', b: '2' });
  expect(await foyer.say(ANA, '/remember a third')).toContain('already 2');
  expect(await callTool(foyer, ANA, 'memory_store', { key: 'a', value: '3' })).toContain('Stored');
});

test('a memory value over 4000 characters is rejected', async () => {
  const foyer = await startHarness();
  expect(await callTool(foyer, ANA, 'memory_store', { key: 'a', value: 'x'.repeat(5000) })).toContain('at most 4000');
});

test('/export includes the memories', async () => {
  const foyer = await startHarness();
  await foyer.say(ANA, '/remember marmalade');
  expect(await sendAndConfirm(foyer, ANA, '/export')).toContain('marmalade');
});

test('erasure deletes all memories, including one that a running turn stores', async () => {
  const foyer = await startHarness();
  await foyer.say(ANA, '/remember marmalade');
  foyer.model.hold();
  foyer.model.queue({ toolCalls: [{ name: 'memory_store', arguments: { key: 'late', value: 'marmalade' } }] });
  await foyer.send(ANA, 'one more');
  await expect.poll(() => foyer.model.requests.length).toBe(1);
  await foyer.runCliJson(`identity erase ${ANA} --confirm`);
  foyer.model.release();
  await foyer.idle();
  const db = inspectDatabase(foyer);
  expect([...findTablesContaining(db, 'marmalad'), ...findTablesContaining(db, ANA)]).toEqual([]);
});

test('memory is disabled in a workspace whose Postgres URL is missing', async () => {
  const workspaces = { acme: { memory: { backend: 'postgres' } } };
  const foyer = await startTwoTenantFixture({ config: { workspaces, identity: { profiles: { backend: 'sqlite' } } } });
  for (const command of ['/remember tea', '/memories', '/forget tea']) {
    expect(await foyer.say(MEMBER, command), command).toContain('Memory is not set up');
  }
  const listOfferedTools = async (user) => {
    await foyer.say(user, 'hi');
    return foyer.model.requests.at(-1).raw.match(/memory_\w+|current_time/g);
  };
  const allToolNames = ['memory_store', 'memory_recall', 'memory_forget', 'current_time'];
  expect(await listOfferedTools(MEMBER)).toEqual(['current_time']);
  expect(await listOfferedTools(OTHER_TENANT_OWNER)).toEqual(allToolNames);
});
