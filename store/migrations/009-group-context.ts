import { confineToTenant, type Migration } from './migration.ts';

export const groupContext: Migration = (dialect) => {
  const sqlite = dialect === 'sqlite';
  const text = sqlite ? 'text' : 'text collate "C"';
  return [
    `create table group_messages (
      tenant ${text} not null, account ${text} not null, chat_id ${text} not null, thread_id ${text} not null,
      message_id ${text} not null, epoch ${text} not null, user_id ${text}, writer_name text not null,
      sent_at bigint not null, received_micros bigint not null, text text not null,
      primary key (tenant, account, chat_id, thread_id, message_id))`,
    ...(sqlite ? [] : confineToTenant('group_messages')),
    'create index group_messages_user on group_messages (user_id, tenant)',
    'create index group_messages_age on group_messages (tenant, sent_at)',
    `create table erasures (user_hash ${text} primary key, erased_at bigint not null)`,
    'alter table sessions add column reset_at bigint',
    'alter table bindings add column changed_at bigint not null default 0',
    // The time of an existing binding is unknown, so its group context starts now.
    `update bindings set changed_at = ${Date.now()}`,
    'create index workspaces_deleted on workspaces (workspace_id, deleted_at) where deleted_at is not null',
  ];
};
