import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import { JsonScanner } from '../../common/json-limits.ts';
import type { McpEndpoint } from './endpoint.ts';

export const MAX_MESSAGE_ELEMENTS = 100_000;
const EXIT_GRACE_MS = 1000;
const MAX_STDERR_LENGTH = 64 * 1024;
const SUPPORTS_PROCESS_GROUPS = process.platform !== 'win32';

/**
 * MCP over a child process's stdio. The SDK's transport signals only the child, which leaves a server started by `npx`
 * or a shell script running. This one terminates the whole process group.
 */
export class ChildProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The beginning of the child's standard error, unredacted. */
  stderr = '';
  readonly #command: string;
  readonly #endpoint: McpEndpoint;
  readonly #readBuffer = new ReadBuffer();
  #lineScanner = new JsonScanner(MAX_MESSAGE_ELEMENTS);
  #child: ChildProcessWithoutNullStreams | undefined;
  #exited: Promise<unknown> | undefined;

  constructor(command: string, endpoint: McpEndpoint) {
    this.#command = command;
    this.#endpoint = endpoint;
  }

  async start(): Promise<void> {
    const { server, directory } = this.#endpoint;
    const env = { ...getDefaultEnvironment(), ...server.env };
    const child = spawn(this.#command, server.args ?? [], { cwd: directory, env, detached: SUPPORTS_PROCESS_GROUPS });
    this.#child = child;
    this.#exited = new Promise((resolve) => child.once('close', resolve)).then(() => this.onclose?.());
    child.once('exit', () => {
      this.#sendSignal('SIGKILL');
      // A process that left the group may still hold the pipes open.
      setTimeout(() => {
        child.stdout.destroy();
        child.stderr.destroy();
      }, EXIT_GRACE_MS).unref();
    });
    for (const source of [child, child.stdin]) source.on('error', (error) => this.onerror?.(error));
    child.stdout.on('data', (chunk: Buffer) => this.#handleOutput(chunk));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      if (this.stderr.length < MAX_STDERR_LENGTH) this.stderr += text;
    });
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  /** Resolves once the child has exited. */
  async close(): Promise<void> {
    const child = this.#child;
    if (child?.exitCode !== null || child.signalCode !== null) return void (await this.#exited);
    child.stdin.end();
    this.#sendSignal('SIGTERM');
    using _killTimer = setTimeout(() => this.#sendSignal('SIGKILL'), EXIT_GRACE_MS);
    await this.#exited;
  }

  #handleOutput(chunk: Buffer): void {
    try {
      this.#scanLines(chunk);
      this.#readBuffer.append(chunk);
    } catch {
      // The message exceeds a limit, and parsing cannot resume in the middle of it.
      this.#child?.stdout.destroy();
      void this.close();
    }
    for (;;) {
      try {
        const message = this.#readBuffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // The line is JSON but not a JSON-RPC message: some servers log to standard output.
      }
    }
  }

  /** Each line is one message. Throws `JsonTooComplexError`. */
  #scanLines(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', start)) {
      this.#lineScanner.scanChunk(chunk.subarray(start, end));
      this.#lineScanner = new JsonScanner(MAX_MESSAGE_ELEMENTS);
      start = end + 1;
    }
    this.#lineScanner.scanChunk(chunk.subarray(start));
  }

  #sendSignal(signal: NodeJS.Signals): void {
    const pid = this.#child?.pid;
    if (pid === undefined) return;
    try {
      if (SUPPORTS_PROCESS_GROUPS) process.kill(-pid, signal);
      else this.#child?.kill(signal);
    } catch {
      // The process group has already exited.
    }
  }
}
