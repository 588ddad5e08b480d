import type { Store } from '../../store/store.ts';
import { AccountRegistry } from '../accounts/account-registry.ts';
import type { ChatCommand } from '../commands/command.ts';
import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import type { Redactor } from '../common/redactor.ts';
import type { Config } from '../config/config.ts';
import type { Handler } from '../contracts/handler.ts';
import type { Model } from '../contracts/model.ts';
import type { Tool } from '../contracts/tool.ts';
import { DocumentIndexer } from '../memory/document-indexer.ts';
import type { TenantDatabasePool } from '../memory/tenant-databases.ts';
import type { ServerState } from '../operations/operation.ts';
import type { Keyring } from '../secrets/keyring.ts';
import type { TelemetryEmitter } from '../telemetry/events.ts';
import type { SupervisedAccount } from './supervisor.ts';
import { createWorkspaceStore } from './workspace-store.ts';

/** What an embedding program adds to Foyer. */
export interface Extensions {
  tools?: readonly Tool[];
  commands?: readonly ChatCommand[];
  handler?: Handler;
  /** Returns a model that replaces the provider's connection, or undefined to use the connection. */
  model?(provider: string, model: string): Model | undefined;
}

/** The config in effect. A reload replaces it as a whole. */
class ActiveConfig {
  #current: Config;

  constructor(config: Config) {
    this.#current = config;
  }

  get current(): Config {
    return this.#current;
  }

  replace(config: Config): void {
    this.#current = config;
  }
}

/** The objects that last as long as the process. */
interface ProcessResources {
  readonly store: Store;
  readonly ownDatabases: TenantDatabasePool;
  readonly keyring: Keyring;
  readonly clock: Clock;
  readonly log: Log;
  readonly steps: TelemetryEmitter;
  readonly redactor: Redactor;
  readonly extensions: Extensions;
}

/** Everything that a process composes. Lower levels declare the members that they use, and never import this type. */
export interface Services extends ProcessResources {
  /** A getter for `activeConfig.current`. A copy, including one made by a spread, misses later reloads. */
  readonly config: Config;
  readonly activeConfig: ActiveConfig;
  readonly accounts: AccountRegistry<SupervisedAccount>;
  readonly documentIndexer: DocumentIndexer;
  /** Defined only in `Runtime.services`. */
  readonly running: ServerState | undefined;
}

function addConfigGetter(members: Omit<Services, 'config'>): Services {
  return {
    ...members,
    get config() {
      return members.activeConfig.current;
    },
  };
}

export function createServices(resources: ProcessResources, config: Config): Services {
  const activeConfig = new ActiveConfig(config);
  return addConfigGetter({
    ...resources,
    activeConfig,
    accounts: new AccountRegistry(activeConfig),
    documentIndexer: new DocumentIndexer({
      ...resources,
      createWorkspaceStore: (tenant) => createWorkspaceStore(resources.store, tenant),
    }),
    running: undefined,
  });
}

/** The result shares every other member with `services`. */
export function createServerServices(services: Services, running: ServerState): Services {
  return addConfigGetter({ ...services, running });
}

export async function closeServices({ store, ownDatabases, documentIndexer }: Services): Promise<void> {
  await documentIndexer.interrupt();
  await Promise.all([store.engine.close(), ownDatabases.close()]);
}
