import type { IncomingMessage, ServerResponse } from 'node:http';
import { WebSocketServer } from 'ws';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import type { Toml } from '../temp-deployment.ts';
import { type AppOptions, SlackApp } from './app.ts';
import { RateLimits } from './limits.ts';
import { createMethods, type Methods } from './methods.ts';
import { type Params, SlackErrorResponse } from './wire.ts';

export type Transport = 'socket' | 'http';

/**
 * Slack on 127.0.0.1, with its limits: the Web API, Socket Mode, and signed HTTP delivery.
 *
 *     const server = await SlackServer.start();
 *     const app = server.app(); // configure server.account(app) as a channel
 *     await app.say('U0ANA', 'hello');
 *     app.textsIn(app.directChat('U0ANA')); // the replies so far
 */
export class SlackServer {
  /** By bot token, and by app-level token. */
  readonly #apps = new Map<string, { app: SlackApp; methods: Methods; limits: RateLimits }>();
  readonly #sockets = new WebSocketServer({ noServer: true });
  #loopback!: Loopback;

  private constructor() {}

  /** `listen` replaces the plain HTTP listener, for example with one that serves TLS. */
  static async start(listen = listenOnLoopback): Promise<SlackServer> {
    const server = new SlackServer();
    server.#loopback = await listen((request, response) => server.#serve(request, response));
    server.#loopback.server.on('upgrade', (request, socket, head) => {
      const app = server.#apps.get(request.url?.replace('/link/', '') ?? '')?.app;
      if (app) server.#sockets.handleUpgrade(request, socket, head, (webSocket) => app.deliveries.accept(webSocket));
      else socket.destroy();
    });
    return server;
  }

  /** The account's `api_url`. */
  get url(): string {
    return `${this.#loopback.url}/api/`;
  }

  /** Installs a new app. Tokens of no app get `invalid_auth`. */
  app(options: AppOptions = {}): SlackApp {
    const app = new SlackApp(String(this.#apps.size / 2), options, this.#loopback.url);
    const entry = { app, methods: createMethods(app, this.#loopback.url), limits: new RateLimits() };
    this.#apps.set(app.botToken, entry).set(app.appToken, entry);
    return app;
  }

  /** The app's `[channels.<name>]` table. For `http`, also call `app.deliveries.deliverTo`. */
  account(app: SlackApp, transport: Transport = 'socket'): Toml {
    const credentials = transport === 'socket' ? { app_token: app.appToken } : { signing_secret: app.signingSecret };
    return { type: 'slack', api_url: this.url, bot_token: app.botToken, ...credentials };
  }

  close(): Promise<void> {
    for (const { app } of this.#apps.values()) app.deliveries.close();
    for (const socket of this.#sockets.clients) socket.terminate();
    return this.#loopback.close();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, section, name = '', id = ''] = request.url?.split('/') ?? [];
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    const body = await readBody(request);
    if (section === 'api')
      return this.#handleApiCall(name, token, Object.fromEntries(new URLSearchParams(String(body))), response);
    if (section === 'respond') {
      this.#apps.get(name)?.app.responses.push(JSON.parse(String(body)));
      return void response.end('ok');
    }
    const file =
      section === 'upload' ? this.#apps.get(name)?.app.files.get(id) : this.#apps.get(token)?.app.files.get(name);
    if (!file) return void response.writeHead(200, { 'content-type': 'text/html' }).end('<title>Sign in</title>');
    if (file.redirectUrl) return void response.writeHead(302, { location: file.redirectUrl }).end();
    if (section === 'upload') file.content = body;
    response.writeHead(200, { 'content-type': file.mimetype }).end(section === 'upload' ? 'OK' : file.content);
  }

  #handleApiCall(method: string, token: string, params: Params, response: ServerResponse): void {
    try {
      const existing = this.#apps.get(token);
      if (!existing) throw new SlackErrorResponse('invalid_auth');
      const { app, methods, limits } = existing;
      if ((token === app.appToken) !== (method === 'apps.connections.open'))
        throw new SlackErrorResponse('not_allowed_token_type');
      if (app.recording) app.calls.push({ method, params });

      const failure = app.takeFailure(method);
      if (failure === 'hang') return;
      if (failure === 'reset') return void response.socket?.resetAndDestroy();
      if (typeof failure === 'object') {
        if ('status' in failure) return void response.writeHead(failure.status).end();
        throw 'error' in failure
          ? new SlackErrorResponse(failure.error)
          : new SlackErrorResponse('ratelimited', failure.retryAfter);
      }
      if (app.options.rateLimits) limits.count(method, params, Date.now());

      const result = methods[method]?.(params);
      if (!result) throw new SlackErrorResponse('unknown_method');
      if (app.options.scopes) response.setHeader('x-oauth-scopes', app.options.scopes.join(','));
      if (failure === 'lose-answer') response.socket?.resetAndDestroy();
      else sendJson(response, 200, { ok: true, ...result });
    } catch (error) {
      if (!(error instanceof SlackErrorResponse)) throw error;
      if (error.retryAfter !== undefined) response.setHeader('retry-after', error.retryAfter);
      sendJson(response, error.retryAfter === undefined ? 200 : 429, { ok: false, error: error.message });
    }
  }
}
