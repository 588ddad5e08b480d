import type { Engine } from '../engine.ts';

/** Returns a migration's statements. Never edit a released migration: add the next one. */
export type Migration = (dialect: Engine['dialect']) => string[];

/**
 * Enables row-level security on `table`. The setting `foyer.scope` selects the visible rows: `t:<tenant>` shows one
 * workspace's, `*` shows all, and no value shows none.
 */
export function confineToTenant(table: string): string[] {
  const scope = "current_setting('foyer.scope', true)";
  return [
    `alter table ${table} enable row level security, force row level security`,
    `create policy own_rows on ${table} using (${scope} = '*' or ${scope} = 't:' || tenant)`,
  ];
}
