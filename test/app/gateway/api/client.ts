import { createParser } from 'eventsource-parser';
import { expect } from 'vitest';
import { executeAsOperator } from '../../../../core/operations/execute.ts';
import { createKey } from '../../../../core/operations/keys.ts';
import { startTwoTenantFixture } from '../../../helpers/two-tenants.ts';

export const startGatewayFixture = (options = {}) => startTwoTenantFixture({ ...options, listen: true });

/** An HTTP client that sends `key`. It reads the server URL for each request, so it works across restarts. */
export function createApiClient(foyer, key) {
  const send = (path, body?, { headers = {}, ...init }: RequestInit = {}) =>
    fetch(foyer.server.url + path, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { authorization: `Bearer ${key}`, ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
      ...init,
    });
  const call = async (...request: Parameters<typeof send>) => {
    const response = await send(...request);
    return { status: response.status, body: await response.json(), retryAfter: response.headers.get('retry-after') };
  };
  return {
    send,
    call,
    chat: (message, fields = {}, init?) => call('/v1/chat', { message, ...fields }, init),
    admin: (name, input = {}, init?) => call(`/v1/admin/${name}`, input, init),
  };
}

export async function createKeyClient(foyer, input: object = { workspace: 'acme' }) {
  const operator = { kind: 'operator', channel: 'cli', requestId: 'r' } as const;
  const created = await executeAsOperator(foyer.server.services, operator, createKey, input);
  return { ...created, ...createApiClient(foyer, created.key) };
}

/** Appends each event to `events` as it arrives. */
export function readEventStream(response) {
  const events = [];
  const parser = createParser({ onEvent: ({ event, data }) => events.push({ event, ...JSON.parse(data) }) });
  const readEvents = async () => {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) parser.feed(text);
    return events;
  };
  return { events, ended: readEvents() };
}

export const matchHttpError = (status, code) => ({ status, body: { error: { code, message: expect.any(String) } } });

export const withIdempotencyKey = (key) => ({ headers: { 'idempotency-key': key } });
