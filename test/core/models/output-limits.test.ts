import { expect, test } from 'vitest';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { startProviderFixture } from './fixture.ts';

const formatToolCallEvent = (calls) =>
  `data: ${JSON.stringify({ choices: [{ delta: { tool_calls: calls }, finish_reason: 'tool_calls' }] })}\n\n`;
const createCall = (id, json) => ({ id: `call-${id}`, function: { name: 'clock', arguments: json } });

test.each([
  ['an unterminated line', `data: ${'x'.repeat(3 * 2 ** 20)}`, '2097152 characters'],
  ['an event with too many elements', `data: [${Array(60_000).fill(0)}]\n\n`, '50000 elements'],
  [
    'too many tool calls',
    formatToolCallEvent(Array.from({ length: 257 }, (_, id) => createCall(id, '{}'))),
    '256 tool calls',
  ],
  ['long arguments', formatToolCallEvent([createCall(1, 'x'.repeat(2 ** 20))]), '1048576 characters'],
  ['deeply nested arguments', formatToolCallEvent([createCall(1, '['.repeat(65))]), '64 levels'],
])('a response with %s is rejected', async (_, body, expectedMessage) => {
  const { url } = await registerCleanup(
    listenOnLoopback(
      (_request, response) => void response.writeHead(200, { 'content-type': 'text/event-stream' }).end(body),
    ),
  );
  const { call } = await startProviderFixture({ apiUrl: url });
  await expect(call()).rejects.toMatchObject({
    failure: 'rejected',
    message: expect.stringContaining(expectedMessage),
  });
});
