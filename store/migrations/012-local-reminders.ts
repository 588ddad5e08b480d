import type { Migration } from './migration.ts';

/** Existing one-off reminders keep their instant, since their rows do not say how they were set. */
export const localReminders: Migration = () => [
  'alter table reminders add column is_local_time integer not null default 0',
  'update reminders set is_local_time = 1 where cron is not null',
];
