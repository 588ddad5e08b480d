import type { Config } from '../core/config/config.ts';
import { listRequiredSecrets, listWorkspaceServers } from '../core/config/mcp.ts';
import { ECHO_PROVIDER } from '../core/config/providers.ts';
import { getWorkspaceSettings, type ModelChoice, parseModelChoice, type Settings } from '../core/config/settings.ts';
import { isMemoryUrlMissing } from '../core/memory/memory-location.ts';
import { isApiKeyMissing } from '../core/models/provider-errors.ts';
import { describeDeletedWorkspace, findDeletedWorkspaces } from '../core/operations/declared-workspaces.ts';
import type { Store, Transaction } from '../store/store.ts';
import type { Workspace } from '../store/unscoped/workspaces.ts';

/** Every model that a workspace with these settings may call, with its default model first. */
export function listCallableModels(config: Config, settings: Settings): ModelChoice[] {
  const { providerName, modelName, allowedModels, fallback } = settings;
  const choices = [
    parseModelChoice(config, `${providerName}/${modelName ?? ''}`),
    ...allowedModels.filter((name) => name !== modelName).map((name) => parseModelChoice(config, name, providerName)),
    ...fallback.map((name) => parseModelChoice(config, name)),
  ];
  return choices.filter((choice) => choice !== undefined).filter(({ provider }) => provider.type !== ECHO_PROVIDER);
}

/** Secrets are not decrypted, so this works without the master key. */
async function* generateWorkspaceWarnings(
  tx: Transaction,
  config: Config,
  workspace: Workspace,
): AsyncGenerator<string> {
  const { id } = workspace;
  const { secrets } = tx.workspace(workspace.tenant);
  const settings = getWorkspaceSettings(config, workspace);
  if (!config.providers.has(settings.providerName)) {
    yield `Workspace ${id} cannot answer: its provider ${settings.providerName} is no longer configured.`;
  }
  for (const provider of new Set(listCallableModels(config, settings).map((choice) => choice.provider))) {
    const { name, keyName } = provider;
    if (!isApiKeyMissing(provider, undefined) || (await secrets.findCiphertext(keyName))) continue;
    const effect =
      name === settings.providerName ? `cannot answer: provider ${name}` : `may call provider ${name}, which`;
    yield `Workspace ${id} ${effect} has no key. Set ${keyName}, or run: foyer secret set ${id} ${keyName}`;
  }
  if (isMemoryUrlMissing(config, workspace))
    yield `Workspace ${id} has no memory: set workspaces.${id}.memory.url, or DATABASE_URL.`;
  for (const [name, server] of listWorkspaceServers(config.mcp, id)) {
    for (const secret of listRequiredSecrets(server)) {
      if (await secrets.findCiphertext(secret)) continue;
      yield `Workspace ${id} lacks the MCP server ${name}. Run: foyer secret set ${id} ${secret}`;
    }
  }
}

/** Lists missing keys and secrets, each with its fix. Each affects one workspace only, so none prevents start-up. */
export function listStartupWarnings({ config, store }: { config: Config; store: Store }): Promise<string[]> {
  return store.read(async (tx) => {
    const warnings = (await findDeletedWorkspaces(tx, config)).map((id) => describeDeletedWorkspace(config, id));
    for (const workspace of await tx.workspaces.listActive()) {
      for await (const warning of generateWorkspaceWarnings(tx, config, workspace)) warnings.push(warning);
    }
    return warnings;
  });
}
