import { Hono } from 'hono';
import type { AccountRegistry } from '../../core/accounts/account-registry.ts';
import type { Health } from '../../core/contracts/adapter.ts';
import { createOperatorOnlyError } from '../../core/i18n/errors/general.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { type GatewayEnvironment, RequestAdmission, RequestLease } from './admission.ts';
import { buildOpenApiDocument } from './api/openapi.ts';
import { createApiRoutes } from './api/routes.ts';
import { createBearerAuthenticator } from './authentication.ts';
import { createConsoleRoutes } from './console/routes.ts';
import {
  createBodyTooLargeError,
  createRouteNotFoundError,
  createUnauthorizedError,
  toHttpError,
} from './http-error.ts';
import type { GatewayDependencies, GatewayRuntime } from './listener.ts';
import { readBody } from './request-body.ts';

/** Node enforces a declared Content-Length. A chunked or metered body is read here, so that its errors get a status. */
async function enforceBodyLimit(request: Request, maxBytes: number, isMetered: boolean): Promise<Request> {
  const { url, method, headers } = request;
  if (Number(headers.get('content-length')) > maxBytes) throw createBodyTooLargeError(maxBytes);
  return isMetered ? new Request(url, { method, headers, body: await readBody(request, maxBytes) }) : request;
}

/** Counts by platform: an account's name, or the cause of its failure, can name a client. */
function countAccountStates(
  accounts: AccountRegistry,
  runtime: GatewayRuntime,
): Record<string, Partial<Record<Health['state'], number>>> {
  const health = runtime.getHealth();
  const states: ReturnType<typeof countAccountStates> = {};
  for (const { name, channel } of accounts.listConfigured()) {
    const state = health[name]?.state ?? 'starting';
    states[channel] = { ...states[channel], [state]: (states[channel]?.[state] ?? 0) + 1 };
  }
  return states;
}

/** Each route reads its own body, after authenticating and within its own limit. */
export function createGatewayRoutes(
  dependencies: GatewayDependencies,
  runtime: GatewayRuntime,
  telemetry: Telemetry,
): Hono<GatewayEnvironment> {
  const app = new Hono<GatewayEnvironment>();
  const admission = new RequestAdmission(dependencies);
  app.get('/healthz', (context) => context.json({ status: 'ok' }));
  app.get('/readyz', (context) => {
    const health = runtime.getHealth();
    const accountReadiness = dependencies.accounts
      .listConfigured()
      .map(({ name }) => ['healthy', 'standby'].includes(health[name]?.state ?? ''));
    // One client's bad token must not make a load balancer drop everyone's webhooks.
    const ready = runtime.isReady && (accountReadiness.length === 0 || accountReadiness.includes(true));
    const status = ready ? (accountReadiness.includes(false) ? 'degraded' : 'ok') : 'unavailable';
    return context.json({ status, accounts: countAccountStates(dependencies.accounts, runtime) }, ready ? 200 : 503);
  });

  app.all('/channels/:account', async ({ req, env }) => {
    const lease = new RequestLease(env.outgoing);
    using _reference = lease.retain();
    const maxBytes = dependencies.config.limits.http_body_bytes;
    // Senders are not authenticated yet, so all webhooks share one key, and cannot take the workspaces' memory.
    const meteredRequest = admission.meterBody('webhooks', req.raw, lease, maxBytes);
    const request = await enforceBodyLimit(meteredRequest, maxBytes, meteredRequest !== req.raw);
    const adapter = runtime.findAdapter(req.param('account'));
    if (!adapter?.webhook) throw createRouteNotFoundError();
    return await adapter.webhook(request);
  });

  const authenticate = createBearerAuthenticator(dependencies);
  app.route('/v1', createApiRoutes(dependencies, runtime, authenticate, admission));
  app.route('/console', createConsoleRoutes(dependencies, runtime, admission));
  let document: object | undefined;
  app.get('/openapi.json', (context) => {
    document ??= buildOpenApiDocument();
    return context.json(document);
  });
  app.get('/metrics', async ({ req }) => {
    const principal = await authenticate(req.raw);
    if (principal?.kind !== 'operator') throw principal ? createOperatorOnlyError() : createUnauthorizedError();
    return telemetry.scrapeMetrics();
  });

  app.notFound(() => createRouteNotFoundError().toResponse());
  app.onError((error) => toHttpError(error, dependencies.log).toResponse());
  return app;
}
