import { once } from 'node:events';
import { createServer } from 'node:net';
import { z } from 'zod';
import type { ProxySettings } from '../../../core/common/proxy.ts';
import type { Config } from '../../../core/config/config.ts';
import { DEFAULT_PORT, formatHttpOrigin } from '../../../core/config/schema.ts';
import { type Check, reportFailure, reportOk, reportWarning } from '../check.ts';
import { fetchJson } from '../fetch-json.ts';
import { createSilentEnvironment } from './account.ts';

const RESPONSE_TIMEOUT_MS = 5000;
const readySchema = z.object({ status: z.string(), accounts: z.object({}) });
const errorBodySchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
/** A reverse proxy may forward only one of these, and no health route. Foyer's error body shows that it was reached. */
const PUBLIC_ROUTES = ['/channels/-', '/v1/me'];

/** Returns the error code if listening on `host` and `port` fails. */
async function getListenErrorCode(host: string, port: number): Promise<string | undefined> {
  const server = createServer();
  try {
    await once(server.listen({ host, port }), 'listening');
    server.close();
    return undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

async function respondsWith(
  url: string,
  expected: z.ZodType,
  signal: AbortSignal,
  proxy?: ProxySettings,
): Promise<boolean> {
  const response = await fetchJson(
    url,
    { signal: AbortSignal.any([signal, AbortSignal.timeout(RESPONSE_TIMEOUT_MS)]) },
    proxy,
  );
  return expected.safeParse(response?.body).success;
}

/** Whether start-up fails if the gateway cannot listen. */
async function isGatewayRequired({ gateway, accounts }: Config): Promise<boolean> {
  if (gateway.port !== undefined || accounts.length === 0) return true;
  const adapters = await Promise.allSettled(
    accounts.map((account) => account.platform.create(account.keys, createSilentEnvironment(account))),
  );
  return adapters.some((adapter) => adapter.status === 'fulfilled' && adapter.value.webhook);
}

export function createGatewayCheck(config: Config): Check {
  const { host, port = DEFAULT_PORT, public_url: publicUrl } = config.gateway;
  const localUrl = formatHttpOrigin(host, port);
  return {
    name: 'gateway',
    fix: 'Check gateway.host and gateway.public_url',
    async *run(signal) {
      const errorCode = await getListenErrorCode(host, port);
      const isRunning = errorCode === 'EADDRINUSE' && (await respondsWith(`${localUrl}/readyz`, readySchema, signal));
      if (isRunning) yield reportOk(`A Foyer server is running on ${localUrl}`);
      else if (!errorCode) yield reportOk(`Foyer can listen on ${port === 0 ? host : localUrl}`);
      else {
        const problem = `Cannot listen on ${localUrl} (${errorCode}). Change gateway.host or gateway.port`;
        yield (await isGatewayRequired(config)) ? reportFailure(problem) : reportWarning(problem);
      }
      if (!publicUrl) return;
      const unreachable = `No Foyer server responds at ${publicUrl}`;
      const reached = await Promise.all(
        PUBLIC_ROUTES.map((route) => respondsWith(publicUrl + route, errorBodySchema, signal, config.proxy)),
      );
      if (reached.includes(true)) yield reportOk(`A Foyer server responds at ${publicUrl}`);
      else if (isRunning)
        yield reportFailure(`${unreachable}. Point the reverse proxy at ${localUrl}, or correct gateway.public_url`);
      else yield reportWarning(`${unreachable}. Check again while Foyer runs`);
    },
  };
}
