import type { Config } from '../../core/config/config.ts';
import { readProviders } from '../../core/config/providers.ts';
import { getOperatorSettings } from '../../core/config/settings.ts';
import { type Model, ModelError } from '../../core/contracts/model.ts';
import { adaptLanguageModel, type LanguageModel } from '../../core/models/ai-sdk.ts';
import type { Extensions } from '../../core/runtime/services.ts';

/** The provider name of the embedding program's models. */
export const CUSTOM_PROVIDER_NAME = 'app';
const TIMEOUT_SECONDS = 120;

const describeUnknownModel = (model: string | undefined, names: readonly string[]): string =>
  `"${model}" is not among the program's own models: ${names.join(', ')}`;

/** Makes the models the default provider. */
export function addCustomModels(config: Config, models: readonly LanguageModel[], problems: string[]): Config {
  if (models.length === 0) return config;
  if (config.providers.has(CUSTOM_PROVIDER_NAME))
    problems.push(`providers.${CUSTOM_PROVIDER_NAME}: the program's own models take this name`);
  const names = models.map(({ modelId }) => modelId);
  const table = { type: 'compatible', stream: true, timeout_seconds: TIMEOUT_SECONDS, models: names };
  const providers = new Map(config.providers);
  // These models make their own requests, so the provider has no URL, and a workspace's key is never used or billed.
  const customProvider = readProviders({ [CUSTOM_PROVIDER_NAME]: table }, {}, []).get(CUSTOM_PROVIDER_NAME);
  if (customProvider) providers.set(CUSTOM_PROVIDER_NAME, { ...customProvider, keyName: '' });
  const updatedConfig = { ...config, providers, default_provider: CUSTOM_PROVIDER_NAME, default_model: names[0] };
  for (const id of config.workspaces.keys()) {
    const { providerName, modelName = '' } = getOperatorSettings(updatedConfig, {
      id,
      origin: 'operator',
      settings: '{}',
    });
    if (providerName === CUSTOM_PROVIDER_NAME && !names.includes(modelName))
      problems.push(`workspaces.${id}.default_model: ${describeUnknownModel(modelName, names)}`);
  }
  return updatedConfig;
}

export function createModelLookup(models: readonly LanguageModel[]): Extensions['model'] {
  if (models.length === 0) return undefined;
  const modelsByName = new Map(
    models.map((model) => [model.modelId, adaptLanguageModel(model, TIMEOUT_SECONDS * 1000)]),
  );
  // A stored setting may name any model.
  const rejectUnknownModel: Model = ({ model }) =>
    Promise.reject(new ModelError('rejected', describeUnknownModel(model, [...modelsByName.keys()])));
  return (provider, model) =>
    provider === CUSTOM_PROVIDER_NAME ? (modelsByName.get(model) ?? rejectUnknownModel) : undefined;
}
