import type { Migration } from './migration.ts';

/** Existing threads stay followed. */
export const unfollowedThreads: Migration = () => ['alter table sessions add column unfollowed_at bigint'];
