import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { resolveCaller } from '../../core/identity/resolver.ts';
import { executeAsOperator, executeOperation } from '../../core/operations/execute.ts';
import { OPERATIONS } from '../../core/operations/registry.ts';
import { openDatabaseInspector } from './database-inspector.ts';
import { startHarness } from './fixtures.ts';

export const OWNER = 'telegram:7001';
export const ADMIN = 'telegram:7002';
export const MEMBER = 'telegram:7003';
export const GUEST = 'telegram:7004';
export const OTHER_TENANT_OWNER = 'telegram:7005';
export const UNREGISTERED_USER = 'telegram:7006';
export const GROUP = 'telegram:-100700';

const findOperation = (name) => OPERATIONS.find((operation) => operation.name === name);

/** An operation by the operator, without the cost of a command's own connection. */
export const runAsOperator = (foyer, name, input) =>
  executeAsOperator(
    foyer.server.services,
    { kind: 'operator', channel: 'cli', requestId: 'r' },
    findOperation(name),
    input,
  );

/** An operation by a user who is in the workspace `from`. Resolves to its outcome. */
export function runAsUser(foyer, userId, workspaceId, name, input, extra = {}) {
  const { services } = foyer.server;
  return services.store.write(async (tx) => {
    const { tenant } = await tx.workspaces.findById(workspaceId);
    const stamp = { tenant, userId, account: 'bot', channel: 'telegram', requestId: 'r', sessionId: 's' };
    const caller = await resolveCaller(tx, services, { ...stamp, audience: { kind: 'direct' } });
    return executeOperation(tx, services, { ...caller, ...extra }, findOperation(name), input);
  });
}

export const assignRole = (foyer, user, workspace, role) =>
  runAsOperator(foyer, 'identity.assign', { user, workspace, role });

/** Two tenants: acme with a user in each role, and beta with its Owner. */
export async function startTwoTenantFixture(options) {
  const foyer = await startHarness(options);
  for (const id of ['acme', 'beta']) await runAsOperator(foyer, 'workspace.create', { id });
  const roles = { owner: OWNER, admin: ADMIN, member: MEMBER, guest: GUEST };
  await Promise.all(Object.entries(roles).map(([role, user]) => assignRole(foyer, user, 'acme', role)));
  await assignRole(foyer, OTHER_TENANT_OWNER, 'beta', 'owner');
  return foyer;
}

/** `workspace/role` as `/whoami` gives it, or the whole answer when they have no role. */
export async function getWorkspaceRole(foyer, user, messageOptions) {
  const answer = await foyer.say(user, '/whoami', messageOptions);
  const [, workspace, role] = /^Workspace: (\S+).*\nRole: (\w+)/m.exec(answer) ?? [];
  return workspace ? `${workspace}/${role.toLowerCase()}` : answer;
}

/** Sends a command, and presses Confirm if it asks. */
export async function sendAndConfirm(foyer, user, text, messageOptions) {
  const sent = await foyer.sendAndCollect(user, text, messageOptions);
  const confirmButton = sent.at(-1)?.buttons?.find(({ command }) => command.startsWith('/confirm'));
  const answers = confirmButton ? await foyer.sendAndCollect(user, confirmButton.command, messageOptions) : sent;
  return answers.map(({ text, file }) => file?.content ?? text).join('\n');
}

export const extractInviteCode = (text) => /join (\w{20})/.exec(text)[1];

/** A connection of the test's own. */
export function inspectDatabase(foyer) {
  const db = openDatabaseInspector(foyer.deployment);
  onTestFinished(() => void db.close());
  return db;
}

export const listTables = (db) => Object.keys(db.contents());

export const findTablesContaining = (db, marker) =>
  Object.entries(db.contents())
    .filter(([, rows]) => JSON.stringify(rows).includes(marker))
    .map(([table]) => table);

/** The database, its write-ahead log, the config and all sibling files. On Postgres, the rows replace the file. */
export const findFilesContaining = (deployment, marker) => [
  ...readdirSync(deployment.directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(marker))
    .map(({ name }) => name),
  ...(deployment.postgres ? findTablesContaining(openDatabaseInspector(deployment), marker) : []),
];
