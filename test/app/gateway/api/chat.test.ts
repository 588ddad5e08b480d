import { expect, onTestFinished, test } from 'vitest';
import { RequestAdmission } from '../../../../app/gateway/admission.ts';
import { createApiRoutes } from '../../../../app/gateway/api/routes.ts';
import { Server } from '../../../../app/server.ts';
import { openServices } from '../../../../app/services.ts';
import { readExportedRows } from '../../../helpers/exported-rows.ts';
import { ADMIN, MEMBER, runAsOperator } from '../../../helpers/two-tenants.ts';
import {
  createApiClient,
  createKeyClient,
  matchHttpError,
  readEventStream,
  startGatewayFixture,
  withIdempotencyKey,
} from './client.ts';

const MEMORY_STORE_REPLY = { toolCalls: [{ name: 'memory_store', arguments: { key: 'tea', value: 'green' } }] };
const SUPERVISED = { security: { tool_policy: { tools: { memory_store: 'supervised' } } } };
const UNAVAILABLE_REPLY = { error: { status: 503, headers: { 'retry-after': '60' } } };
const getMessageContents = (request) => request.messages.map(({ content }) => content);

async function startSecondNode(foyer) {
  const server = await Server.start(await openServices(foyer.server.services.config, { writeLog() {} }), []);
  onTestFinished(() => server.stop());
  await server.listen();
  return { server };
}

test.each(['session', 'session_id'])(
  "another key's session, given as %s, opens an empty session of the caller",
  async (field) => {
    const foyer = await startGatewayFixture();
    const [ownerClient, otherClient] = [await createKeyClient(foyer), await createKeyClient(foyer)];
    const { session_id } = (await ownerClient.chat('MARKER', { [field]: 'trip' })).body;
    for (const name of ['trip', session_id]) {
      expect((await otherClient.chat('recap', { [field]: name })).body.session_id).not.toBe(session_id);
      expect(getMessageContents(foyer.model.requests.at(-1))).toEqual(['recap']);
    }
    expect((await ownerClient.chat('more', { [field]: session_id })).body).toEqual({
      reply: 'You said: more',
      session_id,
    });
    expect(getMessageContents(foyer.model.requests.at(-1))).toEqual(['MARKER', 'You said: MARKER', 'more']);
    expect(await foyer.runCliJson('usage --by user')).toContainEqual(
      expect.objectContaining({ user_id: ownerClient.user_id, calls: 2 }),
    );
  },
);

test('a reply streams as deltas, and restarts after a tool call', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  const reply = 'Noted: 녹차 🍵,\nnot black.';
  foyer.model.queue(
    { ...MEMORY_STORE_REPLY, text: 'One moment.', chunkDelayMs: 30 },
    { text: reply, chunkDelayMs: 60 },
  );
  const events = await readEventStream(await client.send('/v1/chat', { message: 'hello', stream: true })).ended;
  const deltas = events.slice(events.findIndex(({ event }) => event === 'restart') + 1, -1);
  expect(deltas.length).toBeGreaterThan(1);
  expect(deltas.map(({ text }) => text).join('')).toBe(reply);
  expect(events.at(-1)).toEqual({ event: 'done', reply, session_id: expect.any(String) });
});

test.each([false, true])('a client that disconnects cancels its turn (stream: %s)', async (stream) => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.queue({ text: 'one two three four', hang: 3 });
  const controller = new AbortController();
  const pendingResponse = client
    .send('/v1/chat', { message: 'MARKER', stream }, { signal: controller.signal })
    .catch(() => {});
  await expect.poll(() => foyer.model.open).toBe(1);
  if (stream) await pendingResponse;
  controller.abort();
  await expect.poll(() => foyer.model.open).toBe(0);
  await client.chat('next');
  expect(getMessageContents(foyer.model.requests.at(-1))).toEqual(['next']);
});

test('duplicate requests get one reply: concurrently, on another node, and after a restart', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  const secondNodeClient = createApiClient(await startSecondNode(foyer), client.key);
  foyer.model.queue({ text: 'Only once.', delayMs: 100 });
  const responses = await Promise.all(
    [client, client, secondNodeClient].map((sender) => sender.chat('hello', {}, withIdempotencyKey('k1'))),
  );
  await foyer.restart();
  responses.push(await client.chat('hello', {}, withIdempotencyKey('k1')));
  expect(responses[0]).toMatchObject({ status: 200, body: { reply: 'Only once.' } });
  expect(responses).toEqual(Array(4).fill(responses[0]));
  expect(await client.chat('other', {}, withIdempotencyKey('k1'))).toMatchObject(
    matchHttpError(409, 'idempotency_key_reused'),
  );
  expect(foyer.model.requests).toHaveLength(1);
  expect((await (await createKeyClient(foyer)).chat('hello', {}, withIdempotencyKey('k1'))).body.reply).toBe(
    'You said: hello',
  );
});

test('with an Idempotency-Key, a turn continues after a disconnect', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.hold();
  const controller = new AbortController();
  const pendingResponse = client
    .chat('hello', {}, { ...withIdempotencyKey('k1'), signal: controller.signal })
    .catch(() => {});
  await expect.poll(() => foyer.model.open).toBe(1);
  controller.abort();
  await pendingResponse;
  await client.call('/v1/me');
  foyer.model.release();
  expect((await client.chat('hello', {}, withIdempotencyKey('k1'))).body.reply).toBe('You said: hello');
  expect(foyer.model.requests).toHaveLength(1);
});

test('a failed request can be repeated under its key, unless a tool had run', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.queue(UNAVAILABLE_REPLY, 'Back.', MEMORY_STORE_REPLY, UNAVAILABLE_REPLY);
  expect(await client.chat('a', {}, withIdempotencyKey('a'))).toMatchObject({
    ...matchHttpError(503, 'model_unavailable'),
    retryAfter: '5',
  });
  expect((await client.chat('a', {}, withIdempotencyKey('a'))).body.reply).toBe('Back.');
  const failed = await client.send('/v1/chat', { message: 'b' }, withIdempotencyKey('b'));
  expect(failed.status).toBe(503);
  expect(failed.headers.get('x-should-retry')).toBe('false');
  expect((await client.chat('b', {}, withIdempotencyKey('b'))).status).toBe(503);
  expect(foyer.model.requests).toHaveLength(4);
});

test('every refusal has its status and the common error body, with or without streaming', async () => {
  const limits = { messages_per_minute: 3, message_bytes: 100, http_body_bytes: 1000 };
  const foyer = await startGatewayFixture({
    config: { limits, workspaces: { beta: { budget: { daily_tokens: 1 } } } },
  });
  const client = await createKeyClient(foyer);
  for (const body of ['{', '[]', { message: ' ' }, { message: 'a', user: MEMBER }, { message: 'a', session: 'a\0' }])
    expect(await client.call('/v1/chat', body)).toMatchObject(matchHttpError(400, 'invalid_input'));
  expect(await client.chat('a'.repeat(2000))).toMatchObject(matchHttpError(413, 'too_large'));
  const chunked = { body: new Blob(['a'.repeat(2000)]).stream(), duplex: 'half' };
  expect(await client.chat('', {}, chunked)).toMatchObject(matchHttpError(413, 'too_large'));
  expect(await client.chat('a'.repeat(200))).toMatchObject(matchHttpError(413, 'message_too_long'));
  foyer.model.queue({ error: { status: 401 } });
  expect(await client.chat('a', { stream: true })).toMatchObject(matchHttpError(502, 'model_failed'));
  expect((await client.chat('a')).status).toBe(200);
  for (const stream of [false, true, false])
    expect(await client.chat('a', { stream })).toMatchObject({
      ...matchHttpError(429, 'message_limit'),
      retryAfter: '60',
    });
  const overBudgetResponse = await (await createKeyClient(foyer, { workspace: 'beta' })).chat('a');
  expect(overBudgetResponse).toMatchObject({
    ...matchHttpError(429, 'budget_spent'),
    retryAfter: expect.stringMatching(/^\d+$/),
  });
});

test('rate-limited requests do not each create a session', async () => {
  const foyer = await startGatewayFixture({ config: { limits: { messages_per_minute: 1 } } });
  const client = await createKeyClient(foyer);
  for (const session of 'abcde') await client.chat('hello', { session });
  expect((await runAsOperator(foyer, 'workspace.export', { workspace: 'acme' })).sessions).toHaveLength(2);
});

test('commands that exceed the scope of a key are refused', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer, { workspace: 'acme', role: 'admin' });
  for (const command of ['/export', '/erase', '/join abc', '/console', '/invite', '/reminders']) {
    expect(await client.chat(command)).toMatchObject(matchHttpError(400, 'command_not_offered'));
    expect((await client.chat('/help')).body.reply).not.toMatch(new RegExp(`${command.split(' ')[0]}\\b`));
  }
  expect(await client.chat('/workspace switch beta')).toMatchObject(matchHttpError(403, 'confined'));
  expect(await client.chat('/config')).toMatchObject(matchHttpError(403, 'needs_role'));
});

test('/new clears the session, and an unknown command is sent to the model', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer, { workspace: 'acme', role: 'admin' });
  await client.chat('first');
  await client.chat('/new');
  await client.chat('/tmp is full');
  expect(getMessageContents(foyer.model.requests.at(-1))).toEqual(['/tmp is full']);
});

test('reminder tools are not offered over HTTP', async () => {
  const foyer = await startGatewayFixture();
  await (await createKeyClient(foyer, { workspace: 'acme', role: 'admin' })).chat('hello');
  expect(foyer.model.requests[0].toolNames).toContain('memory_store');
  expect(foyer.model.requests[0].toolNames.join()).not.toContain('reminder');
});

test('/stop from another request cancels the pending request', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.hold();
  const pendingResponse = client.chat('hello');
  await expect.poll(() => foyer.model.open).toBe(1);
  await client.chat('/stop');
  expect(await pendingResponse).toMatchObject(matchHttpError(409, 'cancelled'));
});

test("a turn that needs an Admin's approval gives 202, and only its caller can fetch the reply", async () => {
  const foyer = await startGatewayFixture();
  const [client, otherClient] = [await createKeyClient(foyer), await createKeyClient(foyer)];
  foyer.model.queue({ toolCalls: [{ name: 'http_fetch', arguments: { url: 'ftp://files.example' } }] }, 'Tried.');
  const { status, body } = await client.chat('fetch it');
  expect({ status, ...body }).toMatchObject({ status: 202, approvals: [{ tool: 'http_fetch', approver: 'admins' }] });
  const path = `/v1/chat/replies/${body.reply_id}`;
  expect(await client.call(path)).toMatchObject({ status, body });
  expect(await client.chat('and?')).toMatchObject(matchHttpError(409, 'awaiting_approval'));
  await foyer.say(ADMIN, `/approve ${body.approvals[0].id}`);
  await expect
    .poll(async () => (await client.call(path)).body)
    .toEqual({ reply: 'Tried.', session_id: body.session_id });
  expect(await otherClient.call(path)).toEqual(await otherClient.call('/v1/chat/replies/unknown'));
});

test('a polled reply shows a decided approval as decided', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.queue({ toolCalls: [{ name: 'http_fetch', arguments: { url: 'ftp://files.example' } }] }, { hang: true });
  const { body } = await client.chat('fetch it');
  await foyer.send(ADMIN, `/deny ${body.approvals[0].id}`);
  await expect
    .poll(async () => (await client.call(`/v1/chat/replies/${body.reply_id}`)).body)
    .toMatchObject({ reply: 'Denied http_fetch.', approvals: [{ state: 'denied' }] });
  await client.chat('/stop');
});

test('the final reply names a call that was cancelled despite its approval', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  foyer.model.queue({ toolCalls: [{ name: 'http_fetch', arguments: { url: 'ftp://files.example' } }] }, 'Fetched!');
  const { body } = await client.chat('fetch it');
  const [{ id }] = body.approvals;
  await foyer.say(ADMIN, '/tools http_fetch deny');
  await foyer.say(ADMIN, `/approve ${id}`);
  await expect
    .poll(async () => (await client.call(`/v1/chat/replies/${body.reply_id}`)).body)
    .toMatchObject({ reply: 'Fetched!', cancelled_calls: [{ id, tool: 'http_fetch', state: 'forbidden' }] });
});

test('a stream stays open through an approval, even when another node finishes the turn', async () => {
  const foyer = await startGatewayFixture({ config: SUPERVISED });
  const client = await createKeyClient(foyer);
  const secondNodeClient = createApiClient(await startSecondNode(foyer), client.key);
  foyer.model.queue(MEMORY_STORE_REPLY, 'Stored.');
  const { events, ended } = readEventStream(await client.send('/v1/chat', { message: 'keep it', stream: true }));
  await expect.poll(() => events).toMatchObject([{ event: 'waiting' }]);
  expect((await secondNodeClient.chat(`/approve ${events[0].approvals[0].id}`)).status).toBe(200);
  expect((await ended).map(({ event }) => event)).toEqual(['waiting', 'delta', 'done']);
  expect(events[2].reply).toBe('Stored.');
});

test('a drain finishes the running turn, and rejects the other requests without running them later', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  const { store } = foyer.server.services;
  foyer.model.hold();
  const running = client.chat('running');
  await expect.poll(() => foyer.model.open).toBe(1);
  const queued = client.chat('queued');
  const { tenant } = await store.read((tx) => tx.workspaces.findById('acme'));
  const exportUserRows = () => readExportedRows(store, tenant, client.user_id);
  await expect.poll(async () => (await exportUserRows()).inbox).toHaveLength(2);
  const paused = foyer.pause();
  expect(await client.chat('late')).toMatchObject({ ...matchHttpError(503, 'unavailable'), retryAfter: '1' });
  foyer.model.release();
  expect((await running).body.reply).toBe('You said: running');
  expect(await queued).toMatchObject(matchHttpError(503, 'unavailable'));
  await paused;
  await foyer.resume();
  await client.chat('again');
  expect(foyer.model.requests.map(({ lastUserText }) => lastUserText)).toEqual(['running', 'again']);
});

test('the API stays available after a reload that restarts the accounts', async () => {
  const foyer = await startGatewayFixture();
  const client = await createKeyClient(foyer);
  await foyer.reload({ channels: { bot: { streaming: false } } });
  expect((await client.chat('hello')).status).toBe(200);
});

test('a signed-in person chats as themselves, apart from their direct chat', async () => {
  const foyer = await startGatewayFixture({
    config: { system_prompt: '{{identity.user_id}} on {{identity.channel}}' },
  });
  await foyer.say(MEMBER, 'PRIVATE-MARKER');
  const before = await runAsOperator(foyer, 'identity.info', { user: MEMBER });
  const { services, runtime } = foyer.server;
  const { tenant } = await services.store.read((tx) => tx.workspaces.findById('acme'));
  const origin = { tenant, userId: MEMBER, channel: 'console', account: 'bot' };
  const app = createApiRoutes(
    services,
    runtime,
    async () => ({ kind: 'person', origin }),
    new RequestAdmission(services),
  );
  const response = await app.request('/chat', { method: 'POST', body: '{"message":"hello"}' }, {});
  expect(await response.json()).toMatchObject({ reply: 'You said: hello' });
  expect(foyer.model.requests[1]).toMatchObject({
    system: expect.stringContaining(`${MEMBER} on http\n`),
    messages: [{ content: 'hello' }],
  });
  expect(await runAsOperator(foyer, 'identity.info', { user: MEMBER })).toMatchObject([
    { display_name: before[0].display_name },
  ]);
});
