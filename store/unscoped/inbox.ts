import type { Selectable } from 'kysely';
import { type Connection, defineQuery, runDynamicQuery } from '../query.ts';
import type { Tables } from '../tables.ts';

export type InboxRow = Selectable<Tables['inbox']>;
type CrashColumn = 'crash_count' | 'started_node_id' | 'crashed_node_id' | 'blamed' | 'dead_at';
type NewInboxRow = Omit<InboxRow, 'id' | 'preview' | 'journal' | 'parked_until' | CrashColumn>;
type BatchUpdate = Pick<InboxRow, 'id' | 'payload' | 'album_id' | 'not_before'>;

/** A node's claim on a row. Updates are conditional on `nodeId`, which fences off a node that lost its lease. */
export interface Claim {
  id: number;
  nodeId: string;
}

/** Identifies an inbox or outbox row for the scheduler. */
export interface QueueEntry {
  id: number;
  tenant: string;
  partitionKey: string;
}

/** The `node_id` of an unclaimed queue row. The node that holds the row's account claims it. */
export const UNASSIGNED_NODE_ID = '';

const insertDedupKey = defineQuery((db, p: { keyHash: string; now: number }) =>
  db
    .insertInto('receipts')
    .values({ key_hash: p.keyHash, received_at: p.now })
    .onConflict((conflict) => conflict.doNothing())
    .returning('id'),
);

const insertRow = defineQuery((db, p: NewInboxRow) =>
  db
    .insertInto('inbox')
    .values({
      tenant: p.tenant,
      account: p.account,
      lane: p.lane,
      user_id: p.user_id,
      session_id: p.session_id,
      node_id: p.node_id,
      kind: p.kind,
      payload: p.payload,
      album_id: p.album_id,
      not_before: p.not_before,
      created_at: p.created_at,
    })
    .returning('id'),
);

const countPartitionRows = defineQuery((db, p: { lane: string }) =>
  db
    .selectFrom('inbox')
    .select((eb) => [eb.fn.countAll<number>().as('length'), eb.fn.count<number>('parked_until').as('parked')])
    .where('lane', '=', p.lane),
);

const selectPartitionHead = defineQuery((db, p: Claim) =>
  db
    .selectFrom('inbox')
    .selectAll()
    .where('lane', '=', db.selectFrom('inbox').select('lane').where('id', '=', p.id).where('node_id', '=', p.nodeId))
    .orderBy('id')
    .limit(1),
);

const selectUserTurnsForUpdate = defineQuery((db, p: { lane: string; userId: string }) =>
  db
    .selectFrom('inbox')
    .selectAll()
    .where('lane', '=', p.lane)
    .where('user_id', '=', p.userId)
    .where('kind', '=', 'turn')
    .orderBy('id')
    .forUpdate(),
);

const selectFirstUserTurn = defineQuery((db, p: { lane: string; userId: string }) =>
  db
    .selectFrom('inbox')
    .select('parked_until')
    .where((eb) => eb.and({ lane: p.lane, user_id: p.userId, kind: 'turn' }))
    .orderBy('id')
    .limit(1),
);

const selectLatestTurnOrCommandForUpdate = defineQuery((db, p: { lane: string; userId: string }) =>
  db
    .selectFrom('inbox')
    .selectAll()
    .where('lane', '=', p.lane)
    .where((eb) => eb.or([eb('kind', '=', 'command'), eb.and({ kind: 'turn', user_id: p.userId })]))
    .orderBy('id', 'desc')
    .limit(1)
    .forUpdate(),
);

const selectLatestOpenTurn = defineQuery((db, p: { lane: string; userId: string }) =>
  db
    .selectFrom('inbox')
    .selectAll()
    .where((eb) => eb.and({ lane: p.lane, user_id: p.userId, kind: 'turn' }))
    .where('not_before', '<>', 0)
    .orderBy('id', 'desc')
    .limit(1),
);

const updateBatch = defineQuery((db, p: BatchUpdate) =>
  db
    .updateTable('inbox')
    .set({ payload: p.payload, album_id: p.album_id, not_before: p.not_before })
    .where('id', '=', p.id),
);

const clearNotBefore = defineQuery((db, p: Claim & { notBefore: number }) =>
  db
    .updateTable('inbox')
    .set({ not_before: 0 })
    .where((eb) => eb.and({ id: p.id, node_id: p.nodeId, not_before: p.notBefore })),
);

const updatePreview = defineQuery((db, p: Claim & { preview: string }) =>
  db
    .updateTable('inbox')
    .set({ preview: p.preview })
    .where('id', '=', p.id)
    .where('node_id', '=', p.nodeId)
    .returning('id'),
);

const selectTenantTurns = defineQuery((db, p: { tenant: string }) =>
  db
    .selectFrom('inbox')
    .selectAll()
    .where('tenant', '=', p.tenant)
    .where('kind', '<>', 'command')
    .where('dead_at', 'is', null)
    .orderBy('id'),
);

const deleteRow = defineQuery((db, p: { id: number }) => db.deleteFrom('inbox').where('id', '=', p.id).returningAll());

const selectClaimForUpdate = defineQuery((db, p: Claim) =>
  db.selectFrom('inbox').select('id').where('id', '=', p.id).where('node_id', '=', p.nodeId).forUpdate(),
);

const updateJournal = defineQuery((db, p: { id: number; journal: string }) =>
  db.updateTable('inbox').set({ journal: p.journal }).where('id', '=', p.id),
);

const suspendRow = defineQuery((db, p: { id: number; until: number }) =>
  db.updateTable('inbox').set({ parked_until: p.until, node_id: UNASSIGNED_NODE_ID }).where('id', '=', p.id),
);

const resumeRow = defineQuery((db, p: { id: number }) =>
  db.updateTable('inbox').set({ parked_until: null }).where('id', '=', p.id).returning('account'),
);

const releaseRow = defineQuery((db, p: Claim) =>
  db.updateTable('inbox').set({ node_id: UNASSIGNED_NODE_ID }).where('id', '=', p.id).where('node_id', '=', p.nodeId),
);

const releaseAccountRows = defineQuery((db, p: { account: string; nodeId: string }) =>
  db
    .updateTable('inbox')
    .set({ node_id: UNASSIGNED_NODE_ID })
    .where('account', '=', p.account)
    .where('node_id', '=', p.nodeId),
);

const deleteClaimedRow = defineQuery((db, p: Claim) =>
  db.deleteFrom('inbox').where('id', '=', p.id).where('node_id', '=', p.nodeId).returning('id'),
);

const claimOrphanedRows = defineQuery((db, p: { account: string; nodeId: string }) =>
  db
    .updateTable('inbox')
    .set({ node_id: p.nodeId, started_node_id: null })
    .where(
      'id',
      'in',
      db
        .selectFrom('inbox')
        .select('id')
        .where('account', '=', p.account)
        .where('dead_at', 'is', null)
        .where('node_id', 'not in', db.selectFrom('nodes').select('node_id'))
        .where('lane', 'not in', db.selectFrom('inbox').select('lane').where('parked_until', 'is not', null))
        // A row that its previous node is still writing is left for the next heartbeat.
        .forUpdate()
        .skipLocked(),
    )
    .returning(['id', 'tenant', 'lane']),
);

export class InboxRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Returns true for a message's first delivery, and false for duplicates. */
  async claimDedupKey(keyHash: string, now: number): Promise<boolean> {
    return (await insertDedupKey(this.#connection, { keyHash, now })).length > 0;
  }

  async add(row: NewInboxRow): Promise<number> {
    await this.#lockPartition(row.lane);
    return Number((await insertRow(this.#connection, row))[0]?.id);
  }

  /** Locks the partition, and returns its row count and whether it is suspended for an approval. */
  async getPartitionState(partitionKey: string): Promise<{ length: number; parked: boolean }> {
    await this.#lockPartition(partitionKey);
    const [row] = await countPartitionRows(this.#connection, { lane: partitionKey });
    return { length: row?.length ?? 0, parked: Boolean(row?.parked) };
  }

  /** The first row in the claimed row's partition, whichever node holds it. Undefined if the claim is lost. */
  async findPartitionHead(claim: Claim): Promise<InboxRow | undefined> {
    return (await selectPartitionHead(this.#connection, claim))[0];
  }

  /** Returns the user's unanswered turns, oldest first, and locks them until the transaction ends. */
  async lockUserTurns(partitionKey: string, userId: string): Promise<InboxRow[]> {
    await this.#lockPartition(partitionKey);
    return selectUserTurnsForUpdate(this.#connection, { lane: partitionKey, userId });
  }

  /** Whether the user's first turn in the partition is queued or running, and not suspended. */
  async hasActiveTurn(partitionKey: string, userId: string): Promise<boolean> {
    return (await selectFirstUserTurn(this.#connection, { lane: partitionKey, userId }))[0]?.parked_until === null;
  }

  /** Locks and returns the later of the user's latest turn and anyone's latest command. Lock the partition first. */
  async lockLatestTurnOrCommand(partitionKey: string, userId: string): Promise<InboxRow | undefined> {
    return (await selectLatestTurnOrCommandForUpdate(this.#connection, { lane: partitionKey, userId }))[0];
  }

  /** A row is open while its `not_before` is not 0: its turn has not started, so its payload may change. */
  async findLatestOpenTurn(partitionKey: string, userId: string): Promise<InboxRow | undefined> {
    return (await selectLatestOpenTurn(this.#connection, { lane: partitionKey, userId }))[0];
  }

  async updateBatch({ id, payload, album_id, not_before }: BatchUpdate): Promise<void> {
    await updateBatch(this.#connection, { id, payload, album_id, not_before });
  }

  /** Waits for any transaction that is changing the row, and sets `not_before` to 0 if it still equals `notBefore`. */
  async closeBatch(claim: Claim, notBefore: number): Promise<void> {
    await clearNotBefore(this.#connection, { ...claim, notBefore });
  }

  /** Returns false if the claim is lost. */
  async setPreview(claim: Claim, preview: string): Promise<boolean> {
    return (await updatePreview(this.#connection, { ...claim, preview })).length > 0;
  }

  /** A workspace's turns and summaries: queued, running or suspended. */
  listTurns(tenant: string): Promise<InboxRow[]> {
    return selectTenantTurns(this.#connection, { tenant });
  }

  /** The subset of `ids` that still has a row, whichever node holds it. `ids` must not be empty. */
  async findExistingIds(ids: readonly number[]): Promise<Set<number>> {
    const rows = await runDynamicQuery(this.#connection, (db) =>
      db.selectFrom('inbox').select('id').where('id', 'in', ids),
    );
    return new Set(rows.map(({ id }) => id));
  }

  /** Deletes the row whichever node holds it, and returns its last state. */
  async deleteRow(id: number): Promise<InboxRow | undefined> {
    return (await deleteRow(this.#connection, { id }))[0];
  }

  /** Returns whether the claim is still valid, and prevents a takeover until the transaction ends. */
  async lockClaim(claim: Claim): Promise<boolean> {
    return (await selectClaimForUpdate(this.#connection, claim)).length > 0;
  }

  async setJournal(id: number, journal: string): Promise<void> {
    await updateJournal(this.#connection, { id, journal });
  }

  /** Releases the row, and prevents any node from claiming its partition until `resumeTurn`. */
  async suspendTurn(id: number, until: number): Promise<void> {
    await suspendRow(this.#connection, { id, until });
  }

  /** Returns the row's account, or undefined if the row no longer exists. */
  async resumeTurn(id: number): Promise<string | undefined> {
    return (await resumeRow(this.#connection, { id }))[0]?.account;
  }

  async release(claim: Claim): Promise<void> {
    await releaseRow(this.#connection, claim);
  }

  async releaseAccountRows(account: string, nodeId: string): Promise<void> {
    await releaseAccountRows(this.#connection, { account, nodeId });
  }

  /**
   * Deletes the row. Returns false if it was cancelled, erased or taken over; the caller must then discard its result.
   */
  async finish(claim: Claim): Promise<boolean> {
    return (await deleteClaimedRow(this.#connection, claim)).length > 0;
  }

  /** Claims the account's rows that no live node holds, except dead letters and those in a suspended partition. */
  async claimOrphanedRows(account: string, nodeId: string): Promise<QueueEntry[]> {
    const rows = await claimOrphanedRows(this.#connection, { account, nodeId });
    return rows.map((row): QueueEntry => ({ id: row.id, tenant: row.tenant, partitionKey: row.lane }));
  }

  /**
   * Held until the commit, so that a partition's rows become visible in id order and each write sees the earlier ones.
   */
  #lockPartition(partitionKey: string): Promise<void> {
    return this.#connection.acquireLock(`lane ${partitionKey}`);
  }
}
