import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A TCP proxy to the test database at `databaseUrl`, for injecting network faults. */
export async function startTcpProxy(databaseUrl: string) {
  const target = new URL(databaseUrl);
  const sockets = new Set();
  let state = 'up';
  let triggerText: string | undefined;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    if (state === 'down') return void client.destroy();
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    let isTriggered = false;
    let isCommitting = false;
    client.on('data', (bytes) => {
      if (triggerText && bytes.includes(triggerText)) [isTriggered, triggerText] = [true, undefined];
      isCommitting = isTriggered && bytes.includes('; commit');
      if (state === 'up') upstream.write(bytes);
    });
    upstream.on('data', (bytes) => {
      if (isCommitting) client.destroy();
      else if (state === 'up') client.write(bytes);
    });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      const closeSockets = () => state === 'hanging' || [client.destroy(), upstream.destroy()];
      for (const event of ['error', 'end', 'close']) socket.on(event, closeSockets);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const setState = (next: 'up' | 'down' | 'hanging') => {
    state = next;
    if (next !== 'hanging') for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    setState('down');
    server.close();
  });
  return {
    url: Object.assign(new URL(databaseUrl), { port: server.address().port }).href,
    setState,
    /** Drops the connection after the next transaction that contains `text` commits, before the acknowledgement. */
    dropCommitAcknowledgement(text: string) {
      triggerText = text;
    },
  };
}
