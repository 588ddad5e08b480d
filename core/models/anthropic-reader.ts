import type {
  ContentBlock,
  ContentBlockParam,
  Message,
  MessageDeltaUsage,
  RawContentBlockDelta,
  RawMessageStreamEvent,
  StopReason,
} from '@anthropic-ai/sdk/resources/messages';
import type { ErrorResponse } from '@anthropic-ai/sdk/resources/shared';
import type { ModelReply, ToolCall } from '../contracts/model.ts';
import { encodeAnthropicSignature } from './codecs.ts';
import { InBandError, parseJsonObject, parseText, parseTokenCount, type ReplyReader } from './protocol.ts';

/** What `ToolCall.signature` holds, as JSON, on the first call of a message with thinking in it. */
export interface AnthropicSignature {
  /** A digest of everything that came before the message. */
  context: string;
  /** The whole message, which must be sent back with its blocks in their original order. */
  content: ContentBlockParam[];
}

function getOutputText(part: ContentBlock | RawContentBlockDelta): string {
  if ('text' in part) return parseText(part.text);
  if ('thinking' in part) return parseText(part.thinking);
  if ('partial_json' in part) return parseText(part.partial_json);
  return part.type === 'tool_use' ? part.name + JSON.stringify(part.input ?? {}) : '';
}

/** Parses an Anthropic response. Unknown event types are ignored. */
export class AnthropicReader implements ReplyReader {
  text = '';
  isComplete = false;
  uncountedOutput = '';
  readonly #getContextDigest: () => string;
  /** By index. A tool call's `json`, if any arrives, replaces its `input`. */
  readonly #blocks = new Map<number, { block: ContentBlock; json: string }>();
  readonly #tokens = { input_tokens: 0, output_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 };
  #finish: ModelReply['finish'] = 'stop';

  constructor(getContextDigest: () => string) {
    this.#getContextDigest = getContextDigest;
  }

  readEvent(data: string): boolean {
    const event: RawMessageStreamEvent | ErrorResponse = JSON.parse(data);
    switch (event.type) {
      case 'content_block_delta':
        this.#readDelta(event.delta, event.index);
        break;
      case 'content_block_start':
        this.#readBlock(event.content_block, event.index);
        break;
      case 'message_start':
        // `output_tokens` is a placeholder here, and must not be recorded as the final count.
        this.#updateUsage({ ...event.message.usage, output_tokens: 0 });
        break;
      case 'message_delta':
        this.#updateUsage(event.usage);
        this.#recordStopReason(event.delta.stop_reason);
        break;
      case 'error':
        throw new InBandError(event);
    }
    return event.type === 'message_stop';
  }

  readBody(json: string): void {
    const message: Message | ErrorResponse = JSON.parse(json);
    if (message.type === 'error') throw new InBandError(message);
    for (const [index, block] of message.content.entries()) this.#readBlock(block, index);
    this.#updateUsage(message.usage);
    this.#recordStopReason(message.stop_reason);
  }

  buildReply(): ModelReply {
    const toolCalls = this.#buildToolCalls();
    const { cache_read_input_tokens: cacheReadTokens, cache_creation_input_tokens: cacheWriteTokens } = this.#tokens;
    const inputTokens = this.#tokens.input_tokens + cacheReadTokens + cacheWriteTokens;
    const usage = { inputTokens, outputTokens: this.#tokens.output_tokens, cacheReadTokens, cacheWriteTokens };
    return { text: this.text, toolCalls, finish: this.#finish, usage: inputTokens > 0 ? usage : undefined };
  }

  #readBlock(block: ContentBlock, index: number): void {
    if (block.type === 'text') this.text += parseText(block.text);
    if (block.type === 'tool_use' && !(parseText(block.id) && parseText(block.name))) {
      throw new TypeError('Expected a tool_use block with an id and a name');
    }
    this.uncountedOutput += getOutputText(block);
    this.#blocks.set(index, { block, json: '' });
  }

  #readDelta(delta: RawContentBlockDelta, index: number): void {
    this.uncountedOutput += getOutputText(delta);
    const entry = this.#blocks.get(index);
    const block = entry?.block;
    if (delta.type === 'text_delta') {
      const text = parseText(delta.text);
      this.text += text;
      if (block?.type === 'text') block.text += text;
    } else if (delta.type === 'input_json_delta' && entry) entry.json += parseText(delta.partial_json);
    else if (delta.type === 'thinking_delta' && block?.type === 'thinking') block.thinking += parseText(delta.thinking);
    else if (delta.type === 'signature_delta' && block?.type === 'thinking') block.signature = delta.signature;
  }

  #buildToolCalls(): ToolCall[] {
    const calls: ToolCall[] = [];
    const content: ContentBlockParam[] = [];
    let hasThinking = false;
    for (const { block, json } of this.#blocks.values()) {
      if (block.type === 'tool_use') {
        const { type, id, name } = block;
        const argumentsJson = json || JSON.stringify(block.input ?? {});
        calls.push({ id, name, arguments: argumentsJson });
        content.push({ type, id, name, input: parseJsonObject(argumentsJson) ?? {} });
      } else if (block.type === 'thinking' || block.type === 'redacted_thinking') {
        hasThinking = true;
        content.push(block);
      } else if (block.type === 'text' && block.text?.trim()) content.push({ type: 'text', text: block.text });
    }
    if (hasThinking && calls[0]) {
      calls[0].signature = encodeAnthropicSignature({ context: this.#getContextDigest(), content });
    }
    return calls;
  }

  /** Counts are running totals, and a later event may leave some out. */
  #updateUsage(usage: Partial<MessageDeltaUsage> | undefined): void {
    const tokens = this.#tokens;
    for (const field of Object.keys(tokens) as (keyof typeof tokens)[]) {
      tokens[field] = parseTokenCount(usage?.[field]) || tokens[field];
    }
  }

  #recordStopReason(reason: StopReason | null): void {
    if (reason) this.isComplete = true;
    if (reason === 'max_tokens' || reason === 'model_context_window_exceeded') this.#finish = 'length';
    if (reason === 'refusal') this.#finish = 'filtered';
  }
}
