import { expect, onTestFinished, test } from 'vitest';
import { resolveCaller } from '../../core/identity/resolver.ts';
import { executeOperation } from '../../core/operations/execute.ts';
import { OPERATIONS } from '../../core/operations/registry.ts';
import {
  ADMIN,
  assignRole,
  findTablesContaining,
  getWorkspaceRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  runAsUser,
  startTwoTenantFixture,
  UNREGISTERED_USER,
} from '../helpers/two-tenants.ts';

/** Runs an operation as `userId` of acme, or as the operator. Resolves to the function that commits its transaction. */
async function runWithoutCommit(foyer, name, input, userId) {
  const { services } = foyer.server;
  const executed = Promise.withResolvers();
  const commitAllowed = Promise.withResolvers();
  const committed = services.store.write(async (tx) => {
    const { tenant } = await tx.workspaces.findById('acme');
    const origin = { tenant, userId, account: 'bot', channel: 'cli', requestId: 'open', audience: { kind: 'direct' } };
    const actor = userId ? await resolveCaller(tx, services, origin) : { ...origin, kind: 'operator' };
    const operation = OPERATIONS.find((candidate) => candidate.name === name);
    executed.resolve(await executeOperation(tx, services, actor, operation, input));
    await commitAllowed.promise;
  });
  onTestFinished(() => commitAllowed.resolve());
  expect(await Promise.race([executed.promise, committed])).toMatchObject({ ok: true });
  return () => {
    commitAllowed.resolve();
    return committed;
  };
}

function waitForBlockedLock(foyer) {
  const countBlocked = inspectDatabase(foyer).prepare(
    `select count(*)::int from pg_locks where not granted
      and database = (select oid from pg_database where datname = current_database())`,
  );
  return expect.poll(() => countBlocked.pluck().get()).toBeGreaterThan(0);
}

test.each([
  ['identity.assign', { workspace: 'acme', user: MEMBER, role: 'admin' }],
  ['identity.erase', { user: MEMBER }],
  ['workspace.delete', { workspace: 'acme' }],
])('an uncommitted %s in one workspace blocks no message, operation or erasure in another', async (name, input) => {
  const foyer = await startTwoTenantFixture();
  const commit = await runWithoutCommit(foyer, name, input);
  await assignRole(foyer, UNREGISTERED_USER, 'beta', 'member');
  await foyer.say(UNREGISTERED_USER, '/workspace switch beta');
  expect(await getWorkspaceRole(foyer, OTHER_TENANT_OWNER)).toBe('beta/owner');
  await runAsOperator(foyer, 'identity.erase', { user: UNREGISTERED_USER });
  await commit();
});

test.each([
  ['erase', 'identity.erase', { user: ADMIN }],
  ['demote', 'identity.assign', { workspace: 'acme', user: ADMIN, role: 'member' }],
])("during one Owner's erasure, the other cannot %s themselves", async (_verb, name, input) => {
  const foyer = await startTwoTenantFixture();
  await assignRole(foyer, ADMIN, 'acme', 'owner');
  const commit = await runWithoutCommit(foyer, 'identity.erase', { user: OWNER }, OWNER);
  const outcome = runAsUser(foyer, ADMIN, 'acme', name, input);
  await waitForBlockedLock(foyer);
  await commit();
  expect(await outcome).toMatchObject({ ok: false, refusal: { code: 'last_owner' } });
});

test('a message that arrives during an erasure waits for it, and registers a new user', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(MEMBER, 'OLD_TURN');
  const commit = await runWithoutCommit(foyer, 'identity.erase', { user: MEMBER });
  const role = getWorkspaceRole(foyer, MEMBER);
  await waitForBlockedLock(foyer);
  await commit();
  expect(await role).toBe('default/member');
  expect(findTablesContaining(inspectDatabase(foyer), 'OLD_TURN')).toEqual([]);
});

test('a message that was routed before a deletion committed stores no row in the deleted workspace', async () => {
  const foyer = await startTwoTenantFixture();
  const { tag } = await runAsOperator(foyer, 'workspace.info', { workspace: 'acme' });
  const commit = await runWithoutCommit(foyer, 'workspace.delete', { workspace: 'acme' });
  const reply = foyer.say(MEMBER, 'hello');
  await waitForBlockedLock(foyer);
  await commit();
  expect(await reply).toContain('/workspace');
  const tables = findTablesContaining(inspectDatabase(foyer), tag);
  expect(tables.toSorted()).toEqual(['audit', 'users', 'workspaces']);
});
