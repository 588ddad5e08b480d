import type { Migration } from './migration.ts';

/** Deferred reminders, withdrawable approval requests, and removals of users who were never members. */
export const inducedWork: Migration = () => [
  'alter table reminders add column not_before bigint not null default 0',
  'update reminders set not_before = due_at',
  'drop index reminders_due',
  'create index reminders_ready on reminders (tenant, not_before)',
  'alter table outbox add column approval_inbox_id bigint',
  'create index outbox_approval on outbox (approval_inbox_id) where approval_inbox_id is not null',
  'create index approvals_user on approvals (tenant, user_id, expires_at)',
  'alter table removals add column was_member integer not null default 1',
];
