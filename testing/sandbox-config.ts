import { CUSTOM_PROVIDER_NAME } from '../app/library/models.ts';
import { PROVIDER_PRESETS } from '../core/config/presets.ts';
import { ECHO_PROVIDER } from '../core/config/providers.ts';
import { createScriptedAccount } from './harness.ts';
import { mergeToml, TEST_DEFAULTS, type Toml } from './temp-deployment.ts';

const getTableEntries = (value: unknown): [string, Toml][] =>
  Object.entries(Object(value)).map(([name, table]) => [name, Object(table)]);

/** Names, order and models stay as they are, so that the same model is the default and has the same price. */
function redirectProviders(modelUrl: string, { providers }: Toml, customModelIds: readonly string[]): Toml {
  const tables = new Map(getTableEntries(providers));
  for (const name of [...Object.keys(PROVIDER_PRESETS), ECHO_PROVIDER]) tables.set(name, tables.get(name) ?? {});
  if (customModelIds.length > 0) tables.set(CUSTOM_PROVIDER_NAME, { type: 'compatible', models: customModelIds });
  return Object.fromEntries(
    [...tables].map(([name, table]) => {
      const echoOverride = (table.type ?? name) === ECHO_PROVIDER && { type: 'compatible', models: [ECHO_PROVIDER] };
      return [name, { ...table, ...echoOverride, api_url: modelUrl, api_key: 'test-key' }];
    }),
  );
}

/** Returns `config` without external services, so that a test reaches no real chat, database or provider. */
export function createSandboxConfig(config: Toml, modelUrl: string, customModelIds: readonly string[]): Toml {
  const { memory: _memory, mcp: _mcp, telemetry: _telemetry, ...retained } = config;
  const [defaultModel] = customModelIds;
  return {
    ...mergeToml(TEST_DEFAULTS, retained),
    ...(defaultModel && { default_provider: CUSTOM_PROVIDER_NAME, default_model: defaultModel }),
    providers: redirectProviders(modelUrl, config, customModelIds),
    identity: { ...Object(config.identity), profiles: { backend: 'memory' } },
    workspaces: Object.fromEntries(
      getTableEntries(config.workspaces).map(([id, { memory: _own, ...rest }]) => [id, rest]),
    ),
    // A config with no account at all would take real ones from environment variables.
    channels: { unused: createScriptedAccount('unused') },
  };
}
