import { FoyerError } from '../common/errors.ts';
import { truncateUtf8 } from '../common/strings.ts';
import type { Settings } from '../config/settings.ts';
import {
  type Image,
  type ModelCall,
  ModelError,
  type ModelMessage,
  type ModelReply,
  type ToolCall,
  type ToolSpec,
} from '../contracts/model.ts';
import { CONTEXT_OVERFLOW_TEXT, EMPTY_REPLY_TEXT, STEP_LIMIT_TEXT } from '../i18n/conversation.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import type { WaitingCallEntry } from '../tools/approval-target.ts';
import type { HistoryTurn } from './history.ts';

/** The progress of one tool call. */
export type ToolCallState =
  { state: 'new' | 'running' } | WaitingCallEntry | { state: 'done'; content: string; isError?: boolean };

/** A turn's progress. It is stored around tool calls, and the loop can resume from any stored state. */
export interface Journal {
  /** The turn's messages, starting with the user's. */
  messages: ModelMessage[];
  /** One entry for each tool call in the last message, until the results are appended to `messages`. */
  calls?: ToolCallState[];
}

export interface AgentLoopInput {
  agent: Settings['agent'];
  system: string;
  history: readonly HistoryTurn[];
  images: Image[];
  tools: readonly ToolSpec[];
  callModel: ModelCall;
  /** Runs each call until it is done or awaits approval, and records its state in `journal.calls`. */
  runToolCalls(journal: Journal, calls: readonly ToolCall[]): Promise<void>;
}

export interface AgentResult {
  text: string;
  /** The reply reached the output token limit. */
  truncated: boolean;
  /** The full history window exceeded the model's context. */
  overflowed: boolean;
}

/** The limits for the first attempt, and for each retry after a context overflow. */
const CONTEXT_LIMITS = [
  { historyFraction: 1, maxToolResultBytes: Infinity },
  { historyFraction: 0.5, maxToolResultBytes: 8192 },
  { historyFraction: 0, maxToolResultBytes: 2048 },
];

function buildModelRequest(
  input: AgentLoopInput,
  journal: Journal,
  limits: (typeof CONTEXT_LIMITS)[number],
): Parameters<ModelCall>[0] {
  const { history, images, system, tools, agent } = input;
  const truncateToolResult = (message: ModelMessage): ModelMessage =>
    message.role === 'tool'
      ? { ...message, content: truncateUtf8(message.content, limits.maxToolResultBytes) }
      : message;
  // The journal itself is truncated; otherwise the stored turn would overflow the next turn's context too.
  journal.messages = journal.messages.map(truncateToolResult);
  const historyMessages = history
    .slice(Math.ceil(history.length * (1 - limits.historyFraction)))
    .flatMap((turn) => turn.messages.map(truncateToolResult));
  const turnMessages = journal.messages.map((message) =>
    message.role === 'user' && images.length > 0 ? { ...message, images } : message,
  );
  return { system, messages: [...historyMessages, ...turnMessages], tools, maxOutputTokens: agent.max_output_tokens };
}

/** Runs the pending tool calls and appends their results. Returns false while a call awaits approval. */
async function completeToolCalls(input: AgentLoopInput, journal: Journal): Promise<boolean> {
  const last = journal.messages.at(-1);
  const calls = (last?.role === 'assistant' && last.toolCalls) || [];
  await input.runToolCalls(journal, calls);
  const results: ModelMessage[] = [];
  for (const [index, call] of calls.entries()) {
    const state = journal.calls?.[index];
    if (state?.state !== 'done') return false;
    results.push({ role: 'tool', callId: call.id, content: state.content, isError: state.isError });
  }
  journal.messages.push(...results);
  journal.calls = undefined;
  return true;
}

/** Alternates model calls and tool calls until the model replies. Returns undefined while the turn awaits approval. */
export async function runAgentLoop(input: AgentLoopInput, journal: Journal): Promise<AgentResult | undefined> {
  let overflowCount = 0;
  let hasRetriedEmptyReply = false;
  for (;;) {
    if (journal.calls && !(await completeToolCalls(input, journal))) return undefined;
    const limits = CONTEXT_LIMITS[overflowCount];
    if (!limits) throw new TurnFailure('context_overflow', CONTEXT_OVERFLOW_TEXT);
    let reply: ModelReply;
    try {
      reply = await input.callModel(buildModelRequest(input, journal, limits));
    } catch (error) {
      if (!(error instanceof ModelError && error.failure === 'context-overflow')) throw error;
      overflowCount++;
      continue;
    }

    const steps = journal.messages.filter((message) => message.role === 'assistant');
    if (reply.toolCalls.length > 0) {
      if (steps.length + 1 >= input.agent.max_steps) throw new TurnFailure('too_many_steps', STEP_LIMIT_TEXT);
      journal.messages.push({ role: 'assistant', content: reply.text, toolCalls: reply.toolCalls });
      journal.calls = reply.toolCalls.map(() => ({ state: 'new' }));
      continue;
    }
    // Some models put their reply in the message with the tool call, and return empty text after the result.
    const text = [reply.text, steps.at(-1)?.content].find((candidate) => candidate?.trim());
    if (text !== undefined) {
      journal.messages.push({ role: 'assistant', content: text });
      return { text, truncated: reply.finish === 'length', overflowed: overflowCount > 0 };
    }
    if (hasRetriedEmptyReply || reply.finish !== 'stop') throw new TurnFailure('empty_reply', EMPTY_REPLY_TEXT);
    hasRetriedEmptyReply = true;
  }
}

/** Ends the turn with the system message `phrase`. The turn is not stored in the history. */
export class TurnFailure extends FoyerError {
  readonly phrase: LocalizedText;

  constructor(code: string, phrase: LocalizedText, cause?: unknown) {
    super(code, phrase.en, { cause });
    this.phrase = phrase;
  }
}
