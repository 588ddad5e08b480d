import { z } from 'zod';
import { runAbortable } from '../common/timeout.ts';
import {
  type CallOptions,
  type Model,
  ModelError,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
  type ToolCall,
  type Usage,
} from '../contracts/model.ts';
import { decodeAiSdkSignature, encodeAiSdkSignature } from './codecs.ts';
import { assertToolCallCount, assertToolCallSizes, OutputLimitError } from './output-limits.ts';
import { createTruncatedReply, parseJsonObject } from './protocol.ts';
import { classifyErrorResponse, parseRetryAfterMs } from './provider-errors.ts';
import { getVisiblePartialText, stripReasoning } from './reasoning-tags.ts';

/** An AI SDK language model. Only the members that Foyer uses are declared, so the SDK is not a dependency. */
export interface LanguageModel {
  readonly specificationVersion: 'v2' | 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: ReadableStream<unknown> }>;
}

const tokenCountSchema = z.number().nullish();
const providerMetadataSchema = z.unknown().optional();
const usageSchema = z.union([
  z.object({
    inputTokens: z.object({ total: tokenCountSchema, cacheRead: tokenCountSchema, cacheWrite: tokenCountSchema }),
    outputTokens: z.object({ total: tokenCountSchema }),
  }),
  z
    .object({ inputTokens: tokenCountSchema, outputTokens: tokenCountSchema, cachedInputTokens: tokenCountSchema })
    .transform((usage) => ({
      inputTokens: { total: usage.inputTokens, cacheRead: usage.cachedInputTokens, cacheWrite: 0 },
      outputTokens: { total: usage.outputTokens },
    })),
]);
const partSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text-delta'), delta: z.string() }),
  z.object({
    type: z.enum(['reasoning-start', 'reasoning-delta', 'reasoning-end']),
    id: z.string(),
    delta: z.string().default(''),
    providerMetadata: providerMetadataSchema,
  }),
  z.object({ type: z.literal('tool-input-delta'), id: z.string(), delta: z.string() }),
  z.object({
    type: z.literal('tool-call'),
    toolCallId: z.string(),
    toolName: z.string(),
    input: z.string(),
    providerMetadata: providerMetadataSchema,
  }),
  z.object({
    type: z.literal('finish'),
    finishReason: z.union([z.string(), z.object({ unified: z.string() }).transform(({ unified }) => unified)]),
    usage: usageSchema.optional().catch(undefined),
  }),
  z.object({ type: z.literal('error'), error: z.unknown() }),
]);
const callErrorSchema = z.object({
  statusCode: z.number(),
  responseBody: z.string().default(''),
  responseHeaders: z.record(z.string(), z.string()).default({}),
});
const FINISH_REASONS: ReadonlyMap<string, ModelReply['finish']> = new Map([
  ['length', 'length'],
  ['content-filter', 'filtered'],
]);

/** The data that must be sent back to a provider with its tool call: its metadata and the preceding reasoning. */
export interface AiSdkSignature {
  issuer: string;
  providerOptions?: unknown;
  reasoning?: object[];
}

const getIssuer = (model: LanguageModel): string => `${model.provider}/${model.modelId}`;

function buildPrompt(model: LanguageModel, { system, messages }: ModelRequest): object[] {
  const toolNames = new Map<string, string>();
  const toTextParts = (text: string): object[] => (text ? [{ type: 'text', text }] : []);
  function toContentParts(message: ModelMessage): object[] {
    if (message.role === 'user') {
      const files = (message.images ?? []).map(({ mimeType, base64: data }) => ({
        type: 'file',
        mediaType: mimeType,
        data: model.specificationVersion === 'v4' ? { type: 'data', data } : data,
      }));
      return [...toTextParts(message.content), ...files];
    }
    if (message.role === 'tool') {
      const output = { type: message.isError ? 'error-text' : 'text', value: message.content };
      return [{ type: 'tool-result', toolCallId: message.callId, toolName: toolNames.get(message.callId), output }];
    }
    const reasoning: object[] = [];
    const calls = (message.toolCalls ?? []).map((call) => {
      toolNames.set(call.id, call.name);
      const signature = decodeAiSdkSignature(call.signature);
      const validSignature: Partial<AiSdkSignature> = signature?.issuer === getIssuer(model) ? signature : {};
      reasoning.push(...(validSignature.reasoning ?? []));
      return {
        type: 'tool-call',
        toolCallId: call.id,
        toolName: call.name,
        input: parseJsonObject(call.arguments) ?? {},
        providerOptions: validSignature.providerOptions,
      };
    });
    return [...reasoning, ...toTextParts(message.content), ...calls];
  }
  const prompt: Array<{ role: string; content: string | object[] }> = system
    ? [{ role: 'system', content: system }]
    : [];
  for (const message of messages) {
    const last = prompt.at(-1);
    // Gemini requires all tool results of one step in one message.
    if (message.role === 'tool' && last?.role === 'tool' && Array.isArray(last.content))
      last.content.push(...toContentParts(message));
    else prompt.push({ role: message.role, content: toContentParts(message) });
  }
  return prompt;
}

function buildCallOptions(model: LanguageModel, request: ModelRequest, abortSignal: AbortSignal): object {
  const tools = request.tools.map(({ name, description, parameters }) => ({
    type: 'function',
    name,
    description,
    inputSchema: parameters,
  }));
  return {
    prompt: buildPrompt(model, request),
    maxOutputTokens: request.maxOutputTokens,
    tools: tools.length > 0 ? tools : undefined,
    abortSignal,
  };
}

function toUsage(usage: z.output<typeof usageSchema> | undefined): Usage | undefined {
  if (!usage?.inputTokens.total) return undefined;
  const { total, cacheRead, cacheWrite } = usage.inputTokens;
  return {
    inputTokens: total,
    outputTokens: usage.outputTokens.total ?? 0,
    cacheReadTokens: cacheRead ?? 0,
    cacheWriteTokens: cacheWrite ?? 0,
  };
}

/** The SDK's errors quote the request, so only their status and code are kept. */
function toModelError(model: LanguageModel, error: unknown, accepted: boolean): ModelError {
  if (error instanceof OutputLimitError)
    return new ModelError('rejected', `provider "${model.provider}" ${error.message}`, { accepted });
  const callError = callErrorSchema.safeParse(error);
  if (callError.success) {
    const { statusCode, responseBody, responseHeaders } = callError.data;
    const classified = classifyErrorResponse({ name: model.provider, apiKey: undefined }, statusCode, responseBody);
    return new ModelError(classified.failure, classified.message, {
      accepted: accepted || classified.accepted,
      retryAfterMs: parseRetryAfterMs(responseHeaders, Date.now()),
    });
  }
  const errorName = error instanceof Error ? error.name : 'an error';
  return new ModelError(
    /APIKey/.test(errorName) ? 'unauthorised' : 'unavailable',
    `provider "${model.provider}" failed with ${errorName}`,
    { accepted },
  );
}

async function readReply(
  model: LanguageModel,
  stream: ReadableStream<unknown>,
  options: CallOptions,
): Promise<ModelReply> {
  const { onText, outputCounter } = options;
  let rawText = '';
  const toolCalls: ToolCall[] = [];
  const reasoningParts = new Map<string, { type: 'reasoning'; text: string; providerOptions?: unknown }>();
  const streamedCallIds = new Set<string>();
  for await (const raw of stream) {
    // Other part types are irrelevant to the reply.
    const { data: part } = partSchema.safeParse(raw);
    if (!part) continue;
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish') {
      if (['error', 'interrupted'].includes(part.finishReason)) break;
      assertToolCallSizes(toolCalls);
      return {
        text: rawText,
        toolCalls,
        finish: FINISH_REASONS.get(part.finishReason) ?? 'stop',
        usage: toUsage(part.usage),
      };
    }
    if (part.type !== 'tool-call') outputCounter?.addChunk(part.delta);
    else if (!streamedCallIds.delete(part.toolCallId)) outputCounter?.addChunk(part.toolName + part.input);
    if (part.type === 'text-delta') {
      rawText += part.delta;
      onText?.(() => getVisiblePartialText(rawText, options));
    } else if (part.type === 'tool-input-delta') {
      streamedCallIds.add(part.id);
    } else if (part.type === 'tool-call') {
      const signature: AiSdkSignature = {
        issuer: getIssuer(model),
        providerOptions: part.providerMetadata,
        reasoning: [...reasoningParts.values()],
      };
      reasoningParts.clear();
      assertToolCallCount(toolCalls.length + 1);
      toolCalls.push({
        id: part.toolCallId,
        name: part.toolName,
        arguments: part.input,
        signature: encodeAiSdkSignature(signature),
      });
    } else {
      const { text = '', providerOptions } = reasoningParts.get(part.id) ?? {};
      reasoningParts.set(part.id, {
        type: 'reasoning',
        text: text + part.delta,
        providerOptions: part.providerMetadata ?? providerOptions,
      });
    }
    if (outputCounter?.exceedsLimit) return createTruncatedReply(rawText);
  }
  throw new ModelError('unavailable', `provider "${model.provider}" ended its response before it was complete`, {
    accepted: true,
  });
}

/**
 * Wraps `model` as a `Model`, without the SDK's loop or retries. `timeoutMs` is the idle timeout: before the first
 * part, and between two parts.
 */
export function adaptLanguageModel(model: LanguageModel, timeoutMs: number): Model {
  return async (request, options) => {
    const callerSignal = options.signal;
    callerSignal.throwIfAborted();
    let accepted = false;
    const requestController = new AbortController();
    const { signal } = requestController;
    const idleTimer = setTimeout(() => {
      const message = `provider "${model.provider}" said nothing for ${timeoutMs / 1000} seconds`;
      // The provider may be processing the request, and charge for it.
      requestController.abort(new ModelError('unavailable', message, { accepted: true }));
    }, timeoutMs);
    const idleTimerReset = new TransformStream({
      transform(part, controller) {
        idleTimer.refresh();
        controller.enqueue(part);
      },
    });
    async function streamReply(): Promise<ModelReply> {
      const { stream } = await model.doStream(buildCallOptions(model, request, signal) as never);
      accepted = true;
      return readReply(model, stream.pipeThrough(idleTimerReset, { signal }), options);
    }
    try {
      return stripReasoning(await runAbortable(requestController, callerSignal, streamReply), options);
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof ModelError ? error : toModelError(model, error, accepted);
    } finally {
      clearTimeout(idleTimer);
      // Cancelling the stream does not close every provider's request.
      if (options.outputCounter?.exceedsLimit) requestController.abort();
    }
  };
}
