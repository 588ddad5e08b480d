import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLog } from '../../../../core/common/log.ts';
import { Redactor } from '../../../../core/common/redactor.ts';
import { validateInput } from '../../../../core/common/schemas.ts';
import { listRequiredSecrets, mcpServerSchema } from '../../../../core/config/mcp.ts';
import { ToolError } from '../../../../core/contracts/tool.ts';
import { McpClientPool } from '../../../../core/tools/mcp/client-pool.ts';
import { ManualClock } from '../../../../testing/manual-clock.ts';
import { listenOnLoopback } from '../../../../testing/shared/loopback.ts';
import { registerCleanup } from '../../../helpers/fixtures.ts';
import { runTool } from '../http-fetch/run-tool.ts';

const command = process.execPath;
const MOCK_SERVER = { command, args: ['small-server.js'] };
const EVERYTHING_SERVER = {
  command,
  args: [resolve('node_modules/@modelcontextprotocol/server-everything/dist/index.js')],
};

function createPoolFixture(serverConfigs: Record<string, object>, vaults: Record<string, Record<string, string>> = {}) {
  const logged: string[] = [];
  const clock = new ManualClock();
  const pool = new McpClientPool({ log: createLog('debug', new Redactor(), (line) => logged.push(line)), clock });
  onTestFinished(() => pool.close());
  const listTools = (id = 'acme', tenant = `tenant-${id}`) => {
    const parsed = Object.entries(serverConfigs).map(([name, table]) => [
      name,
      mcpServerSchema.parse({ workspaces: ['acme', 'beta'], ...table }),
    ]);
    const options = { directory: import.meta.dirname, secret: async (name: string) => vaults[id]?.[name] };
    return pool.listTools({ id, tenant }, Object.fromEntries(parsed), options);
  };
  const getTool = async (name: string, id?: string, tenant?: string) => {
    const matchingTool = (await listTools(id, tenant)).find((tool) => tool.name === name);
    if (!matchingTool) throw new Error(`no tool ${name}: ${logged}`);
    return (args = {}, signal?: AbortSignal) => runTool(matchingTool, args, signal);
  };
  const callTool = async (name: string, args = {}, id?: string, tenant?: string) =>
    (await getTool(name, id, tenant))(args);
  return { pool, clock, logged, listTools, getTool, callTool };
}

/** An orphaned process may remain a zombie in a container. */
function isRunning(pid: string) {
  try {
    process.kill(Number(pid), 0);
    return !existsSync('/proc/self') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

async function startEverythingOverHttp() {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  const headers: Record<string, unknown>[] = [];
  const loopback = await registerCleanup(
    listenOnLoopback(async (request, response) => {
      headers.push(request.headers);
      const id = request.headers['mcp-session-id'];
      let transport = sessions.get(id);
      if (id && !transport) return void response.writeHead(404).end();
      if (!transport) {
        transport = new StreamableHTTPServerTransport({
          sessionIdGenerator: randomUUID,
          onsessioninitialized: (id) => void sessions.set(id, transport),
          onsessionclosed: (id) => void sessions.delete(id),
        });
        await createServer().server.connect(transport);
      }
      await transport.handleRequest(request, response);
    }),
  );
  return { ...loopback, sessions, headers };
}

describe('settings', () => {
  test.each([
    [{ command: 'a', workspaces: undefined }, /workspaces: is required/],
    [{}, /either command/],
    [{ command: 'a', url: 'http://127.0.0.1' }, /not both/],
    [{ command: 'a', headers: {} }, /headers: belongs to a server with url/],
    [{ command: 'a', args: ['{{secret.A}}'] }, /in env or headers/],
    [{ command: 'a', env: { A: '{{secrets.A}}' } }, /must name a secret as/],
    [{ url: 'http://me:pw@127.0.0.1' }, /use headers/],
  ])('%j is refused', (table, problem) => {
    const result = validateInput(mcpServerSchema, { workspaces: ['acme'], ...table });
    expect(result).toEqual({ ok: false, problems: [expect.stringMatching(problem)] });
  });

  test('each secret is named once', () => {
    const env = { A: '{{secret.one}}:{{ secret.TWO }}', B: '{{secret.ONE}}' };
    expect(listRequiredSecrets(mcpServerSchema.parse({ command, env, workspaces: ['acme'] }))).toEqual(['ONE', 'TWO']);
  });
});

describe('server-everything', () => {
  test.each(['stdio', 'http'])('its tools work over %s', async (transport) => {
    const { listTools, callTool } = createPoolFixture({
      all: transport === 'http' ? { url: (await startEverythingOverHttp()).url } : EVERYTHING_SERVER,
    });
    expect((await listTools()).find((tool) => tool.name === 'all__get-sum')).toMatchObject({
      usualPolicy: 'supervised',
      parameters: { type: 'object', required: ['a', 'b'] },
    });
    expect(await callTool('all__echo', { message: '안녕' })).toBe('Echo: 안녕');
    expect(await callTool('all__get-tiny-image')).toContain('[image not shown: image/png]');
    await expect(callTool('all__get-sum', { a: 'one' })).rejects.toBeInstanceOf(ToolError);
  });

  test("a child's environment has only allowed and configured variables, with secrets redacted from results", async () => {
    vi.stubEnv('LLM_KEY', 'CANARY');
    onTestFinished(() => void vi.unstubAllEnvs());
    const env = { A: '{{secret.KEY}}', B: 'from-the-config-file', DB_PASS: 'hunter22', MODE: 'production' };
    const { callTool } = createPoolFixture({ all: { ...EVERYTHING_SERVER, env } }, { acme: { KEY: 'va"ult-$&' } });
    const { HOME, LOGNAME, PATH, SHELL, TERM, USER, ...rest } = JSON.parse(await callTool('all__get-env'));
    expect(PATH).toBe(process.env.PATH);
    expect(rest).toEqual({ A: '[redacted]', B: '[redacted]', DB_PASS: '[redacted]', MODE: 'production' });
  });

  test('each workspace has a separate session with its own credential', async () => {
    const { url, headers, sessions } = await startEverythingOverHttp();
    const vaults = { acme: { KEY: 'acme-key' }, beta: { KEY: 'beta-key' } };
    const { callTool, pool } = createPoolFixture(
      { all: { url, headers: { Authorization: 'Bearer {{secret.KEY}}' } } },
      vaults,
    );
    expect(await callTool('all__echo', { message: 'acme-key' })).toBe('Echo: [redacted]');
    await callTool('all__echo', { message: 'hi' }, 'beta');
    const listSessionKeys = (id: unknown) => [
      ...new Set(headers.filter((sent) => sent['mcp-session-id'] === id).map((sent) => sent.authorization)),
    ];
    expect([...sessions.keys()].map(listSessionKeys)).toEqual([['Bearer acme-key'], ['Bearer beta-key']]);
    expect(JSON.stringify(headers)).not.toMatch(/tenant-|PRIVATE-ID/);
    await pool.close();
    expect(sessions.size).toBe(0);
  });

  test('an expired session is replaced without failing the call', async () => {
    const { url, sessions } = await startEverythingOverHttp();
    const { getTool } = createPoolFixture({ all: { url } });
    const echo = await getTool('all__echo');
    sessions.clear();
    expect(await echo({ message: 'hi' })).toBe('Echo: hi');
  });

  test('a call fails if its server shuts down', async () => {
    const { url, headers, close } = await startEverythingOverHttp();
    const runLongOperation = await createPoolFixture({ all: { url } }).getTool('all__trigger-long-running-operation');
    const previousRequestCount = headers.length;
    const failure = runLongOperation({ duration: 30, steps: 1 }).catch((error) => error.message);
    await expect.poll(() => headers.length).toBeGreaterThan(previousRequestCount);
    await close();
    expect(await failure).toMatch(/may or may not have run/);
  });
});

describe('workspaces', () => {
  test('a server runs one process for each tenant of its workspaces', async () => {
    const { callTool, listTools } = createPoolFixture({ s: MOCK_SERVER });
    expect(await listTools('other')).toEqual([]);
    const pids = await Promise.all([
      callTool('s__pid'),
      callTool('s__pid'),
      callTool('s__pid', {}, 'beta'),
      callTool('s__pid', {}, 'acme', 'a later tenant with the same id'),
    ]);
    expect(pids.map((pid) => pids.indexOf(pid))).toEqual([0, 0, 2, 3]);
  });

  test("a server's connection follows the workspace's current secrets and settings", async () => {
    const vaults = { acme: { KEY: 'first-key' } };
    const serverConfigs = { s: { ...MOCK_SERVER, env: { TOKEN: '{{secret.KEY}}' }, workspaces: ['acme', 'beta'] } };
    const { callTool, getTool, listTools, logged } = createPoolFixture(serverConfigs, vaults);
    expect([await listTools('beta'), await listTools('beta')]).toEqual([[], []]);
    expect(logged).toEqual([expect.stringContaining('"missing":["KEY"]')]);

    const first = await callTool('s__pid');
    vaults.acme.KEY = 'second-key';
    const pid = await getTool('s__pid');
    const second = await pid();
    expect(second).not.toBe(first);
    serverConfigs.s.workspaces = ['beta'];
    expect(await listTools()).toEqual([]);
    await expect(pid()).rejects.toThrow(/no longer available/);
    await expect.poll(() => [first, second].filter(isRunning)).toEqual([]);
  });

  test('secrets are removed from descriptions, schemas and errors', async () => {
    const { callTool, listTools } = createPoolFixture(
      { s: { ...MOCK_SERVER, env: { TOKEN: '{{secret.KEY}}' } } },
      { acme: { KEY: 'MARKER' } },
    );
    expect(JSON.stringify(await listTools())).toContain('Uses [redacted]');
    expect(JSON.stringify(await listTools())).not.toContain('MARKER');
    await expect(callTool('s__fail')).rejects.toThrow(new ToolError('bad token [redacted]'));
    await expect(callTool('s__refuse')).rejects.toThrow(/bad token \[redacted\]/);
  });
});

describe('tool lists', () => {
  test('names are valid and distinct, and each reaches its own tool', async () => {
    const unusualNames = ['a.b', 'a b', 'a_b', '검색', '搜索', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`, 'x__pid'];
    const { listTools } = createPoolFixture({
      s: { ...MOCK_SERVER, env: { MORE_TOOLS: JSON.stringify(unusualNames) } },
      s__x: MOCK_SERVER,
    });
    const listed = await listTools();
    expect(new Set(listed.map((tool) => tool.name)).size).toBe(9 + unusualNames.length + 9);
    expect(listed.filter((tool) => !/^[\w-]{1,64}$/.test(tool.name))).toEqual([]);
    expect(await Promise.all(listed.slice(9, -9).map((tool) => runTool(tool, {})))).toEqual(unusualNames);
  });

  test('the list is kept until the server announces a change', async () => {
    const { callTool, listTools } = createPoolFixture({ s: MOCK_SERVER });
    expect((await listTools())[0]).toBe((await listTools())[0]);
    await callTool('s__grow');
    expect(await callTool('s__grown')).toBe('new');
  });
});

describe('failing servers', () => {
  test.each(['s__die', 's__flood'])('%s fails that call, and the next one reconnects', async (name) => {
    const { callTool, getTool } = createPoolFixture({ s: MOCK_SERVER });
    const pid = await getTool('s__pid');
    const first = await pid();
    await expect(callTool(name)).rejects.toThrow(/may or may not have run/);
    expect(await pid()).not.toBe(first);
  });

  test('a timed-out call drains its connection without failing the other calls', async () => {
    const { getTool, clock } = createPoolFixture({ s: { ...MOCK_SERVER, timeout_seconds: 10 } });
    const [pid, hang] = [await getTool('s__pid'), await getTool('s__hang')];
    const first = await pid();
    const early = hang().catch((error) => error.message);
    clock.advance(6000);
    const late = hang().catch((error) => error.message);
    clock.advance(4000);
    expect(await early).toMatch(/within 10 seconds/);
    expect(await pid()).not.toBe(first);
    expect(isRunning(first)).toBe(true);
    clock.advance(6000);
    expect(await late).toMatch(/within 10 seconds/);
    await expect.poll(() => isRunning(first)).toBe(false);
  });

  test("stopping one turn leaves another's call running", async () => {
    const { getTool, callTool } = createPoolFixture({ s: MOCK_SERVER });
    const held = (await getTool('s__hold'))();
    const controller = new AbortController();
    const stopped = (await getTool('s__hang'))({}, controller.signal);
    controller.abort(new Error('stopped by the user'));
    await expect(stopped).rejects.toThrow('stopped by the user');
    await callTool('s__release');
    expect(await held).toBe('released');
  });

  test('an unresponsive server delays only the first turn, by five seconds', async () => {
    const { listTools, clock, logged } = createPoolFixture({ s: { command, args: ['-e', 'process.stdin.resume()'] } });
    const first = listTools();
    await expect.poll(() => clock.waits).toContain(5000);
    clock.advance(5000);
    expect([await first, await listTools()]).toEqual([[], []]);
    clock.advance(55_000);
    await expect.poll(() => logged).toEqual([expect.stringContaining('no answer within 60 s')]);
    clock.advance(5000);
    expect(await listTools()).toEqual([]);
  });

  test('a server that fails to start is logged without secrets and retried after a backoff', async () => {
    const args = ['-e', 'console.error("rejected", process.env.A); process.exit(1)'];
    const { listTools, clock, logged } = createPoolFixture(
      { s: { command, args, env: { A: '{{secret.A}}' } } },
      { acme: { A: 'MARKER' } },
    );
    expect([await listTools(), await listTools()]).toEqual([[], []]);
    expect(clock.waits).toEqual([600_000]);
    expect(logged).toEqual([expect.stringContaining('rejected [redacted]')]);
    clock.advance(5000);
    await listTools();
    await expect.poll(() => logged).toHaveLength(2);
  });

  test('a command that does not exist is named in the log', async () => {
    const { listTools, logged } = createPoolFixture({ s: { command: './absent' } });
    expect(await listTools()).toEqual([]);
    expect(logged).toEqual([expect.stringContaining('absent ENOENT')]);
  });
});

describe('processes', () => {
  test('an idle process exits and is restarted on demand', async () => {
    const { callTool, clock } = createPoolFixture({ s: MOCK_SERVER });
    const first = await callTool('s__pid');
    clock.advance(9 * 60_000);
    await callTool('s__pid');
    clock.advance(9 * 60_000);
    expect(await callTool('s__pid')).toBe(first);
    clock.advance(10 * 60_000);
    await expect.poll(() => isRunning(first)).toBe(false);
    expect(await callTool('s__pid')).not.toBe(first);
  });

  test('close terminates processes that run behind a shell or ignore SIGTERM', async () => {
    const { callTool, listTools, pool, clock } = createPoolFixture({
      direct: { command, args: ['small-server.js', '--ignore-sigterm'] },
      wrapped: { command: 'sh', args: ['-c', '"$0" small-server.js --ignore-sigterm; true', command] },
    });
    const pids = [await callTool('direct__pid'), await callTool('wrapped__pid')];
    const starting = listTools('beta');
    await pool.close();
    expect(pids.filter(isRunning)).toEqual([]);
    expect(await starting).toEqual([]);
    expect(await listTools()).toEqual([]);
    expect(clock.waits).toEqual([]);
  });
});

test('a server whose tool list exceeds the page limit offers no tools, and the cause is logged', async () => {
  const MORE_TOOLS = JSON.stringify(Array.from({ length: 200 }, (_, index) => `tool${index}`));
  const { listTools, logged } = createPoolFixture({ small: { ...MOCK_SERVER, env: { MORE_TOOLS } } });
  expect(await listTools()).toEqual([]);
  expect(logged.join()).toContain('limit of 100 pages');
});
