import type { Store } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import type { Config } from '../config/config.ts';
import { listWorkspaceServers } from '../config/mcp.ts';
import type { Tool } from '../contracts/tool.ts';
import { isMemoryUrlMissing } from '../memory/memory-location.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { Vault } from '../secrets/vault.ts';
import { createBuiltinTools } from '../tools/builtin.ts';
import { McpClientPool, type McpOptions } from '../tools/mcp/client-pool.ts';

interface ToolRegistryDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly keyring: Keyring;
  readonly extensions: { tools?: readonly Tool[] };
}

const MEMORY_TOOLS = ['memory_store', 'memory_recall', 'memory_forget'];

/** The tools that exist in each workspace. `evaluateToolAccess` decides who may use them. */
export class ToolRegistry {
  readonly #dependencies: ToolRegistryDependencies;
  readonly #mcp: McpClientPool;
  readonly #remoteToolsByTenant = new Map<string, readonly Tool[]>();
  #cachedLocalTools: readonly Tool[] | undefined;

  constructor(dependencies: ToolRegistryDependencies) {
    this.#dependencies = dependencies;
    this.#mcp = new McpClientPool(dependencies);
  }

  /** Returns the tools of the workspace's last turn, without contacting any MCP server. */
  listKnownTools(tenant: string): readonly Tool[] {
    return [...this.#localTools, ...(this.#remoteToolsByTenant.get(tenant) ?? [])];
  }

  get #localTools(): readonly Tool[] {
    this.#cachedLocalTools ??= [
      ...createBuiltinTools(this.#dependencies.config.proxy),
      ...(this.#dependencies.extensions.tools ?? []),
    ];
    return this.#cachedLocalTools;
  }

  /** May connect to the workspace's MCP servers. */
  async listTools(workspace: Workspace): Promise<readonly Tool[]> {
    const dependencies = this.#dependencies;
    const remote = await this.#mcp.listTools(workspace, dependencies.config.mcp, this.#getMcpOptions(workspace));
    if (remote.length > 0) this.#remoteToolsByTenant.set(workspace.tenant, remote);
    else this.#remoteToolsByTenant.delete(workspace.tenant);
    const tools = this.listKnownTools(workspace.tenant);
    return isMemoryUrlMissing(dependencies.config, workspace)
      ? tools.filter(({ name }) => !MEMORY_TOOLS.includes(name))
      : tools;
  }

  /** Whether `name` is a built-in tool, or one of the embedding program's. */
  isLocal(name: string): boolean {
    return this.#localTools.some((tool) => tool.name === name);
  }

  /** Waits for the MCP server `name` to list its tools. Undefined if it does not, or is no longer configured. */
  async waitForServer(workspace: Workspace, name: string, signal: AbortSignal): Promise<readonly Tool[] | undefined> {
    const server = listWorkspaceServers(this.#dependencies.config.mcp, workspace.id).find(
      ([serverName]) => serverName === name,
    );
    return server && this.#mcp.waitForServer(workspace.tenant, server, this.#getMcpOptions(workspace), signal);
  }

  #getMcpOptions({ tenant }: Workspace): McpOptions {
    const dependencies = this.#dependencies;
    return {
      directory: dependencies.config.directory,
      proxy: dependencies.config.proxy,
      secret: (name) => dependencies.store.read((tx) => new Vault(tx, dependencies, tenant).get(name)),
    };
  }

  close(): Promise<void> {
    return this.#mcp.close();
  }
}
