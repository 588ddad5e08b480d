import type { Engine } from '../../store/engine.ts';
import type { Connection } from '../../store/query.ts';
import { type ExternalResults, Store, Transaction } from '../../store/store.ts';
import { ErasureRepository } from '../../store/unscoped/erasures.ts';
import { InboxRepository } from '../../store/unscoped/inbox.ts';
import { IndexBacklogRepository } from '../../store/unscoped/index-backlog.ts';
import { MaintenanceRepository } from '../../store/unscoped/maintenance.ts';
import { ScheduledWorkRepository } from '../../store/unscoped/scheduled-work.ts';
import { UserRepository } from '../../store/unscoped/users.ts';

interface Sandbox {
  /** The prefix of every name in this run of the check. */
  readonly tag: string;
  /** The fingerprint of the check's temporary master key. */
  keyFingerprint?: string;
}

/** Keeps the key fingerprint in memory, so that the deployment's own is neither compared nor replaced. */
class SandboxedUserRepository extends UserRepository {
  readonly #sandbox: Sandbox;

  constructor(connection: Connection, sandbox: Sandbox) {
    super(connection);
    this.#sandbox = sandbox;
  }

  override async getKeyFingerprint(): Promise<string | undefined> {
    return this.#sandbox.keyFingerprint;
  }

  override async recordKeyFingerprint(value: string): Promise<void> {
    this.#sandbox.keyFingerprint = value;
  }
}

/** Prefixes deduplication keys with `tag`, so that the cleanup can find them. */
class SandboxedInboxRepository extends InboxRepository {
  readonly #tag: string;

  constructor(connection: Connection, tag: string) {
    super(connection);
    this.#tag = tag;
  }

  override claimDedupKey(keyHash: string, now: number): Promise<boolean> {
    return super.claimDedupKey(`${this.#tag}.${keyHash}`, now);
  }
}

/** Leaves the deployment's overdue turns and orphaned reservations to its real nodes. */
class SandboxedScheduledWorkRepository extends ScheduledWorkRepository {
  override async listOverdueTurnIds(): Promise<never[]> {
    return [];
  }

  override async listOrphanedReservations(): Promise<never[]> {
    return [];
  }
}

class SandboxedTransaction extends Transaction {
  readonly #connection: Connection;
  readonly #sandbox: Sandbox;

  constructor(connection: Connection, externalResults: ExternalResults, sandbox: Sandbox) {
    super(connection, externalResults);
    this.#connection = connection;
    this.#sandbox = sandbox;
  }

  override get users(): UserRepository {
    return new SandboxedUserRepository(this.#connection, this.#sandbox);
  }

  override get erasures(): ErasureRepository {
    return new ErasureRepository(this.#connection, `${this.#sandbox.tag}.`);
  }

  override get inbox(): InboxRepository {
    return new SandboxedInboxRepository(this.#connection, this.#sandbox.tag);
  }

  override get scheduledWork(): ScheduledWorkRepository {
    return new SandboxedScheduledWorkRepository(this.#connection);
  }

  override get maintenance(): MaintenanceRepository {
    return new MaintenanceRepository(this.#createNoopConnection());
  }

  override get indexBacklog(): IndexBacklogRepository {
    return new IndexBacklogRepository(this.#createNoopConnection());
  }

  /** Executes no statement, so that no background job can change the deployment's rows. */
  #createNoopConnection(): Connection {
    const noop = async (): Promise<void> => {};
    return {
      builder: this.#connection.builder,
      execute: async () => [],
      acquireLock: noop,
      acquireExclusiveLock: noop,
      publishSignal: noop,
    };
  }
}

/** The operator's store as the check's node uses it. Only deployment-wide state differs: workspace data is real. */
export class SandboxedStore extends Store {
  readonly #sandbox: Sandbox;

  constructor(engine: Engine, tag: string) {
    super(engine);
    this.#sandbox = { tag };
  }

  protected override createTransaction(connection: Connection, externalResults: ExternalResults): Transaction {
    return new SandboxedTransaction(connection, externalResults, this.#sandbox);
  }
}
