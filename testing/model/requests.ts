import type { IncomingHttpHeaders } from 'node:http';
import type { MessageCreateParams, MessageParam } from '@anthropic-ai/sdk/resources/messages';
import type { ChatCompletionCreateParams, ChatCompletionMessageParam } from 'openai/resources/chat/completions';

/** A message in a protocol-independent form. */
export interface SeenMessage {
  role: 'user' | 'assistant' | 'tool';
  content: string;
  /** As data URLs. */
  images?: string[];
  toolCalls?: { id: string; name: string; arguments: string }[];
  callId?: string;
}

/** One call that the model server received. */
export interface SeenRequest {
  protocol: 'openai' | 'anthropic';
  headers: IncomingHttpHeaders;
  /** The body as sent: search this for a planted marker. */
  raw: string;
  body: Record<string, unknown>;
  model: string;
  stream: boolean;
  system: string;
  /** Without the system prompt. */
  messages: SeenMessage[];
  toolNames: string[];
  lastUserText: string;
}

type Conversation = Pick<SeenRequest, 'system' | 'messages' | 'toolNames'>;

/** Throws when `raw` is not a request of that protocol. */
export function parseRequest(
  protocol: SeenRequest['protocol'],
  headers: IncomingHttpHeaders,
  raw: string,
): SeenRequest {
  const body = JSON.parse(raw);
  const conversation = protocol === 'openai' ? parseOpenAiBody(body) : parseAnthropicBody(body);
  const lastUserText = conversation.messages.findLast((message) => message.role === 'user')?.content ?? '';
  return {
    protocol,
    headers,
    raw,
    body,
    model: body.model,
    stream: body.stream === true,
    lastUserText,
    ...conversation,
  };
}

/** Returns the reason why a real API would reject this request, if any. */
export function findValidationError({ protocol, body, model, messages }: SeenRequest): string | undefined {
  if (!model) return 'model is required';
  if (messages.length === 0) return 'messages must not be empty';
  if (protocol === 'anthropic' && !body.max_tokens) return 'max_tokens is required';
  if (protocol === 'openai' && Array.isArray(body.tools) && body.tools.length === 0) return 'tools must not be empty';
  const pendingCallIds = new Set<string | undefined>();
  for (const message of messages) {
    if (message.role === 'tool') {
      if (!pendingCallIds.delete(message.callId)) return 'a tool result follows no call with its id';
      continue;
    }
    if (pendingCallIds.size > 0) break;
    if (message.role === 'assistant' && !message.content.trim() && !message.toolCalls) {
      return 'an assistant message is empty';
    }
    for (const call of message.toolCalls ?? []) pendingCallIds.add(call.id);
  }
  return pendingCallIds.size > 0 ? 'a tool call is not followed by its result' : undefined;
}

function parseOpenAiBody(body: ChatCompletionCreateParams): Conversation {
  const isSystem = ({ role }: ChatCompletionMessageParam): boolean => role === 'system' || role === 'developer';
  return {
    system: body.messages
      .filter(isSystem)
      .map((message) => extractText(message.content))
      .join('\n'),
    messages: body.messages.filter((message) => !isSystem(message)).map(parseOpenAiMessage),
    toolNames: (body.tools ?? []).map((tool) => (tool.type === 'function' ? tool.function.name : tool.custom.name)),
  };
}

function parseOpenAiMessage(message: ChatCompletionMessageParam): SeenMessage {
  const content = extractText(message.content);
  if (message.role === 'tool') return { role: 'tool', content, callId: message.tool_call_id };
  if (message.role === 'assistant') {
    const calls = message.tool_calls?.flatMap((call) =>
      call.type === 'function' ? { id: call.id, ...call.function } : [],
    );
    return { role: 'assistant', content, ...(calls?.length && { toolCalls: calls }) };
  }
  const parts = Array.isArray(message.content) ? message.content : [];
  const images = parts.flatMap((part) => (part.type === 'image_url' ? part.image_url.url : []));
  return { role: 'user', content, ...(images.length > 0 && { images }) };
}

function parseAnthropicBody(body: MessageCreateParams): Conversation {
  return {
    system: extractText(body.system),
    messages: body.messages.flatMap(parseAnthropicMessage),
    toolNames: (body.tools ?? []).flatMap((tool) => ('name' in tool ? tool.name : [])),
  };
}

/** One turn can hold several tool results and several people's messages. */
function parseAnthropicMessage({ role, content }: MessageParam): SeenMessage[] {
  const blocks = typeof content === 'string' ? [{ type: 'text' as const, text: content }] : content;
  if (role === 'assistant') {
    const toolCalls = blocks.flatMap((block) =>
      block.type === 'tool_use' ? { id: block.id, name: block.name, arguments: JSON.stringify(block.input) } : [],
    );
    return [{ role, content: extractText(blocks), ...(toolCalls.length > 0 && { toolCalls }) }];
  }
  const messages: SeenMessage[] = [];
  const images: string[] = [];
  const addUserMessage = (text: string): void => {
    messages.push({ role: 'user', content: text, ...(images.length > 0 && { images: images.splice(0) }) });
  };
  for (const block of blocks) {
    if (block.type === 'text') addUserMessage(block.text);
    else if (block.type === 'tool_result') {
      messages.push({ role: 'tool', content: extractText(block.content), callId: block.tool_use_id });
    } else if (block.type === 'image' && block.source.type === 'base64') {
      images.push(`data:${block.source.media_type};base64,${block.source.data}`);
    }
  }
  if (images.length > 0) addUserMessage('');
  return messages;
}

function extractText(content: string | readonly { type: string; text?: unknown }[] | null | undefined): string {
  if (typeof content === 'string') return content;
  return (content ?? []).flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
}
