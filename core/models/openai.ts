import type {
  ChatCompletionAssistantMessageParam,
  ChatCompletionCreateParams,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import type { ChatDialect } from '../config/presets.ts';
import type { ModelMessage, ModelRequest, ProviderSettings, ToolCall } from '../contracts/model.ts';
import { decodeOpenAiSignature } from './codecs.ts';
import { OpenAiReader } from './openai-reader.ts';
import { type Protocol, parseJsonObject } from './protocol.ts';

/** OpenAI's chat completions API, which most other providers also implement. */
export function createOpenAiProtocol(settings: ProviderSettings, dialect: ChatDialect): Protocol {
  const getIssuer = (request: ModelRequest): string => `${settings.name}/${request.model}`;
  return {
    buildPath: (base) => `${base}/chat/completions`,
    headers: {
      'content-type': 'application/json',
      'user-agent': 'foyer',
      ...(settings.apiKey && { authorization: `Bearer ${settings.apiKey}` }),
    },
    buildBody: (request) => buildRequestBody(request, settings.stream, dialect, getIssuer(request)),
    createReader: (request) => new OpenAiReader(getIssuer(request)),
  };
}

function buildRequestBody(request: ModelRequest, stream: boolean, dialect: ChatDialect, issuer: string): object {
  const messages: ChatCompletionMessageParam[] = [];
  if (request.system) messages.push({ role: 'system', content: request.system.toWellFormed() });
  for (const message of request.messages) {
    const converted = toOpenAiMessage(message, dialect, issuer);
    if (converted) messages.push(converted);
  }
  const body: ChatCompletionCreateParams = { model: request.model, messages, stream };
  body[dialect.outputLimitField] = request.maxOutputTokens;
  if (stream) body.stream_options = { include_usage: true };
  if (request.tools.length > 0) {
    body.tools = request.tools.map(({ name, description, parameters }) => ({
      type: 'function',
      function: { name, description, parameters },
    }));
    if (dialect.toolsNeedReasoningOff?.test(request.model)) body.reasoning_effort = 'none';
  }
  return body;
}

function toOpenAiMessage(
  message: ModelMessage,
  dialect: ChatDialect,
  issuer: string,
): ChatCompletionMessageParam | undefined {
  // A lone surrogate, which truncation can leave, makes the APIs reject the whole body.
  const content = message.content.toWellFormed();
  switch (message.role) {
    case 'tool':
      return { role: 'tool', tool_call_id: message.callId, content };
    case 'assistant':
      if (message.toolCalls?.length) return toToolCallMessage(content, message.toolCalls, dialect, issuer);
      return content.trim() ? { role: 'assistant', content } : undefined;
    case 'user': {
      if (!message.images?.length) return { role: 'user', content };
      const images = message.images.map(({ mimeType, base64 }) => ({
        type: 'image_url' as const,
        image_url: { url: `data:${mimeType};base64,${base64}` },
      }));
      return { role: 'user', content: content ? [{ type: 'text', text: content }, ...images] : images };
    }
  }
}

function toToolCallMessage(
  content: string,
  calls: ToolCall[],
  dialect: ChatDialect,
  issuer: string,
): ChatCompletionAssistantMessageParam {
  const signatures = calls.map((call) => {
    const signature = decodeOpenAiSignature(call.signature);
    return signature?.issuer === issuer ? signature : undefined;
  });
  return {
    ...signatures[0]?.reasoning,
    role: 'assistant',
    content: content || null,
    tool_calls: calls.map((call, callIndex) => ({
      id: call.id,
      type: 'function',
      // Servers that parse the history reject malformed arguments, even from their own model.
      function: { name: call.name, arguments: parseJsonObject(call.arguments) ? call.arguments : '{}' },
      extra_content: signatures[callIndex]?.extraContent ?? (callIndex === 0 ? dialect.unsignedCallContent : undefined),
    })),
  };
}
