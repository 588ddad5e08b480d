import type { ModelRequest, ToolSpec, Usage } from '../contracts/model.ts';
import type { OutputCounter } from '../models/output-counter.ts';

/** Tokens that providers add for each message, and for a tool list. */
const MESSAGE_OVERHEAD_TOKENS = 8;
const TOOLS_OVERHEAD_TOKENS = 400;
const AVERAGE_BYTES_PER_TOKEN = 4;
/** Gemini's rate, which is higher than OpenAI's. */
const AUDIO_TOKENS_PER_SECOND = 32;
/** The endpoint has no output limit. `base` covers a model that repeats itself, and `perSecond` very fast speech. */
const TRANSCRIPT_TOKENS = { base: 2000, perSecond: 16 };
/** How far the counted output may exceed the reported count before that count is considered incomplete. */
const COUNT_TOLERANCE = { ratio: 1.25, tokens: 16 };

/**
 * For an image of at most 1568 by 1568 pixels. That is 2,401 of OpenAI's 32-pixel patches, at up to 2.46 tokens each,
 * 3,136 of Anthropic's 28-pixel patches, or 14 of Gemini's 258-token tiles. gpt-4o-mini counts a base and up to 8 tiles.
 */
const getMaxImageTokens = (model: string): number => (model.includes('gpt-4o-mini') ? 2833 + 8 * 5667 : 6000);

const toolByteCounts = new WeakMap<ToolSpec, number>();

function getToolByteCount(tool: ToolSpec): number {
  return toolByteCounts.getOrInsertComputed(tool, () =>
    Buffer.byteLength(JSON.stringify([tool.name, tool.description, tool.parameters])),
  );
}

/** An upper bound on the request's input tokens: no tokenizer produces more than one token per byte. */
export function estimateMaxInputTokens({ system, messages, tools }: Omit<ModelRequest, 'model'>, model = ''): number {
  let tokens = Buffer.byteLength(system) + (tools.length > 0 ? TOOLS_OVERHEAD_TOKENS : MESSAGE_OVERHEAD_TOKENS);
  for (const tool of tools) tokens += getToolByteCount(tool);
  for (const message of messages) {
    tokens += Buffer.byteLength(message.content) + MESSAGE_OVERHEAD_TOKENS;
    if (message.role === 'user') tokens += (message.images?.length ?? 0) * getMaxImageTokens(model);
    if (message.role === 'assistant' && message.toolCalls)
      tokens += Buffer.byteLength(JSON.stringify(message.toolCalls));
  }
  return tokens;
}

export const createUncachedUsage = (inputTokens: number, outputTokens: number): Usage => ({
  inputTokens,
  outputTokens,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
});

/** Estimates the usage of a call whose provider reported none, or an incomplete one. */
export function estimateUsage(maxInputTokens: number, output?: OutputCounter): Usage {
  const estimateTokenCount = (byteCount: number): number => Math.max(1, Math.ceil(byteCount / AVERAGE_BYTES_PER_TOKEN));
  return createUncachedUsage(
    estimateTokenCount(maxInputTokens),
    Math.max(estimateTokenCount(output?.byteCount ?? 0), output?.minTokenCount ?? 0),
  );
}

/** False when `usage` omits the output count, or clearly omits part of the output, such as the reasoning. */
export function coversOutput({ inputTokens, outputTokens }: Usage, { minTokenCount }: OutputCounter): boolean {
  // Even an empty reply may have had hidden reasoning. Only the echo model reports zero for both counts.
  if (outputTokens === 0) return inputTokens === 0;
  return minTokenCount <= outputTokens * COUNT_TOLERANCE.ratio + COUNT_TOLERANCE.tokens;
}

/** The usage of a transcription that is reported in seconds, or not at all. Token budgets count its duration too. */
export function createAudioUsage(durationSeconds: number): Usage {
  const audioSeconds = Math.ceil(durationSeconds);
  return { ...createUncachedUsage(audioSeconds * AUDIO_TOKENS_PER_SECOND, 0), audioSeconds };
}

/** An upper bound on the usage of a transcription. The extra second covers a decoder's padding. */
export function estimateMaxAudioUsage(durationSeconds: number): Usage {
  const outputTokens = TRANSCRIPT_TOKENS.base + Math.ceil(durationSeconds) * TRANSCRIPT_TOKENS.perSecond;
  return { ...createAudioUsage(durationSeconds + 1), outputTokens };
}
