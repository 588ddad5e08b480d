import type { Store } from '../../store/store.ts';
import { TurnFailure } from '../agent/loop.ts';
import { coversOutput, estimateMaxInputTokens, estimateUsage } from '../budget/estimate.ts';
import type { CallOutcome, Reservation } from '../budget/reservation.ts';
import type { Clock } from '../common/clock.ts';
import { computeBackoffMs, sleep } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import type { Config } from '../config/config.ts';
import type { Provider } from '../config/providers.ts';
import { type ModelChoice, parseModelChoice, type Settings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import {
  type CallOptions,
  type Model,
  type ModelCall,
  ModelError,
  type ModelMessage,
  type ModelReply,
} from '../contracts/model.ts';
import { MODEL_MISCONFIGURED_TEXT, MODEL_UNAVAILABLE_TEXT } from '../i18n/conversation.ts';
import type { ModelScope } from '../models/model-traits.ts';
import { OutputCounter } from '../models/output-counter.ts';
import { assertApiKeyPresent } from '../models/provider-errors.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { Vault } from '../secrets/vault.ts';
import type { TelemetryEmitter } from '../telemetry/events.ts';
import { getTraceFields } from '../telemetry/events.ts';
import type { Turn } from './turn.ts';

export interface ModelCallerDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly keyring: Keyring;
  readonly steps: TelemetryEmitter;
  readonly extensions: { model?(provider: string, model: string): Model | undefined };
}

type CallRequest = Parameters<ModelCall>[0];

const MAX_ATTEMPTS = 3;
const INITIAL_RETRY_DELAY_MS = 400;
/** If `retryAfterMs` exceeds this, the next fallback is used instead. */
const MAX_RETRY_DELAY_MS = 10_000;

/** The user's model if it is still allowed, else the workspace's; then the fallbacks. */
function listModelChoices(config: Config, settings: Settings, { preferences }: IdentityContext): ModelChoice[] {
  const { providerName, modelName, allowedModels, fallback } = settings;
  const preferredModel = allowedModels.find((name) => name === preferences.model && name !== modelName);
  const primaryChoice =
    (preferredModel && parseModelChoice(config, preferredModel, providerName)) ||
    parseModelChoice(config, `${providerName}/${modelName ?? ''}`);
  const fallbackChoices = fallback
    .map((name) => parseModelChoice(config, name))
    .filter((choice) => choice?.provider !== primaryChoice?.provider || choice?.model !== primaryChoice?.model);
  return [primaryChoice, ...fallbackChoices].filter((choice) => choice !== undefined);
}

const hasImages = (message: ModelMessage): boolean => message.role === 'user' && message.images !== undefined;

const findCurrentMessageIndex = ({ messages }: CallRequest): number =>
  messages.findLastIndex(({ role }) => role === 'user');

/** Removes the images of the messages before `endIndex`: by default, those of earlier turns. */
export function removeImages(request: CallRequest, endIndex = findCurrentMessageIndex(request)): CallRequest {
  const messages = request.messages.map(
    (message, index): ModelMessage =>
      index < endIndex && hasImages(message)
        ? { role: 'user', content: `${message.content}\n[You cannot see the image.]` }
        : message,
  );
  return { ...request, messages };
}

/** The delay before the next attempt, or undefined if the call must not be retried. */
export function getRetryDelayMs(error: ModelError, failureCount: number): number | undefined {
  const delayMs = error.retryAfterMs ?? computeBackoffMs(failureCount, INITIAL_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
  return error.failure === 'unavailable' && failureCount < MAX_ATTEMPTS && delayMs <= MAX_RETRY_DELAY_MS
    ? delayMs
    : undefined;
}

/** The workspace's own API key for `provider`. */
export function readWorkspaceKey(
  dependencies: ModelCallerDependencies,
  { context }: Turn,
  provider: Provider,
): Promise<string | undefined> {
  return dependencies.store.read((tx) => new Vault(tx, dependencies, context.tenant).get(provider.keyName));
}

interface FinishedCall {
  reservation: Reservation;
  startedAt: number;
  outcome: CallOutcome;
  failure?: string;
}

/** Reports a call to the turn's budget and to telemetry. */
export function recordCall(
  { steps, clock }: ModelCallerDependencies,
  { budget, context }: Turn,
  { reservation, startedAt, outcome, failure }: FinishedCall,
): void {
  budget.recordOutcome(reservation, outcome);
  const call = { provider: reservation.provider, model: reservation.model, usage: outcome?.usage, failure };
  steps.record({ name: 'model', ...getTraceFields(context), ...call, startedAt, endedAt: clock.now() });
}

/** Makes one turn's model calls: selects the API key, reserves the budget, retries and falls back. */
export class ModelCaller {
  /** The model rejected the current message's images. */
  hasDroppedImages = false;
  #hasDroppedEarlierImages = false;
  /** The sum over the successful calls. */
  readonly usage = { inputTokens: 0, outputTokens: 0 };
  readonly #dependencies: ModelCallerDependencies;
  readonly #turn: Turn;
  readonly #options: CallOptions;
  /** A model that failed is removed for the rest of the turn. */
  readonly #choices: ModelChoice[];

  constructor(dependencies: ModelCallerDependencies, turn: Turn, onText?: CallOptions['onText']) {
    this.#dependencies = dependencies;
    this.#turn = turn;
    this.#options = { signal: turn.task.abortController.signal, onText };
    this.#choices = listModelChoices(dependencies.config, turn.settings, turn.context);
  }

  /** Throws a `TurnFailure` when every model has failed, a budget's refusal, or a context overflow. */
  readonly callModel: ModelCall = async (request) => {
    const { context, task } = this.#turn;
    const maxOutputTokens = Math.min(request.maxOutputTokens, task.sink.policy.maxOutputTokens ?? Infinity);
    let failure: ModelError | undefined;
    for (const choice of [...this.#choices]) {
      try {
        const reply = await this.#callWithRetries(choice, { ...request, maxOutputTokens });
        this.usage.inputTokens += reply.usage?.inputTokens ?? 0;
        this.usage.outputTokens += reply.usage?.outputTokens ?? 0;
        return reply;
      } catch (error) {
        if (!(error instanceof ModelError) || error.failure === 'context-overflow') throw error;
        const logFields = { tenant: context.tenant, request_id: context.requestId, provider: choice.provider.name };
        this.#dependencies.log.warn({ error, ...logFields }, 'a model failed');
        failure = error;
        this.#choices.shift();
      }
    }
    throw new TurnFailure(
      'model_failed',
      failure?.failure === 'unavailable' ? MODEL_UNAVAILABLE_TEXT : MODEL_MISCONFIGURED_TEXT,
      failure,
    );
  };

  /** Throws the budget's refusal if it would refuse even a call without input. It charges nothing. */
  async assertBudgetAvailable(): Promise<void> {
    const { budget, settings, task } = this.#turn;
    const [choice] = this.#choices;
    if (!choice) return;
    const reservation = await budget.reserve({
      provider: choice.provider.name,
      model: choice.model,
      maxInputTokens: 0,
      maxOutputTokens: Math.min(settings.agent.max_output_tokens, task.sink.policy.maxOutputTokens ?? Infinity),
      usesWorkspaceKey: Boolean(await readWorkspaceKey(this.#dependencies, this.#turn, choice.provider)),
    });
    budget.recordOutcome(reservation, undefined);
    await budget.settleNow();
  }

  #removeRejectedImages(request: CallRequest): CallRequest {
    if (this.hasDroppedImages) return removeImages(request, Infinity);
    return this.#hasDroppedEarlierImages ? removeImages(request) : request;
  }

  async #callWithRetries(choice: ModelChoice, originalRequest: CallRequest): Promise<ModelReply> {
    const dependencies = this.#dependencies;
    const options = this.#options;
    const { context, traits, budget } = this.#turn;
    const { provider, model } = choice;
    const { tenant } = context;
    const workspaceKey = await readWorkspaceKey(dependencies, this.#turn, provider);
    const apiKey = workspaceKey || provider.apiKey;
    const scope: ModelScope = { tenant, provider: provider.name, model, apiUrl: provider.apiUrl, apiKey };
    for (let failureCount = 0; ; ) {
      const imageAdjustedRequest = this.#removeRejectedImages(originalRequest);
      const request = traits.hasTrait(scope, 'tools-unsupported')
        ? { ...imageAdjustedRequest, tools: [] }
        : imageAdjustedRequest;
      try {
        const expectsClosingTag = traits.hasTrait(scope, 'closing-tag-only');
        const reply = await this.#callOnce(choice, request, workspaceKey, { ...options, expectsClosingTag });
        if (reply.hasUnpairedTag) traits.recordTrait(scope, 'closing-tag-only');
        return reply;
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        if (error.failure === 'tools-unsupported' && request.tools.length > 0) {
          traits.recordTrait(scope, 'tools-unsupported');
        } else if (['images-unsupported', 'rejected'].includes(error.failure) && request.messages.some(hasImages)) {
          // Some models accept only one image, so those of earlier turns are dropped first.
          if (request.messages.findIndex(hasImages) < findCurrentMessageIndex(request))
            this.#hasDroppedEarlierImages = true;
          else this.hasDroppedImages = true;
        } else {
          const delayMs = getRetryDelayMs(error, ++failureCount);
          if (delayMs === undefined) throw error;
          await budget.settleNow();
          await sleep(dependencies.clock, delayMs, options.signal);
        }
      }
    }
  }

  async #callOnce(
    { provider, model }: ModelChoice,
    request: CallRequest,
    workspaceKey: string | undefined,
    options: CallOptions,
  ): Promise<ModelReply> {
    const dependencies = this.#dependencies;
    const { connections, budget } = this.#turn;
    const { signal } = options;
    signal.throwIfAborted();
    const customModel = dependencies.extensions.model?.(provider.name, model);
    if (!customModel) assertApiKeyPresent(provider, workspaceKey);
    const maxInputTokens = estimateMaxInputTokens(request, model);
    const plannedCall = {
      provider: provider.name,
      model,
      maxInputTokens,
      maxOutputTokens: request.maxOutputTokens,
      usesWorkspaceKey: Boolean(workspaceKey),
    };
    const reservation = await budget.reserve(plannedCall);
    const isSent = !signal.aborted;
    const startedAt = dependencies.clock.now();
    const outputCounter = new OutputCounter(plannedCall.maxOutputTokens);
    try {
      const call =
        customModel ?? connections.createModel(workspaceKey ? { ...provider, apiKey: workspaceKey } : provider);
      const reply = await call({ model, ...request }, { ...options, outputCounter });
      const reportedUsage = reply.usage && coversOutput(reply.usage, outputCounter) ? reply.usage : undefined;
      const usage = reportedUsage ?? estimateUsage(maxInputTokens, outputCounter);
      recordCall(dependencies, this.#turn, { reservation, startedAt, outcome: { usage, estimated: !reportedUsage } });
      return { ...reply, usage };
    } catch (error) {
      const isCharged = error instanceof ModelError ? error.accepted : isSent;
      const outcome = isCharged ? { usage: estimateUsage(maxInputTokens, outputCounter), estimated: true } : undefined;
      const failure = error instanceof ModelError ? error.failure : 'stopped';
      recordCall(dependencies, this.#turn, { reservation, startedAt, outcome, failure });
      throw error;
    }
  }
}
