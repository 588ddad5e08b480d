import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { formatSuggestion } from '../common/closest-match.ts';
import type { Config } from './config.ts';
import type { Budget, Overlay } from './overlay.ts';
import { ECHO_PROVIDER, type Provider } from './providers.ts';
import { decodeSettingsLayers, encodeSettingsLayers, type SettingsLayers, toOverlay } from './stored-settings.ts';
import { mergeToolPolicies, type ToolPolicy } from './tool-policy.ts';
import { getTranscriptionModel, isValidTranscriptionModel, listTranscriptionModels } from './transcription.ts';

export interface ModelChoice {
  provider: Provider;
  model: string;
}

/** A workspace's effective settings, after merging all layers. */
export interface Settings {
  displayName: string;
  /** The selected provider. `modelName` is undefined if it has no default model and none is set. */
  providerName: string;
  modelName: string | undefined;
  /** What `/set model` may name: `model` or `provider/model`. */
  allowedModels: readonly string[];
  fallback: readonly string[];
  /** `provider/model` or "off". Undefined if unset: `getTranscriptionModel` applies the default. */
  transcriptionModel: string | undefined;
  systemPrompt: string;
  welcomeMessage: string | undefined;
  /** `language` and `timezone` apply to a user whose profile has none. */
  language: string;
  timezone: string;
  agent: Required<NonNullable<Overlay['agent']>>;
  budget: Budget;
  /** False while a workspace made from chat spends from the default workspace's budget. */
  hasOwnBudget: boolean;
  messagesPerMinute: number;
  messagesPerHour: number;
  /** The quota for documents and memories. */
  storageBytes: number;
  memory: NonNullable<Overlay['memory']>;
  toolPolicy: { operator: ToolPolicy; tenant: ToolPolicy };
}

const UNLIMITED = Number.POSITIVE_INFINITY;
const DEFAULT_PROMPT = 'You are a helpful assistant in a chat.';
export const DEFAULT_LOCALE = { language: 'en', timezone: 'UTC' };
const DEFAULT_STORAGE_BYTES = 2 ** 30;
export const DEFAULT_AGENT = {
  max_steps: 12,
  max_output_tokens: 4096,
  history_messages: 40,
  group_context_messages: 30,
  summarize: true,
  batch_messages: true,
};
const DEFAULT_BUDGET: Budget = {
  daily_tokens: 5_000_000,
  monthly_tokens: UNLIMITED,
  user_daily_tokens: 500_000,
  daily_usd: UNLIMITED,
  monthly_usd: UNLIMITED,
  user_daily_usd: UNLIMITED,
};
/**
 * The default hourly limit is this multiple of the limit per minute. It ends a loop between two bots that stays below
 * the latter.
 */
const HOURLY_LIMIT_FACTOR = 15;

function withProvider(config: Config, settings: Settings, name = settings.providerName): Settings {
  if (name === settings.providerName) return settings;
  return { ...settings, providerName: name, modelName: config.providers.get(name)?.defaultModel };
}

function mergeOverlays(config: Config, id: string, layers: Overlay[]): Settings {
  const findLastValue = <T>(pick: (layer: Overlay) => T | undefined): T | undefined =>
    layers.map(pick).findLast((value) => value !== undefined);
  const firstProvider = [...config.providers.values()].find(
    (provider) => provider.isConfigured && !provider.workspaces,
  );
  const messagesPerMinute = findLastValue((layer) => layer.limits?.messages_per_minute) ?? 20;
  let settings: Settings = {
    displayName: findLastValue((layer) => layer.display_name) ?? id,
    providerName: firstProvider?.name ?? ECHO_PROVIDER,
    modelName: firstProvider ? firstProvider.defaultModel : ECHO_PROVIDER,
    allowedModels: [],
    fallback: findLastValue((layer) => layer.fallback) ?? [],
    transcriptionModel: findLastValue((layer) => layer.transcription_model),
    systemPrompt: findLastValue((layer) => layer.system_prompt) ?? DEFAULT_PROMPT,
    welcomeMessage: findLastValue((layer) => layer.welcome_message),
    language: findLastValue((layer) => layer.language) ?? DEFAULT_LOCALE.language,
    timezone: findLastValue((layer) => layer.timezone) ?? DEFAULT_LOCALE.timezone,
    agent: Object.assign({}, DEFAULT_AGENT, ...layers.map((layer) => layer.agent)),
    budget: Object.assign({}, DEFAULT_BUDGET, ...layers.map((layer) => layer.budget)),
    hasOwnBudget: true,
    memory: Object.assign({}, ...layers.map((layer) => layer.memory)),
    storageBytes: findLastValue((layer) => layer.limits?.storage_bytes) ?? DEFAULT_STORAGE_BYTES,
    messagesPerMinute,
    messagesPerHour:
      findLastValue((layer) => layer.limits?.messages_per_hour) ?? messagesPerMinute * HOURLY_LIMIT_FACTOR,
    toolPolicy: {
      operator: layers.map((layer) => layer.security?.tool_policy).reduce<ToolPolicy>(mergeToolPolicies, {}),
      tenant: {},
    },
  };
  let allowed: string[] | undefined;
  for (const layer of layers) {
    const previousProvider = settings.providerName;
    settings = withProvider(config, settings, layer.default_provider);
    settings.modelName = layer.default_model ?? settings.modelName;
    // A model name without a provider prefix referred to the previous provider.
    if (settings.providerName !== previousProvider)
      allowed = allowed?.filter((name) => parseModelChoice(config, name, previousProvider)?.model !== name);
    allowed = layer.allowed_models ?? allowed;
  }
  settings.allowedModels = allowed ?? listSelectableModels(config, id, settings, settings.providerName);
  return settings;
}

/** The models of one provider that a workspace's Owner may pick, given what the operator set for it. */
export function listSelectableModels(config: Config, id: string, operator: Settings, providerName: string): string[] {
  const provider = config.providers.get(providerName);
  const current = providerName === operator.providerName;
  if (!provider || !(current || (provider.isConfigured && (provider.workspaces?.includes(id) ?? true)))) return [];
  const defaultName = current ? operator.modelName : provider.defaultModel;
  return [...new Set([...(defaultName ? [defaultName] : []), ...provider.models])];
}

/**
 * Caps the tenant's layer by the operator's settings on every use, since the file may have changed after the layer was
 * stored.
 */
function applyTenantLayer(config: Config, id: string, operator: Settings, layer: Overlay): Settings {
  const requestedProvider = layer.default_provider ?? operator.providerName;
  const providerName =
    listSelectableModels(config, id, operator, requestedProvider).length > 0
      ? requestedProvider
      : operator.providerName;
  const models = listSelectableModels(config, id, operator, providerName);
  const settings = withProvider(config, operator, providerName);
  const cappedBudget = Object.entries(operator.budget).map(([key, max]) => [
    key,
    Math.min(max, layer.budget?.[key as keyof Budget] ?? UNLIMITED),
  ]);
  return {
    ...settings,
    displayName: layer.display_name ?? operator.displayName,
    modelName: models.find((model) => model === layer.default_model) ?? settings.modelName,
    allowedModels: providerName === operator.providerName ? operator.allowedModels : models,
    transcriptionModel:
      (layer.transcription_model &&
        listTranscriptionModels(config, id, settings).find((name) => name === layer.transcription_model)) ??
      operator.transcriptionModel,
    systemPrompt: layer.system_prompt ?? operator.systemPrompt,
    welcomeMessage: layer.welcome_message ?? operator.welcomeMessage,
    language: layer.language ?? operator.language,
    timezone: layer.timezone ?? operator.timezone,
    agent: {
      ...operator.agent,
      ...layer.agent,
      // An Owner cannot turn on what the operator has turned off.
      ...(operator.agent.group_context_messages === 0 && { group_context_messages: 0 }),
    },
    budget: Object.fromEntries(cappedBudget) as Budget,
    toolPolicy: { operator: operator.toolPolicy.operator, tenant: layer.security?.tool_policy ?? {} },
  };
}

/** The settings without the tenant's layer, which are the upper bound for that layer. */
export function getOperatorSettings(config: Config, workspace: Omit<Workspace, 'tenant'>): Settings {
  const workspaceLayers = [
    config.workspaces.get(workspace.id) ?? {},
    toOverlay(decodeSettingsLayers(workspace.settings).operator),
  ];
  const settings = mergeOverlays(config, workspace.id, [config, ...workspaceLayers]);
  const hasBudget = workspaceLayers.some((layer: Overlay) => Object.keys(layer.budget ?? {}).length > 0);
  return { ...settings, hasOwnBudget: workspace.origin === 'operator' || hasBudget };
}

const settingsCache = new WeakMap<Config, Map<string, { stored: string; settings: Settings }>>();

/** Cached until the file is reloaded or the stored layers change, so a change applies from the next message. */
export function getWorkspaceSettings(config: Config, workspace: Workspace): Settings {
  const cache = settingsCache.getOrInsertComputed(config, () => new Map());
  const cached = cache.get(workspace.tenant);
  if (cached?.stored === workspace.settings) return cached.settings;
  const layer = toOverlay(decodeSettingsLayers(workspace.settings).tenant);
  const settings = applyTenantLayer(config, workspace.id, getOperatorSettings(config, workspace), layer);
  cache.set(workspace.tenant, { stored: workspace.settings, settings });
  return settings;
}

/**
 * Parses `provider`, `provider/model`, or a model of the provider `defaultName`. A model name may itself contain a
 * slash.
 */
export function parseModelChoice(config: Config, name: string, defaultName?: string): ModelChoice | undefined {
  const [head = '', ...rest] = name.split('/');
  const named = config.providers.get(head);
  const ownModel = defaultName !== undefined && (!named || config.providers.get(defaultName)?.models.includes(name));
  const provider = ownModel ? config.providers.get(defaultName) : named;
  const model = ownModel ? name : rest.join('/') || provider?.defaultModel;
  return provider && model ? { provider, model } : undefined;
}

/** Validates the operator's layers for the workspace `id` or, without `id`, the file's top-level settings. */
export function findSettingsProblems(config: Config, id = '', stored?: SettingsLayers): string[] {
  const settings = getOperatorSettings(config, {
    id,
    origin: 'operator',
    settings: stored ? encodeSettingsLayers(stored) : '{}',
  });
  const { providerName, modelName, fallback } = settings;
  if (!config.providers.has(providerName)) {
    const suggestion = formatSuggestion(providerName, [...config.providers.keys()]);
    return [`default_provider: there is no such provider. Name a preset, or a table under [providers].${suggestion}`];
  }
  if (settings.memory.backend === 'sqlite' && config.identity.profiles.backend === 'postgres') {
    return ['memory.backend: must be "main" or "postgres", since the main store is Postgres'];
  }
  if (!modelName) return [`default_model: is required, because provider "${providerName}" has no model of its own`];
  if (!isValidTranscriptionModel(config, getTranscriptionModel(config, settings)))
    return [
      'transcription_model: must be "off" or "provider/model", with a provider that has an OpenAI-compatible API',
    ];
  return fallback
    .filter((name) => !parseModelChoice(config, name))
    .map((name) => `fallback: "${name}" must be "provider/model", with a provider that exists`);
}
