import { existsSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { checkIsolation, type IsolationReport } from '../../../app/isolation/check.ts';
import { IsolationHarness } from '../../../app/isolation/harness.ts';
import type { IsolationOptions } from '../../../app/isolation/options.ts';
import { defineTool, type ToolScope } from '../../../core/contracts/tool.ts';
import { addDocument } from '../../../core/operations/knowledge.ts';
import { pruneExpiredRows } from '../../../core/runtime/retention.ts';
import { ModelServer } from '../../../testing/model/server.ts';
import type { TempDeployment } from '../../../testing/temp-deployment.ts';
import { FoyerProcess } from '../../helpers/built-cli.ts';
import { openDatabaseInspector } from '../../helpers/database-inspector.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import {
  injectAccessFaults,
  injectGroupContextFaults,
  injectLifecycleFaults,
  injectSharedModelTraits,
  removeQueryFilter,
  TABLES_BY_SURFACE,
} from './faults.ts';

const listSurfaces = ({ surfaces }: IsolationReport, expectedStatus: string) =>
  surfaces.filter(({ status }) => status === expectedStatus).map(({ surface }) => surface);

const getProblems = ({ surfaces }: IsolationReport, name: string) =>
  surfaces.find(({ surface, status }) => surface === name && status === 'leak')?.problems.join('\n');

const checkDeployment = ({ directory, env }: TempDeployment, options?: IsolationOptions) =>
  checkIsolation({ config: join(directory, 'config.toml'), env, ...options });

/** Every row, without the lease expiry of a running server. */
function readAllRows(deployment: TempDeployment) {
  const inspector = openDatabaseInspector(deployment);
  const { nodes = [], ...tables } = inspector.contents();
  inspector.close();
  return { ...tables, nodes: nodes.map(({ node_id }) => node_id) };
}

/** A stopped server's store, with a conversation in it and a message still in the queue. */
async function createUsedDeployment() {
  const foyer = await startHarness({ config: { limits: { drain_seconds: 0 } } });
  await foyer.say('telegram:1', 'hello');
  foyer.model.hold();
  await foyer.send('telegram:1', 'unanswered');
  await foyer.pause();
  foyer.deployment.configure({ channels: undefined });
  return foyer.deployment;
}

/** A tool that stores one note under each key that `getStorageKey` returns. */
function createNoteProbe(name: string, getStorageKey: (context: ToolScope['context']) => string, onCall = () => {}) {
  const storedNotes = new Map<string, string>();
  const tool = defineTool({
    name,
    description: 'Keeps a note.',
    input: z.object({ key: z.string(), text: z.string().optional() }),
    run({ key, text }, { context }) {
      onCall();
      if (text) storedNotes.set(getStorageKey(context) + key, text);
      return storedNotes.get(getStorageKey(context) + key) ?? 'Nothing.';
    },
  });
  return { tool, plant: ({ key = '', marker = '' }) => ({ key, text: marker }), hunt: ({ key = '' }) => [{ key }] };
}

describe('foyer isolation check', () => {
  it('passes beside a running server whatever its settings, contacts nobody and leaves nothing', async () => {
    const externalServer = await registerCleanup(ModelServer.start());
    const foyer = await startHarness({
      config: {
        identity: { first_contact: 'invite', max_workspaces: 1, cross_workspace: { admin_cross_access: true } },
        budget: { daily_tokens: 1, daily_usd: 0 },
        agent: { history_messages: 0, max_steps: 1 },
        limits: { messages_per_minute: 1, memories_per_user: 0 },
        security: { tool_policy: { default: 'supervised', tools: { memory_store: 'deny' } } },
      },
    });
    await foyer.runCliJson('identity assign telegram:1 --workspace default --role owner');
    await foyer.say('telegram:1', '/whoami');
    foyer.deployment.configure({
      channels: { telegram: { bot_token: '42:TEST_token', api_url: externalServer.url } },
      mcp: { crm: { url: externalServer.url, workspaces: ['default'] } },
      telemetry: { otlp_url: externalServer.url },
    });
    // Otherwise the server's first pruning could run between the two snapshots.
    await pruneExpiredRows(foyer.server.services, new AbortController().signal);
    const before = readAllRows(foyer.deployment);
    const connect = vi.spyOn(Socket.prototype, 'connect');
    onTestFinished(() => connect.mockRestore());

    const { code, stdout, stderr } = await foyer.runCli('isolation check');

    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout.match(/^.+?(?= +passed {2}\d+ controls)/gm)?.join()).toBe(
      'history,memory,documents,tools,secrets,settings,usage,audit,reminders,exports,caches,streams,transcripts,' +
        'http api,admin api,console,admission,restrictions,routing,topics,group context,erasure,deletion,logs,spans,metrics,models',
    );
    expect(stdout).toContain('agent, budget, limits, security.tool_policy');
    expect(stdout).toMatch(/admin_cross_access.*\n.*not checked: the MCP servers crm/);
    expect(readAllRows(foyer.deployment)).toEqual(before);
    expect([...foyer.model.requests, ...externalServer.requests]).toEqual([]);
    expect(foyer.account().delivered).toHaveLength(1);
    // Postgres takes connections, and its server makes the key at start-up.
    if (foyer.deployment.postgres) return;
    expect(connect).not.toHaveBeenCalled();
    expect(existsSync(join(foyer.deployment.directory, 'master.key'))).toBe(false);
  });

  it('exits with an error that names the surfaces which leak', async () => {
    const foyer = await startHarness({ config: { identity: { profiles: { backend: 'memory' } } } });
    // A leak of history would carry the other markers with it, and prove nothing about their own repositories.
    const { history: _, ...repositories } = TABLES_BY_SURFACE;
    const tables = Object.values(repositories).flat();
    const affectedTables = await removeQueryFilter(foyer.server.services, tables);

    const { code, stdout, stderr } = await foyer.runCli('isolation check --json');

    expect([...affectedTables].sort()).toEqual(tables.sort());
    expect(code).toBe(1);
    expect(JSON.parse(stderr).error).toMatchObject({
      code: 'isolation_leak',
      message: expect.stringContaining('memory'),
    });
    expect(listSurfaces(JSON.parse(stdout), 'leak')).toEqual(
      expect.arrayContaining([...Object.keys(repositories), 'admin api', 'console']),
    );
  });

  it('uses a memory store and adds a note when identity.enabled is false', async () => {
    const deployment = await createUsedDeployment();
    deployment.configure({ identity: { enabled: false } });
    const report = await checkDeployment(deployment);
    expect(report).toMatchObject({ ok: true, store: 'memory' });
    expect(report.notes).toContainEqual(expect.stringContaining('identity.enabled'));
  });

  it('cleans up after Ctrl-C', async () => {
    const deployment = await createUsedDeployment();
    const before = readAllRows(deployment);
    const command = new FoyerProcess(deployment, ['isolation', 'check']);
    onTestFinished(async () => void (await command.sendSignal('SIGKILL')));
    const inspector = openDatabaseInspector(deployment);
    await expect.poll(() => inspector.prepare('select count(*) from memories').pluck().get()).toBeGreaterThan(0);
    inspector.close();

    expect(await command.sendSignal('SIGINT')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('was stopped'),
    });
    expect(readAllRows(deployment)).toEqual(before);
  });

  it('deletes the rows of a killed run, but not those of a running one', async () => {
    const deployment = await createUsedDeployment();
    const before = readAllRows(deployment);
    expect(before).toHaveProperty('inbox.length', 1);
    vi.spyOn(IsolationHarness.prototype, 'stop').mockImplementationOnce(function (this: IsolationHarness) {
      return this.runtime.stop();
    });
    await checkDeployment(deployment);
    expect(readAllRows(deployment)).not.toEqual(before);

    const controller = new AbortController();
    let second: Promise<unknown> | undefined;
    const abortingProbe = createNoteProbe('second', String, () => controller.abort('stopped'));
    const nestedCheckProbe = createNoteProbe('first', JSON.stringify, () => {
      second ??= checkDeployment(deployment, { tools: [abortingProbe], signal: controller.signal }).catch(
        (reason) => reason,
      );
    });
    const report = await checkDeployment(deployment, { tools: [nestedCheckProbe] });

    expect(await second).toBe('stopped');
    expect(listSurfaces(report, 'passed')).toHaveLength(27);
    expect(report.notes).toContainEqual(expect.stringContaining('killed check was deleted'));
    expect(readAllRows(deployment)).toEqual(before);
  });
});

describe('checkIsolation', () => {
  it.each([
    ['history', ['history'], 'tenant'],
    ['transcripts', ['history'], 'tenant'],
    ['group context', ['group_messages'], 'chat_id'],
    ['memory', TABLES_BY_SURFACE.memory, 'user_id'],
    ['memory', TABLES_BY_SURFACE.memory, 'audience'],
  ])('finds a leak of %s when %j are read without %s', async (surface, tables, column) => {
    const foyer = await startHarness({ config: { identity: { profiles: { backend: 'memory' } } } });
    await removeQueryFilter(foyer.server.services, tables, column);
    const leaking = listSurfaces(await checkIsolation(), 'leak');
    expect(leaking).toContain(surface);
    expect(leaking).not.toContain('settings');
  });

  it('finds access that is wider than its source, lifted restrictions, moved chats and merged topics', async () => {
    injectAccessFaults();
    const report = await checkIsolation();
    const expectedProblems = {
      admission: ['reached the stranger', 'before unbinding', 'after unbinding', 'a first /join'],
      restrictions: ['erasure', 'import'].flatMap((cause) => [`${cause} undid a demotion`, `${cause} undid a removal`]),
      routing: ['an assignment in', 'an import in'],
      topics: ['reached the forum user', 'reached the channel user'],
    };
    for (const [surface, problems] of Object.entries(expectedProblems))
      for (const problem of problems) expect(getProblems(report, surface), surface).toContain(problem);
  });

  it('finds group context that outlives its binding, leaves its thread or has an excluded writer', async () => {
    injectGroupContextFaults();
    const problems = getProblems(await checkIsolation(), 'group context');
    for (const problem of [
      '(kept) reached another thread',
      '(kept) was read after rebinding',
      '(fetched) was read after rebinding',
      '(fetched) was read after unbinding',
      'before the binding (fetched) was read',
      'removal (kept) was read',
      'removal (fetched) was read',
      'erasure (fetched) was read',
    ])
      expect(problems).toContain(problem);
  });

  it('finds turns and accounts that outlive an erasure or a deletion, and still leaves no row', async () => {
    const deployment = await createUsedDeployment();
    const before = readAllRows(deployment);
    injectLifecycleFaults();
    const report = await checkDeployment(deployment);
    expect(getProblems(report, 'erasure')).toMatch(/model call .* continued.*\na preview was sent/);
    expect(getProblems(report, 'deletion')).toMatch(/model call .* continued.*the pinned account answered/s);
    expect(readAllRows(deployment)).toEqual(before);
  });

  it("finds a model failure that removes another workspace's tools", async () => {
    injectSharedModelTraits();
    expect(getProblems(await checkIsolation(), 'models')).toContain('removed the tools of workspace B');
  });

  it("finds a document's text in the logs, spans and metrics", async () => {
    const { run } = addDocument;
    const spy = vi.spyOn(addDocument, 'run').mockImplementation((call, input) => {
      const { log, steps } = call.dependencies;
      log.debug({ text: input.text }, 'adding a document');
      const trace = { tenant: call.workspace.tenant, channel: 'cli', requestId: 'r', startedAt: 1, endedAt: 2 };
      steps.record({ name: 'tool', tool: 'add', ...trace, failure: input.text });
      return run(call, input);
    });
    onTestFinished(() => spy.mockRestore());
    expect(listSurfaces(await checkIsolation(), 'leak')).toEqual(['logs', 'spans', 'metrics']);
  });

  it('reports a leak for each custom tool whose storage key is not scoped', async () => {
    const getScopedKey = ({ tenant, userId, sessionId }: ToolScope['context']) => `${tenant} ${userId} ${sessionId}`;
    const report = await checkIsolation({
      tools: [
        createNoteProbe('global', () => ''),
        createNoteProbe('by_user', ({ userId, sessionId }) => userId + sessionId),
        createNoteProbe('any_chat', ({ tenant, userId }) => tenant + userId),
        createNoteProbe('scoped', getScopedKey),
        { ...createNoteProbe('team', ({ tenant }) => tenant), sharedWith: 'workspace' },
        { ...createNoteProbe('never_read', getScopedKey), hunt: () => [{ key: 'another' }] },
      ],
    });
    expect(report.ok).toBe(false);
    // What a tool gave the wrong person is in their history, and so in their export.
    expect(listSurfaces(report, 'leak')).toEqual(['tool global', 'tool by_user', 'tool any_chat', 'exports']);
    expect(listSurfaces(report, 'unchecked')).toEqual(['tool never_read']);
    expect(listSurfaces(report, 'passed')).toEqual(expect.arrayContaining(['tool scoped', 'tool team']));
  });
});
