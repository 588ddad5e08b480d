import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';
import { forwardTo } from './tls-server.ts';

export const PROXY_PASSWORD = 'CANARY p@ss/word';
const AUTHORIZATION = `Basic ${btoa(`operator:${PROXY_PASSWORD}`)}`;

/**
 * A forward proxy that requires a password and connects to 127.0.0.1 only. `targets` collects the `host:port` of
 * each authorized request, and `sourcePorts` the local port of each tunnel's connection to its target.
 */
export async function startProxy() {
  const [targets, sourcePorts, sockets] = [[], [], new Set()];
  function checkRequest({ headers }, target) {
    if (headers['proxy-authorization'] !== AUTHORIZATION) return 407;
    targets.push(target);
    return target.startsWith('127.0.0.1:') ? 200 : 502;
  }
  const loopback = await listenOnLoopback((request, response) => {
    const { host, origin } = new URL(request.url);
    const status = checkRequest(request, host);
    if (status === 200) forwardTo(origin)(request, response);
    else response.writeHead(status).end();
  });
  loopback.server.on('connect', (request, client) => {
    sockets.add(client.on('error', () => {}));
    const status = checkRequest(request, request.url);
    if (status !== 200) return client.end(`HTTP/1.1 ${status} Refused\r\n\r\n`);
    const upstream = connect(Number(request.url.split(':')[1]), '127.0.0.1', () => {
      sourcePorts.push(upstream.localPort);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
    });
    pipeline(client, upstream, client, () => client.destroy());
  });
  const url = loopback.url.replace('//', `//operator:${encodeURIComponent(PROXY_PASSWORD)}@`);
  return {
    url,
    origin: loopback.url,
    /** `NO_PROXY` overrides the default, which exempts the loopback servers of a test. */
    env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: 'exempt.test' },
    targets,
    sourcePorts,
    close() {
      for (const socket of sockets) socket.destroy();
      return loopback.close();
    },
  };
}
