import { type RawBuilder, sql } from 'kysely';
import { runRawQuery, type TenantScope } from '../query.ts';
import type { TenantTables } from '../tables.ts';

type UserCondition = (userId: string, tenant: string) => RawBuilder<unknown>;

interface TableRule {
  /**
   * The conditions under which a row belongs to a user. Each runs as its own statement, so that it can use its index.
   */
  userConditions: UserCondition[];
  /** Columns omitted from exports: secrets and internal state. */
  hiddenColumns?: string[];
  /** Columns that hold a deployment-wide counter. Left out of a user's export, since their gaps show other workspaces' traffic. */
  counterColumns?: string[];
  jsonColumns?: string[];
  /** Selects the rows of a workspace's export, where others are being written or deleted. */
  exportCondition?: RawBuilder<unknown>;
  /** The rows are derived from other tables, and are omitted from exports. */
  isDerived?: true;
  /** Erasure anonymises these rows instead of deleting them. */
  retainedOnErasure?: true;
  retainedOnDeletion?: true;
  /**
   * The primary key after `tenant`, for a table that can be large: a workspace's deletion removes its rows in steps, so
   * no query may return those of a deleted workspace. Without it, the first transaction deletes them.
   */
  batchKey?: [string, ...string[]];
}

const matchColumn =
  (name: string): UserCondition =>
  (userId) =>
    sql`${sql.ref(name)} = ${userId}`;

const matchOwnSessions: UserCondition = (userId, tenant) =>
  sql`session_id in (select session_id from sessions where tenant = ${tenant} and owner_id = ${userId})`;

/** How export, erasure and deletion treat each tenant table. A table precedes any table that its conditions read. */
export const TABLE_RULES: Readonly<Record<keyof TenantTables, TableRule>> = {
  memberships: { userConditions: [matchColumn('user_id')], batchKey: ['user_id'], jsonColumns: ['seen', 'profile'] },
  admissions: { userConditions: [matchColumn('user_id')], batchKey: ['user_id', 'epoch'], hiddenColumns: ['epoch'] },
  demotions: { userConditions: [matchColumn('user_id')], batchKey: ['user_id'] },
  removals: { userConditions: [matchColumn('user_id')], batchKey: ['user_id'] },
  activity: { userConditions: [matchColumn('user_id')], batchKey: ['user_id'], jsonColumns: ['refusal'] },
  history: {
    userConditions: [matchOwnSessions, matchColumn('speaker_id')],
    batchKey: ['session_id', 'seq'],
    jsonColumns: ['messages'],
    counterColumns: ['seq'],
  },
  sessions: {
    userConditions: [matchColumn('owner_id')],
    batchKey: ['session_id'],
    hiddenColumns: ['epoch'],
    counterColumns: ['history_after'],
  },
  group_messages: {
    userConditions: [matchColumn('user_id')],
    batchKey: ['account', 'chat_id', 'thread_id', 'message_id'],
    hiddenColumns: ['epoch', 'received_micros'],
  },
  // A payload can contain an interaction token or an invite code that is still valid.
  inbox: {
    userConditions: [matchColumn('user_id')],
    hiddenColumns: ['node_id', 'payload', 'preview', 'journal', 'started_node_id', 'crashed_node_id'],
    counterColumns: ['id'],
  },
  outbox: {
    userConditions: [matchColumn('user_id')],
    hiddenColumns: ['node_id', 'payload', 'approval_inbox_id'],
    counterColumns: ['id'],
  },
  // Messages in a deleted workspace's groups are ignored until the groups are bound again.
  bindings: { userConditions: [], hiddenColumns: ['epoch', 'changed_at'], retainedOnDeletion: true },
  invites: { userConditions: [matchColumn('issuer_id')], hiddenColumns: ['code_hash'] },
  confirmations: { userConditions: [matchColumn('user_id')], batchKey: ['id'], hiddenColumns: ['id'] },
  secrets: { userConditions: [], hiddenColumns: ['key', 'sealed'] },
  memories: {
    userConditions: [matchColumn('user_id')],
    hiddenColumns: ['signature'],
    batchKey: ['user_id', 'audience', 'key'],
  },
  memory_holders: { userConditions: [matchColumn('user_id')], batchKey: ['user_id'], isDerived: true },
  documents: { userConditions: [], hiddenColumns: ['version', 'indexed', 'stored_bytes'], batchKey: ['name'] },
  passages: {
    userConditions: [],
    hiddenColumns: ['version'],
    exportCondition: sql`exists (select 1 from documents d
      where d.tenant = passages.tenant and d.name = passages.name and d.version = passages.version)`,
    batchKey: ['name', 'version', 'position'],
  },
  passage_terms: { userConditions: [], batchKey: ['term', 'name', 'position'], isDerived: true },
  // Triggers delete each row together with the last document or memory that it counts.
  storage_usage: { userConditions: [], isDerived: true, retainedOnDeletion: true },
  index_jobs: { userConditions: [], isDerived: true },
  index_segments: { userConditions: [], isDerived: true },
  index_ranges: { userConditions: [], batchKey: ['segment_id', 'first_ordinal'], isDerived: true },
  index_blocks: { userConditions: [], batchKey: ['segment_id', 'block_id'], isDerived: true },
  reminders: {
    userConditions: [matchColumn('user_id')],
    batchKey: ['user_id', 'reminder_id'],
    hiddenColumns: ['origin', 'not_before'],
  },
  approvals: { userConditions: [matchColumn('user_id')], hiddenColumns: ['inbox_id'] },
  spend: {
    userConditions: [matchColumn('user_id')],
    batchKey: ['period', 'user_id'],
    isDerived: true,
    retainedOnErasure: true,
  },
  // A call in flight must still be charged to whoever pays for it.
  reservations: {
    userConditions: [matchColumn('user_id')],
    isDerived: true,
    retainedOnErasure: true,
    retainedOnDeletion: true,
  },
  usage: { userConditions: [matchColumn('user_id')], retainedOnErasure: true, retainedOnDeletion: true },
  api_keys: { userConditions: [matchColumn('user_id')], hiddenColumns: ['key_hash'] },
  api_replies: {
    userConditions: [matchColumn('user_id')],
    batchKey: ['user_id', 'key_hash'],
    hiddenColumns: ['key_hash', 'request_hash'],
    jsonColumns: ['reply'],
  },
  sign_ins: { userConditions: [matchColumn('user_id')], hiddenColumns: ['token_hash', 'stamp'] },
  audience_moves: { userConditions: [], isDerived: true },
  pending_imports: { userConditions: [matchColumn('user_id')], jsonColumns: ['profile'] },
  // A job must outlive the erasure or deletion that stores it.
  purge_jobs: {
    userConditions: [matchColumn('user_id')],
    isDerived: true,
    retainedOnErasure: true,
    retainedOnDeletion: true,
  },
  audit: {
    userConditions: [matchColumn('actor'), (userId) => sql`target = ${userId} and actor <> ${userId}`],
    // Ids are shared by all workspaces, so their gaps would show how busy the others are.
    hiddenColumns: ['id'],
    retainedOnErasure: true,
    retainedOnDeletion: true,
  },
};

/** Erases and deletes a workspace's data, or one user's part of it. */
export class TenantDataLifecycle {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  async hasUserData(userId: string): Promise<boolean> {
    const probes = Object.entries(TABLE_RULES).flatMap(([table, rule]) =>
      rule.userConditions.map(
        (buildCondition) =>
          sql`exists (select 1 ${this.#selectRows(table, buildCondition(userId, this.#scope.tenant))})`,
      ),
    );
    return (await runRawQuery(this.#scope, sql`select 1 where ${sql.join(probes, sql` or `)}`)).length > 0;
  }

  /** Deletes the user's rows in one transaction. For an external memory database; the main store uses `purge`. */
  async eraseUser(userId: string): Promise<void> {
    for (const [table, rule] of Object.entries(TABLE_RULES)) {
      if (rule.retainedOnErasure) continue;
      for (const buildCondition of rule.userConditions)
        await runRawQuery(
          this.#scope,
          sql`delete ${this.#selectRows(table, buildCondition(userId, this.#scope.tenant))}`,
        );
    }
  }

  /** Like `eraseUser`, for the whole workspace. */
  async deleteAll(): Promise<void> {
    for (const [table, rule] of Object.entries(TABLE_RULES)) {
      if (!rule.retainedOnDeletion) await runRawQuery(this.#scope, sql`delete ${this.#selectRows(table, sql`true`)}`);
    }
  }

  #selectRows(table: string, condition: RawBuilder<unknown>): RawBuilder<unknown> {
    return sql`from ${sql.table(table)} where tenant = ${this.#scope.tenant} and ${condition}`;
  }
}
