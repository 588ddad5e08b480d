import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as requestHttp } from 'node:http';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { pipeline } from 'node:stream';

/** Writes a private CA to `directory`, and returns its path with a server certificate for `subjectAltName`. */
export function createCertificates(directory, subjectAltName = 'IP:127.0.0.1') {
  const createCertificate = (name, options = '') => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 ${key} -out ${name}.pem -days 2 -subj /CN=foyer-test-${name} ${options}`;
    execFileSync('openssl', args.trim().split(' '), { cwd: directory, stdio: 'pipe' });
  };
  createCertificate('ca');
  createCertificate(
    'server',
    `-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=${subjectAltName}`,
  );
  const [key, cert] = ['server.key', 'server.pem'].map((name) => readFileSync(join(directory, name)));
  return { caPath: join(directory, 'ca.pem'), key, cert };
}

/**
 * `listenOnLoopback` over TLS. It offers HTTP/2 and HTTP/1.1.
 * `clientPorts` collects the source port of every connection.
 */
export async function listenWithTls({ key, cert }, handler, clientPorts = []) {
  const sockets = new Set();
  const server = createSecureServer({ key, cert, allowHTTP1: true });
  server.on('request', (request, response) => Promise.try(handler, request, response).catch(() => response.destroy()));
  server.on('connection', (socket) => {
    sockets.add(socket);
    clientPorts.push(socket.remotePort);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    server,
    async close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** A request handler that streams to and from the plain HTTP server at `origin`. */
export const forwardTo = (origin) => (request, response) => {
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(':')));
  const upstream = requestHttp(new URL(request.url, origin), { method: request.method, headers, agent: false });
  upstream.on('response', (answer) => {
    response.writeHead(answer.statusCode, { 'content-type': answer.headers['content-type'] ?? 'text/plain' });
    pipeline(answer, response, () => {});
  });
  response.on('close', () => upstream.destroy());
  request.pipe(upstream).on('error', () => response.destroy());
};
