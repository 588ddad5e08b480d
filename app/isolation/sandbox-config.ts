import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { AccountConfig } from '../../core/config/accounts.ts';
import type { Config } from '../../core/config/config.ts';
import { type ConfigFile, configFileSchema } from '../../core/config/schema.ts';
import type { IsolationFixtures } from './fixtures.ts';

/** Never contacted: requests are passed to the gateway's routes in this process. */
export const GATEWAY_ORIGIN = 'http://isolation.invalid';

const getDefaultConfig = (): ConfigFile => configFileSchema.parse({});

/** Why the check must not write to the configured store, or undefined if it may. */
export function getStoreSkipReason({ identity }: Config): string | undefined {
  const { backend, path } = identity.profiles;
  if (backend === 'memory') return undefined;
  if (!identity.enabled)
    return 'identity.enabled is false, and a second workspace would keep your server from starting';
  return backend === 'sqlite' && !existsSync(path) ? `there is no store at ${path} yet` : undefined;
}

/** The operator's settings, without those that contact other processes or would block a probe. */
export function buildSandboxConfig(
  config: Config,
  fixtures: IsolationFixtures,
  accounts: readonly AccountConfig[],
): Config {
  return {
    ...config,
    accounts,
    workspaces: new Map(
      Object.entries(configFileSchema.parse({ workspaces: { [fixtures.disposableWorkspace.id]: {} } }).workspaces),
    ),
    mcp: {},
    telemetry: { headers: {} },
    gateway: { ...config.gateway, public_url: GATEWAY_ORIGIN },
    identity: {
      ...config.identity,
      enabled: true,
      // The most permissive value, so that the admission probes have a stranger to test.
      first_contact: 'member',
      // Keeps even a misrouted message out of the real workspaces.
      default_workspace: fixtures.workspaces[0].id,
      cross_workspace: { admin_cross_access: false, grants: [] },
    },
    retention: getDefaultConfig().retention,
    agent: {},
    budget: { daily_tokens: Infinity, user_daily_tokens: Infinity },
    limits: { ...getDefaultConfig().limits, messages_per_minute: Infinity, drain_seconds: 0 },
    security: { tool_policy: { default: 'allow', tools: { http_fetch: 'deny' } } },
  };
}

/** The caveats that are printed with the report. */
export function listReportNotes(config: Config): string[] {
  const { agent, budget, security, limits, identity, mcp, workspaces } = config;
  const overriddenKeys = Object.entries({
    agent,
    budget,
    limits: !isDeepStrictEqual(limits, getDefaultConfig().limits),
    'security.tool_policy': security?.tool_policy,
  }).flatMap(([key, isSet]) => (isSet ? [key] : []));
  const skipReason = getStoreSkipReason(config);
  const servers = Object.keys(mcp);
  const externalMemoryWorkspaces = [...workspaces].flatMap(([id, { memory }]) =>
    memory?.backend === 'postgres' ? [id] : [],
  );
  return [
    skipReason && `Your store was not checked, because ${skipReason}. The check ran on a store in memory.`,
    overriddenKeys.length > 0 &&
      `Overridden in the check's workspaces, so that every surface could be tested: ${overriddenKeys.join(', ')}.`,
    identity.cross_workspace.admin_cross_access &&
      'admin_cross_access lets the Admins of your workspaces enter each other. The check ran with it off.',
    identity.cross_workspace.grants.length > 0 && 'Your grants let the users that they name into several workspaces.',
    servers.length > 0 && `Not contacted, and so not checked: the MCP servers ${servers.join(', ')}.`,
    externalMemoryWorkspaces.length > 0 &&
      `Not contacted, and so not checked: the memory databases of ${externalMemoryWorkspaces.join(', ')}.`,
  ].filter((note) => typeof note === 'string');
}
