import { createAudioUsage, estimateMaxAudioUsage } from '../budget/estimate.ts';
import type { CallOutcome } from '../budget/reservation.ts';
import { sleep } from '../common/clock.ts';
import { type ModelChoice, parseModelChoice } from '../config/settings.ts';
import { getTranscriptionModel, TRANSCRIPTION_OFF } from '../config/transcription.ts';
import { ModelError } from '../contracts/model.ts';
import { assertApiKeyPresent } from '../models/provider-errors.ts';
import type { AudioFile } from '../text/documents/audio.ts';
import { getRetryDelayMs, type ModelCallerDependencies, readWorkspaceKey, recordCall } from './model-caller.ts';
import type { Turn } from './turn.ts';

/** Returns the transcript, which may be empty. Rejects with a `ModelError`, or with the budget's refusal. */
export type Transcribe = (audio: AudioFile) => Promise<string>;

async function transcribeOnce(
  dependencies: ModelCallerDependencies,
  turn: Turn,
  { provider, model }: ModelChoice,
  audio: AudioFile,
): Promise<string> {
  const { signal } = turn.task.abortController;
  signal.throwIfAborted();
  const workspaceKey = await readWorkspaceKey(dependencies, turn, provider);
  assertApiKeyPresent(provider, workspaceKey);
  const maxUsage = estimateMaxAudioUsage(audio.durationSeconds);
  const reservation = await turn.budget.reserve({
    provider: provider.name,
    model,
    maxInputTokens: maxUsage.inputTokens,
    maxOutputTokens: maxUsage.outputTokens,
    maxAudioSeconds: maxUsage.audioSeconds,
    usesWorkspaceKey: Boolean(workspaceKey),
  });
  const isSent = !signal.aborted;
  const startedAt = dependencies.clock.now();
  const measuredUsage = createAudioUsage(audio.durationSeconds);
  let outcome: CallOutcome = { usage: measuredUsage, estimated: true };
  let failure: string | undefined;
  try {
    const settings = { ...provider, apiKey: workspaceKey || provider.apiKey };
    const { text, usage } = await turn.connections.transcribeAudio(settings, { model, audio, signal });
    if (usage) {
      const reportedUsage =
        'seconds' in usage
          ? createAudioUsage(usage.seconds)
          : { ...measuredUsage, inputTokens: usage.input_tokens, outputTokens: usage.output_tokens };
      outcome = { usage: reportedUsage, estimated: false };
    }
    return text;
  } catch (error) {
    failure = error instanceof ModelError ? error.failure : 'stopped';
    if (!(error instanceof ModelError ? error.accepted : isSent)) outcome = undefined;
    throw error;
  } finally {
    recordCall(dependencies, turn, { reservation, startedAt, outcome, failure });
  }
}

/** Undefined if the workspace has no transcription model. */
export function createTranscriber(dependencies: ModelCallerDependencies, turn: Turn): Transcribe | undefined {
  const transcriptionModel = getTranscriptionModel(dependencies.config, turn.settings);
  const choice = transcriptionModel !== TRANSCRIPTION_OFF && parseModelChoice(dependencies.config, transcriptionModel);
  if (!choice) return undefined;
  return async (audio) => {
    for (let failureCount = 1; ; failureCount++) {
      try {
        return await transcribeOnce(dependencies, turn, choice, audio);
      } catch (error) {
        const delayMs = error instanceof ModelError ? getRetryDelayMs(error, failureCount) : undefined;
        if (delayMs === undefined) throw error;
        await turn.budget.settleNow();
        await sleep(dependencies.clock, delayMs, turn.task.abortController.signal);
      }
    }
  };
}
