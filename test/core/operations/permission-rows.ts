import { expect } from 'vitest';
import { addToInbox } from '../../../core/queue/inbox.ts';
import { UNASSIGNED_NODE_ID } from '../../../store/unscoped/inbox.ts';
import { assignRole, GROUP, runAsOperator } from '../../helpers/two-tenants.ts';

/** A Member of acme, whom the rows act on. Their name is Vera. */
export const TARGET_USER = 'telegram:7100';
export const UNBOUND_GROUP = 'telegram:-100701';

const OWNERS = ['owner'];
const ADMINS = [...OWNERS, 'admin'];
const MEMBERS = [...ADMINS, 'member'];
const GUESTS = [...MEMBERS, 'guest'];
const EVERYONE = [...GUESTS, 'unregistered', 'otherOwner'];
const workspace = 'acme';

const addDocument = (foyer) =>
  runAsOperator(foyer, 'knowledge.add', { workspace, name: 'prices.md', text: 'Tea is 3.' });
const recordUsage = (foyer) => foyer.say(TARGET_USER, 'hello');
const addApproval = (foyer) =>
  foyer.server.services.store.write(async (tx) => {
    const { tenant } = await tx.workspaces.findById(workspace);
    const audience = { kind: 'direct' };
    const origin = { tenant, account: 'absent', channel: 'telegram', userId: TARGET_USER, sessionId: 's', audience };
    const envelope = {
      origin,
      target: { chatId: TARGET_USER, direct: true },
      chat: { id: TARGET_USER, direct: true, places: [] },
      text: 'go',
    };
    const turn = await addToInbox(tx, envelope, { kind: 'turn', nodeId: UNASSIGNED_NODE_ID, now: Date.now() });
    await tx.workspace(tenant).approvals.add({
      approval_id: 'k3v9',
      inbox_id: turn.id,
      user_id: TARGET_USER,
      tool: 'http_fetch',
      arguments: '{"url":"https://example.com/plans"}',
      approver: 'admins',
      expires_at: Date.now() + 600_000,
    });
  });

const addKey = (foyer) =>
  foyer.server.services.store.write(async (tx) => {
    const { tenant } = await tx.workspaces.findById('acme');
    await tx.apiKeys.add({
      tenant,
      key_id: 'k3v9',
      key_hash: 'h',
      user_id: 'crm-bot',
      created_at: 1,
      expires_at: null,
    });
  });

const REPLY_ID = 900_001;

/** Its account is not configured, so the running server does not send it after a retry. */
const addFailedReply = (foyer) =>
  foyer.server.services.store.engine.write((connection) =>
    connection.execute(
      `insert into outbox (id, tenant, account, chat_id, node_id, state, payload, parts_sent, attempts, not_before, created_at)
       select ${REPLY_ID}, tenant, 'retired-bot', '7100', '${UNASSIGNED_NODE_ID}', 'failed', '{}', 0, 1, ${Date.now()}, ${Date.now()}
       from workspaces where workspace_id = 'acme'`,
      [],
    ),
  );

/**
 * Who may run each operation on acme, which its Owner created from chat. The operator may run all of them.
 *
 * - `input`, and `chat` and `cli` where that interface has it: a value, or a function of
 *   `{ callerId, invite, codeToBeta }`.
 * - `chat` is sent in a group bound to acme, unless `chatOptions` overrides that.
 * - `expectedText`: text that the response has when it is allowed, and lacks when it is refused.
 * - `audit`: how the row of an allowed change differs from the operation's name, in acme, by the caller.
 * - `prepare(foyer)`: runs before each attempt.
 */
export const PERMISSION_ROWS = [
  { name: 'queue.list', allowed: [], prepare: addFailedReply, input: {}, cli: 'queue', expectedText: 'retired-bot' },
  {
    name: 'queue.retry',
    allowed: [],
    prepare: addFailedReply,
    input: { id: REPLY_ID },
    cli: `queue retry ${REPLY_ID}`,
  },
  { name: 'queue.drop', allowed: [], prepare: addFailedReply, input: { id: REPLY_ID }, cli: `queue drop ${REPLY_ID}` },
  {
    name: 'identity.list',
    allowed: ADMINS,
    input: { workspace },
    chat: '/users',
    cli: 'identity list --workspace acme',
    expectedText: 'Vera',
  },
  {
    name: 'identity.info',
    allowed: [],
    input: { user: TARGET_USER },
    cli: `identity info ${TARGET_USER}`,
    expectedText: 'Vera',
  },
  {
    name: 'identity.assign',
    allowed: ADMINS,
    input: { workspace, user: TARGET_USER, role: 'admin' },
    chat: `/assign ${TARGET_USER} admin`,
    cli: `identity assign ${TARGET_USER} --workspace acme --role admin`,
  },
  {
    name: 'identity.assign',
    variant: 'making an Owner',
    allowed: OWNERS,
    input: { workspace, user: TARGET_USER, role: 'owner' },
    chat: `/assign ${TARGET_USER} owner`,
  },
  {
    name: 'identity.remove',
    allowed: ADMINS,
    input: { workspace, user: TARGET_USER },
    chat: `/remove ${TARGET_USER}`,
    cli: `identity remove ${TARGET_USER} --workspace acme`,
  },
  {
    name: 'identity.set',
    allowed: [],
    input: { workspace, user: TARGET_USER, key: 'tier', value: 'gold' },
    cli: `identity set ${TARGET_USER} --workspace acme --key tier --value gold`,
  },
  { name: 'profile.set', allowed: GUESTS, input: { workspace, key: 'name', value: 'Al' }, chat: '/set name Al' },
  {
    name: 'identity.export',
    allowed: EVERYONE,
    input: ({ callerId }) => ({ user: callerId }),
    chat: '/export',
    chatOptions: {},
    expectedText: 'exported_at',
    audit: { workspace: expect.any(String) },
  },
  {
    name: 'identity.export',
    variant: 'of someone else',
    allowed: [],
    input: { user: TARGET_USER },
    cli: `identity export ${TARGET_USER}`,
    expectedText: 'Vera',
  },
  {
    name: 'identity.erase',
    allowed: EVERYONE,
    prepare: async (foyer) => {
      for (const id of ['acme', 'beta']) await assignRole(foyer, TARGET_USER, id, 'owner');
    },
    input: ({ callerId }) => ({ user: callerId }),
    chat: '/erase',
    chatOptions: {},
    audit: { workspace: expect.any(String), actor: 'erased' },
  },
  {
    name: 'identity.erase',
    variant: 'of someone else',
    allowed: [],
    input: { user: TARGET_USER },
    cli: `identity erase ${TARGET_USER} --confirm`,
  },
  {
    name: 'identity.import',
    allowed: [],
    prepare: (foyer) => foyer.deployment.write('members.csv', 'user_id,role\ntelegram:9,admin'),
    input: { workspace, csv: 'user_id,role\ntelegram:9,admin' },
    cli: 'identity import members.csv --workspace acme',
  },
  {
    name: 'workspace.list',
    allowed: EVERYONE,
    input: ({ callerId }) => ({ user: callerId }),
    chat: '/workspace',
    chatOptions: {},
  },
  { name: 'workspace.list', variant: 'of all', allowed: [], input: {}, cli: 'workspace list', expectedText: 'beta' },
  { name: 'workspace.info', allowed: ADMINS, input: { workspace }, cli: 'workspace info acme', expectedText: GROUP },
  {
    name: 'workspace.create',
    // The Members of the default workspace, whatever they are elsewhere.
    allowed: ['owner', 'unregistered'],
    input: ({ callerId }) => ({ id: 'club', user: callerId }),
    chat: '/workspace create club',
    cli: 'workspace create club',
    audit: { workspace: 'club' },
  },
  {
    name: 'workspace.switch',
    allowed: GUESTS,
    input: ({ callerId }) => ({ id: workspace, user: callerId }),
    chat: '/workspace switch acme',
    chatOptions: {},
  },
  { name: 'workspace.export', allowed: [], input: { workspace }, cli: 'workspace export acme', expectedText: 'Vera' },
  {
    name: 'workspace.delete',
    allowed: OWNERS,
    input: { workspace },
    chat: '/workspace delete acme',
    cli: 'workspace delete acme --confirm',
  },
  {
    name: 'workspace.settings',
    allowed: OWNERS,
    input: { workspace },
    chat: '/config',
    cli: 'workspace config acme',
    expectedText: 'system_prompt',
  },
  {
    name: 'workspace.config',
    allowed: OWNERS,
    input: { workspace, set: { display_name: 'New' } },
    chat: '/config display_name New',
    cli: 'workspace config acme --set display_name=New',
  },
  { name: 'tools.set', allowed: ADMINS, input: { workspace, tool: 'http_fetch', policy: 'deny' } },
  {
    name: 'workspace.bind',
    allowed: OWNERS,
    input: { workspace, place: UNBOUND_GROUP },
    chat: '/bind acme',
    chatOptions: { group: UNBOUND_GROUP },
    cli: `workspace bind acme ${UNBOUND_GROUP}`,
  },
  {
    name: 'workspace.unbind',
    allowed: OWNERS,
    input: { workspace, place: GROUP },
    chat: '/unbind',
    cli: `workspace unbind ${GROUP}`,
  },
  {
    name: 'invite.create',
    allowed: ADMINS,
    input: { workspace },
    chat: '/invite',
    cli: 'workspace invite acme',
  },
  {
    name: 'invite.create',
    variant: 'for an Owner',
    allowed: OWNERS,
    input: { workspace, role: 'owner' },
    chat: '/invite owner',
  },
  {
    name: 'invite.list',
    allowed: ADMINS,
    input: { workspace },
    chat: '/invites',
    cli: 'workspace invites acme',
    expectedText: ({ invite }) => invite,
  },
  {
    name: 'invite.revoke',
    allowed: ADMINS,
    input: ({ invite }) => ({ workspace, id: invite }),
    chat: ({ invite }) => `/revoke ${invite}`,
    cli: ({ invite }) => `workspace revoke acme ${invite}`,
  },
  {
    name: 'workspace.join',
    allowed: EVERYONE,
    input: ({ callerId, codeToBeta }) => ({ user: callerId, code: codeToBeta }),
    chat: ({ codeToBeta }) => `/join ${codeToBeta}`,
    chatOptions: {},
    audit: { workspace: 'beta' },
  },
  {
    name: 'secret.set',
    allowed: OWNERS,
    input: { workspace, name: 'NEW_KEY', value: 'v' },
    cli: 'secret set acme NEW_KEY',
  },
  { name: 'secret.list', allowed: OWNERS, input: { workspace }, cli: 'secret list acme', expectedText: 'CRM_KEY' },
  {
    name: 'secret.remove',
    allowed: OWNERS,
    input: { workspace, name: 'CRM_KEY' },
    cli: 'secret remove acme CRM_KEY',
  },
  {
    name: 'knowledge.add',
    allowed: ADMINS,
    prepare: (foyer) => foyer.deployment.write('menu.md', 'Soup.'),
    input: { workspace, name: 'menu.md', text: 'Soup.' },
    cli: 'knowledge add acme menu.md',
  },
  {
    name: 'knowledge.list',
    allowed: ADMINS,
    prepare: addDocument,
    input: { workspace },
    cli: 'knowledge list acme',
    expectedText: 'prices.md',
  },
  {
    name: 'knowledge.remove',
    allowed: ADMINS,
    prepare: addDocument,
    input: { workspace, name: 'prices.md' },
    cli: 'knowledge remove acme prices.md',
  },
  {
    name: 'approval.list',
    allowed: ADMINS,
    prepare: addApproval,
    input: { workspace },
    chat: '/approvals',
    expectedText: '/plans',
  },
  {
    name: 'approval.decide',
    allowed: ADMINS,
    prepare: addApproval,
    input: ({ callerId }) => ({ user: callerId, id: 'k3v9', approve: true }),
    chat: '/approve k3v9',
    expectedText: 'http_fetch',
  },
  { name: 'usage.own', allowed: GUESTS, input: { workspace }, chat: '/usage', expectedText: '500' },
  { name: 'usage.budget', allowed: ADMINS, input: { workspace }, chat: '/usage all', expectedText: '000' },
  {
    name: 'usage.list',
    allowed: ADMINS,
    prepare: recordUsage,
    input: { workspace, by: 'user' },
    chat: '/usage all',
    expectedText: TARGET_USER,
  },
  {
    name: 'usage.report',
    allowed: [],
    prepare: recordUsage,
    input: { by: 'user' },
    cli: 'usage --by user',
    expectedText: TARGET_USER,
  },
  { name: 'audit.list', allowed: ADMINS, input: { workspace }, chat: '/audit', expectedText: 'identity.assign' },
  { name: 'audit.search', allowed: [], input: {}, cli: 'audit --workspace acme', expectedText: 'identity.assign' },
  { name: 'account.list', allowed: ADMINS, input: { workspace }, expectedText: 'healthy' },
  { name: 'account.list', variant: 'of all', allowed: [], input: {}, expectedText: 'healthy' },
  { name: 'tools.list', allowed: ADMINS, input: { workspace }, chat: '/tools', expectedText: 'http_fetch' },
  { name: 'workspace.choices', allowed: ['owner'], input: { workspace }, expectedText: 'LOCAL_API_KEY' },
  { name: 'identity.names', allowed: ADMINS, input: { workspace, users: [TARGET_USER] }, expectedText: 'Vera' },
  {
    name: 'usage.top',
    allowed: ADMINS,
    prepare: (foyer) => foyer.say(TARGET_USER, 'hello'),
    input: { workspace },
    expectedText: TARGET_USER,
  },
  { name: 'audit.export', allowed: ADMINS, input: { workspace }, expectedText: 'identity.assign' },
  { name: 'key.create', allowed: [], input: { workspace: 'acme' }, cli: 'key create --workspace acme --json' },
  { name: 'key.list', allowed: [], prepare: addKey, input: {}, cli: 'key list', expectedText: 'crm-bot' },
  { name: 'key.revoke', allowed: [], prepare: addKey, input: { id: 'k3v9' }, cli: 'key revoke k3v9' },
];
