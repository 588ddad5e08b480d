import { listProxySecrets, type ProxySettings, readProxySettings } from '../common/proxy.ts';
import { postgresUrlSchema, validateInput } from '../common/schemas.ts';
import { type AccountConfig, type Platforms, readAccounts, readAccountsFromEnvironment } from './accounts.ts';
import { type Provider, readProviders } from './providers.ts';
import { type ConfigFile, configFileSchema } from './schema.ts';
import { findSettingsProblems } from './settings.ts';
import { ConfigError, type ConfigSource, type Environment, resolvePath } from './source.ts';
import { expandVariables, extractUrlPasswords, stripAuthScheme } from './variables.ts';

/** The validated configuration. It is immutable: a reload creates a new one. */
export interface Config extends Omit<ConfigFile, 'providers' | 'channels' | 'workspaces'> {
  path: string | undefined;
  directory: string;
  env: Environment;
  proxy: ProxySettings | undefined;
  providers: ReadonlyMap<string, Provider>;
  accounts: readonly AccountConfig[];
  workspaces: ReadonlyMap<string, ConfigFile['workspaces'][string]>;
  /** Values that logs must never show. */
  secrets: readonly string[];
}

/** Every workspace id that appears in the file. These ids cannot be created from chat. */
export function listReferencedWorkspaceIds(config: Config): Set<string> {
  return new Set([
    ...listDeclaredWorkspaceIds(config),
    ...config.accounts.flatMap((account) => account.workspace ?? []),
    ...config.identity.cross_workspace.grants.flatMap((grant) => grant.workspaces),
    ...[...config.providers.values()].flatMap((provider) => provider.workspaces ?? []),
    ...Object.values(config.mcp).flatMap((server) => server.workspaces),
  ]);
}

/** The ids of the workspaces that the file creates. */
export function listDeclaredWorkspaceIds(config: Config): string[] {
  const tables = [...config.workspaces].filter(([, table]) => !table.made_from_chat);
  return [config.identity.default_workspace, ...tables.map(([id]) => id)];
}

function findCrossFieldProblems(config: Config): string[] {
  const inherited = findSettingsProblems(config, undefined);
  if (inherited.length > 0) return inherited;
  return [...config.workspaces.keys()].flatMap((id) =>
    findSettingsProblems(config, id).map((problem) => `workspaces.${id}.${problem}`),
  );
}

/** Throws a `ConfigError` that lists every problem it can find. */
export function loadConfig(source: ConfigSource, platforms: Platforms): Config {
  const { path, directory, env } = source;
  const expanded = expandVariables(source.data, env);
  if (expanded.problems.length > 0) throw new ConfigError(path, expanded.problems);
  const validated = validateInput(configFileSchema, expanded.data);
  if (!validated.ok) throw new ConfigError(path, validated.problems);

  const file = validated.value;
  const problems: string[] = [];
  const environmentAccounts =
    Object.keys(file.channels).length === 0 ? readAccountsFromEnvironment(platforms, env) : {};
  const providers = readProviders(file.providers, env, problems);
  const proxy = readProxySettings(env, problems);
  const profiles = { ...file.identity.profiles, path: resolvePath(file.identity.profiles.path, directory, env) };
  if (profiles.backend === 'postgres') {
    const url = validateInput(postgresUrlSchema, profiles.url ?? env.DATABASE_URL);
    if (url.ok) profiles.url = url.value;
    else
      problems.push(
        'identity.profiles.url: set it, or DATABASE_URL, to an address like postgres://user:password@host/database',
      );
  }
  const config: Config = {
    ...file,
    path,
    directory,
    env,
    proxy,
    identity: { ...file.identity, profiles },
    providers,
    accounts: readAccounts({ ...file.channels, ...environmentAccounts }, platforms, problems),
    workspaces: new Map(Object.entries(file.workspaces)),
    secrets: [
      ...expanded.secrets,
      ...extractUrlPasswords(env.DATABASE_URL ?? ''),
      ...listProxySecrets(proxy),
      ...Object.values(file.telemetry.headers).map(stripAuthScheme),
      ...expandVariables(environmentAccounts, env).secrets,
      ...[...providers.values()].flatMap((provider) => provider.apiKey ?? []),
    ],
  };
  if (problems.length === 0) problems.push(...findCrossFieldProblems(config));
  if (problems.length > 0) throw new ConfigError(path, problems);
  return config;
}
