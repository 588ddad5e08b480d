import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hashToken } from '../../../core/common/ids.ts';
import { OPERATIONS } from '../../../core/operations/registry.ts';
import { createApiClient } from '../../app/gateway/api/client.ts';
import { type DatabaseInspector, openDatabaseInspector } from '../../helpers/database-inspector.ts';
import { ProjectHarness } from '../../helpers/harness.ts';
import {
  ADMIN,
  assignRole,
  GROUP,
  GUEST,
  listTables,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  runAsUser,
  sendAndConfirm,
  UNREGISTERED_USER,
} from '../../helpers/two-tenants.ts';
import { PERMISSION_ROWS, TARGET_USER, UNBOUND_GROUP } from './permission-rows.ts';

const USERS = {
  owner: OWNER,
  admin: ADMIN,
  member: MEMBER,
  guest: GUEST,
  unregistered: UNREGISTERED_USER,
  otherOwner: OTHER_TENANT_OWNER,
};
const WORKSPACE_BY_USER = { [UNREGISTERED_USER]: 'default', [OTHER_TENANT_OWNER]: 'beta' };
/** Tables of the running server, which are not restored between attempts. */
const SERVER_STATE_TABLES = ['audit', 'migrations', 'meta', 'nodes', 'account_leases', 'receipts'];
/** A refused message still counts as activity, and may open a session. */
const ACTIVITY_TABLES = ['activity', 'sessions'];

/** Over HTTP only the operator may run these: they span workspaces, or require a chat admin. */
const CHAT_ONLY_OPERATIONS = [
  'identity.export',
  'identity.erase',
  'workspace.create',
  'workspace.switch',
  'workspace.join',
  'workspace.bind',
];

/** Each caller's API key equals their user id. */
async function executeOverHttp(row, callerId, resolveField) {
  return (await createApiClient(foyer, callerId).send(`/v1/admin/${row.name}`, resolveField(row.input))).text();
}

let foyer: ProjectHarness;
let db: DatabaseInspector;
let tables: string[];
let inviteFixtures: { invite: string; codeToBeta: string };

/** `supports` says whether the interface offers a row's operation; `execute` resolves to the response text. */
const INTERFACES = {
  chat: {
    callers: USERS,
    channel: 'telegram',
    supports: (row) => row.chat,
    execute: (row, callerId, resolveField) =>
      sendAndConfirm(foyer, callerId, resolveField(row.chat), row.chatOptions ?? { group: GROUP }),
  },
  // A chat command checks the role before its operation does, so the operation is also called directly.
  operation: {
    callers: USERS,
    channel: 'telegram',
    supports: (row) => row.input,
    async execute(row, callerId, resolveField) {
      const outcome = await runAsUser(
        foyer,
        callerId,
        WORKSPACE_BY_USER[callerId] ?? 'acme',
        row.name,
        resolveField(row.input),
        {
          administeredScopeIds: [UNBOUND_GROUP],
        },
      );
      return outcome.ok ? JSON.stringify(outcome.result) : outcome.refusal.message;
    },
  },
  'admin API': {
    callers: USERS,
    channel: 'http',
    supports: (row) => row.input,
    isOperatorOnly: (row) => CHAT_ONLY_OPERATIONS.includes(row.name),
    execute: executeOverHttp,
  },
  "admin API with the operator's key": {
    callers: { operator: 'operator' },
    channel: 'http',
    // The excluded operations act on the calling user, and the operator is not a user.
    supports: (row) => typeof row.input === 'object' && !['profile.set', 'usage.own'].includes(row.name),
    execute: executeOverHttp,
  },
  'command line': {
    callers: { operator: 'operator' },
    channel: 'cli',
    supports: (row) => row.cli,
    async execute(row, _callerId, resolveField) {
      const { code, stdout, stderr } = await foyer.runCli(resolveField(row.cli), 'standard input');
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      return stdout;
    },
  },
};

beforeAll(async () => {
  foyer = await ProjectHarness.start({ listen: true, config: { identity: { allow_workspace_creation: true } } });
  await foyer.say(OWNER, '/workspace create acme');
  await runAsOperator(foyer, 'workspace.create', { id: 'beta' });
  for (const role of ['owner', 'admin', 'member', 'guest']) await assignRole(foyer, USERS[role], 'acme', role);
  await assignRole(foyer, OTHER_TENANT_OWNER, 'beta', 'owner');
  await assignRole(foyer, TARGET_USER, 'acme', 'member');
  await runAsOperator(foyer, 'identity.set', { user: TARGET_USER, workspace: 'acme', key: 'name', value: 'Vera' });
  await runAsOperator(foyer, 'workspace.bind', { workspace: 'acme', place: GROUP, first_contact: 'invite' });
  await runAsOperator(foyer, 'secret.set', { workspace: 'acme', name: 'CRM_KEY', value: 'v' });
  inviteFixtures = {
    invite: (await runAsOperator(foyer, 'invite.create', { workspace: 'acme' })).id,
    codeToBeta: (await runAsOperator(foyer, 'invite.create', { workspace: 'beta' })).code,
  };
  for (const user of Object.values(USERS)) {
    foyer.account().chatAdmins.add(user);
    await foyer.say(user, '/whoami');
  }
  await foyer.server.services.store.write(async (tx) => {
    for (const user of [...Object.values(USERS), 'operator']) {
      const tenant =
        user === 'operator' ? '' : (await tx.workspaces.findById(WORKSPACE_BY_USER[user] ?? 'acme')).tenant;
      await tx.apiKeys.add({
        tenant,
        key_id: user,
        key_hash: hashToken(user),
        user_id: user,
        created_at: 1,
        expires_at: null,
      });
    }
  });
  db = openDatabaseInspector(foyer.deployment);
  tables = listTables(db).filter((table) => !SERVER_STATE_TABLES.includes(table));
  db.exec(tables.map((table) => `create table saved_${table} as select * from ${table};`).join(''));
});

afterAll(async () => {
  db.close();
  await foyer.close();
});

function restoreTables() {
  const statements = tables.map((table) => `delete from ${table}; insert into ${table} select * from saved_${table};`);
  db.exec(`begin; ${statements.join('')} commit`);
}

/** Excludes first-contact registrations in the default workspace, which the operation does not cause. */
const snapshotTables = () => {
  const contents = db.contents();
  const { tenant } = contents.workspaces.find(({ workspace_id }) => workspace_id === 'default');
  return tables
    .filter((table) => !ACTIVITY_TABLES.includes(table))
    .map((table) => new Set(contents[table].filter((row) => !(row.seen && row.tenant === tenant))));
};

const listAuditRowsAfter = (id) =>
  db
    .prepare(
      `select workspace_id as workspace, actor, channel, action, outcome, request_id from audit
       left join workspaces using (tenant) where id > ? and action <> 'identity.register' order by id`,
    )
    .all(id);

test('the permission table covers exactly the registered operations', () => {
  expect(new Set(PERMISSION_ROWS.map(({ name }) => name))).toEqual(new Set(OPERATIONS.map(({ name }) => name)));
});

describe.each(PERMISSION_ROWS.map((row) => [`${row.name} ${row.variant ?? ''}`, row]))('%s', (_title, row) => {
  const isReadOnly = OPERATIONS.find(({ name }) => name === row.name)?.readOnly;
  const attempts = Object.entries(INTERFACES)
    .filter(([, entryPoint]) => entryPoint.supports(row))
    .flatMap(([name, entryPoint]) =>
      Object.entries(entryPoint.callers).map(([callerName, callerId]) => [callerName, name, entryPoint, callerId]),
    );

  test.each(attempts)(
    '%s, through the %s',
    async (callerName, _name, { execute, channel, isOperatorOnly }, callerId) => {
      const resolveField = (field) => (typeof field === 'function' ? field({ callerId, ...inviteFixtures }) : field);
      restoreTables();
      await row.prepare?.(foyer);
      // Listings of the log show its newest rows.
      if (row.name.startsWith('audit.')) await assignRole(foyer, TARGET_USER, 'acme', 'member');
      const before = snapshotTables();
      const lastAuditId = db.prepare('select max(id) from audit').pluck().get();

      const response = await execute(row, callerId, resolveField);

      const audit = listAuditRowsAfter(lastAuditId);
      const actorFields = { actor: callerId, channel, request_id: expect.stringMatching(/./) };
      const allowed = callerName === 'operator' || (row.allowed.includes(callerName) && !isOperatorOnly?.(row));
      if (row.expectedText) expect(response.includes(resolveField(row.expectedText)), response).toBe(allowed);
      if (!allowed) {
        expect(audit, response).toMatchObject([{ ...actorFields, outcome: 'refused' }]);
        expect(snapshotTables()).toEqual(before);
      } else if (isReadOnly) {
        expect(audit, response).toEqual([]);
        expect(snapshotTables()).toEqual(before);
      } else {
        expect(audit, response).toContainEqual({
          ...actorFields,
          workspace: 'acme',
          action: row.name,
          outcome: 'ok',
          ...row.audit,
        });
        expect(audit.map(({ outcome }) => outcome)).not.toContain('refused');
      }
    },
  );
});
