import { type RawBuilder, sql } from 'kysely';
import { runDynamicQuery, runRawQuery, type TenantScope } from '../query.ts';
import type { Tables } from '../tables.ts';
import { withAuditUnlocked } from './audit-log.ts';
import { TABLE_RULES } from './data-lifecycle.ts';
import { lockSummaries } from './history.ts';

export type PurgeJob = Tables['purge_jobs'];

/** The rows of `table` that match `condition`, in the order of the indexed columns `key`. */
interface RowRange {
  table: string;
  key: readonly [string, ...string[]];
  condition: RawBuilder<unknown>;
  /** The highest value of the first column of `key`. */
  maximum?: number;
}

/** Deleting an erased user's session takes several statements, so it counts as this many rows. */
const SESSION_ROW_COST = 10;
/** A memory's row can be tens of kilobytes, so it counts as this many rows. */
const MEMORY_ROW_COST = 5;
/** An erasure that leaves rows of these tables to its job has made them unreadable. */
const DEFERRED_ERASURE_TABLES = new Set(['history', 'sessions', 'memories']);

/** The `owner_id` of the sessions that `jobId` deletes. No message is routed to them. */
const getDetachedOwnerId = (jobId: string): string => `purge:${jobId}`;

/**
 * Erases a user from one workspace, or deletes the workspace's data. `beginErasure` or `beginDeletion` makes the data
 * unreadable, and returns a job. `runStep` removes the job's rows, a bounded number at a time.
 */
export class PurgeRepository {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  /**
   * Deletes the rows that entitle a transaction to write for `userId`. On Postgres each deletion waits for the
   * transaction that uses the row, which may have added another, so it repeats until none remains.
   */
  async deleteActiveRows(userId: string): Promise<void> {
    for (let deletedCount = 1; deletedCount > 0; ) {
      deletedCount = 0;
      for (const table of ['reminders', 'inbox', 'sign_ins'])
        deletedCount += (await this.#deleteRows(table, sql`user_id = ${userId}`, sql`returning 1`)).length;
    }
  }

  /** The job covers only the rows that exist now, so the user can start again before it ends. */
  async beginErasure(jobId: string, userId: string, pseudonym: string): Promise<PurgeJob> {
    const scope = this.#scope;
    const { tenant } = scope;
    await lockSummaries(scope);
    // A group's summary may contain the user's messages.
    await runDynamicQuery(scope, (db) =>
      db
        .updateTable('sessions')
        .set({ summary: null })
        .where('tenant', '=', tenant)
        .where(
          'session_id',
          'in',
          db.selectFrom('history').select('session_id').where('tenant', '=', tenant).where('speaker_id', '=', userId),
        ),
    );
    await runDynamicQuery(scope, (db) =>
      db
        .updateTable('sessions')
        .set({ owner_id: getDetachedOwnerId(jobId), summary: null, last_message_at: null })
        .where((eb) => eb.and({ tenant, owner_id: userId })),
    );
    for (const [table, rule] of Object.entries(TABLE_RULES)) {
      if (rule.retainedOnErasure || DEFERRED_ERASURE_TABLES.has(table)) continue;
      for (const buildCondition of rule.userConditions) await this.#deleteRows(table, buildCondition(userId, tenant));
    }
    return {
      ...this.#createJob(jobId),
      user_id: userId,
      pseudonym,
      last_history_seq: await this.#findMaximum('history', 'seq', sql`speaker_id = ${userId}`),
      last_usage_at: await this.#findMaximum('usage', 'at', sql`user_id = ${userId}`),
      last_audit_id: await this.#findMaximum('audit', 'id', sql`true`),
      last_memory_at: await this.#findMaximum('memories', 'updated_at', sql`user_id = ${userId}`),
    };
  }

  /** The caller marks the workspace as deleted, which hides the rows that remain. */
  async beginDeletion(jobId: string): Promise<PurgeJob> {
    // First, so that no turn can commit after its tables were emptied.
    await this.#deleteRows('inbox', sql`true`);
    for (const [table, rule] of Object.entries(TABLE_RULES)) {
      if (!rule.retainedOnDeletion && !rule.batchKey) await this.#deleteRows(table, sql`true`);
    }
    return this.#createJob(jobId);
  }

  /**
   * Deletes or anonymizes up to `maxRowCount` rows, and returns their count. The job is complete if that is lower.
   * `erasedActor` replaces the user's id in audit rows.
   */
  runStep(job: PurgeJob, maxRowCount: number, erasedActor: string): Promise<number> {
    return job.user_id === null
      ? this.#runDeletionStep(maxRowCount)
      : this.#runErasureStep(job, job.user_id, maxRowCount, erasedActor);
  }

  async saveJob(job: PurgeJob): Promise<void> {
    await runDynamicQuery(this.#scope, (db) =>
      db.insertInto('purge_jobs').values({ ...job, tenant: this.#scope.tenant }),
    );
  }

  /** Returns undefined if the job is complete. Other nodes wait for the job until the transaction ends. */
  async findAndLockJob(jobId: string): Promise<PurgeJob | undefined> {
    const [job] = await runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('purge_jobs')
        .selectAll()
        .where((eb) => eb.and({ tenant: this.#scope.tenant, job_id: jobId }))
        .forUpdate(),
    );
    return job;
  }

  /** Stores the outbox payload to send through `account` when the job ends. Returns false if it has ended. */
  async setNotice(jobId: string, account: string, payload: string): Promise<boolean> {
    const updated = await runDynamicQuery(this.#scope, (db) =>
      db
        .updateTable('purge_jobs')
        .set({ notice_account: account, notice_payload: payload })
        .where((eb) => eb.and({ tenant: this.#scope.tenant, job_id: jobId }))
        .returning('job_id'),
    );
    return updated.length > 0;
  }

  async deleteJob(jobId: string): Promise<void> {
    await this.#deleteRows('purge_jobs', sql`job_id = ${jobId}`);
  }

  #createJob(jobId: string): PurgeJob {
    return {
      tenant: this.#scope.tenant,
      job_id: jobId,
      user_id: null,
      pseudonym: '',
      last_history_seq: 0,
      last_usage_at: 0,
      last_audit_id: 0,
      last_memory_at: 0,
      notice_account: null,
      notice_payload: null,
    };
  }

  async #runDeletionStep(maxRowCount: number): Promise<number> {
    let rowCount = 0;
    for (const [table, { batchKey }] of Object.entries(TABLE_RULES)) {
      if (batchKey)
        rowCount += await this.#changeBatch({ table, key: batchKey, condition: sql`true` }, maxRowCount - rowCount);
    }
    return rowCount;
  }

  async #runErasureStep(job: PurgeJob, userId: string, maxRowCount: number, erasedActor: string): Promise<number> {
    const groupTurns = { condition: sql`speaker_id = ${userId}`, maximum: job.last_history_seq };
    let rowCount = await this.#changeBatch({ table: 'history', key: ['seq'], ...groupTurns }, maxRowCount);
    const memories = sql`user_id = ${userId} and updated_at <= ${job.last_memory_at}`;
    rowCount += await this.#changeBatch(
      { table: 'memories', key: ['audience', 'key'], condition: memories },
      maxRowCount - rowCount,
    );
    rowCount += await this.#deleteDetachedSessions(job.job_id, maxRowCount - rowCount);
    rowCount += await this.#changeBatch(
      { table: 'usage', key: ['at', 'call_id'], condition: sql`user_id = ${userId}`, maximum: job.last_usage_at },
      maxRowCount - rowCount,
      // A session id could identify the user.
      sql`user_id = ${job.pseudonym}, session_id = ''`,
    );
    if (rowCount >= maxRowCount) return maxRowCount;
    await withAuditUnlocked(this.#scope, 'erasure', async () => {
      for (const column of [sql.ref('actor'), sql.ref('target')]) {
        rowCount += await this.#changeBatch(
          { table: 'audit', key: ['id'], condition: sql`${column} = ${userId}`, maximum: job.last_audit_id },
          maxRowCount - rowCount,
          sql`${column} = ${erasedActor}`,
        );
      }
    });
    return rowCount;
  }

  async #deleteDetachedSessions(jobId: string, maxRowCount: number): Promise<number> {
    const sessions = await runDynamicQuery(this.#scope, (db) =>
      db
        .selectFrom('sessions')
        .select('session_id')
        .where((eb) => eb.and({ tenant: this.#scope.tenant, owner_id: getDetachedOwnerId(jobId) }))
        .limit(Math.ceil(maxRowCount / SESSION_ROW_COST)),
    );
    let rowCount = 0;
    for (const { session_id } of sessions) {
      const condition = sql`session_id = ${session_id}`;
      rowCount += await this.#changeBatch({ table: 'history', key: ['seq'], condition }, maxRowCount - rowCount);
      if (rowCount >= maxRowCount) break;
      await this.#deleteRows('sessions', condition);
      rowCount += SESSION_ROW_COST;
    }
    return Math.min(rowCount, maxRowCount);
  }

  /** Applies `assignments` to the first `maxRowCount` rows of a range, or deletes them. Returns their count. */
  async #changeBatch(
    { table, key, condition, maximum }: RowRange,
    maxRowCount: number,
    assignments?: RawBuilder<unknown>,
  ): Promise<number> {
    if (maxRowCount <= 0) return 0;
    const rowCost = table === 'memories' ? MEMORY_ROW_COST : 1;
    const columns = sql.join(key.map(sql.ref));
    const target = sql.table(table);
    const inRange = sql`tenant = ${this.#scope.tenant} and ${condition}`;
    // The change omits it: given two upper bounds, SQLite may search the index by the wider one.
    const upToMaximum = maximum === undefined ? sql`true` : sql`${sql.ref(key[0])} <= ${maximum}`;
    const keys = await runRawQuery<Record<string, unknown>>(
      this.#scope,
      sql`select ${columns} from ${target} where ${inRange} and ${upToMaximum} order by ${columns} limit ${Math.ceil(maxRowCount / rowCost)}`,
    );
    const lastKey = keys.at(-1);
    if (!lastKey) return 0;
    const change = assignments ? sql`update ${target} set ${assignments}` : sql`delete from ${target}`;
    await runRawQuery(
      this.#scope,
      sql`${change} where ${inRange} and (${columns}) <= (${sql.join(Object.values(lastKey))})`,
    );
    return Math.min(keys.length * rowCost, maxRowCount);
  }

  #deleteRows(table: string, condition: RawBuilder<unknown>, suffix = sql``): Promise<unknown[]> {
    return runRawQuery(
      this.#scope,
      sql`delete from ${sql.table(table)} where tenant = ${this.#scope.tenant} and ${condition} ${suffix}`,
    );
  }

  /** Returns -1 if no row matches. */
  async #findMaximum(table: string, column: string, condition: RawBuilder<unknown>): Promise<number> {
    const [row] = await runRawQuery<{ maximum: number | null }>(
      this.#scope,
      sql`select max(${sql.ref(column)}) as maximum from ${sql.table(table)} where tenant = ${this.#scope.tenant} and ${condition}`,
    );
    return row?.maximum ?? -1;
  }
}
