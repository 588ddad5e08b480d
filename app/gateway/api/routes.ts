import { type Handler, Hono } from 'hono';
import { RateLimiter } from '../../../core/common/rate-limiter.ts';
import { OPERATIONS } from '../../../core/operations/registry.ts';
import { type GatewayEnvironment, type RequestAdmission, RequestLease } from '../admission.ts';
import type { Authenticate, Principal } from '../authentication.ts';
import { createUnauthorizedError, HttpError, toHttpError } from '../http-error.ts';
import type { GatewayDependencies, GatewayRuntime } from '../listener.ts';
import { handleDocumentUpload, handleOperation } from './admin.ts';
import { handleChat, handleGetReply } from './chat.ts';
import { requireApiCaller } from './chat-request.ts';
import { describePrincipal } from './me.ts';
import { handleChatCompletion, handleListModels } from './openai.ts';

type RouteHandler = (principal: Principal, request: Request, id: string, lease: RequestLease) => Promise<Response>;

/** The API routes, for the principals that `authenticate` accepts. Each route reads its own body, within its own limit. */
export function createApiRoutes(
  dependencies: GatewayDependencies,
  runtime: GatewayRuntime,
  authenticate: Authenticate,
  admission: RequestAdmission,
): Hono<GatewayEnvironment> {
  const withAuthentication =
    (handler: RouteHandler): Handler<GatewayEnvironment> =>
    async ({ req, env }) => {
      const lease = new RequestLease(env.outgoing);
      using _reference = lease.retain();
      try {
        const principal = await authenticate(req.raw);
        if (!principal) throw createUnauthorizedError();
        return await handler(
          principal,
          admission.admitRequest(principal, req.raw, lease),
          req.param('id') ?? '',
          lease,
        );
      } catch (error) {
        return toHttpError(error, dependencies.log).toResponse();
      }
    };
  const app = new Hono<GatewayEnvironment>();
  const addRoute = (methods: string | string[], path: string, handler: RouteHandler): void =>
    void app.on([methods].flat(), path, withAuthentication(handler));
  const adminRateLimiter = new RateLimiter(dependencies.clock);
  /** Every refusal writes an audit row, so the number of calls per user must be bounded. */
  const withRateLimit =
    (handler: RouteHandler): RouteHandler =>
    (principal, request, id, lease) => {
      const key = principal.kind === 'person' && `${principal.origin.tenant} ${principal.origin.userId}`;
      const count = dependencies.config.limits.admin_calls_per_minute;
      const delay = key && adminRateLimiter.tryAcquire(key, [{ key, count, perMs: 60_000 }]);
      if (!delay) return handler(principal, request, id, lease);
      const retry = { afterSeconds: Math.ceil(delay.delayMs / 1000), automatic: true };
      throw new HttpError(429, 'admin_limit', `More than ${count} management calls in a minute`, retry);
    };
  const context = { dependencies, runtime, authenticate };

  addRoute('GET', '/me', async (principal) => Response.json(await describePrincipal(dependencies, principal)));
  addRoute('POST', '/chat', (principal, request, _id, lease) =>
    handleChat({ ...context, lease }, requireApiCaller(principal), request),
  );
  addRoute('GET', '/chat/replies/:id', (principal, _request, id) =>
    handleGetReply(dependencies, requireApiCaller(principal), id),
  );
  addRoute('POST', '/chat/completions', (principal, request, _id, lease) =>
    handleChatCompletion({ ...context, lease }, requireApiCaller(principal), request),
  );
  addRoute('GET', '/models', (principal) => handleListModels(dependencies, requireApiCaller(principal)));
  addRoute(
    'POST',
    '/admin/knowledge.upload',
    withRateLimit((principal, request) => handleDocumentUpload(dependencies, principal, request)),
  );
  for (const operation of OPERATIONS)
    addRoute(
      ['GET', 'POST'],
      `/admin/${operation.name}`,
      withRateLimit((principal, request) => handleOperation(dependencies, principal, operation, request)),
    );
  return app;
}
