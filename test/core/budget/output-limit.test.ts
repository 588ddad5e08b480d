import { setTimeout } from 'node:timers/promises';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../../core/common/clock.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import { listenOnLoopback, readBody } from '../../../testing/shared/loopback.ts';
import { advanceClockUntil, isSummaryRequest } from '../../agent-helpers.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { inspectDatabase } from '../../helpers/two-tenants.ts';

const ANA = 'telegram:501';
const MAX_OUTPUT_TOKENS = 100;
const BASE_CONFIG = {
  system_prompt: 'Hi.',
  agent: { max_output_tokens: MAX_OUTPUT_TOKENS, history_messages: 0 },
  security: { tool_policy: { default: 'deny' } },
};
const TRANSPORTS = ['compatible', 'anthropic', 'ai-sdk'];

function getHarnessOptions(transport, url, config = {}) {
  const merged = { ...BASE_CONFIG, ...config };
  if (transport === 'ai-sdk') {
    const model = createOpenAICompatible({ name: 'own', baseURL: url, includeUsage: true })('m');
    return { config: merged, additions: { model } };
  }
  const providers = { mock: { type: transport, api_url: url, api_key: 'mock-key' } };
  return { config: { ...merged, providers, default_provider: 'mock', default_model: 'm' } };
}

describe.each(TRANSPORTS)('%s', (transport) => {
  async function startFoyer() {
    const server = await registerCleanup(ModelServer.start());
    return { server, foyer: await startHarness(getHarnessOptions(transport, server.url)) };
  }

  test('a stream that exceeds the output limit is closed without a retry', async () => {
    const { server, foyer } = await startFoyer();
    server.queue({ text: 'word '.repeat(1000), chunks: 1000, hang: 900 });
    const reply = await foyer.say(ANA, 'hi');
    expect(reply.match(/word/g)).toHaveLength(MAX_OUTPUT_TOKENS + 1);
    expect(reply).toContain('length limit');
    await expect.poll(() => server.open).toBe(0);
    expect(await foyer.runCliJson('usage')).toMatchObject([{ calls: 1, estimated_calls: 1 }]);
  });

  test('a reply within its limit is not truncated, however it is chunked', async () => {
    const { server, foyer } = await startFoyer();
    // Each is 100 tokens or fewer at the density of an efficient tokenizer.
    const texts = [
      'International organisations frequently recommend comprehensive documentation for their customers. '.repeat(10),
      '我们今天讨论人工智能技术的发展，以及它对社会经济的影响。'.repeat(7),
      `${' '.repeat(16)}return value;\n`.repeat(24),
    ].map((text) => text.trim());
    for (const text of texts) {
      for (const delivery of [{ chunks: 1 }, { chunks: 7 }, { chunks: 100 }, { chunks: text.length }]) {
        server.queue({ text, usage: { outputTokens: MAX_OUTPUT_TOKENS }, ...delivery });
        expect(await foyer.say(ANA, 'hi'), JSON.stringify(delivery)).not.toContain('length limit');
      }
    }
    expect(await foyer.runCliJson('usage')).toMatchObject([{ calls: 12, output_tokens: 1200, estimated_calls: 0 }]);
  });

  test('reasoning that the reported usage omits is counted', async () => {
    const { server, foyer } = await startFoyer();
    server.queue({ reasoning: 'hmm '.repeat(80), text: 'Fine', usage: { outputTokens: 1 } });
    expect(await foyer.say(ANA, 'hi')).toBe('Fine');
    expect(await foyer.runCliJson('usage')).toMatchObject([{ output_tokens: 81, estimated_calls: 1 }]);
  });
});

test('an unstreamed reply is never truncated, and its reported usage is charged', async () => {
  const foyer = await startHarness({ config: BASE_CONFIG });
  const text = 'word '.repeat(300).trim();
  foyer.model.queue({ text, stream: false, usage: { inputTokens: 5, outputTokens: 300 } });
  expect(await foyer.say(ANA, 'hi')).toBe(text);
  expect(inspectDatabase(foyer).prepare('select tokens from spend').pluck().get()).toBe(305);
});

test("a handler's ask is truncated at the output limit", async () => {
  const handler = async ({ ask, text }) =>
    `${(await ask({ messages: [{ role: 'user', content: text }] })).match(/word/g).length} words`;
  const foyer = await startHarness({ config: BASE_CONFIG, additions: { handler } });
  foyer.model.queue({ text: 'word '.repeat(1000), chunks: 1000, hang: 900 });
  expect(await foyer.say(ANA, 'hi')).toBe('101 words');
});

test('a summary is truncated at the output limit', async () => {
  const foyer = await startHarness({
    config: { agent: { max_output_tokens: MAX_OUTPUT_TOKENS, history_messages: 2 } },
  });
  foyer.model.respond = (request) =>
    isSummaryRequest(request) ? { text: 'word '.repeat(999), chunks: 999, hang: 900 } : 'ok';
  for (const text of ['one', 'two', 'three']) await foyer.say(ANA, text);
  expect(foyer.model.requests.findLast((request) => !isSummaryRequest(request)).system.match(/word /g)).toHaveLength(
    100,
  );
});

const INPUT_TOKENS = 10;
const formatEvent = (data) => `data: ${JSON.stringify(data)}\n\n`;
const formatDelta = (delta, finish_reason = null) => formatEvent({ choices: [{ index: 0, delta, finish_reason }] });
const ENCODERS = {
  '/v1/chat/completions': {
    encodeStart: ({ kind }) =>
      formatDelta(kind === 'tool' ? { tool_calls: [{ index: 0, id: 'a', function: { name: 'f' } }] } : {}),
    encodeChunk: ({ kind }, text) =>
      formatDelta(kind === 'tool' ? { tool_calls: [{ index: 0, function: { arguments: text } }] } : { [kind]: text }),
    encodeEnd: ({ usage }, completion_tokens) =>
      `${formatDelta({}, 'stop')}${formatEvent({
        choices: [],
        usage: { full: { prompt_tokens: INPUT_TOKENS, completion_tokens }, input: { prompt_tokens: INPUT_TOKENS } }[
          usage
        ],
      })}data: [DONE]\n\n`,
  },
  '/v1/messages': {
    encodeStart: ({ usage }) =>
      formatEvent({
        type: 'message_start',
        message: { usage: usage === 'none' ? undefined : { input_tokens: INPUT_TOKENS, output_tokens: 1 } },
      }),
    encodeChunk: ({ kind }, text) =>
      formatEvent({
        type: 'content_block_delta',
        index: 0,
        delta: {
          content: { type: 'text_delta', text },
          tool: { type: 'input_json_delta', partial_json: text },
        }[kind] ?? { type: 'thinking_delta', thinking: text },
      }),
    encodeEnd: ({ usage }, output_tokens) =>
      formatEvent({
        type: 'message_delta',
        delta: { stop_reason: 'end_turn' },
        usage: usage === 'full' ? { output_tokens } : undefined,
      }) + formatEvent({ type: 'message_stop' }),
  },
};

const callPlanArbitrary = fc.record({
  kind: fc.constantFrom('content', 'reasoning_content', 'reasoning', 'tool', 'hidden', 'hidden'),
  chunk: fc.constantFrom(
    ...[' word', 'ing', '!', '\n', '你好'].map((text) => ({ text, tokenCount: 1 })),
    { text: ' word'.repeat(9), tokenCount: 9 },
    { text: ' the'.repeat(30), tokenCount: 30 },
  ),
  tokenCount: fc.oneof(fc.integer({ min: 1, max: 120 }), fc.constant(Infinity)),
  usage: fc.constantFrom('full', 'input', 'none'),
  ending: fc.constantFrom('finish', 'finish', 'stop'),
});

/**
 * A provider that counts the tokens it generates. It pauses after every chunk past the limit, which simulates
 * generation time: without that it would count chunks that only fill the socket's buffer.
 */
async function startCountingProvider() {
  const state = { plans: [], callCount: 0, consumedTokens: 0, openCount: 0, sendStop: (_user) => {} };
  const { url } = await registerCleanup(
    listenOnLoopback(async (request, response) => {
      const user = /telegram:\d+/.exec((await readBody(request)).toString())[0];
      const plan = state.plans[state.callCount++ % state.plans.length];
      const { encodeStart, encodeChunk, encodeEnd } = ENCODERS[request.url];
      const closed = new Promise((resolve) => response.on('close', resolve));
      state.openCount++;
      state.consumedTokens += INPUT_TOKENS;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(encodeStart(plan));
      // Hidden reasoning is billed and never streamed. Only the provider can hold it to the limit.
      const isHidden = plan.kind === 'hidden';
      let outputTokens = isHidden ? Math.min(plan.tokenCount, MAX_OUTPUT_TOKENS) : 0;
      state.consumedTokens += outputTokens;
      while (!isHidden && outputTokens < plan.tokenCount && !response.destroyed) {
        response.write(encodeChunk(plan, plan.chunk.text));
        outputTokens += plan.chunk.tokenCount;
        state.consumedTokens += plan.chunk.tokenCount;
        if (outputTokens > MAX_OUTPUT_TOKENS) await Promise.race([closed, setTimeout(2000)]);
      }
      if (plan.ending === 'finish') response.end(encodeEnd(plan, outputTokens));
      else if (!response.destroyed) await state.sendStop(user);
      await closed;
      state.openCount--;
    }),
  );
  return { state, url: `${url}/v1` };
}

test.each(TRANSPORTS)(
  '%s: consumed tokens never exceed the budget by more than a chunk for each call in flight',
  async (transport) => {
    const { state, url } = await startCountingProvider();
    const clock = new ManualClock();
    const budgetTokens = 400;
    const users = ['telegram:1', 'telegram:2'];
    const foyer = await startHarness({
      clock,
      ...getHarnessOptions(transport, url, { budget: { daily_tokens: budgetTokens } }),
    });
    state.sendStop = (user) => foyer.send(user, '/stop');
    const property = fc.asyncProperty(fc.array(callPlanArbitrary, { minLength: 1, maxLength: 4 }), async (plans) => {
      clock.advance(DAY_MS);
      Object.assign(state, { plans, callCount: 0, consumedTokens: 0 });
      for (let round = 0; round < 5; round++) {
        await Promise.all(users.map((user) => foyer.send(user, user)));
        let isIdle = false;
        const idle = foyer.idle().then(() => (isIdle = true));
        await advanceClockUntil(clock, () => isIdle && state.openCount === 0, 20);
        await idle;
      }
      const maxChunkTokens = Math.max(...plans.map(({ chunk }) => chunk.tokenCount));
      expect(state.callCount).toBeGreaterThan(0);
      expect(state.consumedTokens).toBeLessThanOrEqual(budgetTokens + users.length * maxChunkTokens);
    });
    await fc.assert(property, { seed: 20_270_106, numRuns: 20, endOnFailure: true });
  },
);
