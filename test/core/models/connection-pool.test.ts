import { getEventListeners } from 'node:events';
import { inspect } from 'node:util';
import { LLMock } from '@copilotkit/aimock';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { ModelMessage } from '../../../core/contracts/model.ts';
import { CLOCK_TOOL, startProviderFixture } from './fixture.ts';

const PROVIDER_TYPES = ['openai', 'anthropic'];

describe.each(PROVIDER_TYPES.flatMap((type) => [true, false].map((stream) => ({ type, stream }))))(
  '$type, stream $stream',
  (mode) => {
    it('sends the conversation and returns text and usage, without reasoning', async () => {
      const { server, call, partialTexts } = await startProviderFixture(mode);
      const usage = { inputTokens: 100, outputTokens: 7, cacheReadTokens: 60, cacheWriteTokens: 30 };
      server.requiredKey = 'CANARY_llm';
      server.queue({ text: '안녕 👋 there', reasoning: 'plan', usage });
      const { signal } = new AbortController();
      const images = [{ mimeType: 'image/png', base64: 'AAAA' }];
      const reply = await call({ messages: [{ role: 'user', content: 'look \ud83d', images }] }, { signal });
      expect(reply).toEqual({ text: '안녕 👋 there', toolCalls: [], finish: 'stop', usage });
      expect(partialTexts.at(-1)).toBe(mode.stream ? reply.text : undefined);
      expect(server.requests[0]).toMatchObject({
        protocol: mode.type,
        system: 'Be brief.',
        messages: [{ role: 'user', content: 'look \ufffd', images: ['data:image/png;base64,AAAA'] }],
      });
      expect(getEventListeners(signal, 'abort')).toEqual([]);
    });

    it('round-trips parallel tool calls', async () => {
      const { server, call } = await startProviderFixture(mode);
      server.queue({ toolCalls: [{ name: 'clock', arguments: { zone: '서울' } }, { name: 'clock' }] });
      const { toolCalls } = await call({ tools: [CLOCK_TOOL] });
      expect(toolCalls.map((toolCall) => toolCall.arguments)).toEqual(['{"zone":"서울"}', '{}']);
      const messages: ModelMessage[] = [
        { role: 'user', content: 'hi' },
        { role: 'assistant', content: '', toolCalls },
        ...toolCalls.map(({ id }) => ({ role: 'tool' as const, callId: id, content: 'noon' })),
      ];
      await call({ messages, tools: [CLOCK_TOOL] });
      expect(server.requests[1]).toMatchObject({ messages, toolNames: ['clock'] });
      await expect(call({ messages: messages.slice(0, -1) })).rejects.toMatchObject({ failure: 'rejected' });
    });

    it.each(['length', 'filtered'] as const)(
      'reports the finish reason %s of a reply without usage',
      async (finish) => {
        const { server, call } = await startProviderFixture(mode);
        server.queue({ text: 'a', finish, usage: null });
        expect(await call()).toEqual({ text: 'a', toolCalls: [], finish });
      },
    );

    it('returns an empty reply as empty text', async () => {
      const { server, call } = await startProviderFixture(mode);
      server.queue({ text: null });
      expect((await call()).text).toBe('');
    });

    it('omits an empty assistant message from the request', async () => {
      const { call } = await startProviderFixture(mode);
      const messages: ModelMessage[] = [
        { role: 'user', content: 'a' },
        { role: 'assistant', content: '' },
        { role: 'user', content: 'b' },
      ];
      expect((await call({ messages })).text).toBe('You said: b');
    });

    it('classifies a context overflow', async () => {
      const { server, call } = await startProviderFixture(mode);
      server.maxBodyBytes = 20_000;
      await expect(call({ system: 'x'.repeat(30_000) })).rejects.toMatchObject({
        failure: 'context-overflow',
        accepted: false,
      });
    });

    it.each([
      ['<think>plan</think>Hi', 'Hi'],
      ['\n<think>plan</think>\n\nHi', 'Hi'],
      ['plan</think>Hi', 'Hi'],
      ['<think>plan', ''],
      ['Write a <think> tag first'],
      ['Put it between <think> and </think>.'],
      ['R1 ends its reasoning with </think>, so cut there.'],
      ['Look for the </think> tag'],
      ['The last tag is </think>'],
      ['</think> is the closing tag'],
      ['Split on "</think>" first'],
      ['推理的结尾是</think>，在那里截断。'],
      ['plan. </think> Hi', 'Hi'],
      ['plan: explain </think> briefly.\n</think>\n\nHi', 'Hi'],
      ['Close with `</think>`, as 1 <'],
    ])('removes only the reasoning from %j', async (text, expected = text) => {
      const { server, call, partialTexts } = await startProviderFixture(mode);
      server.queue({ text, chunks: text.length });
      expect((await call()).text).toBe(expected);
      if (!/^(plan|<\/think>)/.test(text))
        expect(partialTexts.filter((part) => !expected.startsWith(part.trim()))).toEqual([]);
    });

    it('keeps an echoed key out of the error', async () => {
      const { server, call } = await startProviderFixture(mode);
      server.requiredKey = 'another';
      const error = await call().catch((thrown) => thrown);
      expect(error.failure).toBe('unauthorised');
      expect(error.message).toContain('401 (invalid_api_key): check api_key');
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain('CANARY');
    });

    it('works against aimock', async () => {
      const mock = new LLMock({ port: 0, host: '127.0.0.1' });
      mock.onMessage('hi', { content: '안녕하세요, this is a reply in several chunks.' });
      mock.onMessage('time', {
        toolCalls: [
          { name: 'clock', arguments: '{"zone":"UTC"}' },
          { name: 'clock', arguments: '{}' },
        ],
      });
      await mock.start();
      onTestFinished(() => mock.stop());
      const { call } = await startProviderFixture({
        ...mode,
        apiUrl: mode.type === 'openai' ? `${mock.url}/v1` : mock.url,
      });
      expect((await call()).text).toBe('안녕하세요, this is a reply in several chunks.');
      const { toolCalls } = await call({ messages: [{ role: 'user', content: 'time' }], tools: [CLOCK_TOOL] });
      expect(toolCalls).toMatchObject([{ name: 'clock', arguments: '{"zone":"UTC"}' }, { arguments: '{}' }]);
      mock.nextRequestError(429);
      await expect(call()).rejects.toMatchObject({ failure: 'unavailable', accepted: false });
    });
  },
);

describe.each(PROVIDER_TYPES)('%s stream', (type) => {
  it('reads JSON although a stream was asked for', async () => {
    const { server, call } = await startProviderFixture({ type });
    server.queue({ text: 'whole', stream: false });
    expect((await call()).text).toBe('whole');
  });

  it.each([
    [true, false],
    [3, true],
  ] as const)('recovers from a dropped connection (cut: %s)', async (cut, accepted) => {
    const { server, call } = await startProviderFixture({ type });
    server.queue({ text: 'a long reply', cut });
    await expect(call()).rejects.toMatchObject({ failure: 'unavailable', accepted });
    expect((await call()).text).toBe('You said: hi');
  });

  it.each([true, 3] as const)('closes the connection after the idle timeout (hang: %s)', async (hang) => {
    const { server, call, clock, partialTexts } = await startProviderFixture({ type });
    server.queue({ text: 'a long reply', hang });
    const outcome = call().catch((error) => error);
    await expect.poll(() => (hang === true ? server.requests : partialTexts).length).toBeGreaterThan(0);
    clock.advance(60_000);
    expect(await outcome).toMatchObject({
      failure: 'unavailable',
      accepted: true,
      message: expect.stringContaining('silent for 60 s'),
    });
    await expect.poll(() => server.open).toBe(0);
    expect(clock.waits).toEqual([]);
  });

  it("rejects with the signal's reason and closes the connection", async () => {
    const { server, call } = await startProviderFixture({ type });
    server.queue({ text: 'a long reply', hang: 4 });
    const controller = new AbortController();
    await expect(call({}, { signal: controller.signal, onText: () => controller.abort('stopped') })).rejects.toBe(
      'stopped',
    );
    await expect.poll(() => server.open).toBe(0);
    await expect(call({}, { signal: controller.signal })).rejects.toBe('stopped');
    expect(server.requests).toHaveLength(1);
  });
});

it('sends each of 300 concurrent calls with its own key', async () => {
  const { server, call } = await startProviderFixture();
  server.respond = (request) => `${request.headers.authorization}`;
  server.hold();
  const keys = Array.from({ length: 300 }, (_, index) => `key-${index}`);
  const replies = Promise.all(keys.map((apiKey) => call({}, {}, { apiKey })));
  await expect.poll(() => server.requests.length).toBe(300);
  server.release();
  expect((await replies).map((reply) => reply.text)).toEqual(keys.map((key) => `Bearer ${key}`));
});

it('fails calls in flight, and later ones, once closed', async () => {
  const { server, call, connections } = await startProviderFixture();
  server.hold();
  const outcome = call().catch((error) => error);
  await expect.poll(() => server.open).toBe(1);
  await connections.close();
  expect(await outcome).toMatchObject({ failure: 'unavailable' });
  await expect(call()).rejects.toThrow('stopping');
});

it("labels the echo provider's reply as not from a model", async () => {
  const { call } = await startProviderFixture({ type: 'echo' });
  expect(await call()).toMatchObject({
    text: expect.stringMatching(/: hi\n.*not a model/s),
    usage: { inputTokens: 0 },
  });
});
