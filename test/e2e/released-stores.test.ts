import { copyFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getLastRequest } from '../agent-helpers.ts';
import { selectColumn } from '../app/backup/fixture.ts';
import { openDatabaseInspector, openPostgresInspector } from '../helpers/database-inspector.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { createFixtureDatabase, getFixturePath, ON_POSTGRES, openReleasedStore, SOURCES } from './released-stores.ts';

function listEmptyTables(peek) {
  const tables = Object.entries(peek.contents());
  peek.close();
  return tables.filter(([, rows]) => rows.length === 0).map(([name]) => name);
}

test.each([
  ['sqlite.db', ['audit_unlock']],
  ['backup.db', ['account_leases', 'audit_unlock', 'nodes']],
])('%s has rows in every table but %j', (name, expected) => {
  const { database } = createTempDeployment();
  copyFileSync(getFixturePath(name), database);
  expect(listEmptyTables(openDatabaseInspector({ database }))).toEqual(expected);
});

test.runIf(ON_POSTGRES)('postgres.sql has rows in every table but audit_unlock', () => {
  using databases = new DisposableStack();
  expect(listEmptyTables(openPostgresInspector(createFixtureDatabase(databases, 'postgres.sql')))).toEqual([
    'audit_unlock',
  ]);
});

describe.each(SOURCES)('a store of version 0.1.0, from its %s', (source) => {
  const resources = new AsyncDisposableStack();
  // biome-ignore lint/suspicious/noImplicitAnyLet: assigned in beforeAll
  let foyer, clock, manifest, bot, pinnedBot, slack, wechat, ask;
  beforeAll(async () => {
    ({ foyer, clock, manifest, bot, pinnedBot, slack, wechat, ask } = await openReleasedStore(source, resources));
  });
  afterAll(() => resources.disposeAsync());

  const findRequest = (text) => foyer.model.requests.find(({ raw }) => raw.includes(text));
  const request = (path, headers, body?) =>
    fetch(foyer.server.url + path, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
  const postChat = async (key, session, message, headers = { 'idempotency-key': session }) =>
    (await request('/v1/chat', { authorization: `Bearer ${key}`, ...headers }, { message, session })).json();

  test('queued messages are answered in order, with their quotes and files', async () => {
    await expect
      .poll(() => bot.textsIn(307))
      .toEqual([
        'Re: hang: in flight',
        expect.stringMatching(/hang: in flight[\s\S]*queued with a quote/),
        expect.stringContaining('telegram:307'),
        expect.stringMatching(/contents of a[\s\S]*contents of b/),
      ]);
  });

  test('interrupted turns are answered in their own chats', async () => {
    await expect
      .poll(() => bot.messagesIn(-1005))
      .toMatchObject([{ threadId: 7, text: expect.stringContaining('hang: preview') }]);
    await expect.poll(() => bot.textsIn(306).join()).toContain('the kettle');
    await expect.poll(() => bot.textsIn(309).join()).toMatch(/acme[\s\S]*hang: announced/);
    await expect.poll(() => slack.textsIn('D0ANA')).toEqual(['Re: hang: slack']);
    expect(findRequest('hang: relayed').raw).toContain('relayed earlier');
  });

  test('a finished tool call keeps its result, and a running one is reported as interrupted', () => {
    expect(findRequest('sync the crm').messages.filter(({ role }) => role === 'tool')).toMatchObject([
      { content: expect.stringContaining('UTC') },
      { content: expect.stringContaining('interrupted') },
    ]);
  });

  test('queued replies are sent, without the parts that were sent before', async () => {
    await expect.poll(() => bot.textsIn(302).join()).toContain('Line 129 ');
    expect(bot.textsIn(302).join()).not.toContain('Line 0 ');
    await expect.poll(() => bot.messagesIn(303)).toMatchObject([{ file: { name: 'foyer-export.json' } }]);
    await expect
      .poll(() => bot.messagesIn(304))
      .toMatchObject([{ buttons: [{ label: 'Confirm' }, { label: 'Cancel' }] }]);
    await expect.poll(() => bot.textsIn(-1004).join()).toContain('A streamed reply');
    await expect.poll(() => wechat.textsTo('oAllotted')).toEqual(['Re: allotted reply']);
  });

  test("a held reply follows the chat's next message", async () => {
    expect(wechat.textsTo('oHeld')).toEqual([]);
    await wechat.say('oHeld', '/more');
    await expect.poll(() => wechat.textsTo('oHeld').join()).toContain('Line 129 ');
  });

  test('a failed reply can be retried', async () => {
    const [id] = await selectColumn(foyer, "select id from outbox where state = 'failed'");
    await foyer.runCliJson(`queue retry ${id}`);
    clock.advance(2000);
    await expect.poll(() => bot.textsIn(301)).toEqual(['Re: blocked reply']);
  });

  test('a pending approval runs its call once approved', async () => {
    expect(await ask(202, '/memories')).not.toContain('locker 4711');
    await ask(202, manifest.approveCommand);
    expect(await ask(202, '/memories')).toContain('locker 4711');
  });

  test('an HTTP turn that awaits approval can be approved and collected', async () => {
    const { reply_id, approvals } = manifest.waitingReply;
    const getReply = () =>
      request(`/v1/chat/replies/${reply_id}`, { authorization: `Bearer ${manifest.keys.service}` });
    expect((await getReply()).status).toBe(202);
    await postChat(manifest.keys.service, 'waiting', `/approve ${approvals[0].id}`, {});
    await expect.poll(async () => (await (await getReply()).json()).reply).toContain('Stored as "locker"');
  });

  test('idempotency keys return the stored answer, the queued one, or retry a failure', async () => {
    const { member } = manifest.keys;
    expect(await postChat(member, 'answered', 'hello by key')).toMatchObject({ reply: 'Re: hello by key' });
    expect(findRequest('hello by key')).toBeUndefined();
    expect(await postChat(member, 'queued', 'hang: api')).toMatchObject({ reply: 'Re: hang: api' });
    expect(await postChat(member, 'failed', 'fail by key')).toMatchObject({ reply: 'Re: fail by key' });
  });

  test('history, memories, the profile, the settings and the decrypted secret reach the model', async () => {
    await ask(102, 'what do I drink?');
    const { system, messages, headers } = getLastRequest(foyer);
    expect(system).toContain('You work for ACME. Mina Kim Asia/Seoul gold');
    expect(system).toContain('oolong');
    expect(messages[0].content).toBe('the parcel is 파란색');
    expect(messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ name }) => name))).toEqual([
      'current_time',
      'reminder_set',
    ]);
    expect(headers.authorization).toBe('Bearer acme-provider-key');
  });

  test("a bound group keeps its history and its members' memories", async () => {
    await ask(106, 'when do we meet?', { chat: -1001 });
    expect(getLastRequest(foyer).raw).toMatch(/meets on Fridays[\s\S]*the group likes tea/);
  });

  test('the queued summary extends the stored one, and reaches the model', async () => {
    await ask(401, 'and now?', { via: pinnedBot });
    expect(findRequest('They keep bees.').system).toMatch(/^Summarise/);
    expect(getLastRequest(foyer).system).toContain('They keep bees.');
  });

  test.each([
    [102, '급여', '25일'],
    [111, 'shop', 'opens at nine'],
    [111, 'salaries', 'No document matches'],
  ])('user %i searches the documents for %s', async (user, query, expected) => {
    foyer.model.queue({ toolCalls: [{ name: 'knowledge_search', arguments: { query } }] });
    expect(await ask(user, 'search')).toContain(expected);
  });

  test('roles, removals and the last refusal hold', async () => {
    expect(await ask(101, '/whoami')).toMatch(/acme[\s\S]*Owner/i);
    expect(await ask(114, '/workspace')).toMatch(/club.*Owner/i);
    expect(await ask(111, '/why')).toContain('Admin');
    for (const user of [108, 110]) expect(await ask(user, 'hello', { chat: -1001 })).toContain('removed');
  });

  test('an invite admits a new user', async () => {
    await ask(501, `/join ${manifest.inviteCode}`);
    expect(await ask(501, '/whoami')).toMatch(/acme[\s\S]*Member/i);
  });

  test('a pending confirmation runs its command', async () => {
    await ask(103, manifest.confirmCommand);
    expect(await selectColumn(foyer, "select user_id from memberships where user_id = 'telegram:103'")).toEqual([]);
  });

  test("the console's session and link, and the operator's key, authenticate", async () => {
    const signIn = await request('/console/session', { 'x-foyer-console': 'none' }, { token: manifest.signInToken });
    const session = await request('/console/api/admin/workspace.info', manifest.consoleHeaders, { workspace: 'acme' });
    const operator = await request('/v1/admin/workspace.list', { authorization: `Bearer ${manifest.keys.operator}` });
    expect({ signIn: signIn.status, session: session.status, operator: operator.status }).toEqual({
      signIn: 200,
      session: 200,
      operator: 200,
    });
  });

  test('the calls in flight at the kill are charged as estimates', async () => {
    clock.advance(2000);
    await expect.poll(() => selectColumn(foyer, 'select count(*) from reservations')).toEqual([0]);
    expect(await selectColumn(foyer, 'select count(*) from usage where estimated = 1')).toEqual([8]);
  });

  test.runIf(ON_POSTGRES)("a workspace's own memory database opens", async () => {
    expect(await ask(117, '/memories')).toContain('I keep my own database');
  });

  // Last, because it advances the clock past every expiry.
  test('reminders fire', async () => {
    clock.advance(86_400_000);
    const getTexts = (chat) => {
      clock.advance(500);
      return bot.textsIn(chat).join();
    };
    await expect.poll(() => getTexts(102)).toContain('water the ferns');
    await expect.poll(() => getTexts(-1001)).toContain('daily standup');
  });
});
