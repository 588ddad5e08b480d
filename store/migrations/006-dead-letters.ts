import type { Migration } from './migration.ts';

export const deadLetters: Migration = () => [
  'alter table inbox add column crash_count integer not null default 0',
  'alter table inbox add column started_node_id text',
  'alter table inbox add column crashed_node_id text',
  'alter table inbox add column blamed integer not null default 0',
  'alter table inbox add column dead_at bigint',
];
