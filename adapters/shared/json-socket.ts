import { WebSocket } from 'ws';
import { FoyerError } from '../../core/common/errors.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import { RequestTimeoutError } from './timeouts.ts';
import { openWebSocketRelay } from './websocket-relay.ts';

const HANDSHAKE_TIMEOUT_MS = 15_000;
const MAX_FRAME_BYTES = 8 * 1024 * 1024;

export interface JsonSocketOptions {
  /** The name of the remote endpoint in error messages. */
  peer: string;
  proxy: ProxySettings | undefined;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Sends a WebSocket ping at this interval, and ends the connection if the previous ping has no pong. */
  pingIntervalMs?: number;
  /** Gets `undefined` for a frame that is not JSON. */
  onFrame(frame: unknown): void;
}

/** The connection closed, or failed to open. */
export class SocketClosedError extends FoyerError {
  readonly closeCode: number | undefined;
  /** Set when the server rejected the handshake. */
  readonly httpStatus: number | undefined;

  constructor(peer: string, details: { closeCode?: number; httpStatus?: number; cause?: unknown }) {
    const detail = details.httpStatus
      ? ` (HTTP ${details.httpStatus})`
      : details.closeCode
        ? ` (code ${details.closeCode})`
        : '';
    super('socket_closed', `The connection to ${peer} was closed${detail}`, { cause: details.cause });
    this.closeCode = details.closeCode;
    this.httpStatus = details.httpStatus;
  }
}

/** One WebSocket connection with JSON frames. It never reconnects, and does not call `onFrame` after it closes. */
export class JsonSocket {
  /** Resolves with the first close reason. Never rejects. */
  readonly ended: Promise<unknown>;
  readonly #opened = Promise.withResolvers<void>();
  #socket: WebSocket | undefined;
  #resolveEnded: ((reason: unknown) => void) | undefined;

  constructor(url: string, options: JsonSocketOptions) {
    const { peer, proxy, signal } = options;
    signal?.throwIfAborted();
    if (!proxy) this.#connect(url, options);
    const abort = (): void => this.end(signal?.reason);
    signal?.addEventListener('abort', abort);
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = (reason) => {
        signal?.removeEventListener('abort', abort);
        resolve(reason);
      };
    });
    if (!proxy) return;
    const relayController = new AbortController();
    void this.ended.then(() => relayController.abort());
    const fail = (cause: unknown): void => this.end(new SocketClosedError(peer, { cause }));
    openWebSocketRelay(() => url, proxy, relayController.signal, fail)
      .then((relayUrl) => this.isClosed || this.#connect(relayUrl, options))
      .catch(fail);
  }

  #connect(url: string, { peer, headers, pingIntervalMs, onFrame }: JsonSocketOptions): void {
    const socket = new WebSocket(url, {
      headers,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      maxPayload: MAX_FRAME_BYTES,
      perMessageDeflate: false,
    });
    this.#socket = socket;
    socket.once('open', this.#opened.resolve);
    if (pingIntervalMs) socket.once('open', () => this.#monitorPongs(socket, peer, pingIntervalMs));
    socket.on('message', (data) => {
      try {
        if (this.#resolveEnded) onFrame(tryParseJson(data.toString()));
      } catch (error) {
        this.end(error);
      }
    });
    socket.on('unexpected-response', (_, { statusCode }) =>
      this.end(new SocketClosedError(peer, { httpStatus: statusCode })),
    );
    socket.on('error', (cause) => this.end(new SocketClosedError(peer, { cause })));
    socket.on('close', (closeCode) => this.end(new SocketClosedError(peer, { closeCode })));
  }

  #monitorPongs(socket: WebSocket, peer: string, intervalMs: number): void {
    let isPongPending = false;
    socket.on('pong', () => {
      isPongPending = false;
    });
    const timer = setInterval(() => {
      if (isPongPending) return this.end(new SocketClosedError(peer, { cause: new RequestTimeoutError(intervalMs) }));
      isPongPending = true;
      socket.ping();
    }, intervalMs);
    void this.ended.then(() => clearInterval(timer));
  }

  get isClosed(): boolean {
    return this.#resolveEnded === undefined;
  }

  /** Rejects with the close reason if the connection closes before it opens. */
  waitUntilOpen(): Promise<void> {
    return Promise.race([this.#opened.promise, this.ended.then((reason) => Promise.reject(reason))]);
  }

  /** Does nothing unless the connection is open. */
  send(frame: object): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  /**
   * Terminates without a closing handshake, which an unresponsive peer never completes and which may end the session.
   */
  end(reason: unknown): void {
    this.#resolveEnded?.(reason);
    this.#resolveEnded = undefined;
    this.#socket?.terminate();
  }
}
