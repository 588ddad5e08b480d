import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { type Clock, computeBackoffMs, getMonotonicTime, sleep } from '../../common/clock.ts';
import { describeError } from '../../common/errors.ts';
import type { Log } from '../../common/log.ts';
import { validateInput } from '../../common/schemas.ts';
import { raceAbortSignal, TimeoutController } from '../../common/timeout.ts';
import { type Tool, ToolError } from '../../contracts/tool.ts';
import type { Connection } from './connection.ts';
import type { McpEndpoint } from './endpoint.ts';
import { formatToolResult, toToolSpec } from './translate.ts';

/** How long a turn waits for a tool list before it continues without that server's tools. */
const TOOL_LIST_TIMEOUT_MS = 5000;
/** Long enough for `npx` to download a server. */
const CONNECT_TIMEOUT_MS = 60_000;
const IDLE_TIMEOUT_MS = 10 * 60_000;
const INITIAL_BACKOFF_MS = 5000;
const MAX_BACKOFF_MS = 5 * 60_000;
/** The interval between connection attempts while an approved call waits. */
const APPROVED_CALL_RETRY_MS = 3000;
const MAX_LOGGED_CAUSE_LENGTH = 2000;

/** The server checks arguments against its own schema. */
const argumentsSchema = z.record(z.string(), z.unknown());

/** The state of one endpoint. It is replaced when the server's settings or secrets change. */
interface EndpointState {
  endpoint: McpEndpoint;
  /** Undefined until the first attempt has ended. */
  tools?: Tool[];
  connection?: Connection;
  /** The connection or listing attempt in progress. It resolves to undefined on failure. */
  pendingRefresh?: Promise<Connection | undefined>;
  /** Resolves when the refresh ends, or after `TOOL_LIST_TIMEOUT_MS`. */
  toolListWait?: Promise<void>;
  failureCount: number;
  retryAt: number;
}

/** One workspace's client for one server. It reconnects as needed. */
export class McpServerClient {
  readonly #name: string;
  readonly #log: Log;
  readonly #clock: Clock;
  /** Includes draining connections, until they have closed. */
  readonly #connections = new Set<Connection>();
  #state: EndpointState | undefined;
  #lastUsedAt = 0;
  #cancelIdleCheck: (() => void) | undefined;

  constructor(name: string, log: Log, clock: Clock) {
    this.#name = name;
    this.#log = log;
    this.#clock = clock;
  }

  /** Later calls use `endpoint`, or fail if it is undefined. Calls in flight finish on their connection. */
  setEndpoint(endpoint: McpEndpoint | undefined): void {
    this.#state?.connection?.drain();
    this.#state = endpoint && { endpoint, failureCount: 0, retryAt: 0 };
  }

  /** Waits only for the first listing and after a `list_changed` notification. Reconnection runs in the background. */
  async getTools(): Promise<Tool[]> {
    const state = this.#state;
    if (!state) return [];
    this.#markUsed();
    const isConnected = state.connection?.acceptsCalls;
    const needsRefresh = isConnected
      ? state.connection?.isToolListStale
      : getMonotonicTime(this.#clock) >= state.retryAt;
    if (needsRefresh && !state.pendingRefresh) {
      const refreshed = new AbortController();
      if (isConnected || !state.tools) state.toolListWait = sleep(this.#clock, TOOL_LIST_TIMEOUT_MS, refreshed.signal);
      void this.#refreshTools(state).then(() => refreshed.abort());
    }
    await state.toolListWait;
    return state.tools ?? [];
  }

  /**
   * Lists the tools again, ignoring the backoff and retrying for up to `CONNECT_TIMEOUT_MS`.
   * Resolves to undefined if the server has not answered by then, or if `signal` aborts.
   */
  async waitForTools(signal: AbortSignal): Promise<Tool[] | undefined> {
    using timeout = new TimeoutController(this.#clock, CONNECT_TIMEOUT_MS);
    const waitSignal = AbortSignal.any([signal, timeout.signal]);
    for (let state = this.#state; state && !waitSignal.aborted; state = this.#state) {
      this.#markUsed();
      if (await raceAbortSignal(this.#refreshTools(state), waitSignal).catch(() => undefined)) return state.tools;
      await sleep(this.#clock, APPROVED_CALL_RETRY_MS, waitSignal);
    }
    return undefined;
  }

  async close(): Promise<void> {
    this.#state = undefined;
    this.#cancelIdleCheck?.();
    await Promise.all([...this.#connections].map((connection) => connection.close()));
  }

  #markUsed(): void {
    this.#lastUsedAt = getMonotonicTime(this.#clock);
    this.#cancelIdleCheck ??= this.#clock.after(IDLE_TIMEOUT_MS, this.#closeIfIdle);
  }

  readonly #closeIfIdle = (): void => {
    const remainingMs = this.#lastUsedAt + IDLE_TIMEOUT_MS - getMonotonicTime(this.#clock);
    this.#cancelIdleCheck = remainingMs > 0 ? this.#clock.after(remainingMs, this.#closeIfIdle) : undefined;
    if (remainingMs <= 0) this.#state?.connection?.drain();
  };

  #refreshTools(state: EndpointState): Promise<Connection | undefined> {
    state.pendingRefresh ??= this.#connectAndListTools(state).finally(() => {
      state.pendingRefresh = undefined;
    });
    return state.pendingRefresh;
  }

  async #connectAndListTools(state: EndpointState): Promise<Connection | undefined> {
    let connection = state.connection?.acceptsCalls ? state.connection : undefined;
    let newConnection: Connection | undefined;
    using timeout = new TimeoutController(
      this.#clock,
      CONNECT_TIMEOUT_MS,
      () => new Error(`no answer within ${CONNECT_TIMEOUT_MS / 1000} s`),
    );
    try {
      if (!connection) {
        const { Connection } = await import('./connection.ts');
        timeout.signal.throwIfAborted();
        if (this.#state !== state) return undefined;
        connection = newConnection = state.connection = this.#trackConnection(new Connection(state.endpoint));
        await raceAbortSignal(connection.open(), timeout.signal);
      }
      state.tools = this.#createTools(await raceAbortSignal(connection.listTools(), timeout.signal), state.endpoint);
      state.failureCount = 0;
      return connection;
    } catch (error) {
      connection?.drain();
      // Only a new connection's error and stderr are logged, because it has received no user text.
      if (this.#state === state)
        this.#recordFailure(state, newConnection ? `${describeError(error)}\n${newConnection.stderr}` : '');
      return undefined;
    }
  }

  #trackConnection(connection: Connection): Connection {
    this.#connections.add(connection);
    void connection.closed.then(() => this.#connections.delete(connection));
    return connection;
  }

  #recordFailure(state: EndpointState, cause: string): void {
    state.tools = [];
    state.failureCount += 1;
    const waitMs = computeBackoffMs(state.failureCount, INITIAL_BACKOFF_MS, MAX_BACKOFF_MS);
    state.retryAt = getMonotonicTime(this.#clock) + waitMs;
    this.#log.warn(
      { cause: state.endpoint.redactor.redact(cause).trim().slice(0, MAX_LOGGED_CAUSE_LENGTH), retry_in_ms: waitMs },
      'an MCP server did not list its tools, so turns go without them: check its command or url, and its secrets',
    );
  }

  #createTools(listedTools: ListedTool[], { redactor }: McpEndpoint): Tool[] {
    const tools = listedTools
      .filter((tool) => tool.execution?.taskSupport !== 'required')
      .map(
        (tool): Tool<Record<string, unknown>> => ({
          ...toToolSpec(this.#name, tool, redactor),
          usualPolicy: 'supervised',
          isConnected: () => this.#state?.connection?.acceptsCalls === true,
          parse: (raw) => validateInput(argumentsSchema, raw),
          run: (args, { signal }) => this.#callTool(tool.name, args, signal),
        }),
      );
    return [...new Map(tools.map((tool) => [tool.name, tool])).values()];
  }

  async #callTool(toolName: string, args: Record<string, unknown>, callerSignal: AbortSignal): Promise<string> {
    callerSignal.throwIfAborted();
    const state = this.#state;
    if (!state) throw new ToolError(`The server ${this.#name} is no longer available.`);
    this.#markUsed();
    const { redactor, server } = state.endpoint;
    let connection: Connection | undefined;
    using timeout = new TimeoutController(this.#clock, server.timeout_seconds * 1000);
    timeout.signal.addEventListener('abort', () => connection?.drain());
    const signal = AbortSignal.any([callerSignal, timeout.signal]);
    try {
      for (let attemptCount = 0; attemptCount < 2; attemptCount++) {
        const isReady = !state.pendingRefresh && state.connection?.acceptsCalls;
        connection = isReady ? state.connection : await raceAbortSignal(this.#refreshTools(state), signal);
        if (!connection) break;
        const result = await connection.callTool(toolName, args, signal);
        if (result === 'expired') continue;
        const text = formatToolResult(result, redactor);
        if (result.isError) throw new ToolError(text);
        return text;
      }
      throw new ToolError(`The server ${this.#name} cannot be reached, so the tool did not run.`);
    } catch (error) {
      callerSignal.throwIfAborted();
      if (error instanceof ToolError) throw error;
      // The error's message is withheld: it may quote the arguments or name the operator's hosts.
      const problem = timeout.signal.aborted
        ? `did not answer within ${server.timeout_seconds} seconds`
        : 'stopped, refused the request or sent an answer that cannot be read';
      this.#log.warn(`an MCP server ${problem}`);
      throw new ToolError(`The server ${this.#name} ${problem}. The tool may or may not have run.`);
    }
  }
}
