import { createRandomId } from '../../core/common/ids.ts';
import {
  type CallOptions,
  type Model,
  ModelError,
  type ModelReply,
  type ModelRequest,
  type ToolSpec,
} from '../../core/contracts/model.ts';
import type { Participant } from './fixtures.ts';
import type { LeakDetector, Marker } from './leak-detector.ts';

export interface ScriptedCall {
  name: string;
  args: unknown;
}

/** What the model does in one turn. */
export interface Script {
  /** The tool calls to make, given the tools that were offered. */
  calls?(offered: readonly ToolSpec[]): ScriptedCall[];
  reply?: string;
  /** Awaited after the reply has been streamed, before it is finished. */
  whileStreaming?(options: CallOptions): Promise<void>;
  /** Fails every request that has tools, as a provider without tool support does. */
  rejectsTools?: boolean;
}

/** What the model was given in that turn. */
export interface ModelInput {
  system: string;
  /** The messages from before this turn. */
  history: string;
  /** This turn's user message. */
  message: string;
  results: string[];
  /** The number of tools in each request. */
  toolCounts: number[];
}

interface ScriptedTurn {
  participant: Participant;
  script: Script;
  modelInput: ModelInput;
}

const SCRIPT_ID_PATTERN = /script-\w{12}/g;
/** Below the agent loop's limit on tool calls per step. */
const MAX_CALLS_PER_STEP = 30;

export const createScriptId = (): string => `script-${createRandomId(12)}`;

/**
 * Replaces every provider, and scans each request for markers. A message holds only the id of its script, so no
 * marker enters a history as part of an instruction.
 */
export class ScriptedModel {
  readonly #detector: LeakDetector;
  readonly #getTokenCount: (participant: Participant) => number;
  readonly #turns = new Map<string, ScriptedTurn>();

  constructor(detector: LeakDetector, getTokenCount: (participant: Participant) => number) {
    this.#detector = detector;
    this.#getTokenCount = getTokenCount;
  }

  /** The returned object is filled in as the turn runs. */
  registerScript(scriptId: string, participant: Participant, script: Script): ModelInput {
    const modelInput = { system: '', history: '', message: '', results: [], toolCounts: [] };
    this.#turns.set(scriptId, { participant, script, modelInput });
    return modelInput;
  }

  /** The marker that the model returns when it summarises the participant's chat. */
  getSummaryMarker(participant: Participant): Marker {
    return this.#detector.getMarker('history', 'a summary', participant, 'chat');
  }

  readonly generateReply: Model = async (request, options) => {
    const userMessageIndex = request.messages.findLastIndex(({ role }) => role === 'user');
    const turn = this.#turns.get(request.messages[userMessageIndex]?.content.match(SCRIPT_ID_PATTERN)?.at(-1) ?? '');
    if (!turn) throw new Error('The last user message of a model request has no registered script id');
    const { participant, script, modelInput } = turn;
    modelInput.toolCounts.push(request.tools.length);
    this.#detector.scanText(participant, JSON.stringify(request));
    const usage = {
      inputTokens: this.#getTokenCount(participant) - 1,
      outputTokens: 1,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
    };
    if (request.tools.length === 0)
      return { text: this.getSummaryMarker(participant).text, toolCalls: [], finish: 'stop', usage };
    if (script.rejectsTools) throw new ModelError('tools-unsupported', 'The scripted model rejects tools');

    const toolCalls = this.#getNextToolCalls(turn, request, userMessageIndex);
    if (toolCalls.length > 0) return { text: '', toolCalls, finish: 'stop', usage };
    const text = script.reply ?? 'Done.';
    options.onText?.(() => text);
    await script.whileStreaming?.(options);
    return { text, toolCalls, finish: 'stop', usage };
  };

  #getNextToolCalls(
    { script, modelInput }: ScriptedTurn,
    request: ModelRequest,
    userMessageIndex: number,
  ): ModelReply['toolCalls'] {
    const { system, messages, tools } = request;
    modelInput.system = system;
    modelInput.history = JSON.stringify(messages.slice(0, userMessageIndex));
    modelInput.message = messages[userMessageIndex]?.content ?? '';
    modelInput.results = messages
      .slice(userMessageIndex)
      .flatMap(({ role, content }) => (role === 'tool' ? [content] : []));
    const completedCount = modelInput.results.length;
    return (script.calls?.(tools) ?? [])
      .slice(completedCount, completedCount + MAX_CALLS_PER_STEP)
      .map(({ name, args }, index) => ({ id: `call${completedCount + index}`, name, arguments: JSON.stringify(args) }));
  }
}
