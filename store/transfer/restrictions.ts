import type Database from 'better-sqlite3';

export type ChangeCounts = Record<string, number>;

export interface Erasure {
  userId: string;
  /** Null if the user was erased from every workspace. */
  tenant: string | null;
}

const IN_SHARED_TENANT = 'tenant in (select tenant from shared)';
/** Settings that limit a workspace's users, and the location of its memories. */
const CARRIED_SETTING_PATTERN = /^(security|budget|limits|memory)\.|^allowed_models$/;

const rankRole = (role: string): string =>
  `case ${role} when 'owner' then 4 when 'admin' then 3 when 'member' then 2 when 'guest' then 1 else 0 end`;

const matchRows = (table: string, key: string): string =>
  ['tenant', ...key.split(' ')].map((column) => `r.${column} = ${table}.${column}`).join(' and ');

const existsInReplaced = (table: string, key: string): string =>
  `exists (select 1 from replaced.${table} r where ${matchRows(table, key)})`;

const deleteMissing = (table: string, key: string, condition: string): string =>
  `delete from main.${table} where ${IN_SHARED_TENANT} and ${condition} and not ${existsInReplaced(table, key)}`;

/** Sets `columns` to the replaced store's values in rows where they differ and `condition` holds. */
function copyColumns(table: string, key: string, columns: string, condition: string): string {
  const qualifyColumns = (alias: string): string => columns.replace(/\w+/g, `${alias}.$&`);
  return `update main.${table} set (${columns}) = (${qualifyColumns('r')}) from replaced.${table} r
    where ${matchRows(table, key)} and r.${IN_SHARED_TENANT} and (${qualifyColumns('r')}) is not (${qualifyColumns(table)}) and (${condition})`;
}

const wasIssued = (table: string): string => `id <= (select seq from replaced.sqlite_sequence where name = '${table}')`;

/**
 * Each label counts the rows that its statement changes; an empty label is not reported. A missing row was deleted only
 * if it predates `:horizon`. Undated state is taken only from a store that continues the backup (`:continues`).
 */
const RULES: ReadonlyArray<[label: string, statement: string]> = [
  ['', "insert or ignore into main.meta select * from replaced.meta where key = 'key_fingerprint'"],
  ['revoked keys', deleteMissing('api_keys', 'key_id', 'created_at <= :horizon')],
  ['revoked invites', deleteMissing('invites', 'invite_id', 'created_at <= :horizon')],
  ['used invites', copyColumns('invites', 'invite_id', 'uses_left', 'r.uses_left < invites.uses_left')],
  ['ended sign-ins', deleteMissing('sign_ins', 'token_hash', 'true')],
  ['', deleteMissing('confirmations', 'id', 'true')],
  [
    'removals',
    `insert or ignore into main.removals select * from replaced.removals
      where ${IN_SHARED_TENANT} and (:continues or removed_at > :takenAt)`,
  ],
  [
    '',
    'delete from main.memberships where (tenant, user_id) in (select tenant, user_id from main.removals) and role is not null',
  ],
  [
    'demotions',
    copyColumns(
      'memberships',
      'user_id',
      'role, assigned_at, source, team, team_account',
      `${rankRole('r.role')} < ${rankRole('memberships.role')} and (:continues or r.assigned_at > :takenAt)`,
    ),
  ],
  [
    '',
    `insert or replace into main.demotions select * from replaced.demotions
      where ${IN_SHARED_TENANT} and (:continues or demoted_at > :takenAt)`,
  ],
  [
    'changed bindings',
    `insert or replace into main.bindings select * from (select * from replaced.bindings except select * from main.bindings) r
      where :continues and not exists (select 1 from main.bindings b
        where b.place = r.place and b.account = r.account and b.tenant not in (select tenant from shared))`,
  ],
  ['', deleteMissing('bindings', 'place account', ':continues')],
  ['', copyColumns('admissions', 'user_id epoch', 'role', ":continues and r.role = 'guest'")],
  ['removed secrets', deleteMissing('secrets', 'key', 'updated_at <= :horizon')],
  ['replaced secrets', copyColumns('secrets', 'key', 'sealed, updated_at', 'r.updated_at >= secrets.updated_at')],
  ['removed documents', deleteMissing('documents', 'name', 'added_at <= :horizon')],
  ...['passages', 'passage_terms'].map((table): [string, string] => [
    '',
    `delete from main.${table} where (tenant, name) not in (select tenant, name from main.documents)`,
  ]),
  // The postings of a document that was made private are in a public segment until it is reindexed.
  [
    '',
    `update main.documents set indexed = 0 where :continues and public = 1
      and (tenant, name) in (select tenant, name from replaced.documents where public = 0 and ${IN_SHARED_TENANT})`,
  ],
  ['documents made private', copyColumns('documents', 'name', 'public', ':continues and r.public = 0')],
  [
    '',
    'update main.index_ranges set removed = 1 where (tenant, version) not in (select tenant, version from main.documents)',
  ],
  ['forgotten memories', deleteMissing('memories', 'user_id key', 'updated_at <= :horizon')],
  // The writer may have been erased without being a user, which `SELECT_ERASURES_SQL` cannot detect.
  ['', deleteMissing('group_messages', 'account chat_id thread_id message_id', 'true')],
  ['', 'insert or replace into main.erasures select * from replaced.erasures'],
  ['ended reminders', deleteMissing('reminders', 'user_id reminder_id', ':continues')],
  ['', copyColumns('reminders', 'user_id reminder_id', 'due_at', 'r.due_at > reminders.due_at')],
  ['finished messages', deleteMissing('inbox', 'id', wasIssued('inbox'))],
  ['', copyColumns('inbox', 'id', 'journal, parked_until, preview, lane, crash_count, blamed, dead_at', ':continues')],
  ['', `delete from main.approvals where ${IN_SHARED_TENANT} and :continues`],
  [
    '',
    `insert or ignore into main.approvals select * from replaced.approvals where :continues and ${IN_SHARED_TENANT}`,
  ],
  ['finished replies', deleteMissing('outbox', 'id', wasIssued('outbox'))],
  ['', copyColumns('outbox', 'id', 'state, payload, parts_sent', ':continues')],
  [
    '',
    `insert or replace into main.api_replies select * from replaced.api_replies where :continues and ${IN_SHARED_TENANT}
      and (reply ->> 'inboxId' is null or reply ->> 'inboxId' in (select id from main.inbox))`,
  ],
  ['', deleteMissing('reservations', 'call_id', ':continues')],
  [
    '',
    `insert or ignore into main.reservations select * from replaced.reservations where :continues and ${IN_SHARED_TENANT}`,
  ],
  [
    'model calls',
    `insert or ignore into main.usage select * from replaced.usage
      where ${IN_SHARED_TENANT} and call_id not in (select call_id from main.usage)`,
  ],
  // A workspace's own memory database is not rolled back. These users' memories postdate any erasure, which must not
  // delete them.
  [
    '',
    `delete from main.memory_holders where :continues and ${IN_SHARED_TENANT} and ${existsInReplaced('memory_holders', 'user_id')}`,
  ],
];

/** Run after the erasures, which would otherwise delete or re-key these rows a second time. */
const FINAL_STATEMENTS = [
  `insert or replace into main.spend select * from replaced.spend r where ${IN_SHARED_TENANT} and (:continues or tokens > coalesce(
    (select tokens from main.spend where ${matchRows('spend', 'period user_id')}), 0))`,
  `insert or replace into main.activity select * from replaced.activity where :continues and ${IN_SHARED_TENANT}`,
  `insert or ignore into main.memory_holders select * from replaced.memory_holders where :continues and ${IN_SHARED_TENANT}`,
];

/** The replaced store continues the backup if it has its last audit row, and was not restored to an earlier time since. */
const COMPARE_HISTORY_SQL = `select
  (select max(a.at) from main.audit a join replaced.audit r using (id, request_id)) as commonAt,
  max(coalesce((select max(at) from replaced.audit), 0), coalesce((select max(received_at) from replaced.receipts), 0)) as latestAt,
  not exists (select 1 from (select * from main.audit order by id desc limit 1) a
    where a.at >= coalesce((select min(at) from replaced.audit), 0)
      and not exists (select 1 from replaced.audit r where r.id = a.id and r.request_id = a.request_id))
    and not exists (select 1 from replaced.audit where action = 'store.restore' and detail < 'from a backup of ' || ?
      and request_id not in (select request_id from main.audit where action = 'store.restore')) as continues`;

/** Erasure anonymises audit rows. Where retention has pruned those, a user or membership that has vanished shows it. */
const SELECT_ERASURES_SQL = `select user_id as userId, null as tenant from main.users u where created_at <= :horizon
    and not exists (select 1 from replaced.users r where r.user_id = u.user_id and r.created_at <= u.created_at)
  union select a.actor, a.tenant from main.audit a join replaced.audit r using (id, request_id) where r.actor <> a.actor
  union select a.target, a.tenant from main.audit a join replaced.audit r using (id, request_id) where r.target <> a.target
  union select user_id, tenant from main.memberships where created_at <= :horizon
    and tenant in (select tenant from replaced.workspaces where deleted_at is null)
    and not ${existsInReplaced('memberships', 'user_id')}
    and (tenant, user_id) not in (select tenant, user_id from replaced.removals)
  order by 2`;

/** Compares a restored backup with a snapshot of the store that it replaces. Both must have the current schema. */
export class RestrictionMerge {
  readonly #database: Database.Database;
  readonly #parameters: { takenAt: number; horizon: number; continues: number };

  /** The workspaces with the ids `revertedIds` keep the backup's state. */
  constructor(database: Database.Database, snapshotPath: string, takenAt: number, revertedIds: readonly string[]) {
    this.#database = database;
    database.pragma('secure_delete = on');
    database.prepare('attach ? as replaced').run(snapshotPath);
    database
      .prepare(`create temp table shared as select tenant from main.workspaces where tenant in (select tenant from replaced.workspaces)
        and workspace_id not in (select value from json_each(?)) union select ''`)
      .run(JSON.stringify(revertedIds));
    const history = database
      .prepare<[string], { commonAt: number | null; latestAt: number; continues: number }>(COMPARE_HISTORY_SQL)
      .get(new Date(takenAt).toISOString());
    const horizon = (history?.continues ? history.latestAt : history?.commonAt) ?? 0;
    this.#parameters = { takenAt, horizon, continues: history?.continues ?? 0 };
  }

  /** Whether the two stores have a workspace in common. */
  get isRelated(): boolean {
    return (
      this.#selectColumn('select tenant from main.workspaces intersect select tenant from replaced.workspaces').length >
      0
    );
  }

  /** Whether the replaced store has the backup's whole history, and so is not an older or diverged copy. */
  get continuesBackup(): boolean {
    return this.#parameters.continues === 1;
  }

  listDeletedWorkspaces(): string[] {
    return this.#selectColumn(`select workspace_id from main.workspaces where deleted_at is null and ${IN_SHARED_TENANT}
      and tenant in (select tenant from replaced.workspaces where deleted_at is not null)`);
  }

  /** Call before `applyRules`. Erasures from every workspace come first. */
  listErasures(): Erasure[] {
    return this.#database.prepare<object, Erasure>(SELECT_ERASURES_SQL).all(this.#parameters);
  }

  /** Returns the non-zero counts. */
  applyRules(): ChangeCounts {
    const counts = RULES.map(([label, statement]) => [label, this.#run(statement)] as const);
    counts.push(['workspaces with changed limits or tool policy', this.#carryOverSettings()]);
    return Object.fromEntries(counts.filter(([label, count]) => label && count > 0));
  }

  applyTotals(): void {
    for (const statement of FINAL_STATEMENTS) this.#run(statement);
  }

  #carryOverSettings(): number {
    const rows = this.#database
      .prepare<[], { tenant: string; restored: string; replaced: string }>(
        `select tenant, w.settings as restored, r.settings as replaced from main.workspaces w
          join replaced.workspaces r using (tenant) where ${IN_SHARED_TENANT} and r.deleted_at is null and r.settings <> w.settings`,
      )
      .all();
    const selectEntries = (json: string, layer: string, kept: boolean): Array<[string, unknown]> =>
      Object.entries(JSON.parse(json)[layer] ?? {}).filter(([key]) => CARRIED_SETTING_PATTERN.test(key) === kept);
    const merge = (restored: string, replaced: string): string =>
      JSON.stringify(
        Object.fromEntries(
          ['operator', 'tenant'].map((layer) => [
            layer,
            Object.fromEntries([...selectEntries(restored, layer, false), ...selectEntries(replaced, layer, true)]),
          ]),
        ),
      );
    const changed = rows.filter(
      ({ restored, replaced }) => this.continuesBackup && merge(restored, replaced) !== merge(restored, restored),
    );
    const update = this.#database.prepare('update main.workspaces set settings = ? where tenant = ?');
    for (const { tenant, restored, replaced } of changed) update.run(merge(restored, replaced), tenant);
    return changed.length;
  }

  #run(statement: string): number {
    return this.#database.prepare(statement).run(this.#parameters).changes;
  }

  #selectColumn(statement: string): string[] {
    return this.#database.prepare<[], string>(statement).pluck().all();
  }
}
