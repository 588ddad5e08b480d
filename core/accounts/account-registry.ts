import type { AccountConfig, AccountSettings } from '../config/accounts.ts';
import type { Adapter } from '../contracts/adapter.ts';

/** An account's settings, with the adapter that was created from them. */
export interface AccountSpec {
  readonly settings: AccountSettings;
  readonly adapter: Adapter;
}

interface AccountSource {
  readonly current: { readonly accounts: readonly AccountConfig[] };
}

/**
 * Looks up accounts. A configured account belongs to the deployment, whichever node runs it. A running account belongs
 * to this process, and need not be configured: the HTTP API's and the terminal's are not.
 */
export class AccountRegistry<RunningAccount extends AccountSpec = AccountSpec> {
  readonly #source: AccountSource;
  readonly #runningByName = new Map<string, RunningAccount>();

  constructor(source: AccountSource) {
    this.#source = source;
  }

  /** With `workspaceId`, only the shared accounts and those that are pinned to that workspace. */
  listConfigured(workspaceId?: string): readonly AccountConfig[] {
    const { accounts } = this.#source.current;
    if (workspaceId === undefined) return accounts;
    return accounts.filter(({ workspace = workspaceId }) => workspace === workspaceId);
  }

  findConfigured(name: string): AccountConfig | undefined {
    return this.listConfigured().find((account) => account.name === name);
  }

  listRunning(): RunningAccount[] {
    return [...this.#runningByName.values()];
  }

  findRunning(name: string): RunningAccount | undefined {
    return this.#runningByName.get(name);
  }

  /** Throws if an account with the same name is running. */
  addRunning(account: RunningAccount): void {
    const { name } = account.settings;
    if (this.#runningByName.has(name)) throw new Error(`Account ${name} is already running`);
    this.#runningByName.set(name, account);
  }

  /** Only unregisters the account. The caller stops it. */
  removeRunning(name: string): void {
    this.#runningByName.delete(name);
  }
}
