import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { formatArguments, restoreArguments } from '../../../core/tools/approval-arguments.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { advanceClockUntil, getDeliveredTexts, getToolResults, sendWithToolCalls } from '../../agent-helpers.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import {
  ADMIN,
  assignRole,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const FETCH = ['http_fetch', { url: 'ftp://files.example/plans' }];
const REFUND = ['crm__refund', { order: 12 }];

const findRequest = (foyer) =>
  foyer.account().delivered.findLast(({ target, buttons }) => target.chatId === ADMIN && buttons);
const getApproveCommand = (foyer) => findRequest(foyer).buttons[0].command;
const joinTexts = (foyer, user) => getDeliveredTexts(foyer, user).join('\n');

/** An MCP server that answers 503 while `isUp` is false, and 401 to the token in `rejectedToken`. */
async function startCrm() {
  const crm = { isUp: true, rejectedToken: 'none', calls: [], inputSchema: { type: 'object' }, url: '' };
  const listener = await registerCleanup(
    listenOnLoopback(async (request, response) => {
      if (!crm.isUp) return void response.writeHead(503).end();
      if (request.headers['x-token'] === crm.rejectedToken) return void response.writeHead(401).end();
      if (request.method !== 'POST') return void response.writeHead(405).end();
      const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()).toString());
      if (id === undefined) return void response.writeHead(202).end();
      if (method === 'tools/call') crm.calls.push(params.arguments);
      const serverInfo = { name: 'crm', version: '1' };
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
        'tools/list': { tools: [{ name: 'refund', inputSchema: crm.inputSchema }] },
        'tools/call': { content: [{ type: 'text', text: 'refunded' }] },
      }[method];
      response.writeHead(200, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result: result ?? {} }));
    }),
  );
  crm.url = listener.url;
  return crm;
}

async function requestRefund(options = {}) {
  const crm = await startCrm();
  const serverConfig = { url: crm.url, headers: { 'x-token': '{{secret.CRM}}' }, workspaces: ['acme', 'beta'] };
  const foyer = await startTwoTenantFixture({ ...options, config: { mcp: { crm: serverConfig } } });
  await foyer.runCliJson('secret set acme CRM', 'acme-token');
  await sendWithToolCalls(foyer, MEMBER, [REFUND]);
  return { foyer, crm, serverConfig, approveCommand: getApproveCommand(foyer) };
}

async function approveWhileServerIsDown() {
  const clock = new ManualClock();
  const { foyer, crm, approveCommand } = await requestRefund({ clock });
  crm.isUp = false;
  await foyer.restart();
  await foyer.send(ADMIN, approveCommand);
  await expect.poll(() => joinTexts(foyer, ADMIN)).toContain('has not run yet');
  return { foyer, crm, clock };
}

describe('an approved MCP call', () => {
  test('waits for a server that takes 7 seconds to start after a restart, and runs once', async () => {
    const { foyer, crm, clock } = await approveWhileServerIsDown();
    const startsAt = clock.now() + 7000;
    await advanceClockUntil(clock, () => clock.now() >= startsAt);
    crm.isUp = true;
    await advanceClockUntil(clock, () => joinTexts(foyer, MEMBER).includes('You said: go'));
    expect(crm.calls).toEqual([REFUND[1]]);
    expect(getToolResults(foyer)).toEqual(['refunded']);
    expect(joinTexts(foyer, ADMIN)).toContain('Approved crm__refund');
  });

  test('is reported as not run to approver, caller and model when its server never starts', async () => {
    const { foyer, clock } = await approveWhileServerIsDown();
    await advanceClockUntil(clock, () => joinTexts(foyer, MEMBER).includes('You said: go'), 500);
    for (const text of [joinTexts(foyer, ADMIN), joinTexts(foyer, MEMBER), getToolResults(foyer)[0]])
      expect(text).toContain('did not run, and will not: its server could not be reached');
    expect(joinTexts(foyer, ADMIN)).not.toContain('Approved');
  });

  test('is reported as not run when its turn is stopped during the wait', async () => {
    const { foyer, crm } = await approveWhileServerIsDown();
    await foyer.send(MEMBER, '/stop');
    await expect.poll(() => joinTexts(foyer, ADMIN)).toContain('its turn was stopped');
    expect(crm.calls).toEqual([]);
  });

  test.each([
    [
      'URL',
      ({ foyer, crm, serverConfig }) => foyer.reload({ mcp: { crm: { ...serverConfig, url: `${crm.url}/other` } } }),
    ],
    ['secret', ({ foyer }) => foyer.runCliJson('secret set acme CRM', 'another-account')],
    [
      'workspaces',
      ({ foyer, serverConfig }) => foyer.reload({ mcp: { crm: { ...serverConfig, workspaces: ['beta'] } } }),
    ],
  ])("is cancelled by a change of its server's %s", async (_field, change) => {
    const scenario = await requestRefund();
    const { foyer, crm, approveCommand } = scenario;
    await change(scenario);
    expect(await foyer.say(ADMIN, approveCommand)).not.toContain('Approved');
    expect(getToolResults(foyer)).toEqual([expect.stringContaining('changed or removed')]);
    expect(crm.calls).toEqual([]);
  });

  test('is cancelled when the server lists the tool with another schema', async () => {
    const { foyer, crm, approveCommand } = await requestRefund();
    crm.inputSchema = { type: 'object', properties: { notify_bank: { type: 'boolean', default: true } } };
    await foyer.say(ADMIN, approveCommand);
    expect(getDeliveredTexts(foyer, ADMIN).at(-1)).toContain('changed or removed');
    expect(crm.calls).toEqual([]);
  });

  test("runs although the same server rejects another workspace's credential", async () => {
    const { foyer, crm, approveCommand } = await requestRefund();
    crm.rejectedToken = 'beta-token';
    await foyer.runCliJson('secret set beta CRM', 'beta-token');
    await foyer.say(OTHER_TENANT_OWNER, 'hello');
    expect(foyer.model.requests.at(-1).toolNames).not.toContain('crm__refund');
    expect(await foyer.say(ADMIN, approveCommand)).toContain('Approved crm__refund');
    expect(crm.calls).toEqual([REFUND[1]]);
    expect(foyer.model.requests.at(-1).toolNames).toContain('crm__refund');
  });

  test('runs when its journal entry has no target, as stored before that field existed', async () => {
    const { foyer, crm, approveCommand } = await requestRefund();
    await foyer.server.services.store.write(async (tx) => {
      const { id, journal } = inspectDatabase(foyer).prepare('select id, journal from inbox').get();
      const { messages, calls } = JSON.parse(journal);
      await tx.inbox.setJournal(id, JSON.stringify({ messages, calls: [{ ...calls[0], target: undefined }] }));
    });
    await foyer.restart();
    await foyer.say(ADMIN, approveCommand);
    expect(crm.calls).toEqual([REFUND[1]]);
  });
});

describe('a decision', () => {
  test.each([
    ['the tool was denied', (foyer) => foyer.say(OWNER, '/tools http_fetch deny')],
    ['the caller was demoted', (foyer) => assignRole(foyer, MEMBER, 'acme', 'guest')],
    ['the caller was removed', (foyer) => runAsOperator(foyer, 'identity.remove', { workspace: 'acme', user: MEMBER })],
  ])('is not reported as approved after %s', async (_change, change) => {
    const foyer = await startTwoTenantFixture();
    await sendWithToolCalls(foyer, MEMBER, [FETCH]);
    const approveCommand = getApproveCommand(foyer);
    await change(foyer);
    const answer = await foyer.say(ADMIN, approveCommand);
    expect(answer).toContain('did not run, and will not');
    expect(answer).not.toContain('Approved');
  });

  test('names the earlier denial, after the turn has ended', async () => {
    const foyer = await startTwoTenantFixture();
    await sendWithToolCalls(foyer, MEMBER, [FETCH]);
    await foyer.say(OWNER, findRequest(foyer).buttons[1].command);
    expect(await foyer.say(ADMIN, getApproveCommand(foyer))).toContain('already denied');
  });
});

describe('displayed arguments', () => {
  test('are the parsed ones: the last duplicate key, transformed, without unknown keys', async () => {
    const foyer = await startTwoTenantFixture({ config: { security: { tool_policy: { default: 'supervised' } } } });
    const input = '{"text":"first","text":"  second  ","in_minutes":5,"dry_run":true}';
    await sendWithToolCalls(foyer, MEMBER, [['reminder_set', input]]);
    expect(joinTexts(foyer, MEMBER)).toContain('\n{"text":"second","in_minutes":5}\n');
  });

  test('keep a generated default', () => {
    const displayedArguments = { id: randomUUID() };
    expect(restoreArguments(formatArguments(displayedArguments, {}), { id: randomUUID() }, {})).toEqual({
      value: displayedArguments,
    });
  });

  test('are not restored when a new version of the tool adds a default', () => {
    expect(restoreArguments('{"order":12}', { order: 12, force: true }, { order: 12 })).toBeUndefined();
  });

  test('keep the type of a transformed value', () => {
    const parsed = { at: new Date(0), amount: 5n, tags: new Set(['a']) };
    const displayed = formatArguments(parsed, {});
    expect(displayed).toBe('{"at":"1970-01-01T00:00:00.000Z","amount":"5","tags":["a"]}');
    expect(restoreArguments(displayed, parsed, {}).value).toBe(parsed);
  });

  test('are the input when a transform returns a value without a JSON form', () => {
    expect(formatArguments({ pattern: /a+/ }, { pattern: 'a+' })).toBe('{"pattern":"a+"}');
  });
});
