import type { Usage } from '../../core/contracts/model.ts';
import type { SeenRequest } from './requests.ts';

/** What the model server does with one request. */
export interface ScriptedAnswer {
  /** Absent or null gives a message with no content. */
  text?: string | null;
  /** Sent separately from `text`, in each protocol's format. */
  reasoning?: string;
  /** String arguments are sent as they are, so they can be malformed. */
  toolCalls?: { name: string; arguments?: object | string; id?: string }[];
  finish?: 'stop' | 'length' | 'filtered';
  /** By default a token for every four characters; null reports none. */
  usage?: Partial<Usage> | null;
  /** The number of chunks in a streamed text. Defaults to 4. */
  chunks?: number;
  delayMs?: number;
  chunkDelayMs?: number;
  /** False answers with JSON although a stream was asked for. */
  stream?: false;
  /** An HTTP response sent exactly as given, instead of a reply. */
  error?: { status: number; body?: object | string; headers?: Record<string, string> };
  /** Drops the connection: at once, or after this many events of a stream. */
  cut?: true | number;
  /** Stops responding: at once, or after this many events of a stream. */
  hang?: true | number;
}

/** A response in a protocol's JSON and streaming formats. */
export interface EncodedAnswer {
  toBody(): object;
  /** Server-sent events, framed. */
  toEvents(): string[];
}

interface Reply {
  text: string;
  pieces: string[];
  reasoning: string | undefined;
  calls: { id: string; name: string; json: string }[];
  finish: 'stop' | 'length' | 'filtered' | 'tools';
  usage: Usage | undefined;
}

/** `serial` keeps ids distinct between answers. */
export function encodeAnswer(request: SeenRequest, answer: ScriptedAnswer, sequenceNumber: number): EncodedAnswer {
  const text = answer.text ?? '';
  const calls = (answer.toolCalls ?? []).map(({ id, name, arguments: args = {} }, index) => ({
    id: id ?? `call_${sequenceNumber}_${index}`,
    name,
    json: typeof args === 'string' ? args : JSON.stringify(args),
  }));
  const output = (answer.reasoning ?? '') + text + calls.map(({ json }) => json).join('');
  const estimatedUsage = {
    inputTokens: Math.ceil(request.raw.length / 4),
    outputTokens: Math.ceil(output.length / 4) || 1,
  };
  const reply: Reply = {
    text,
    pieces: splitEvenly(text, answer.chunks ?? 4),
    reasoning: answer.reasoning,
    calls,
    finish: answer.finish ?? (calls.length > 0 ? 'tools' : 'stop'),
    usage:
      answer.usage === null
        ? undefined
        : { ...estimatedUsage, cacheReadTokens: 0, cacheWriteTokens: 0, ...answer.usage },
  };
  return (request.protocol === 'openai' ? encodeOpenAiAnswer : encodeAnthropicAnswer)(request, reply, sequenceNumber);
}

function encodeOpenAiAnswer(request: SeenRequest, reply: Reply, sequenceNumber: number): EncodedAnswer {
  const head = { id: `chatcmpl-${sequenceNumber}`, created: Math.floor(Date.now() / 1000), model: request.model };
  const reason = { stop: 'stop', length: 'length', filtered: 'content_filter', tools: 'tool_calls' }[reply.finish];
  const usage = reply.usage && {
    prompt_tokens: reply.usage.inputTokens,
    completion_tokens: reply.usage.outputTokens,
    total_tokens: reply.usage.inputTokens + reply.usage.outputTokens,
    prompt_tokens_details: {
      cached_tokens: reply.usage.cacheReadTokens,
      cache_write_tokens: reply.usage.cacheWriteTokens,
    },
  };
  const calls = reply.calls.map(({ id, name, json }) => ({
    id,
    type: 'function',
    function: { name, arguments: json },
  }));
  const initialMessage = { role: 'assistant', content: null, reasoning_content: reply.reasoning };
  const event = (fields: object): string =>
    `data: ${JSON.stringify({ ...head, object: 'chat.completion.chunk', ...fields })}\n\n`;
  const delta = (fields: object, finish: string | null = null): string =>
    event({ choices: [{ index: 0, delta: fields, finish_reason: finish }] });
  return {
    toBody() {
      const message = {
        ...initialMessage,
        content: reply.text || null,
        ...(calls.length > 0 && { tool_calls: calls }),
      };
      return { ...head, object: 'chat.completion', choices: [{ index: 0, message, finish_reason: reason }], usage };
    },
    toEvents: () => [
      delta(initialMessage),
      ...reply.pieces.map((content) => delta({ content })),
      ...calls.flatMap((call, index) => [
        delta({ tool_calls: [{ index, ...call, function: { ...call.function, arguments: '' } }] }),
        ...splitEvenly(call.function.arguments, 2).map((piece) =>
          delta({ tool_calls: [{ index, function: { arguments: piece } }] }),
        ),
      ]),
      delta({}, reason),
      ...(usage && request.body.stream_options ? [event({ choices: [], usage })] : []),
      'data: [DONE]\n\n',
    ],
  };
}

function encodeAnthropicAnswer(request: SeenRequest, reply: Reply, sequenceNumber: number): EncodedAnswer {
  const head = { id: `msg_${sequenceNumber}`, type: 'message', role: 'assistant', model: request.model };
  const reason = { stop: 'end_turn', length: 'max_tokens', filtered: 'refusal', tools: 'tool_use' }[reply.finish];
  const usage = reply.usage && {
    input_tokens: reply.usage.inputTokens - reply.usage.cacheReadTokens - reply.usage.cacheWriteTokens,
    output_tokens: reply.usage.outputTokens,
    cache_read_input_tokens: reply.usage.cacheReadTokens,
    cache_creation_input_tokens: reply.usage.cacheWriteTokens,
  };
  const blocks: { start: object; deltas: object[]; filled(): object }[] = [];
  if (reply.reasoning) {
    blocks.push({
      start: { type: 'thinking', thinking: '', signature: '' },
      deltas: [
        { type: 'thinking_delta', thinking: reply.reasoning },
        { type: 'signature_delta', signature: `signed-${sequenceNumber}` },
      ],
      filled: () => ({ thinking: reply.reasoning, signature: `signed-${sequenceNumber}` }),
    });
  }
  if (reply.text) {
    blocks.push({
      start: { type: 'text', text: '' },
      deltas: reply.pieces.map((text) => ({ type: 'text_delta', text })),
      filled: () => ({ text: reply.text }),
    });
  }
  for (const { id, name, json } of reply.calls) {
    blocks.push({
      start: { type: 'tool_use', id, name, input: {} },
      deltas: splitEvenly(json, 2).map((piece) => ({ type: 'input_json_delta', partial_json: piece })),
      filled: () => ({ input: JSON.parse(json) }),
    });
  }
  const event = (type: string, fields?: object): string =>
    `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  return {
    toBody() {
      const content = blocks.map((block) => ({ ...block.start, ...block.filled() }));
      return { ...head, content, stop_reason: reason, usage };
    },
    toEvents: () => [
      event('message_start', { message: { ...head, content: [], usage: usage && { ...usage, output_tokens: 1 } } }),
      ...blocks.flatMap(({ start, deltas }, index) => [
        event('content_block_start', { index, content_block: start }),
        ...deltas.map((delta) => event('content_block_delta', { index, delta })),
        event('content_block_stop', { index }),
      ]),
      event('message_delta', {
        delta: { stop_reason: reason },
        usage: usage && { output_tokens: usage.output_tokens },
      }),
      event('message_stop'),
    ],
  };
}

function splitEvenly(text: string, count: number): string[] {
  const characters = [...text];
  const pieces = Math.min(count, characters.length);
  const getBoundary = (piece: number): number => Math.floor((piece * characters.length) / pieces);
  return Array.from({ length: pieces }, (_, piece) =>
    characters.slice(getBoundary(piece), getBoundary(piece + 1)).join(''),
  );
}
