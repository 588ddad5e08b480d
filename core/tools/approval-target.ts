import { hash } from 'node:crypto';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Config } from '../config/config.ts';
import { listRequiredSecrets, listWorkspaceServers, type McpServerConfig } from '../config/mcp.ts';
import type { Tool } from '../contracts/tool.ts';
import type { VaultDependencies } from '../secrets/vault.ts';
import { Vault } from '../secrets/vault.ts';
import { getToolPrefix } from './mcp/translate.ts';

/** The ids of this many calls fit in the 64 bytes of one button's command. */
export const MAX_CALLS_PER_APPROVAL_REQUEST = 6;

export interface ApprovalTargetDependencies extends VaultDependencies {
  readonly config: Config;
}

/** What an approval was requested for, besides the tool's name and arguments. Both are set for MCP tools only. */
export interface ApprovalTarget {
  serverFingerprint?: string;
  schemaHash?: string;
}

/** A journal entry. One without `target` predates that field, and its approver was shown the unparsed arguments. */
export interface WaitingCallEntry {
  state: 'waiting';
  approvalId: string;
  target?: ApprovalTarget;
}

/** The name and configuration of the workspace's MCP server that provides `toolName`. */
export function findMcpServer(
  { config }: { config: Config },
  workspace: Workspace,
  toolName: string,
): [string, McpServerConfig] | undefined {
  return listWorkspaceServers(config.mcp, workspace.id).find(([name]) => toolName.startsWith(getToolPrefix(name)));
}

/**
 * Identifies where a call of `toolName` goes, and with which credentials. It is a keyed hash, since it is stored and
 * covers secrets. Undefined if the workspace has no such server. `tx` must be a write.
 */
export async function computeServerFingerprint(
  tx: Transaction,
  dependencies: ApprovalTargetDependencies,
  workspace: Workspace,
  toolName: string,
): Promise<string | undefined> {
  const [, server] = findMcpServer(dependencies, workspace, toolName) ?? [];
  if (!server) return undefined;
  const vault = new Vault(tx, dependencies, workspace.tenant);
  const secrets: Array<string | undefined> = [];
  for (const name of listRequiredSecrets(server)) secrets.push(await vault.get(name));
  const { command, args, env, url, headers } = server;
  return dependencies.keyring.computeHmac(
    tx,
    workspace.tenant,
    JSON.stringify([command, args, env, url, headers, secrets]),
  );
}

export const hashToolSchema = (tool: Tool): string => hash('sha256', JSON.stringify(tool.parameters));

/** Whether the definition or the secrets of the call's MCP server differ from those at the time of the request. */
export async function hasServerChanged(
  tx: Transaction,
  dependencies: ApprovalTargetDependencies,
  workspace: Workspace,
  toolName: string,
  target: ApprovalTarget | undefined,
): Promise<boolean> {
  const expected = target?.serverFingerprint;
  return expected !== undefined && expected !== (await computeServerFingerprint(tx, dependencies, workspace, toolName));
}
