import { type Connection, defineQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

export type NodeRow = Tables['nodes'];

const insertNode = defineQuery((db, p: NodeRow) =>
  db
    .insertInto('nodes')
    .values({ node_id: p.node_id, host: p.host, pid: p.pid, started_at: p.started_at, expires_at: p.expires_at }),
);

const extendLease = defineQuery((db, p: { nodeId: string; expiresAt: number }) =>
  db
    .updateTable('nodes')
    .set((eb) => ({
      expires_at: eb
        .case()
        .when('expires_at', '>=', p.expiresAt)
        .then(eb('expires_at', '+', eb.lit(1)))
        .else(eb.val(p.expiresAt))
        .end(),
    }))
    .where('node_id', '=', p.nodeId)
    .returning('node_id'),
);

const selectAllNodes = defineQuery((db) => db.selectFrom('nodes').selectAll());

const deleteNode = defineQuery((db, p: { nodeId: string }) => db.deleteFrom('nodes').where('node_id', '=', p.nodeId));

const deleteUnrenewedNode = defineQuery((db, p: NodeRow) =>
  db.deleteFrom('nodes').where('node_id', '=', p.node_id).where('expires_at', '<=', p.expires_at).returning('node_id'),
);

const upsertAccountLease = defineQuery((db, p: { account: string; nodeId: string }) =>
  db
    .insertInto('account_leases')
    .values({ account: p.account, node_id: p.nodeId })
    .onConflict((conflict) =>
      conflict
        .column('account')
        .doUpdateSet({ node_id: p.nodeId })
        .where((eb) =>
          eb.or([
            eb('account_leases.node_id', '=', p.nodeId),
            eb('account_leases.node_id', 'not in', db.selectFrom('nodes').select('node_id')),
          ]),
        ),
    )
    .returning('account'),
);

const deleteAccountLease = defineQuery((db, p: { account: string; nodeId: string }) =>
  db.deleteFrom('account_leases').where('account', '=', p.account).where('node_id', '=', p.nodeId),
);

/** The running processes. A node's queue claims and account leases are valid while its row exists. */
export class NodeRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async register(node: NodeRow): Promise<void> {
    await insertNode(this.#connection, node);
  }

  /**
   * Always increases `expires_at`, so that other nodes see the renewal after the wall clock has stepped back. Returns
   * false if another node has deleted this one as expired.
   */
  async renewLease(nodeId: string, expiresAt: number): Promise<boolean> {
    return (await extendLease(this.#connection, { nodeId, expiresAt })).length > 0;
  }

  listAll(): Promise<NodeRow[]> {
    return selectAllNodes(this.#connection);
  }

  async delete(nodeId: string): Promise<void> {
    await deleteNode(this.#connection, { nodeId });
  }

  /** Returns whether it was deleted. One statement, so that a concurrent renewal either prevents that or fails. */
  async deleteUnlessRenewed(node: NodeRow): Promise<boolean> {
    return (await deleteUnrenewedNode(this.#connection, node)).length > 0;
  }

  async releaseAccountLease(account: string, nodeId: string): Promise<void> {
    await deleteAccountLease(this.#connection, { account, nodeId });
  }

  /** Returns false if another live node holds the account. */
  async acquireAccountLease(account: string, nodeId: string): Promise<boolean> {
    return (await upsertAccountLease(this.#connection, { account, nodeId })).length > 0;
  }
}
