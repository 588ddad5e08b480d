import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { Dispatcher } from 'undici';
import { createDispatcher, fetchThrough } from '../../common/http-dispatcher.ts';
import { JsonScanner } from '../../common/json-limits.ts';
import { ChildProcessTransport, MAX_MESSAGE_ELEMENTS } from './child-process-transport.ts';
import type { McpEndpoint } from './endpoint.ts';

/** Timeouts are abort signals on Foyer's clock, so the SDK's timeout must never fire first. */
const NO_TIMEOUT = 2 ** 31 - 1;
const TERMINATE_SESSION_TIMEOUT_MS = 1000;
const PING_TIMEOUT_MS = 5000;
/** Equal to the SDK's limit for a stdio message. */
const MAX_RESPONSE_BYTES = 10 * 2 ** 20;
const MAX_TOOL_COUNT = 1000;
const MAX_TOOL_LIST_BYTES = 4 * 2 ** 20;
const MAX_TOOL_LIST_PAGES = 100;

/** One session with one server. It is never reopened. */
export class Connection {
  /** False once the connection is draining or closed. */
  acceptsCalls = true;
  isToolListStale = true;
  readonly endpoint: McpEndpoint;
  /** Resolves when the session has ended and its process, if any, has exited. */
  readonly closed: Promise<void>;
  readonly #client = new Client({ name: 'foyer', version: '1' });
  readonly #transport: ChildProcessTransport | StreamableHTTPClientTransport;
  readonly #closeController = new AbortController();
  #dispatcher: Dispatcher | undefined;
  #activeCallCount = 0;
  #isPinging = false;

  constructor(endpoint: McpEndpoint) {
    this.endpoint = endpoint;
    const { command, url = '', headers } = endpoint.server;
    this.#transport = command
      ? new ChildProcessTransport(command, endpoint)
      : new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: this.#boundedFetch });
    this.closed = new Promise((resolve) => this.#closeController.signal.addEventListener('abort', resolve)).then(() =>
      this.#closeTransport(),
    );
    this.#client.onclose = () => void this.close();
    this.#client.onerror = () => void this.#checkLiveness();
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.isToolListStale = true;
    });
  }

  /** What a child wrote to standard error, unredacted. After a call it may hold a user's text. */
  get stderr(): string {
    return this.#transport instanceof ChildProcessTransport ? this.#transport.stderr : '';
  }

  async open(): Promise<void> {
    await this.#client.connect(this.#transport, { timeout: NO_TIMEOUT });
  }

  /** Lists the tools on all pages. Not the SDK's `listTools`, which keeps every page whatever their total size. */
  async listTools(): Promise<ListedTool[]> {
    this.isToolListStale = false;
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const tools: ListedTool[] = [];
    let byteCount = 0;
    let cursor: string | undefined;
    for (let pageCount = 0; pageCount < MAX_TOOL_LIST_PAGES; pageCount++) {
      const page = await this.#client.request({ method: 'tools/list', params: { cursor } }, { timeout: NO_TIMEOUT });
      byteCount += Buffer.byteLength(JSON.stringify(page.tools));
      if (tools.length + page.tools.length > MAX_TOOL_COUNT || byteCount > MAX_TOOL_LIST_BYTES)
        throw new Error(`the tool list exceeds the limit of ${MAX_TOOL_COUNT} tools or ${MAX_TOOL_LIST_BYTES} bytes`);
      tools.push(...page.tools);
      if (page.nextCursor === undefined || page.nextCursor === cursor) return tools;
      cursor = page.nextCursor;
    }
    throw new Error(`the tool list exceeds the limit of ${MAX_TOOL_LIST_PAGES} pages`);
  }

  /** Resolves to `expired` if the server no longer knows the session, and so did not run the call. */
  async callTool(
    name: string,
    args: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<CallToolResult | 'expired'> {
    this.#activeCallCount += 1;
    try {
      // Not `callTool`, which would run the patterns of the server's output schema on Foyer's thread.
      const request = { method: 'tools/call', params: { name, arguments: args } } as const;
      return await this.#client.request(request, { signal, timeout: NO_TIMEOUT });
    } catch (error) {
      if (signal.aborted) {
        void this.#checkLiveness();
        throw error;
      }
      if (error instanceof ProtocolError) return { isError: true, content: [{ type: 'text', text: error.message }] };
      this.acceptsCalls = false;
      if (error instanceof SdkHttpError && error.status === 404) return 'expired';
      throw error;
    } finally {
      this.#activeCallCount -= 1;
      if (!this.acceptsCalls) this.drain();
    }
  }

  /** Closes the connection once the calls in flight have ended. */
  drain(): void {
    this.acceptsCalls = false;
    if (this.#activeCallCount === 0) void this.close();
  }

  /** Closes the connection and fails the calls in flight. Never rejects. */
  close(): Promise<void> {
    this.acceptsCalls = false;
    this.#closeController.abort();
    return this.closed;
  }

  async #closeTransport(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof StreamableHTTPClientTransport) {
      using _timeout = setTimeout(() => void transport.close(), TERMINATE_SESSION_TIMEOUT_MS);
      await transport.terminateSession().catch(() => {});
    }
    await transport.close().catch(() => {});
    await this.#dispatcher?.destroy();
  }

  /**
   * When a server's stream fails, the SDK reports the error but leaves its calls pending, so a ping decides whether to
   * close.
   */
  async #checkLiveness(): Promise<void> {
    if (this.#isPinging || this.#closeController.signal.aborted || !this.#client.getServerCapabilities()) return;
    this.#isPinging = true;
    await this.#client.ping({ timeout: PING_TIMEOUT_MS }).catch((error: unknown) => {
      // `fetch` throws a TypeError if the server is unreachable. A slow server may still finish its calls.
      if (error instanceof TypeError) void this.close();
      else if (!(error instanceof ProtocolError)) this.drain();
    });
    this.#isPinging = false;
  }

  readonly #boundedFetch = async (url: string | URL, init?: RequestInit): Promise<Response> => {
    this.#dispatcher ??= createDispatcher(this.endpoint.proxy);
    const response = await fetchThrough(this.#dispatcher, url, init);
    let byteCount = 0;
    const scanner = new JsonScanner(MAX_MESSAGE_ELEMENTS);
    const sizeLimiter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, output) => {
        byteCount += chunk.length;
        try {
          if (byteCount > MAX_RESPONSE_BYTES) throw new Error('the response is larger than 10 MiB');
          scanner.scanChunk(chunk);
        } catch (error) {
          output.error(error);
          return void this.close();
        }
        output.enqueue(chunk);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(sizeLimiter), response) : response;
  };
}
