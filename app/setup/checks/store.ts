import { systemClock } from '../../../core/common/clock.ts';
import type { Redactor } from '../../../core/common/redactor.ts';
import type { Config } from '../../../core/config/config.ts';
import type { DiagnosticResult } from '../../../core/contracts/platform.ts';
import {
  findConfigConflicts,
  findMissingWorkspaces,
  insertWorkspace,
} from '../../../core/operations/declared-workspaces.ts';
import { Keyring } from '../../../core/secrets/keyring.ts';
import { openSqlite } from '../../../store/sqlite/open.ts';
import { Store } from '../../../store/store.ts';
import { readQueueDepths } from '../../../store/unscoped/queue-report.ts';
import { getKeySource } from '../../services.ts';
import { type Check, reportFailure, reportOk, reportWarning } from '../check.ts';
import { type Inspection, inspectPostgres, inspectSqlite } from '../inspect-store.ts';
import { WorkspaceInspector } from './workspaces.ts';

/** The checks that read the store. They run sequentially, and discover the `dependencyChecks`. */
export class StoreDiagnostics {
  readonly #config: Config;
  readonly #redactor: Redactor;
  readonly #keyring: Keyring;
  /** An in-memory store for the workspaces that start-up would create. */
  readonly #scratchStore: Store;
  readonly #workspaceInspector = new WorkspaceInspector();
  readonly #closeController = new AbortController();
  #configuredStore: Store | undefined;
  /** Whether the configured store was read, or was found not to exist yet. */
  #isInspected = false;

  private constructor(config: Config, redactor: Redactor, scratchStore: Store) {
    this.#config = config;
    this.#redactor = redactor;
    this.#scratchStore = scratchStore;
    this.#keyring = new Keyring(getKeySource(config));
  }

  static async open(config: Config, redactor: Redactor): Promise<StoreDiagnostics> {
    return new StoreDiagnostics(config, redactor, new Store(await openSqlite(undefined)));
  }

  get checks(): Check[] {
    const fix =
      this.#config.identity.profiles.backend === 'postgres'
        ? 'Check identity.profiles.url, or DATABASE_URL, and that the server runs'
        : 'Check identity.profiles.path, and that this user may write there';
    return [
      { name: 'store', fix, run: () => this.#checkStore() },
      { name: 'master key', run: () => this.#checkMasterKey() },
      { name: 'workspaces', run: () => this.#checkWorkspaces() },
    ];
  }

  /** The checks of the models, databases and MCP servers in use. Complete only after `checks` have run. */
  get dependencyChecks(): Check[] {
    return [...this.#workspaceInspector.checks.values()];
  }

  close(): Promise<void> {
    this.#closeController.abort();
    return this.#scratchStore.engine.close();
  }

  async *#inspectStore(): Inspection {
    const { backend, path, url = '' } = this.#config.identity.profiles;
    const { signal } = this.#closeController;
    if (backend === 'postgres') return yield* inspectPostgres(url, signal);
    if (backend === 'sqlite') {
      return yield* inspectSqlite(path, await this.#scratchStore.engine.read(async ({ builder }) => builder), signal);
    }
    yield reportWarning(
      'The memory store loses all data when the server stops. Set identity.profiles.backend = "sqlite"',
    );
    return undefined;
  }

  async *#checkStore(): AsyncGenerator<DiagnosticResult> {
    this.#configuredStore = yield* this.#inspectStore();
    this.#isInspected = true;
    const store = this.#configuredStore ?? this.#scratchStore;
    yield* (await store.read((tx) => findConfigConflicts(tx, this.#config))).map(reportFailure);
    const failedReplyCount = Number(
      (await store.engine.read(readQueueDepths)).find(({ queue }) => queue === 'failed')?.rows,
    );
    if (failedReplyCount > 0)
      yield reportWarning(
        `Replies that could not be sent: ${failedReplyCount}. See why, and retry them, with: foyer queue`,
      );
  }

  async *#checkMasterKey(): AsyncGenerator<DiagnosticResult> {
    const fingerprint = await (this.#configuredStore ?? this.#scratchStore).read(async (tx) => {
      await this.#keyring.verifyMasterKey(tx);
      return tx.users.getKeyFingerprint();
    });
    if (fingerprint) yield reportOk('The key matches the store');
    else if (this.#isInspected) yield reportOk('The store has not needed a key yet');
  }

  async *#checkWorkspaces(): AsyncGenerator<DiagnosticResult> {
    const missingIds = await (this.#configuredStore ?? this.#scratchStore).read((tx) =>
      findMissingWorkspaces(tx, this.#config),
    );
    for (const id of missingIds) await this.#scratchStore.write((tx) => insertWorkspace(tx, id, systemClock.now()));
    const findings: DiagnosticResult[] = [];
    const dependencies = { config: this.#config, keyring: this.#keyring, clock: systemClock, redactor: this.#redactor };
    for (const store of [this.#configuredStore, this.#scratchStore]) {
      if (store)
        for await (const finding of this.#workspaceInspector.inspectWorkspaces({ ...dependencies, store }))
          findings.push(finding);
    }
    if (!this.#isInspected) {
      // The unread store may hold the settings and secrets that appear to be missing.
      return yield reportWarning('Stored settings and secrets were not checked. Fix the store first');
    }
    const { workspaceIds, echoWorkspaceIds } = this.#workspaceInspector;
    if (echoWorkspaceIds.length > 0) {
      const fix = 'Set default_provider, or a key such as OPENAI_API_KEY';
      findings.push(
        reportWarning(`No model is connected in ${echoWorkspaceIds.join(', ')}, so replies come from "echo". ${fix}`),
      );
    }
    yield* findings.length > 0
      ? findings
      : [reportOk(`Keys, secrets and budgets are valid (${workspaceIds.length} checked)`)];
  }
}
