import { createHash } from 'node:crypto';
import type {
  Base64ImageSource,
  ContentBlockParam as Block,
  CacheControlEphemeral,
  MessageCreateParams,
  TextBlockParam,
  Tool,
} from '@anthropic-ai/sdk/resources/messages';
import type { ModelMessage, ModelRequest, ProviderSettings } from '../contracts/model.ts';
import { AnthropicReader } from './anthropic-reader.ts';
import { decodeAnthropicSignature } from './codecs.ts';
import { type Protocol, parseJsonObject } from './protocol.ts';

interface AnthropicMessage {
  role: 'user' | 'assistant';
  content: Block[];
}

/** Anthropic's messages API, with prompt caching. */
export function createAnthropicProtocol(settings: ProviderSettings): Protocol {
  return {
    buildPath: (base) => `${base.replace(/\/v1$/, '')}/v1/messages`,
    headers: {
      'content-type': 'application/json',
      'user-agent': 'foyer',
      'anthropic-version': '2023-06-01',
      ...(settings.apiKey && { 'x-api-key': settings.apiKey }),
    },
    buildBody: (request) => buildRequestBody(request, settings.stream),
    createReader: (request) => new AnthropicReader(() => hashContext(request, toAnthropicMessages(request))),
  };
}

function buildRequestBody(request: ModelRequest, stream: boolean): MessageCreateParams {
  const system = toTextBlocks(request.system);
  const messages = toAnthropicMessages(request);
  const tools = request.tools.map(
    ({ name, description, parameters }): Tool => ({
      name,
      description,
      input_schema: { ...parameters, type: 'object' },
    }),
  );
  // The API allows four cache breakpoints. The previous call wrote its cache entry at the second-last user message.
  const userMessages = messages.filter((turn) => turn.role === 'user').slice(-2);
  for (const blocks of [tools, system, ...userMessages.map((turn) => turn.content)]) addCacheBreakpoint(blocks);
  return {
    model: request.model,
    max_tokens: request.maxOutputTokens,
    stream,
    ...(system.length > 0 && { system }),
    ...(tools.length > 0 && { tools }),
    messages,
  };
}

function addCacheBreakpoint(blocks: (Block | Tool)[]): void {
  const last = blocks.at(-1);
  if (last) Object.assign(last, { cache_control: { type: 'ephemeral' } satisfies CacheControlEphemeral });
}

/** Merges consecutive messages of one role: the results of parallel tool calls must be in one message. */
function toAnthropicMessages(request: ModelRequest): AnthropicMessage[] {
  const messages: AnthropicMessage[] = [];
  for (const message of request.messages) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    const content = restoreSignedBlocks(message, request, messages) ?? toContentBlocks(message);
    const last = messages.at(-1);
    if (last?.role === role) last.content.push(...content);
    else if (content.length > 0) messages.push({ role, content });
  }
  return messages;
}

/**
 * The message's original blocks, including thinking. Thinking is signed for the model and all preceding content, so
 * this returns undefined if either has changed.
 */
function restoreSignedBlocks(
  message: ModelMessage,
  request: ModelRequest,
  precedingMessages: AnthropicMessage[],
): Block[] | undefined {
  const signature = message.role === 'assistant' ? message.toolCalls?.[0]?.signature : undefined;
  const signed = decodeAnthropicSignature(signature);
  return signed && signed.context === hashContext(request, precedingMessages) ? signed.content : undefined;
}

function hashContext({ model, system, tools }: ModelRequest, messages: AnthropicMessage[]): string {
  return createHash('sha256')
    .update(JSON.stringify([model, system, tools, messages]))
    .digest('base64');
}

function toContentBlocks(message: ModelMessage): Block[] {
  const text = toTextBlocks(message.content);
  switch (message.role) {
    case 'tool':
      return [
        {
          type: 'tool_result',
          tool_use_id: sanitizeToolCallId(message.callId),
          content: text[0]?.text,
          is_error: message.isError,
        },
      ];
    case 'assistant': {
      const calls = (message.toolCalls ?? []).map(
        (call): Block => ({
          type: 'tool_use',
          id: sanitizeToolCallId(call.id),
          name: call.name,
          input: parseJsonObject(call.arguments) ?? {},
        }),
      );
      return [...text, ...calls];
    }
    case 'user': {
      const images = (message.images ?? []).map(
        ({ mimeType, base64 }): Block => ({
          type: 'image',
          source: { type: 'base64', media_type: mimeType as Base64ImageSource['media_type'], data: base64 },
        }),
      );
      return images.length + text.length > 0 ? [...images, ...text] : toTextBlocks('(empty message)');
    }
  }
}

/** The API rejects blank text blocks and lone surrogates. */
function toTextBlocks(text: string): TextBlockParam[] {
  return text.trim() ? [{ type: 'text', text: text.toWellFormed() }] : [];
}

/** After a fallback, the history holds other providers' ids, with characters that this API refuses. */
function sanitizeToolCallId(id: string): string {
  return id.replace(/[^\w-]/g, '_');
}
