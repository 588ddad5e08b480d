import { type RawBuilder, sql } from 'kysely';
import { decodeRetentionScan, encodeRetentionScan } from '../formats/codecs.ts';
import { type Connection, defineQuery, runDynamicQuery, runRawQuery } from '../query.ts';
import { withAuditUnlocked } from '../scoped/audit-log.ts';
import { lockSummaries } from '../scoped/history.ts';
import type { PurgeJob } from '../scoped/purge.ts';
import type { Tables } from '../tables.ts';
import { DeadLetterRepository } from './dead-letters.ts';
import { readMeta, setMeta } from './meta.ts';
import { QueueReportRepository } from './queue-report.ts';

/** The maximum number of rows that one call deletes or scans, so that message commits can run between calls. */
const BATCH_ROW_COUNT = 500;
/** Scanning a session costs one history lookup. Pruning one costs separate statements. */
const MAX_SESSIONS_SCANNED = 100;
const MAX_SESSIONS_PRUNED = 10;

/** The primary key of the last row that a scan has processed. */
export type ScanCursor = [string, string];
export const INITIAL_CURSOR: ScanCursor = ['', ''];

/**
 * One pass over a table that has no index on row age. It is stored, so that it resumes after a restart or on another
 * node.
 */
export interface RetentionScan {
  /** Rows older than this time are deleted. */
  before: number;
  /** Absent once the scan has finished. */
  cursor?: ScanCursor;
}

type Column = { [Table in keyof Tables]: keyof Tables[Table] }[keyof Tables];
interface ExpiryRule {
  table: keyof Tables;
  key: Column[];
  isOlderThan(before: number): RawBuilder<unknown>;
}

/** Ids increase with time, so the oldest rows are found without an index on the timestamp. */
const matchOldestIds = (table: keyof Tables): RawBuilder<unknown> =>
  sql`id in (select id from ${sql.table(table)} order by id limit ${sql.lit(BATCH_ROW_COUNT)})`;

/** Expired rows that are cheap to find, through an index or because their table is small. */
const INDEXED_EXPIRY_RULES = {
  receipts: {
    table: 'receipts',
    key: ['id'],
    isOlderThan: (at) => sql`${matchOldestIds('receipts')} and received_at < ${at}`,
  },
  audit: { table: 'audit', key: ['id'], isOlderThan: (at) => sql`${matchOldestIds('audit')} and at < ${at}` },
  invites: { table: 'invites', key: ['code_hash'], isOlderThan: (at) => sql`expires_at < ${at}` },
  confirmations: { table: 'confirmations', key: ['tenant', 'id'], isOlderThan: (at) => sql`expires_at < ${at}` },
  signIns: { table: 'sign_ins', key: ['token_hash'], isOlderThan: (at) => sql`expires_at < ${at}` },
  approvals: {
    table: 'approvals',
    key: ['approval_id'],
    isOlderThan: (at) => sql`inbox_id not in (select id from inbox) and (expires_at < ${at} or arguments <> '')`,
  },
  apiReplies: {
    table: 'api_replies',
    key: ['tenant', 'user_id', 'key_hash'],
    isOlderThan: (at) => sql`created_at < ${at}`,
  },
  groupMessages: {
    table: 'group_messages',
    key: ['tenant', 'account', 'chat_id', 'thread_id', 'message_id'],
    isOlderThan: (at) => sql`tenant in (select tenant from workspaces) and sent_at < ${at}`,
  },
  erasures: { table: 'erasures', key: ['user_hash'], isOlderThan: (at) => sql`erased_at < ${at}` },
  // `not_before` was set by the last attempt, so the days count from the failure.
  failedReplies: { table: 'outbox', key: ['id'], isOlderThan: (at) => sql`state = 'failed' and not_before < ${at}` },
  spend: {
    table: 'spend',
    key: ['tenant', 'period', 'user_id'],
    isOlderThan: (at) =>
      sql`tenant in (select tenant from workspaces) and period < ${new Date(at).toISOString().slice(0, 7)}`,
  },
} satisfies Record<string, ExpiryRule>;
export type ExpiringRowKind = Exclude<keyof typeof INDEXED_EXPIRY_RULES, 'audit'>;

/** Expired rows that only a table scan finds. */
const SCANNED_EXPIRY_RULES = {
  allowances: { table: 'allowances', key: ['chat_key', 'message_id'], isOlderThan: (at) => sql`granted_at < ${at}` },
  strangers: {
    table: 'activity',
    key: ['tenant', 'user_id'],
    isOlderThan: (at) => sql`last_seen_at < ${at} and not exists (
      select 1 from memberships m where m.tenant = activity.tenant and m.user_id = activity.user_id)`,
  },
} satisfies Record<string, ExpiryRule>;

type Session = { tenant: string; sessionId: string };

const selectSessionsAfter = defineQuery((db, p: Session) =>
  db
    .selectFrom('sessions')
    .select(['tenant', 'session_id as sessionId', 'history_after'])
    .select((eb) =>
      eb
        .selectFrom('history')
        .select('history.created_at')
        .whereRef('history.tenant', '=', 'sessions.tenant')
        .whereRef('history.session_id', '=', 'sessions.session_id')
        .orderBy('seq')
        .limit(1)
        .as('oldest'),
    )
    .where(sql<boolean>`(tenant, session_id) > (${p.tenant}, ${p.sessionId})`)
    .orderBy('tenant')
    .orderBy('session_id')
    .limit(MAX_SESSIONS_SCANNED),
);

const deleteOldTurns = defineQuery((db, p: Session & { before: number; limit: number }) => {
  const inSession = sql<boolean>`tenant = ${p.tenant} and session_id = ${p.sessionId}`;
  return db
    .deleteFrom('history')
    .where(inSession)
    .where('seq', 'in', db.selectFrom('history').select('seq').where(inSession).orderBy('seq').limit(p.limit))
    .where('created_at', '<', p.before)
    .returning('seq');
});

const clearSummary = defineQuery((db, p: Session) =>
  db
    .updateTable('sessions')
    .set({ summary: null })
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId),
);

/** An absent field matches every job. */
export interface PurgeJobFilter {
  tenant?: string;
  userId?: string;
}

/** Retention, purge jobs and queue repair, across workspaces. */
export class MaintenanceRepository {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  get deadLetters(): DeadLetterRepository {
    return new DeadLetterRepository(this.#connection);
  }

  get queue(): QueueReportRepository {
    return new QueueReportRepository(this.#connection);
  }

  listPurgeJobs({ tenant, userId }: PurgeJobFilter): Promise<PurgeJob[]> {
    return runDynamicQuery(this.#connection, (db) =>
      db
        .selectFrom('purge_jobs')
        .selectAll()
        .where((eb) => eb.and({ tenant, user_id: userId }))
        .orderBy('tenant')
        .orderBy('job_id'),
    );
  }

  async findWorkspaceIdWithPendingImport(): Promise<string | undefined> {
    const [row] = await runDynamicQuery(this.#connection, (db) =>
      db
        .selectFrom('workspaces')
        .select('workspace_id')
        .where('tenant', '=', db.selectFrom('pending_imports').select('tenant').limit(1)),
    );
    return row?.workspace_id;
  }

  async listTenantsWithAudienceMoves(): Promise<string[]> {
    const rows = await runDynamicQuery(this.#connection, (db) =>
      db.selectFrom('audience_moves').select('tenant').distinct(),
    );
    return rows.map(({ tenant }) => tenant);
  }

  async getScan(name: string): Promise<RetentionScan | undefined> {
    const json = await readMeta(this.#connection, `sweep ${name}`);
    return json ? decodeRetentionScan(json) : undefined;
  }

  async saveScan(name: string, scan: RetentionScan): Promise<void> {
    await setMeta(this.#connection, `sweep ${name}`, encodeRetentionScan(scan));
  }

  /** Deletes one batch of rows older than `before`. Returns whether more may remain. */
  async prune(kind: ExpiringRowKind, before: number): Promise<boolean> {
    return (await this.#deleteBatch(INDEXED_EXPIRY_RULES[kind], before)) === BATCH_ROW_COUNT;
  }

  /** Deletes one batch of audit rows older than `before`, and returns their count. */
  async pruneAudit(before: number): Promise<number> {
    let prunedCount = 0;
    await withAuditUnlocked(this.#connection, 'retention', async () => {
      prunedCount = await this.#deleteBatch(INDEXED_EXPIRY_RULES.audit, before);
    });
    return prunedCount;
  }

  /**
   * Deletes the expired rows in the batch after `cursor`. Returns the next cursor, or undefined at the end of the
   * table.
   */
  async scanBatch(
    kind: keyof typeof SCANNED_EXPIRY_RULES,
    before: number,
    cursor: ScanCursor,
  ): Promise<ScanCursor | undefined> {
    const { table, key, isOlderThan } = SCANNED_EXPIRY_RULES[kind];
    const columns = sql.join(key.map(sql.ref));
    const afterCursor = sql`from ${sql.table(table)} where (${columns}) > (${sql.join(cursor)})`;
    const [last] = await runRawQuery<Record<string, string>>(
      this.#connection,
      sql`select ${columns} ${afterCursor} order by ${columns} limit 1 offset ${sql.lit(BATCH_ROW_COUNT - 1)}`,
    );
    const end = last && (Object.values(last) as ScanCursor);
    const withinBatch = end ? sql`(${columns}) <= (${sql.join(end)})` : sql`true`;
    await runRawQuery(this.#connection, sql`delete ${afterCursor} and ${withinBatch} and ${isOlderThan(before)}`);
    return end;
  }

  /** Like `scanBatch`, by session. A session's summary is cleared as soon as a turn that it covers is deleted. */
  async scanHistoryBatch(before: number, cursor: ScanCursor): Promise<ScanCursor | undefined> {
    const connection = this.#connection;
    const sessions = await selectSessionsAfter(connection, { tenant: cursor[0], sessionId: cursor[1] });
    let lastFinished = cursor;
    let limit = BATCH_ROW_COUNT;
    for (const { oldest, history_after, ...session } of sessions) {
      if (oldest !== null && oldest < before) {
        await lockSummaries({ connection, tenant: session.tenant });
        const turns = await deleteOldTurns(connection, { ...session, before, limit });
        if (turns.some(({ seq }) => seq <= history_after)) await clearSummary(connection, session);
        limit -= Math.max(turns.length, BATCH_ROW_COUNT / MAX_SESSIONS_PRUNED);
        if (limit <= 0) return lastFinished;
      }
      lastFinished = [session.tenant, session.sessionId];
    }
    return sessions.length === MAX_SESSIONS_SCANNED ? lastFinished : undefined;
  }

  async #deleteBatch({ table, key, isOlderThan }: ExpiryRule, before: number): Promise<number> {
    const columns = sql.join(key.map(sql.ref));
    const expiredRows = sql`from ${sql.table(table)} where ${isOlderThan(before)}`;
    // The condition is applied twice, so that a row which a concurrent write has just renewed is kept.
    const inBatch = sql`(${columns}) in (select ${columns} ${expiredRows} limit ${sql.lit(BATCH_ROW_COUNT)})`;
    return (await runRawQuery(this.#connection, sql`delete ${expiredRows} and ${inBatch} returning 1`)).length;
  }
}
