import { sql } from 'kysely';
import { type Connection, defineQuery } from '../query.ts';
import type { Page } from '../scoped/audit-log.ts';
import { type Claim, type InboxRow, UNASSIGNED_NODE_ID } from './inbox.ts';

const LISTED_COLUMNS = ['id', 'tenant', 'account', 'kind', 'payload', 'crash_count', 'created_at'] as const;
export type DeadLetter = Pick<InboxRow, (typeof LISTED_COLUMNS)[number]>;
type CrashSuspect = Pick<InboxRow, 'id' | 'crash_count'>;

const updateStartedNode = defineQuery((db, p: Claim) =>
  db.updateTable('inbox').set({ started_node_id: p.nodeId }).where('id', '=', p.id),
);

const incrementCrashCounts = defineQuery((db, p: { nodeId: string }) =>
  db
    .updateTable('inbox')
    .set({ crash_count: sql`crash_count + 1`, crashed_node_id: p.nodeId })
    .where(
      'id',
      'in',
      db
        .selectFrom('inbox as held')
        .select('id')
        .where('node_id', '=', p.nodeId)
        .where((eb) =>
          eb.or([
            eb('started_node_id', '=', p.nodeId),
            sql<boolean>`(crash_count = 0 and id = (select min(id) from inbox where lane = held.lane))`,
          ]),
        )
        // A locked row belongs to a node that is paused, and must not block the heartbeat.
        .forUpdate()
        .skipLocked(),
    )
    .returning(['id', 'crash_count']),
);

const decrementCrashCounts = defineQuery((db, p: { nodeId: string }) =>
  db
    .updateTable('inbox')
    .set({ crash_count: sql`crash_count - 1`, crashed_node_id: null, blamed: 0 })
    .where('crashed_node_id', '=', p.nodeId)
    .where('dead_at', 'is', null),
);

const updateBlamed = defineQuery((db, p: { id: number }) =>
  db.updateTable('inbox').set({ blamed: 1 }).where('id', '=', p.id),
);

const updateToDeadLetter = defineQuery((db, p: { id: number; lane: string; now: number }) =>
  db
    .updateTable('inbox')
    .set({ dead_at: p.now, lane: p.lane, node_id: UNASSIGNED_NODE_ID, preview: null })
    .where('id', '=', p.id),
);

const selectDeadLetters = defineQuery((db, p: Page) =>
  db
    .selectFrom('inbox')
    .select(LISTED_COLUMNS)
    .where('dead_at', 'is not', null)
    .orderBy('id')
    .limit(p.limit)
    .offset(p.offset),
);

const deleteDeadLetter = defineQuery((db, p: { id: number }) =>
  db.deleteFrom('inbox').where('id', '=', p.id).where('dead_at', 'is not', null).returningAll(),
);

/** The crash counts of inbox rows, and the rows that were dead-lettered because of them. */
export class DeadLetterRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Call before running a row whose `crash_count` is positive, with the claim locked. */
  async recordStart(claim: Claim): Promise<void> {
    await updateStartedNode(this.#connection, claim);
  }

  /**
   * Increments `crash_count` in the rows that `nodeId` may have been running, and returns them. A row without earlier
   * crashes has no record of its start, so it counts if it is the first of its partition.
   */
  countCrash(nodeId: string): Promise<CrashSuspect[]> {
    return incrementCrashCounts(this.#connection, { nodeId });
  }

  /** Reverts `countCrash` and `blame` for a node that lost its lease but is still running. */
  async revertCrash(nodeId: string): Promise<void> {
    await decrementCrashCounts(this.#connection, { nodeId });
  }

  /** The node that claims the row next dead-letters it instead of running it. */
  async blame(id: number): Promise<void> {
    await updateBlamed(this.#connection, { id });
  }

  /** Moves the row to a partition of its own, which no node claims, so that its conversation continues. */
  async add(id: number, now: number): Promise<void> {
    await updateToDeadLetter(this.#connection, { id, lane: `dead ${id}`, now });
  }

  /** Oldest first. */
  list(page: Page): Promise<DeadLetter[]> {
    return selectDeadLetters(this.#connection, page);
  }

  /** Returns the deleted row, or undefined if `id` is not a dead letter. */
  async delete(id: number): Promise<InboxRow | undefined> {
    return (await deleteDeadLetter(this.#connection, { id }))[0];
  }
}
