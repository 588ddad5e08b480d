import type { Clock } from '../../common/clock.ts';
import type { Log } from '../../common/log.ts';
import type { ProxySettings } from '../../common/proxy.ts';
import { listRequiredSecrets, listWorkspaceServers, type McpServerConfig } from '../../config/mcp.ts';
import type { Tool } from '../../contracts/tool.ts';
import { resolveEndpoint } from './endpoint.ts';
import { McpServerClient } from './server-client.ts';

export interface McpOptions {
  /** The working directory of server processes. */
  directory: string;
  proxy?: ProxySettings;
  /** Reads this workspace's vault. */
  secret(name: string): Promise<string | undefined>;
}

interface PoolEntry {
  client: McpServerClient;
  log: Log;
  /** The settings and secrets from which the client's endpoint was last resolved. */
  fingerprint?: string;
}

/** The MCP connections of a process. Each belongs to one workspace. */
export class McpClientPool {
  readonly #log: Log;
  readonly #clock: Clock;
  /** By tenant and not by workspace id, which a later workspace may reuse; then by server name. */
  readonly #entries = new Map<string, Map<string, PoolEntry>>();
  #closed = false;

  constructor({ log, clock }: { log: Log; clock: Clock }) {
    this.#log = log;
    this.#clock = clock;
  }

  /** Cheap once connected. Never rejects: a failing server contributes no tools. */
  async listTools(
    workspace: { tenant: string; id: string },
    servers: Record<string, McpServerConfig>,
    options: McpOptions,
  ): Promise<Tool[]> {
    if (this.#closed) return [];
    const workspaceServers = listWorkspaceServers(servers, workspace.id);
    for (const [name, entry] of this.#entries.get(workspace.tenant) ?? []) {
      if (workspaceServers.some(([configuredName]) => configuredName === name)) continue;
      entry.fingerprint = undefined;
      entry.client.setEndpoint(undefined);
    }
    const toolLists = workspaceServers.map(async ([name, server]) => {
      const entry = this.#getEntry(workspace.tenant, name);
      await this.#updateEndpoint(entry, server, options);
      return entry.client.getTools();
    });
    return (await Promise.all(toolLists)).flat();
  }

  /** Waits for the tools of one of the tenant's servers; see `McpServerClient.waitForTools`. */
  async waitForServer(
    tenant: string,
    [name, server]: [string, McpServerConfig],
    options: McpOptions,
    signal: AbortSignal,
  ): Promise<Tool[] | undefined> {
    const entry = this.#getEntry(tenant, name);
    await this.#updateEndpoint(entry, server, options);
    return entry.client.waitForTools(signal);
  }

  /** Resolves once every server process has exited. */
  async close(): Promise<void> {
    this.#closed = true;
    const entries = [...this.#entries.values()].flatMap((byName) => [...byName.values()]);
    await Promise.all(entries.map(({ client }) => client.close()));
  }

  #getEntry(tenant: string, name: string): PoolEntry {
    const byName = this.#entries.get(tenant) ?? new Map<string, PoolEntry>();
    let entry = byName.get(name);
    if (!entry) {
      const log = this.#log.child({ tenant, mcp_server: name });
      entry = { log, client: new McpServerClient(name, log, this.#clock) };
      this.#entries.set(tenant, byName.set(name, entry));
    }
    return entry;
  }

  async #updateEndpoint(entry: PoolEntry, server: McpServerConfig, options: McpOptions): Promise<void> {
    const secrets = new Map<string, string>();
    const missing: string[] = [];
    let error: unknown;
    for (const name of listRequiredSecrets(server)) {
      try {
        const value = await options.secret(name);
        if (value) secrets.set(name, value);
      } catch (secretError) {
        error = secretError;
      }
      if (!secrets.has(name)) missing.push(name);
    }
    // `workspaces` is left out, so that adding one workspace reconnects no other.
    const fingerprint = JSON.stringify([{ ...server, workspaces: [] }, [...secrets], options.directory]);
    if (this.#closed || fingerprint === entry.fingerprint) return;
    entry.fingerprint = fingerprint;
    entry.client.setEndpoint(
      missing.length > 0 ? undefined : resolveEndpoint(server, secrets, options.directory, options.proxy),
    );
    if (missing.length === 0) return;
    entry.log.warn(
      { missing, ...(error ? { error } : {}) },
      'an MCP server is off in a workspace that lacks its secrets: add them with `foyer secret set`',
    );
  }
}
