import { z } from 'zod';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { formatSuggestion } from '../common/closest-match.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import type { Config } from '../config/config.ts';
import { listRequiredSecrets, listWorkspaceServers } from '../config/mcp.ts';
import { type Budget, type Overlay, overlayShape } from '../config/overlay.ts';
import {
  findSettingsProblems,
  getOperatorSettings,
  getWorkspaceSettings,
  listSelectableModels,
  type Settings,
} from '../config/settings.ts';
import {
  decodeSettingsLayers,
  encodeSettingsLayers,
  parseSetting,
  type SettingsLayer,
  toOverlay,
} from '../config/stored-settings.ts';
import { getPolicyByToolName, isLooser, pickStricterPolicy } from '../config/tool-policy.ts';
import { listTranscriptionModels } from '../config/transcription.ts';
import { SECRET_NAME_PATTERN } from '../config/variables.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import {
  createCountLimitError,
  createInvalidChoiceError,
  createInvalidInputError,
  createOperatorLimitError,
  createOperatorSettingError,
  createOrphanedMemoriesError,
  createSecretInChatError,
} from '../i18n/errors/general.ts';
import type { Refusal } from '../i18n/refusal.ts';
import { resolveToolPolicy } from '../identity/authorization.ts';
import { wouldOrphanMemories } from '../memory/memory-location.ts';
import { defineOperation, type OperationContext } from './operation.ts';

export const TOOL_POLICY_KEY_PREFIX = 'security.tool_policy.tools.';
const MAX_STORED_KEYS = 500;
/** Each changed key writes an audit row. */
const MAX_CHANGED_KEYS = 100;
/** The keys that a tenant may set. Only the operator may set the others. */
const TENANT_KEYS = [
  'display_name',
  'default_provider',
  'default_model',
  'transcription_model',
  'system_prompt',
  'welcome_message',
  'language',
  'timezone',
  'agent.group_context_messages',
  'budget.*',
  'security.tool_policy.default',
  `${TOOL_POLICY_KEY_PREFIX}*`,
];

const isTenantKey = (key: string): boolean =>
  TENANT_KEYS.some((allowed) => (allowed.endsWith('*') ? key.startsWith(allowed.slice(0, -1)) : key === allowed));

/** The refusal for a tenant who sets `key`, which is not in `TENANT_KEYS`. */
function createForbiddenKeyError(key: string): Refusal {
  if (SECRET_NAME_PATTERN.test(key)) return createSecretInChatError();
  const isKnownKey = key.includes('.') || Object.hasOwn(overlayShape, key);
  const suggestion = isKnownKey ? '' : formatSuggestion(key, TENANT_KEYS);
  return suggestion
    ? createInvalidInputError([`${key}: is not a setting.${suggestion}`])
    : createOperatorSettingError(TENANT_KEYS);
}

/** `settings` as a flat record, keyed by the names that `workspace.config` accepts. */
export function describeSettings(settings: Settings): Record<string, unknown> {
  const prefixKeys = (prefix: string, values: object = {}): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(values).map(([key, value]) => [prefix + key, value === Infinity ? 'unlimited' : value]),
    );
  const { operator, tenant } = settings.toolPolicy;
  const tools = Object.keys({ ...operator.tools, ...tenant.tools }).map((name) => [
    name,
    resolveToolPolicy(settings.toolPolicy, { name, usualPolicy: 'allow' }),
  ]);
  const limits = {
    messages_per_minute: settings.messagesPerMinute,
    messages_per_hour: settings.messagesPerHour,
    storage_bytes: settings.storageBytes,
  };
  return {
    display_name: settings.displayName,
    default_provider: settings.providerName,
    default_model: settings.modelName,
    allowed_models: settings.allowedModels,
    fallback: settings.fallback,
    transcription_model: settings.transcriptionModel ?? null,
    system_prompt: settings.systemPrompt,
    welcome_message: settings.welcomeMessage ?? null,
    language: settings.language,
    timezone: settings.timezone,
    ...prefixKeys('agent.', settings.agent),
    ...prefixKeys('budget.', settings.budget),
    'memory.backend': settings.memory.backend ?? 'main',
    ...prefixKeys('limits.', limits),
    'security.tool_policy.default': pickStricterPolicy(tenant.default, operator.default) ?? null,
    ...prefixKeys(TOOL_POLICY_KEY_PREFIX, Object.fromEntries(tools)),
  };
}

/** The limits are also applied when settings are read. This check reports a value that would be silently ignored. */
function assertWithinOperatorLimits(config: Config, workspace: Workspace, change: Overlay, layer: Overlay): void {
  const operatorLimits = getOperatorSettings(config, workspace);
  const listModels = (provider: string): string[] =>
    listSelectableModels(config, workspace.id, operatorLimits, provider);
  if (change.default_provider && listModels(change.default_provider).length === 0) {
    throw createInvalidChoiceError([...config.providers.keys()].filter((name) => listModels(name).length > 0));
  }
  const models = listModels(layer.default_provider ?? operatorLimits.providerName);
  if (change.default_model && !models.includes(change.default_model)) throw createInvalidChoiceError(models);
  const transcriptionModels = listTranscriptionModels(config, workspace.id, {
    ...operatorLimits,
    providerName: layer.default_provider ?? operatorLimits.providerName,
  });
  if (change.transcription_model && !transcriptionModels.includes(change.transcription_model))
    throw createInvalidChoiceError(transcriptionModels);
  for (const [key, amount] of Object.entries(change.budget ?? {})) {
    const limit = operatorLimits.budget[key as keyof Budget];
    if (amount > limit) throw createOperatorLimitError(limit);
  }
  const operatorPolicy = operatorLimits.toolPolicy.operator;
  const { default: defaultPolicy, tools = {} } = change.security?.tool_policy ?? {};
  const pairs = Object.entries(tools).map(([tool, policy]) => [
    policy,
    getPolicyByToolName(operatorPolicy, tool) ?? operatorPolicy.default,
  ]);
  for (const [requested, limit] of [[defaultPolicy, operatorPolicy.default], ...pairs]) {
    if (requested && limit && isLooser(requested, limit)) throw createOperatorLimitError(limit);
  }
}

/** Parses each string in `set` into the type of its key. */
function parseSettingChanges(
  { actor, workspace }: OperationContext<Workspace>,
  set: Record<string, string>,
): SettingsLayer {
  const change: SettingsLayer = {};
  for (const [key, rawValue] of Object.entries(set)) {
    if (key === 'memory.url')
      throw createInvalidInputError([`${key}: can hold a password, so it is set in the file or by DATABASE_URL`]);
    const parsed = parseSetting(key, rawValue);
    if (!parsed.ok) {
      const secretHint = `${key}: keys are not settings. Store one with: foyer secret set ${workspace.id} NAME`;
      throw createInvalidInputError(
        actor.kind === 'operator' && SECRET_NAME_PATTERN.test(key) ? [secretHint] : parsed.problems,
      );
    }
    change[key] = parsed.value;
  }
  return change;
}

/** Updates the actor's settings layer (tenant or operator), and returns the updated workspace. */
export async function updateSettings(
  context: OperationContext<Workspace>,
  set: Record<string, string>,
  unset: string[],
): Promise<Workspace> {
  const { tx, dependencies, actor, workspace } = context;
  const byTenant = actor.kind === 'person';
  const stored = decodeSettingsLayers(workspace.settings);
  const layer = byTenant ? stored.tenant : stored.operator;
  const keys = [...unset, ...Object.keys(set)];
  if (byTenant && keys.length > MAX_CHANGED_KEYS)
    throw createInvalidInputError([`set, unset: must have at most ${MAX_CHANGED_KEYS} keys in total`]);
  const forbiddenKey = byTenant ? keys.find((key) => !isTenantKey(key)) : undefined;
  if (forbiddenKey !== undefined) throw createForbiddenKeyError(forbiddenKey);
  const missingKey = unset.find(
    (key) => !Object.hasOwn(layer, key) && (byTenant || !Object.hasOwn(stored.tenant, key)),
  );
  if (missingKey) throw createInvalidInputError([`${missingKey}: no value is stored for it`]);

  const change = parseSettingChanges(context, set);
  // A model name is specific to its provider, so changing the provider clears `default_model`.
  const before = byTenant
    ? getWorkspaceSettings(dependencies.config, workspace)
    : getOperatorSettings(dependencies.config, workspace);
  const providerChanged =
    unset.includes('default_provider') || (change.default_provider ?? before.providerName) !== before.providerName;
  for (const key of providerChanged ? [...keys, 'default_model'] : keys) {
    delete layer[key];
    // An older tenant value would otherwise override the operator's change.
    delete stored.tenant[key];
  }
  Object.assign(layer, change);
  if (Object.keys(layer).length > MAX_STORED_KEYS) throw createCountLimitError(MAX_STORED_KEYS);

  if (byTenant) assertWithinOperatorLimits(dependencies.config, workspace, toOverlay(change), toOverlay(layer));
  const problems = byTenant ? [] : findSettingsProblems(dependencies.config, workspace.id, stored);
  if (problems.length > 0) throw createInvalidInputError(problems);
  const settings = encodeSettingsLayers(stored);
  if (await wouldOrphanMemories(tx, dependencies.config, { ...workspace, settings }))
    throw createOrphanedMemoriesError();
  await tx.workspaces.setSettings(workspace.tenant, settings);
  const { timezone } = getWorkspaceSettings(dependencies.config, workspace);
  if (getWorkspaceSettings(dependencies.config, { ...workspace, settings }).timezone !== timezone)
    await tx.workspace(workspace.tenant).requestTimezoneCheck(timezone, context.now);
  return { ...workspace, settings };
}

export const getSettings = defineOperation({
  name: 'workspace.settings',
  summary: 'Show the settings that a workspace runs with',
  access: 'manage_workspace',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  run: async ({ dependencies, workspace }) => describeSettings(getWorkspaceSettings(dependencies.config, workspace)),
});

export const configureWorkspace = defineOperation({
  name: 'workspace.config',
  summary: 'Store or drop settings of a workspace',
  access: 'manage_workspace',
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    set: z.record(nonEmptyStringSchema, z.string().trim()).default({}),
    unset: z.array(nonEmptyStringSchema).default([]),
  }),
  async run(context, { set, unset }) {
    const workspace = await updateSettings(context, set, unset);
    for (const key of Object.keys(set)) await context.audit({ target: key, detail: 'set' });
    for (const key of unset) await context.audit({ target: key, detail: 'unset' });
    return describeSettings(getWorkspaceSettings(context.dependencies.config, workspace));
  },
});

export const getSettingChoices = defineOperation({
  name: 'workspace.choices',
  summary: "Show the models that a workspace may pick, the operator's settings for it, and the secrets that it can use",
  access: 'manage_workspace',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run({ dependencies: { config }, actor, workspace }) {
    const operatorLimits = getOperatorSettings(config, workspace);
    const providers = [...config.providers.values()]
      .map(({ name, keyName }) => ({
        name,
        secret: keyName,
        models: listSelectableModels(config, workspace.id, operatorLimits, name),
      }))
      .filter(({ models }) => models.length > 0);
    const servers = listWorkspaceServers(config.mcp, workspace.id);
    const stored = decodeSettingsLayers(workspace.settings);
    return {
      providers,
      operator_settings: describeSettings(operatorLimits),
      /** The keys that the caller may unset. */
      stored: Object.keys({ ...stored.tenant, ...(actor.kind === 'operator' && stored.operator) }),
      server_secrets: servers.flatMap(([server, keys]) =>
        listRequiredSecrets(keys).map((secret) => ({ server, secret })),
      ),
    };
  },
});
