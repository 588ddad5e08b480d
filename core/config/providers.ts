import { formatSuggestion } from '../common/closest-match.ts';
import type { ProviderSettings } from '../contracts/model.ts';
import { PROVIDER_PRESETS } from './presets.ts';
import type { ProviderTable } from './schema.ts';
import type { Environment } from './source.ts';

export const ECHO_PROVIDER = 'echo';

export interface Provider extends ProviderSettings {
  defaultModel: string | undefined;
  /** The models that Owners and users may pick. */
  models: readonly string[];
  /** The models that Owners may pick as `transcription_model`. */
  transcriptionModels: readonly string[];
  /** The name of the workspace secret that replaces `apiKey` for that workspace. */
  keyName: string;
  /** Its API requires a key. */
  needsKey: boolean;
  /** The operator configured it, with a table or an API key. Owners may select only such providers. */
  isConfigured: boolean;
  /** When set, the only workspaces whose Owners may pick it. */
  workspaces: readonly string[] | undefined;
}

const PRESETS = new Map(Object.entries(PROVIDER_PRESETS));
const PROVIDER_TYPES = [...PRESETS.keys(), 'compatible', ECHO_PROVIDER];

function buildProvider(name: string, table: ProviderTable | undefined, env: Environment): Provider {
  const type = table?.type ?? name;
  const preset = PRESETS.get(type);
  // Another table of a preset's type may have any URL, so only the table named after the preset reads its key variable.
  const keyVariable = name === type ? preset?.keyVariable : undefined;
  const apiKey = table?.api_key ?? (keyVariable && env[keyVariable]?.trim());
  const apiUrl = table?.api_url ?? preset?.apiUrl ?? '';
  return {
    name,
    type,
    apiUrl,
    apiKey: apiKey || undefined,
    stream: table?.stream ?? true,
    timeoutMs: (table?.timeout_seconds ?? 120) * 1000,
    defaultModel: type === ECHO_PROVIDER ? ECHO_PROVIDER : (table?.models[0] ?? preset?.defaultModel),
    models: table?.models ?? [],
    transcriptionModels: table?.transcription_models ?? [],
    keyName: keyVariable ?? `${name.toUpperCase().replaceAll('-', '_')}_API_KEY`,
    needsKey: preset?.keyVariable !== undefined && apiUrl === preset.apiUrl,
    isConfigured: table !== undefined || Boolean(apiKey),
    workspaces: table?.workspaces,
  };
}

/** The file's tables in their order, then the presets, then `echo`. */
export function readProviders(
  tables: Record<string, ProviderTable>,
  env: Environment,
  problems: string[],
): Map<string, Provider> {
  const providers = new Map<string, Provider>();
  for (const [name, table] of Object.entries(tables)) {
    const provider = buildProvider(name, table, env);
    if (!PROVIDER_TYPES.includes(provider.type)) {
      problems.push(
        `providers.${name}: set type to one of ${PROVIDER_TYPES.join(', ')}.${formatSuggestion(provider.type, PROVIDER_TYPES)}`,
      );
    } else if (provider.type !== ECHO_PROVIDER && !provider.apiUrl) {
      problems.push(`providers.${name}.api_url: is required`);
    }
    providers.set(name, provider);
  }
  for (const name of [...PRESETS.keys(), ECHO_PROVIDER]) {
    if (!providers.has(name)) providers.set(name, buildProvider(name, undefined, env));
  }
  return providers;
}
