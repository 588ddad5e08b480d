import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { createDispatcher } from '../../core/common/http-dispatcher.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';

function formatResponseHead(status: number, headers: IncomingHttpHeaders): string {
  const fields = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return `HTTP/1.1 ${status} \r\n${fields.join('')}\r\n`;
}

/**
 * Routes a `ws` client through the proxy: `ws` takes no undici dispatcher, and discord.js passes it no agent.
 * Returns a loopback URL with a random path. It forwards each handshake to `getTargetUrl()` (with the
 * client's query, if it adds one) and then copies bytes. `signal` closes the listener and every socket.
 * `onError` gets the cause when the target cannot be reached.
 */
export async function openWebSocketRelay(
  getTargetUrl: () => string,
  proxy: ProxySettings,
  signal: AbortSignal,
  onError: (error: Error) => void,
): Promise<string> {
  signal.throwIfAborted();
  const secretPath = `/${randomUUID()}`;
  const server = createServer((_, response) => response.writeHead(404, { connection: 'close' }).end());

  server.on('upgrade', ({ url = '', headers: requestHeaders }: IncomingMessage, client: Duplex) => {
    client.on('error', () => {});
    const target = URL.parse(getTargetUrl().replace(/^ws/i, 'http'));
    if (!target || !url.startsWith(secretPath)) return void client.destroy();
    const clientClosed = new AbortController();
    client.on('close', () => clientClosed.abort());
    const { host: _host, connection: _connection, upgrade, ...headers } = requestHeaders;
    const auth = target.username && Buffer.from(`${target.username}:${target.password}`).toString('base64');
    if (auth) headers.authorization ??= `Basic ${auth}`;
    const path = target.pathname + (url.slice(secretPath.length) || target.search);
    createDispatcher(proxy, { proxyTunnel: true, signal: AbortSignal.any([signal, clientClosed.signal]) }).dispatch(
      { origin: target.origin, path, method: 'GET', headers, upgrade },
      {
        onRequestStart() {},
        onRequestUpgrade(_, status, responseHeaders, upstream) {
          client.write(formatResponseHead(status, responseHeaders));
          pipeline(client, upstream, client, () => client.destroy());
        },
        onResponseStart: (_, status) => void client.end(formatResponseHead(status, {}), () => client.destroy()),
        onResponseError(_, error) {
          if (client.writableEnded || client.destroyed) return;
          onError(error);
          client.destroy();
        },
      },
    );
  });

  await once(server.listen({ host: '127.0.0.1', port: 0, signal }), 'listening', { signal });
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}${secretPath}`;
}
