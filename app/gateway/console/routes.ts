import { serveStatic } from '@hono/node-server/serve-static';
import { type Context, Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { parse, serialize } from 'hono/utils/cookie';
import { resolvePackagePath } from '../../../core/common/package-path.ts';
import { createStrictObjectSchema, nonEmptyStringSchema } from '../../../core/common/schemas.ts';
import type { RequestAdmission } from '../admission.ts';
import { createApiRoutes } from '../api/routes.ts';
import { createUnauthorizedError, HttpError } from '../http-error.ts';
import type { GatewayDependencies, GatewayRuntime } from '../listener.ts';
import { parseRequestInput, readJson } from '../request-body.ts';
import { type Credentials, findSession, SESSION_SECONDS, signIn, signOut } from './sessions.ts';

const COOKIE_NAME = 'foyer_console';
const PROOF_HEADER = 'x-foyer-console';
const MAX_SIGN_IN_BYTES = 1024;
const signInSchema = createStrictObjectSchema({ token: nonEmptyStringSchema });

const SELF = ["'self'"];
const NONE = ["'none'"];
const securityHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    requireTrustedTypesFor: ["'script'"],
  },
  xFrameOptions: 'DENY',
  // HSTS would also apply to every other site on the operator's host name.
  strictTransportSecurity: false,
});

const readCredentials = ({ headers }: Request): Credentials => ({
  cookie: parse(headers.get('cookie') ?? '', COOKIE_NAME)[COOKIE_NAME] ?? '',
  proof: headers.get(PROOF_HEADER) ?? '',
});

/** Another origin cannot add the header without a preflight, and none is ever granted. */
function isFromConsole({ headers }: Request): boolean {
  return headers.has(PROOF_HEADER) && (headers.get('sec-fetch-site') ?? 'same-origin') === 'same-origin';
}

/** Mounted at /console. Every URL in it is relative, so it also works below a reverse proxy's prefix. */
export function createConsoleRoutes(
  dependencies: GatewayDependencies,
  runtime: GatewayRuntime,
  admission: RequestAdmission,
): Hono {
  const root = resolvePackagePath('dist/console');

  /** Without Path, browsers scope the cookie to the directory of the request URL, including any proxy prefix. */
  function setCookie(context: Context, value: string, maxAge: number): void {
    const urls = [dependencies.config.gateway.public_url, context.req.header('origin')];
    const secure = urls.some((url) => url?.startsWith('https:'));
    context.header('set-cookie', serialize(COOKIE_NAME, value, { httpOnly: true, sameSite: 'Strict', secure, maxAge }));
  }

  const app = new Hono();
  app.use(securityHeaders);
  app.use(async (context, next) => {
    await next();
    const isHashedAsset = context.res.ok && context.req.path.startsWith('/console/assets/');
    context.res.headers.set('cache-control', isHashedAsset ? 'max-age=31536000, immutable' : 'no-store, no-transform');
  });
  app.onError((error) => {
    const httpError = HttpError.from(error);
    if (!httpError) throw error;
    return httpError.toResponse();
  });

  for (const path of ['/session/*', '/api/*']) {
    app.use(path, ({ req }, next) => {
      if (!isFromConsole(req.raw))
        throw new HttpError(403, 'cross_site', "Only the console's own pages may send this request");
      return next();
    });
  }
  app.post('/session', async (context) => {
    const { token } = parseRequestInput(signInSchema, await readJson(context.req.raw, MAX_SIGN_IN_BYTES));
    const { cookie, proof } = await signIn(dependencies, token);
    setCookie(context, cookie, SESSION_SECONDS);
    return context.json({ proof });
  });
  app.get('/session', async (context) => {
    const session = await findSession(dependencies, readCredentials(context.req.raw));
    if (!session) throw createUnauthorizedError();
    return context.json(session.viewer);
  });
  app.post('/session/end', async (context) => {
    await signOut(dependencies, readCredentials(context.req.raw));
    setCookie(context, '', 0);
    return context.json({});
  });
  app.route(
    '/api',
    createApiRoutes(
      dependencies,
      runtime,
      async (request) => (await findSession(dependencies, readCredentials(request)))?.principal,
      admission,
    ),
  );

  app.get('/', (context) => context.redirect('console/'));
  // Created per request, because `serveStatic` logs an error at creation if the console is not built.
  app.get('/*', (context, next) =>
    serveStatic({ root, rewriteRequestPath: (path) => path.slice('/console'.length) })(context, next),
  );
  return app;
}
