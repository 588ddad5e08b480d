import { expect, test } from 'vitest';
import { TABLE_RULES } from '../../store/scoped/data-lifecycle.ts';
import { createTempDeployment } from '../helpers/fixtures.ts';
import { inspectDatabase, listTables } from '../helpers/two-tenants.ts';
import { openTestStore } from './open.ts';

const GLOBAL_TABLES = {
  account_leases: 'which node holds an account, and an account can serve many workspaces',
  allowances: 'reply counts of a platform chat, under a hash, whichever workspace answers there',
  audit_unlock: 'empty outside the one write that anonymises audit rows',
  erasures: 'keyed hashes and times; an erasure can span workspaces',
  meta: "the master key's fingerprint",
  migrations: "the schema's version",
  nodes: 'the running processes',
  receipts: 'hashes of messages already stored, checked before the workspace is known',
  users: 'a person spans workspaces; erasing them deletes the row',
  workspaces: 'queried to find a tenant, before it is known',
};

const TENANT_POLICY =
  "((current_setting('foyer.scope'::text, true) = '*'::text) OR " +
  "(current_setting('foyer.scope'::text, true) = ('t:'::text || tenant)))";

async function openMigratedStore() {
  const deployment = createTempDeployment();
  await openTestStore(deployment);
  const db = inspectDatabase({ deployment });
  const selectColumn = (sql) => db.prepare(sql).pluck().all();
  function listViolations() {
    const tenantTables = selectColumn(
      deployment.postgres
        ? "select table_name from information_schema.columns where column_name = 'tenant'"
        : "select t.name from sqlite_schema t, pragma_table_info(t.name) c where c.name = 'tenant'",
    );
    // Permissive policies are combined with OR, so a second policy could expose the table.
    const protectedTables =
      deployment.postgres &&
      selectColumn(`select relname from pg_class join pg_policies on tablename = relname
        where relrowsecurity and relforcerowsecurity group by relname
        having bool_and(cmd = 'ALL' and with_check is null and qual = $$${TENANT_POLICY}$$)`);
    return listTables(db)
      .filter((table) => !GLOBAL_TABLES[table])
      .flatMap((table) => [
        !tenantTables.includes(table) && `${table} has no tenant column`,
        !TABLE_RULES[table] && `${table} has no entry in TABLE_RULES`,
        protectedTables && !protectedTables.includes(table) && `${table} has no forced policy`,
      ])
      .filter(Boolean);
  }
  return { deployment, db, listViolations };
}

test('every table is either global, or tenant-scoped and covered by export and erasure', async () => {
  const { db, listViolations } = await openMigratedStore();
  expect(listViolations()).toEqual([]);
  expect(listTables(db)).toEqual([...Object.keys(GLOBAL_TABLES), ...Object.keys(TABLE_RULES)].sort());
});

test('a table without a tenant column, rules or a forced policy is detected', async () => {
  const { deployment, db, listViolations } = await openMigratedStore();
  db.exec('create table notes (body text)');
  if (deployment.postgres)
    db.exec('alter table history no force row level security; create policy open on usage using (true)');
  const unprotectedTables = deployment.postgres ? ['history', 'notes', 'usage'] : [];
  expect(new Set(listViolations())).toEqual(
    new Set([
      'notes has no tenant column',
      'notes has no entry in TABLE_RULES',
      ...unprotectedTables.map((table) => `${table} has no forced policy`),
    ]),
  );
});
