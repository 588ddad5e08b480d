import type { Config } from './config.ts';
import { findPreset } from './presets.ts';
import { ECHO_PROVIDER } from './providers.ts';
import type { Settings } from './settings.ts';

/** The value of `transcription_model` that disables transcription. */
export const TRANSCRIPTION_OFF = 'off';

type TranscriptionSettings = Pick<Settings, 'providerName' | 'transcriptionModel'>;

/** `provider/model` or "off". The default never names another provider than the workspace's own. */
export function getTranscriptionModel(
  config: Config,
  { providerName, transcriptionModel }: TranscriptionSettings,
): string {
  const presetModel = findPreset(config.providers.get(providerName)?.type ?? '')?.transcriptionModel;
  return transcriptionModel ?? (presetModel ? `${providerName}/${presetModel}` : TRANSCRIPTION_OFF);
}

/** The values of `transcription_model` that the Owner of `workspaceId` may set, given the operator's settings. */
export function listTranscriptionModels(
  config: Config,
  workspaceId: string,
  operator: TranscriptionSettings,
): string[] {
  const offeredModels = [...config.providers.values()]
    .filter(({ workspaces }) => workspaces?.includes(workspaceId) ?? true)
    .flatMap(({ name, transcriptionModels }) => transcriptionModels.map((model) => `${name}/${model}`));
  return [...new Set([getTranscriptionModel(config, operator), ...offeredModels, TRANSCRIPTION_OFF])];
}

/** Whether `name` is "off", or a model of a provider whose protocol has a transcription endpoint. */
export function isValidTranscriptionModel(config: Config, name: string): boolean {
  const type = config.providers.get(/^([^/]+)\/./.exec(name)?.[1] ?? '')?.type;
  return name === TRANSCRIPTION_OFF || (type !== undefined && type !== ECHO_PROVIDER && type !== 'anthropic');
}
