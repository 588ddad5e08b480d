import { confineToTenant, type Migration } from './migration.ts';

interface CountedTable {
  table: string;
  /** The SQL expression for the size of the row `row`. It includes 200 bytes for the row's keys and overhead. */
  buildSize(row: string): string;
  /** The SQL expressions for the `user_id` of each counter that includes the row `row`. */
  listOwners(row: string): string[];
}

const COUNTED_TABLES: CountedTable[] = [
  {
    table: 'memories',
    buildSize: (row) =>
      `200 + octet_length(${row}.key) + octet_length(${row}.value) + coalesce(octet_length(${row}.signature), 0)`,
    listOwners: (row) => ["''", `${row}.user_id`],
  },
  { table: 'documents', buildSize: (row) => `200 + ${row}.stored_bytes`, listOwners: () => ["''"] },
];

const ROW_VERSIONS = { insert: ['new'], update: ['old', 'new'], delete: ['old'] };

/** Selects the change that `row` makes to each counter. `row` is a table, or SQLite's `old` or `new` row. */
function selectChanges({ buildSize, listOwners }: CountedTable, row: string): string {
  const bytes = `${row.startsWith('old') ? '-' : ''}(${buildSize(row)})`;
  const from = ROW_VERSIONS.update.includes(row) ? '' : `from ${row}`;
  return listOwners(row)
    .map((owner) => `select ${row}.tenant as tenant, ${owner} as user_id, ${bytes} as bytes ${from}`)
    .join(' union all ');
}

/** The order is the order of the row locks, which must be the same for all writers. */
const buildCounterUpdate = (changes: string): string =>
  `insert into storage_usage (tenant, user_id, bytes)
    select tenant, user_id, sum(bytes) from (${changes}) changes group by tenant, user_id having sum(bytes) <> 0
    order by tenant, user_id
    on conflict (tenant, user_id) do update set bytes = storage_usage.bytes + excluded.bytes`;

/** An empty counter is deleted, so that no id of an erased user or a deleted workspace remains. */
const buildCounterCleanup = (changes: string): string =>
  `delete from storage_usage where bytes = 0 and (tenant, user_id) in (select tenant, user_id from (${changes}) changes)`;

/** Postgres triggers fire once per statement: each update of a row in one transaction is slower than the last. */
function buildTriggers(counted: CountedTable, sqlite: boolean): string[] {
  return Object.entries(ROW_VERSIONS).flatMap(([event, rows]) => {
    const name = `count_${counted.table}_${event}`;
    const changes = rows.map((row) => selectChanges(counted, sqlite ? row : `${row}_rows`)).join(' union all ');
    const body = `${buildCounterUpdate(changes)}; ${buildCounterCleanup(changes)};`;
    const trigger = `create trigger ${name} after ${event} on ${counted.table}`;
    if (sqlite) return [`${trigger} begin ${body} end`];
    return [
      `create function ${name}() returns trigger language plpgsql as $$ begin ${body} return null; end $$`,
      `${trigger} referencing ${rows.map((row) => `${row} table as ${row}_rows`).join(' ')}
        for each statement execute function ${name}()`,
    ];
  });
}

/** Triggers maintain the counters, so that they stay exact under every statement that changes a counted table. */
export const storageUsage: Migration = (dialect) => {
  const sqlite = dialect === 'sqlite';
  const text = sqlite ? 'text' : 'text collate "C"';
  return [
    `create table storage_usage (
      tenant ${text} not null, user_id ${text} not null, bytes bigint not null,
      primary key (tenant, user_id)) ${sqlite ? 'without rowid' : ''}`,
    ...(sqlite ? [] : confineToTenant('storage_usage')),
    ...COUNTED_TABLES.flatMap((counted) => [
      buildCounterUpdate(selectChanges(counted, counted.table)),
      ...buildTriggers(counted, sqlite),
    ]),
  ];
};
