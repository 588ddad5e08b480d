import { confineToTenant, type Migration } from './migration.ts';

export const purgeJobs: Migration = (dialect) => {
  const sqlite = dialect === 'sqlite';
  const text = sqlite ? 'text' : 'text collate "C"';
  return [
    `create table purge_jobs (
      tenant ${text} not null, job_id ${text} not null, user_id ${text}, pseudonym ${text} not null,
      last_history_seq bigint not null, last_usage_at bigint not null, last_audit_id bigint not null,
      last_memory_at bigint not null, notice_account ${text}, notice_payload ${text}, primary key (tenant, job_id))`,
    `create table audience_moves (
      tenant ${text} not null, position integer not null, from_audience ${text} not null, to_audience ${text} not null,
      primary key (tenant, position))`,
    ...(sqlite ? [] : ['purge_jobs', 'audience_moves'].flatMap(confineToTenant)),
    'create index memories_audience on memories (tenant, audience, user_id, key)',
    'drop index history_speaker',
    'create index history_speaker on history (tenant, speaker_id, seq) where speaker_id is not null',
    // These find the workspaces that know a user.
    'create index activity_user on activity (user_id)',
    'create index removals_user on removals (user_id)',
    'create index spend_user_tenants on spend (user_id, tenant)',
    'drop index spend_user',
    'create index workspaces_creator on workspaces (created_by) where created_by is not null',
  ];
};
