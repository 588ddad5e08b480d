import { confineToTenant, type Migration } from './migration.ts';

/** Existing documents and memories are indexed in the background. `passage_terms` serves each document until then. */
export const searchIndex: Migration = (dialect) => {
  const sqlite = dialect === 'sqlite';
  const text = sqlite ? 'text' : 'text collate "C"';
  const clustered = sqlite ? 'without rowid' : '';
  const addPassageVersion = sqlite
    ? [
        'alter table passages rename to unversioned_passages',
        `create table passages (
          tenant text not null, name text not null, position integer not null, text text not null,
          version text not null, primary key (tenant, name, version, position))`,
        "insert into passages select *, '' from unversioned_passages",
        'drop table unversioned_passages',
      ]
    : [
        `alter table passages add column version ${text} not null default '',
          drop constraint passages_pkey, add primary key (tenant, name, version, position)`,
      ];
  return [
    'drop table memory_terms',
    `alter table memories add column signature ${text}`,
    'create index memories_unindexed on memories (tenant) where signature is null',

    `alter table documents add column version ${text} not null default ''`,
    'alter table documents add column indexed integer not null default 0',
    'alter table documents add column stored_bytes bigint not null default 0',
    'create index documents_unindexed on documents (tenant, indexed) where indexed = 0',
    'create index documents_source on documents (tenant, source_path) where source_path is not null',
    ...addPassageVersion,
    `create table index_jobs (
      tenant ${text} not null, job_id ${text} not null, name ${text}, version ${text}, expires_at bigint not null,
      primary key (tenant, job_id)) ${clustered}`,
    `create table index_segments (
      tenant ${text} not null, segment_id ${text} not null, job_id ${text}, public integer not null,
      shard_bits integer not null, passage_count integer not null, posting_count bigint not null,
      primary key (tenant, segment_id)) ${clustered}`,
    `create table index_ranges (
      tenant ${text} not null, segment_id ${text} not null, first_ordinal integer not null,
      passage_count integer not null, name ${text} not null, version ${text} not null, first_position integer not null,
      removed integer not null, primary key (tenant, segment_id, first_ordinal)) ${clustered}`,
    'create index index_ranges_version on index_ranges (tenant, version)',
    'create index index_ranges_removed on index_ranges (tenant, removed) where removed = 1',
    `create table index_blocks (
      tenant ${text} not null, segment_id ${text} not null, block_id integer not null, data ${text} not null,
      primary key (tenant, segment_id, block_id))`,
    ...(sqlite ? [] : ['index_jobs', 'index_segments', 'index_ranges', 'index_blocks'].flatMap(confineToTenant)),
  ];
};
