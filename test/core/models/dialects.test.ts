import { expect, it } from 'vitest';
import type { ModelMessage, ToolCall } from '../../../core/contracts/model.ts';
import { CLOCK_TOOL, startProviderFixture } from './fixture.ts';

/** A stream exactly as given, with CRLF and no final blank line. */
function createStreamResponse(deltas: object[], usage?: object) {
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ delta }] })),
    { choices: [{ finish_reason: 'stop' }], usage },
  ];
  const body = chunks.map((chunk) => `data: ${JSON.stringify(chunk)}`).join('\r\n\r\n');
  return { error: { status: 200, body, headers: { 'content-type': 'text/event-stream; charset=utf-8' } } };
}

function createToolExchange(toolCalls: ToolCall[]): ModelMessage[] {
  const results = toolCalls.map(({ id }) => ({ role: 'tool' as const, callId: id, content: 'noon' }));
  return [{ role: 'user', content: 'hi' }, { role: 'assistant', content: '', toolCalls }, ...results];
}

it.each([
  ['openai', { max_completion_tokens: 99, reasoning_effort: 'none' }],
  ['compatible', { max_tokens: 99 }],
])('sends %s exactly the parameters that it accepts', async (type, expected) => {
  const { server, call } = await startProviderFixture({ type });
  await call({ model: 'gpt-5.6-luna', tools: [CLOCK_TOOL] });
  const { model, messages, tools, ...rest } = server.requests[0]?.body ?? {};
  expect(rest).toEqual({ stream: true, stream_options: { include_usage: true }, ...expected });
});

it('returns the signature of an unindexed Gemini tool call only to the model that issued it', async () => {
  const { server, call } = await startProviderFixture({ type: 'gemini' });
  const deltas = [
    { id: '', function: { name: 'clock', arguments: '{"a":' } },
    { function: { arguments: '1}' } },
    { extra_content: { google: { thought_signature: 'SIGNED' } } },
    { id: '', function: { name: 'clock', arguments: '{"a":2}' } },
  ].map((delta) => ({ tool_calls: [delta] }));
  server.queue(createStreamResponse(deltas, { prompt_tokens: 10, completion_tokens: 5, total_tokens: 40 }));
  const { toolCalls, usage } = await call();
  expect(toolCalls.map((toolCall) => toolCall.arguments)).toEqual(['{"a":1}', '{"a":2}']);
  expect(usage?.outputTokens).toBe(30);
  await call({ messages: createToolExchange(toolCalls) });
  await call({ messages: createToolExchange(toolCalls), model: 'other' });
  expect(server.requests.map(({ raw }) => raw.match(/SIGNED|skip_thought/g))).toEqual([
    null,
    ['SIGNED'],
    ['skip_thought'],
  ]);
});

it('separates interleaved calls, and calls that share an index', async () => {
  const { server, call } = await startProviderFixture({ type: 'ollama' });
  const deltas = [
    { index: 0, id: 'a', function: { name: 'x', arguments: '{' } },
    { index: 1, id: 'b', function: { name: 'y', arguments: '' } },
    { index: 0, function: { arguments: '}' } },
    { index: 0, id: 'c', function: { name: 'z', arguments: { n: 1 } } },
  ];
  server.queue(createStreamResponse(deltas.map((delta) => ({ tool_calls: [delta] }))));
  expect((await call()).toolCalls.map(Object.values)).toEqual([
    ['a', 'x', '{}'],
    ['b', 'y', '{}'],
    ['c', 'z', '{"n":1}'],
  ]);
});

it('sends reasoning back with its tool calls', async () => {
  const { server, call } = await startProviderFixture({ type: 'openrouter' });
  const createReasoningDelta = (fields: object) => ({
    reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }],
  });
  const toolCall = { tool_calls: [{ index: 0, id: 'a', function: { name: 'clock' } }] };
  server.queue(
    createStreamResponse([
      createReasoningDelta({ text: 'pl' }),
      createReasoningDelta({ text: 'an' }),
      createReasoningDelta({ signature: 's' }),
      toolCall,
    ]),
  );
  await call({ messages: createToolExchange((await call()).toolCalls) });
  expect(server.requests[1]?.body.messages).toContainEqual(
    expect.objectContaining(createReasoningDelta({ text: 'plan', signature: 's' })),
  );
});

it("converts another model's history to a valid Anthropic request with four cache breakpoints", async () => {
  const { server, call } = await startProviderFixture({ type: 'anthropic' });
  const earlierMessages: ModelMessage[] = [
    { role: 'user', content: 'a' },
    { role: 'assistant', content: 'b' },
  ];
  await call({
    tools: [CLOCK_TOOL],
    messages: [...earlierMessages, ...createToolExchange([{ id: 'fn.clock:0', name: 'clock', arguments: '{' }])],
  });
  const [request] = server.requests;
  expect(request?.raw.match(/cache_control/g)).toHaveLength(4);
  expect(request?.messages[3]?.toolCalls).toEqual([{ id: 'fn_clock_0', name: 'clock', arguments: '{}' }]);
});

it.each([true, false])(
  'returns thinking to Anthropic only while its context is unchanged (stream %s)',
  async (stream) => {
    const { server, call } = await startProviderFixture({ type: 'anthropic', stream });
    server.queue({ reasoning: 'plan', text: 'Looking.', toolCalls: [{ id: 'a', name: 'clock', arguments: { n: 1 } }] });
    const messages = createToolExchange((await call()).toolCalls);
    await call({ messages });
    expect(server.requests[1]?.body.messages).toContainEqual({
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: 'plan', signature: 'signed-1' },
        { type: 'text', text: 'Looking.' },
        { type: 'tool_use', id: 'a', name: 'clock', input: { n: 1 } },
      ],
    });
    await call({ messages, system: 'Changed.' });
    expect(server.requests[2]?.raw).not.toContain('thinking');
  },
);
