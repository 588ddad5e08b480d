import type { Connection, LockMode } from '../query.ts';

/**
 * The advisory locks that order management operations, erasure and deletion on Postgres. Each is held until the
 * transaction ends. Acquire them in the order of these methods, and before reading the rows that they protect.
 */
export class LockRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** An erasure holds it exclusively. A write about the user shares it, unless it holds one of their inbox rows. */
  lockUserData(userId: string, mode: LockMode): Promise<void> {
    return this.#connection.acquireLock(`user data ${userId}`, mode);
  }

  /** A deletion holds it exclusively. A write that adds rows shares it, and then checks that the workspace exists. */
  lockWorkspaceData(tenant: string, mode: LockMode): Promise<void> {
    return this.#connection.acquireLock(`workspace data ${tenant}`, mode);
  }

  /** Serializes the operations on one user. */
  lockUserManagement(userId: string): Promise<void> {
    return this.#connection.acquireLock(`user management ${userId}`);
  }

  /** Serializes the creation of workspaces, whose ids and count are deployment-wide. Nothing else waits for it. */
  lockWorkspaceCreation(): Promise<void> {
    return this.#connection.acquireLock('workspace creation');
  }

  /** Serializes the operations in one workspace, since invariants such as "at least one Owner" span rows. */
  lockWorkspaceManagement(tenant: string): Promise<void> {
    return this.#connection.acquireLock(`workspace management ${tenant}`);
  }

  /** Serializes the changes to the bindings of `scopeIds`, which any workspace may claim. */
  async lockBindings(scopeIds: readonly string[]): Promise<void> {
    for (const scopeId of scopeIds.toSorted()) await this.#connection.acquireLock(`binding ${scopeId}`);
  }
}
