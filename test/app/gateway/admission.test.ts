import { request as sendHttpRequest } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { RequestAdmission, RequestLease } from '../../../app/gateway/admission.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { createKeyClient, matchHttpError, startGatewayFixture } from './api/client.ts';

const MIB = 2 ** 20;
const buildEmptyMessages = (count) => `{"messages":[${Array(count).fill('{}')}]}`;

test('oversized JSON is refused with the limit that it exceeds', async () => {
  const client = await createKeyClient(await startGatewayFixture());
  for (const [path, body, expectedMessage] of [
    ['/v1/chat/completions', buildEmptyMessages(100_000), '10000 elements'],
    ['/v1/chat', buildEmptyMessages(6000), '10000 elements'],
    ['/v1/admin/workspace.list', '['.repeat(65), '64 levels'],
  ]) {
    const response = await client.call(path, body);
    expect(response).toMatchObject(matchHttpError(413, 'too_large'));
    expect(response.body.error.message).toContain(expectedMessage);
  }
});

test('brackets and escaped quotes in a string are not counted as elements', async () => {
  const client = await createKeyClient(await startGatewayFixture());
  expect((await client.chat('"[,\\'.repeat(9000))).status).toBe(200);
});

test('at most 20 validation problems and unknown keys are listed', async () => {
  const client = await createKeyClient(await startGatewayFixture());
  const { body } = await client.call('/v1/chat/completions', buildEmptyMessages(1000));
  expect(body.error.message.split('\n').slice(20)).toEqual(['and 980 more problems']);
  const fields = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`key${index}`, 1]));
  expect((await client.chat('hi', fields)).body.error.message).toContain('"key19". 980 more keys are unknown');
});

test("a stalled upload delays only its own workspace's large bodies, until it disconnects", async () => {
  const foyer = await startGatewayFixture();
  const acme = await createKeyClient(foyer);
  const beta = await createKeyClient(foyer, { workspace: 'beta' });
  const headers = { authorization: `Bearer ${acme.key}`, 'content-length': 25 * MIB };
  const upload = sendHttpRequest(`${foyer.server.url}/v1/chat/completions`, { method: 'POST', headers });
  upload.on('error', () => {});
  onTestFinished(() => void upload.destroy());
  // The write exceeds the socket buffers, so it finishes only once the server has reserved memory and is reading.
  await new Promise((resolve) => upload.write(Buffer.alloc(20 * MIB, ' '), resolve));
  const sendLargeBody = (client, content) =>
    client.call('/v1/chat/completions', JSON.stringify({ messages: [{ role: 'user', content }] }).padEnd(2 * MIB));
  const waitingResponse = sendLargeBody(acme, 'large acme');
  await sendLargeBody(beta, 'large beta');
  await acme.chat('small acme');
  expect(foyer.model.requests.map(({ lastUserText }) => lastUserText)).toEqual(['large beta', 'small acme']);
  upload.destroy();
  expect((await waitingResponse).status).toBe(200);
});

function createAdmissionFixture() {
  const clock = new ManualClock();
  const limits = { concurrent_turns: 1, attachment_bytes: 1, inflight_attachment_bytes: 8 * MIB };
  const admission = new RequestAdmission({ clock, config: { limits } });
  const openRequest = (tenant, userId, init?) => {
    const lease = new RequestLease(undefined);
    const reference = lease.retain();
    const principal = { kind: 'person', origin: { tenant, userId } };
    return { reference, request: admission.admitRequest(principal, new Request('http://localhost', init), lease) };
  };
  const openRequests = (tenant, userId) => Array.from({ length: 512 }, () => openRequest(tenant, userId));
  return { clock, openRequest, openRequests };
}

test('open requests are limited per user, per workspace and per node', () => {
  const { openRequest, openRequests } = createAdmissionFixture();
  const [{ reference }] = openRequests('acme', 'ana');
  expect(() => openRequest('acme', 'ana')).toThrow('512 open requests');
  openRequests('acme', 'ben');
  expect(() => openRequest('acme', 'cho')).toThrow('1024 for a workspace');
  openRequests('beta', 'ana');
  openRequests('beta', 'ben');
  expect(() => openRequest('gamma', 'ana')).toThrow('2048 for this server');
  reference[Symbol.dispose]();
  expect(() => openRequest('gamma', 'ana')).not.toThrow();
});

test('a body that gets no memory within 10 s is refused with a 429', async () => {
  const { clock, openRequest } = createAdmissionFixture();
  const init = { method: 'POST', headers: { 'content-length': String(2 * MIB) }, body: new Uint8Array(2 * MIB) };
  await openRequest('acme', 'ana', init).request.arrayBuffer();
  const outcome = openRequest('acme', 'ana', init)
    .request.arrayBuffer()
    .catch((error) => error);
  await new Promise(setImmediate);
  await clock.advance(10_000);
  expect(await outcome).toMatchObject({ status: 429, code: 'too_many_requests' });
});

test('a body that is refused midway leaves its connection usable', async () => {
  const client = await createKeyClient(await startGatewayFixture());
  for (let requestIndex = 0; requestIndex < 10; requestIndex++) {
    expect(await client.call('/v1/chat', '['.repeat(1_000_000))).toMatchObject(matchHttpError(413, 'too_large'));
  }
});
