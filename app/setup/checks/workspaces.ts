import { listPayingWorkspaces } from '../../../core/budget/limits.ts';
import { FoyerError } from '../../../core/common/errors.ts';
import type { Redactor } from '../../../core/common/redactor.ts';
import type { Config } from '../../../core/config/config.ts';
import { listRequiredSecrets, listWorkspaceServers } from '../../../core/config/mcp.ts';
import { ECHO_PROVIDER } from '../../../core/config/providers.ts';
import { getWorkspaceSettings } from '../../../core/config/settings.ts';
import type { DiagnosticResult } from '../../../core/contracts/platform.ts';
import { resolveMemoryLocation } from '../../../core/memory/memory-location.ts';
import { isApiKeyMissing } from '../../../core/models/provider-errors.ts';
import { Vault, type VaultDependencies } from '../../../core/secrets/vault.ts';
import { resolveEndpoint } from '../../../core/tools/mcp/endpoint.ts';
import type { Store, Transaction } from '../../../store/store.ts';
import type { Workspace } from '../../../store/unscoped/workspaces.ts';
import { listCallableModels, listStartupWarnings } from '../../startup-warnings.ts';
import { type Check, reportFailure, reportWarning } from '../check.ts';
import { inspectPostgres } from '../inspect-store.ts';
import { describeBudgetProblem } from './budget.ts';
import { createMcpCheck } from './mcp.ts';
import { createModelCheck } from './model.ts';

interface InspectionDependencies extends VaultDependencies {
  readonly config: Config;
  readonly store: Store;
  readonly redactor: Redactor;
}

/** Collects one check per distinct dependency of the workspaces, and reports missing keys and secrets. */
export class WorkspaceInspector {
  /** The collected checks, by name. */
  readonly checks = new Map<string, Check>();
  readonly workspaceIds: string[] = [];
  /** The workspaces that use the echo provider. */
  readonly echoWorkspaceIds: string[] = [];

  async *inspectWorkspaces(dependencies: InspectionDependencies): AsyncGenerator<DiagnosticResult> {
    const { config, store } = dependencies;
    yield* (await listStartupWarnings(dependencies)).map(reportFailure);
    for (const workspace of await store.read((tx) => tx.workspaces.listActive())) {
      this.workspaceIds.push(workspace.id);
      if (getWorkspaceSettings(config, workspace).providerName === ECHO_PROVIDER)
        this.echoWorkspaceIds.push(workspace.id);
      this.#addMemoryCheck(config, workspace);
      try {
        yield* await store.read((tx) => this.#inspectModels(tx, dependencies, workspace));
        await store.read((tx) => this.#addMcpChecks(tx, dependencies, workspace));
      } catch (error) {
        if (!(error instanceof FoyerError && error.code === 'master_key')) throw error;
        yield reportWarning(`Workspace ${workspace.id} was not checked in full. Fix the master key first`);
      }
    }
  }

  #addCheck(check: Check): void {
    this.checks.set(check.name, check);
  }

  #addMemoryCheck(config: Config, workspace: Workspace): void {
    const url = resolveMemoryLocation(config, workspace)?.url;
    const name = `workspaces.${workspace.id}.memory`;
    const fix = `Check ${name}.url, or DATABASE_URL, and that the server runs`;
    if (url) this.#addCheck({ name, fix, run: (signal) => inspectPostgres(url, signal) });
  }

  async #inspectModels(
    tx: Transaction,
    dependencies: InspectionDependencies,
    workspace: Workspace,
  ): Promise<DiagnosticResult[]> {
    const { config, redactor } = dependencies;
    const settings = getWorkspaceSettings(config, workspace);
    const problems = new Set<string | undefined>();
    for (const choice of listCallableModels(config, settings)) {
      for (const payer of await listPayingWorkspaces(tx, config, workspace)) {
        problems.add(describeBudgetProblem(config, settings, getWorkspaceSettings(config, payer).budget, choice));
      }
      const { provider, model } = choice;
      const apiKey = await new Vault(tx, dependencies, workspace.tenant).get(provider.keyName);
      if (apiKey) {
        redactor.add(apiKey);
        this.#addCheck(createModelCheck({ provider: { ...provider, apiKey }, model }, config.proxy, workspace.id));
      } else if (!isApiKeyMissing(provider, apiKey)) {
        this.#addCheck(createModelCheck(choice, config.proxy));
      }
    }
    return [...problems].flatMap((problem) =>
      problem ? [reportFailure(`Workspace ${workspace.id}: ${problem}`)] : [],
    );
  }

  async #addMcpChecks(tx: Transaction, dependencies: InspectionDependencies, { id, tenant }: Workspace): Promise<void> {
    const { config } = dependencies;
    for (const [name, server] of listWorkspaceServers(config.mcp, id)) {
      const secretNames = listRequiredSecrets(server);
      const secrets = new Map<string, string>();
      for (const secret of secretNames) {
        const value = await new Vault(tx, dependencies, tenant).get(secret);
        if (value) secrets.set(secret, value);
      }
      if (secrets.size < secretNames.length) continue;
      this.#addCheck(
        createMcpCheck(
          `mcp.${name}${secretNames.length > 0 ? ` (in ${id})` : ''}`,
          resolveEndpoint(server, secrets, config.directory, config.proxy),
        ),
      );
    }
  }
}
