import { randomUUID } from 'node:crypto';
import type { ChatCompletion, ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { CompletionUsage } from 'openai/resources/completions';
import type { ModelReply, ToolCall, Usage } from '../contracts/model.ts';
import { encodeOpenAiSignature } from './codecs.ts';
import { assertToolCallCount } from './output-limits.ts';
import { InBandError, parseText, parseTokenCount, type ReplyReader } from './protocol.ts';

/** Reasoning that must be sent back with a message that called tools. */
interface Reasoning {
  /** DeepSeek, Moonshot and others. */
  reasoning_content?: string;
  /** OpenRouter. */
  reasoning_details?: ReasoningDetail[];
}

interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string;
  summary?: string;
}

/** What `ToolCall.signature` holds, as JSON. */
export interface OpenAiSignature {
  /** `provider/model`. The other fields are sent only to this issuer. */
  issuer: string;
  /** Gemini's thought signature. */
  extraContent?: unknown;
  /** On a message's first call. */
  reasoning?: Reasoning;
}

type CallDelta = Partial<ChatCompletionChunk.Choice.Delta.ToolCall> & { extra_content?: unknown };

interface Delta extends Reasoning, Pick<ChatCompletionChunk.Choice.Delta, 'refusal'> {
  /** Mistral sends parts, with reasoning among them. */
  content?:
    | ChatCompletionChunk.Choice.Delta['content']
    | { type: string; text?: string; thinking?: { text?: string }[] }[];
  /** Ollama, vLLM and OpenRouter. */
  reasoning?: unknown;
  tool_calls?: CallDelta[];
}

interface CompletionPayload extends Pick<ChatCompletionChunk, 'usage'> {
  error?: unknown;
  choices?: { delta?: Delta; message?: Delta; finish_reason?: ChatCompletion.Choice['finish_reason'] | 'error' }[];
}

interface PartialCall extends ToolCall {
  index: number | undefined;
  extraContent?: unknown;
}

/** Reads a chat completion. A whole message is treated as a single delta. */
export class OpenAiReader implements ReplyReader {
  text = '';
  isComplete = false;
  uncountedOutput = '';
  readonly #issuer: string;
  readonly #calls: PartialCall[] = [];
  #reasoning: Reasoning | undefined;
  #finish: ModelReply['finish'] = 'stop';
  #usage: Usage | undefined;

  constructor(issuer: string) {
    this.#issuer = issuer;
  }

  readEvent(data: string): boolean {
    if (data === '[DONE]') return true;
    this.#readPayload(JSON.parse(data), 'delta');
    return false;
  }

  readBody(json: string): void {
    const payload: CompletionPayload = JSON.parse(json);
    if (!payload.error && !payload.choices?.[0]) throw new TypeError('expected a choice');
    this.#readPayload(payload, 'message');
  }

  buildReply(): ModelReply {
    const toolCalls = this.#calls.map(({ id, name, arguments: rawArguments, extraContent }, callIndex): ToolCall => {
      const call: ToolCall = { id: id || `call_${randomUUID().slice(0, 8)}`, name, arguments: rawArguments || '{}' };
      const reasoning = callIndex === 0 ? this.#reasoning : undefined;
      if (extraContent || reasoning) {
        call.signature = encodeOpenAiSignature({ issuer: this.#issuer, extraContent, reasoning });
      }
      return call;
    });
    return { text: this.text, toolCalls, finish: this.#finish, usage: this.#usage };
  }

  #readPayload(payload: CompletionPayload, field: 'delta' | 'message'): void {
    const choice = payload.choices?.[0];
    if (payload.error || choice?.finish_reason === 'error') throw new InBandError(payload.error || {});
    if (payload.usage) this.#usage = toUsage(payload.usage) ?? this.#usage;
    const delta = choice?.[field];
    if (delta) this.#readDelta(delta, field === 'message');
    if (!choice?.finish_reason) return;
    this.isComplete = true;
    if (choice.finish_reason === 'length') this.#finish = 'length';
    if (choice.finish_reason === 'content_filter') this.#finish = 'filtered';
  }

  #readDelta(delta: Delta, isCompleteMessage: boolean): void {
    let text = '';
    if (Array.isArray(delta.content)) {
      for (const part of delta.content) if (part.type === 'text') text += parseText(part.text);
    } else text = parseText(delta.content);
    if (delta.refusal) {
      text += parseText(delta.refusal);
      this.#finish = 'filtered';
    }
    // Reading from `this.text` here would flatten it for each chunk, which takes quadratic time.
    this.text += text;
    this.uncountedOutput += getReasoningText(delta) + text;
    if (delta.reasoning_content || delta.reasoning_details?.length) this.#appendReasoning(delta);
    if (delta.tool_calls) for (const call of delta.tool_calls) this.#readCall(call, isCompleteMessage);
  }

  #appendReasoning({ reasoning_content: content, reasoning_details: details }: Reasoning): void {
    this.#reasoning ??= {};
    const reasoning = this.#reasoning;
    if (content) reasoning.reasoning_content = (reasoning.reasoning_content ?? '') + content;
    for (const detail of details ?? []) {
      reasoning.reasoning_details ??= [];
      const last = reasoning.reasoning_details.at(-1);
      // A signature covers a block's whole text, which arrives in pieces.
      if (detail.type === 'reasoning.text' && last?.type === detail.type && last.index === detail.index) {
        Object.assign(last, detail, { text: parseText(last.text) + parseText(detail.text) });
      } else reasoning.reasoning_details.push(detail);
    }
  }

  /** Gemini sends no index and some servers always send 0, so a new id also starts a new call. */
  #readCall(delta: CallDelta, isCompleteMessage: boolean): void {
    const id = parseText(delta.id);
    const name = parseText(delta.function?.name);
    const index = delta.index ?? undefined;
    const isSameCall = (existing: PartialCall): boolean =>
      (index === undefined || existing.index === index) &&
      (id && existing.id ? existing.id === id : index !== undefined || !name);
    let call = isCompleteMessage ? undefined : this.#calls.findLast(isSameCall);
    if (!call) {
      call = { index, id, name, arguments: '' };
      assertToolCallCount(this.#calls.push(call));
    }
    call.id ||= id;
    call.name ||= name;
    const rawArguments: unknown = delta.function?.arguments ?? '';
    const argumentText = typeof rawArguments === 'string' ? rawArguments : JSON.stringify(rawArguments);
    call.arguments += argumentText;
    this.uncountedOutput += argumentText || name;
    call.extraContent ??= delta.extra_content;
  }
}

/** Some servers repeat the same reasoning in several fields, so only the first is read. */
function getReasoningText({ reasoning_content, reasoning, reasoning_details, content }: Delta): string {
  if (reasoning_content) return String(reasoning_content);
  if (reasoning && typeof reasoning === 'string') return reasoning;
  const parts: ReasoningDetail[] | undefined = Array.isArray(content)
    ? content.flatMap((part) => part.thinking ?? [])
    : reasoning_details;
  return parts?.map((part) => part.text ?? part.summary).join('') ?? '';
}

/** Servers that do not count tokens send zeros, which must not be recorded as a free call. */
function toUsage(usage: CompletionUsage): Usage | undefined {
  const inputTokens = parseTokenCount(usage.prompt_tokens);
  if (inputTokens === 0) return undefined;
  return {
    inputTokens,
    // Gemini includes reasoning tokens only in `total_tokens`.
    outputTokens: Math.max(parseTokenCount(usage.completion_tokens), parseTokenCount(usage.total_tokens) - inputTokens),
    cacheReadTokens: parseTokenCount(usage.prompt_tokens_details?.cached_tokens),
    cacheWriteTokens: parseTokenCount(usage.prompt_tokens_details?.cache_write_tokens),
  };
}
