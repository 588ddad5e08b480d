import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { systemClock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { Log } from '../../core/common/log.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import { DEFAULT_PORT, formatHttpOrigin } from '../../core/config/schema.ts';
import type { Adapter } from '../../core/contracts/adapter.ts';
import type { OperationDependencies } from '../../core/operations/operation.ts';
import type { AccountHealthSource } from '../telemetry/metrics.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';

const REQUEST_TIMEOUT_MS = 30_000;
/** How often Node checks `REQUEST_TIMEOUT_MS`. */
const TIMEOUT_CHECK_INTERVAL_MS = 5000;
/** A connection is closed if its client accepts none of the pending response for this long. */
const WRITE_TIMEOUT_MS = 60_000;
const MIN_CONNECTION_LIMIT = 4096;
/** How long shutdown waits for the last responses to be written. */
const CLOSE_GRACE_MS = 200;

/** The admin API can execute any operation, so the gateway needs what operations do. */
export interface GatewayDependencies extends OperationDependencies {
  readonly log: Log;
}

/** The part of a running node that the routes use. */
export interface GatewayRuntime extends AccountHealthSource {
  readonly isReady: boolean;
  findAdapter(account: string): Adapter | undefined;
}

export interface Gateway {
  url: string;
  close(): Promise<void>;
}

/** Deferred to the first request, because importing the routes would lengthen start-up by about 20%. */
async function loadRoutes(
  dependencies: GatewayDependencies,
  runtime: GatewayRuntime,
  telemetry: Telemetry,
): Promise<RequestListener> {
  const [{ getRequestListener }, { createGatewayRoutes }] = await Promise.all([
    import('@hono/node-server'),
    import('./routes.ts'),
  ]);
  return getRequestListener(createGatewayRoutes(dependencies, runtime, telemetry).fetch, {
    overrideGlobalObjects: false,
  });
}

/** Resolves to undefined if the default port is unavailable and neither the config nor a webhook needs a gateway. */
export async function openGateway(
  dependencies: GatewayDependencies,
  runtime: GatewayRuntime,
  telemetry: Telemetry,
): Promise<Gateway | undefined> {
  const { config, log } = dependencies;
  const { host, port = DEFAULT_PORT } = config.gateway;
  let routes: Promise<RequestListener> | undefined;
  const timeouts = {
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS,
    connectionsCheckingInterval: TIMEOUT_CHECK_INTERVAL_MS,
  };
  const server = createServer(timeouts, (request, response) => {
    // The connection is also idle while a request waits for its turn, but then nothing is pending.
    response.setTimeout(WRITE_TIMEOUT_MS, () => response.writableLength > 0 && response.destroy());
    routes ??= loadRoutes(dependencies, runtime, telemetry);
    routes
      .then((listener) => listener(request, response))
      .catch((error: unknown) => {
        log.error({ error }, 'the gateway could not handle a request');
        response.destroy();
      });
  });
  server.maxConnections = Math.max(MIN_CONNECTION_LIMIT, 8 * config.limits.concurrent_turns);
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (cause) {
    const error = new FoyerError('gateway', `Cannot listen on ${host}:${port}. Change gateway.host or gateway.port`, {
      cause,
    });
    const isRequired = config.gateway.port !== undefined || config.accounts.length === 0;
    if (isRequired || config.accounts.some(({ name }) => runtime.findAdapter(name)?.webhook)) throw error;
    log.warn({ error }, 'running without the HTTP gateway');
    return undefined;
  }
  return {
    url: formatHttpOrigin(host, (server.address() as AddressInfo).port),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      await waitWithTimeout(systemClock, CLOSE_GRACE_MS, closed);
      server.closeAllConnections();
      await closed;
    },
  };
}
