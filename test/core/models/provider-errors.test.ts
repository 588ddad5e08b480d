import { inspect } from 'node:util';
import { expect, it } from 'vitest';
import { startProviderFixture } from './fixture.ts';

it.each([
  [400, 'prompt is too long: 250000 tokens', 'context-overflow'],
  [400, "This model's maximum context length is 8192 tokens", 'context-overflow'],
  [413, '', 'context-overflow'],
  [400, 'Please pass a valid API key', 'unauthorised'],
  [400, 'Your credit balance is too low', 'unauthorised'],
  [429, 'insufficient_quota', 'unauthorised'],
  [429, 'too many tokens for your context window tier', 'unavailable'],
  [400, 'image_url is only supported by certain models', 'images-unsupported'],
  [404, 'No endpoints found that support image input', 'images-unsupported'],
  [400, 'gemma does not support tools', 'tools-unsupported'],
  [404, 'no such model', 'rejected'],
  [422, 'what?', 'rejected'],
  [500, 'invalid_request_error', 'unavailable'],
  [529, 'Overloaded', 'unavailable'],
])('classifies %i %j as %s, without quoting the body', async (status, message, failure) => {
  const { server, call } = await startProviderFixture();
  server.queue({ error: { status, body: { error: { message: `${message} CANARY`, code: 'CANARY_llm' } } } });
  const error = await call().catch((thrown) => thrown);
  expect(error).toMatchObject({ failure, accepted: false });
  expect(inspect(error)).not.toContain('CANARY');
});

it.each([
  [{ 'retry-after': '7' }, 7000],
  [{ 'retry-after': 'Fri, 01 Jan 2027 00:00:30 GMT' }, 30_000],
  [{ 'retry-after': '1', 'retry-after-ms': '250' }, 250],
  [{ 'retry-after': 'soon' }, undefined],
])('parses the retry delay from %j', async (headers, retryAfterMs) => {
  const { server, call } = await startProviderFixture();
  server.queue({ error: { status: 429, headers } });
  await expect(call()).rejects.toMatchObject({ failure: 'unavailable', retryAfterMs });
});

it('follows no redirect', async () => {
  const { server, call } = await startProviderFixture();
  server.queue({ error: { status: 307, headers: { location: `${server.url}/chat/completions` } } });
  await expect(call()).rejects.toThrow('set api_url to the final address');
  expect(server.requests).toHaveLength(1);
});

it('reports a line break in the key without showing the key', async () => {
  const { call } = await startProviderFixture({ apiKey: 'CANARY\nllm' });
  const error = await call().catch((thrown) => thrown);
  expect(error.message).toContain('line breaks');
  expect(inspect(error)).not.toContain('CANARY');
});

it.each([
  ['openai', 'data: {"error":{"message":"CANARY"}}\n\n', 'unavailable'],
  ['openai', 'data: {"error":{"code":402,"message":"CANARY"}}\n\n', 'unauthorised'],
  ['openai', 'data: {"choices":[{"delta":{"content":"half"}}]}\n\n', 'unavailable'],
  ['openai', 'data: {"choices":[{"delta":{"content":7}}]}\n\ndata: [DONE]\n\n', 'unavailable'],
  ['openai', 'data: CANARY\n\n', 'unavailable'],
  ['openai', '<html>CANARY</html>', 'unavailable'],
  ['openai', '{}', 'unavailable'],
  ['anthropic', '{}', 'unavailable'],
  ['anthropic', 'data: {"type":"error","error":{"type":"overloaded_error","message":"CANARY"}}\n\n', 'unavailable'],
])('%s: fails on a 200 with the body %j', async (type, body, failure) => {
  const { server, call } = await startProviderFixture({ type });
  const headers = { 'content-type': body.startsWith('data') ? 'text/event-stream' : 'text/html' };
  server.queue({ error: { status: 200, body, headers } });
  const error = await call().catch((thrown) => thrown);
  expect(error).toMatchObject({ failure, accepted: true });
  expect(inspect(error)).not.toContain('CANARY');
});

it('rejects a response over 32 MiB', async () => {
  const { server, call } = await startProviderFixture();
  server.queue({
    error: {
      status: 200,
      headers: { 'content-type': 'text/event-stream' },
      body: `:${' '.repeat(1024)}\n`.repeat(33 * 1024),
    },
  });
  await expect(call()).rejects.toThrow('more than 32 MiB');
});
