import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { readBoundedBody } from '../../core/common/bounded-body.ts';

const MAX_BODY_BYTES = 64 * 1024 * 1024;

/** An HTTP server on 127.0.0.1. */
export interface Loopback {
  /** Such as `http://127.0.0.1:41234`, with no trailing slash. */
  url: string;
  /** For attaching a WebSocket server. */
  server: Server;
  /** Also destroys open connections. */
  close(): Promise<void>;
}

export type LoopbackHandler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

/** Serves on 127.0.0.1, on a free port unless given one. A handler that throws answers 500 with the error. */
export async function listenOnLoopback(handler: LoopbackHandler, port = 0): Promise<Loopback> {
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    try {
      await handler(request, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(500).end(String(error));
    }
  });
  // A benchmark opens hundreds of connections at once.
  await once(server.listen({ host: '127.0.0.1', port, backlog: 4096 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    server,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

export function readBody(request: IncomingMessage): Promise<Buffer> {
  return readBoundedBody(request, MAX_BODY_BYTES);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const json = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(json) });
  response.end(json);
}
