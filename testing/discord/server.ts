import type { IncomingMessage, ServerResponse } from 'node:http';
import { WebSocketServer } from 'ws';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import { DiscordBot } from './bot.ts';
import { serveGateway } from './gateway.ts';
import { RateLimits } from './limits.ts';
import { createRoutes, type Routes } from './routes.ts';
import { type Call, DiscordErrorResponse, parseBody } from './wire.ts';

interface BotEntry {
  bot: DiscordBot;
  routes: Routes;
  limits: RateLimits | undefined;
}

const FIRST_BOT_ID = 1290000000000000001n;
const PATH_PARAMETER_PATTERN = /(?<=\/)(?:(\d+)|interaction-token-\d+)(?=\/|$)/g;

/**
 * Discord's REST API, gateway and CDN on 127.0.0.1, with its limits.
 *
 *     const server = await DiscordServer.start();
 *     const bot = server.bot(); // configure api_url = server.url, bot_token = bot.token
 *     bot.say('1290000000000000123', 'hello');
 *     bot.textsIn(bot.directChat('1290000000000000123')); // the replies so far
 */
export class DiscordServer {
  /** The value sent to new connections. */
  heartbeatMs = 41_250;
  readonly #bots = new Map<string, BotEntry>();
  #loopback!: Loopback;
  #sockets!: WebSocketServer;

  private constructor() {}

  /** `listen` replaces the plain HTTP listener, for example with one that serves TLS. */
  static async start(listen = listenOnLoopback): Promise<DiscordServer> {
    const server = new DiscordServer();
    server.#loopback = await listen((request, response) => server.#serve(request, response));
    server.#sockets = new WebSocketServer({ server: server.#loopback.server }).on('connection', (socket) =>
      serveGateway(socket, {
        url: server.#gatewayUrl,
        heartbeatMs: server.heartbeatMs,
        findBotByToken: (token) => server.#bots.get(token)?.bot,
      }),
    );
    return server;
  }

  /** The account's `api_url`. */
  get url(): string {
    return `${this.#loopback.url}/api`;
  }

  /** How many gateway sockets are open. */
  get connections(): number {
    return this.#sockets.clients.size;
  }

  /** The bot with this token, created on first use. Other tokens get 401. With `rateLimits`, it gets 429 past them. */
  bot(token = 'discord.TEST.token', { rateLimits = false } = {}): DiscordBot {
    const existing = this.#bots.get(token);
    if (existing) return existing.bot;
    const bot = new DiscordBot(token, String(FIRST_BOT_ID + BigInt(this.#bots.size * 10_000)), this.#loopback.url);
    const limits = rateLimits ? new RateLimits() : undefined;
    this.#bots.set(token, { bot, routes: createRoutes(bot, this.#gatewayUrl), limits });
    return bot;
  }

  close(): Promise<void> {
    for (const socket of this.#sockets.clients) socket.terminate();
    return this.#loopback.close();
  }

  get #gatewayUrl(): string {
    return this.#loopback.url.replace('http', 'ws');
  }

  /** Interactions and attachments are authorised by their URL. */
  #findBot({ route, ids: [id, token = ''] }: Call, authorization = ''): BotEntry | undefined {
    const find = (predicate: (bot: DiscordBot) => boolean): BotEntry | undefined =>
      [...this.#bots.values()].find(({ bot }) => predicate(bot));
    if (route.includes('/interactions/')) return find((bot) => bot.interactions.has(token));
    if (/\/(webhooks|attachments)\//.test(route)) return find((bot) => bot.user.id === id);
    return authorization.startsWith('Bot ') ? this.#bots.get(authorization.slice(4)) : undefined;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = await readCall(request);
    try {
      const entry = this.#findBot(call, request.headers.authorization);
      if (!entry) throw new DiscordErrorResponse(401, 0, '401: Unauthorized');
      const { bot, routes, limits } = entry;
      if (bot.recording) bot.calls.push(call);
      const failure = bot.takeFailure(call.route);
      if (failure === 'hang') return;
      if (failure === 'reset') return void request.socket.resetAndDestroy();
      if (failure instanceof DiscordErrorResponse) throw failure;
      if (call.route === 'GET /attachments/:id/:id') return serveFile(bot, call, response);
      if (request.headers.authorization) limits?.recordCall(call, Date.now());

      const handler = routes[call.route];
      if (!handler) throw new DiscordErrorResponse(404, 0, '404: Not Found');
      const responseBody = handler(call);
      if (failure === 'lose-answer') request.socket.resetAndDestroy();
      else if (responseBody === undefined) response.writeHead(204).end();
      else sendJson(response, 200, responseBody);
    } catch (error) {
      if (!(error instanceof DiscordErrorResponse)) throw error;
      const { status, code, message, wait } = error;
      if (wait) response.setHeader('retry-after', Math.ceil(wait.seconds));
      if (wait?.global) response.setHeader('x-ratelimit-global', 'true');
      sendJson(response, status, { code, message, retry_after: wait?.seconds, global: wait?.global });
    }
  }
}

async function readCall(request: IncomingMessage): Promise<Call> {
  const [path = '', search] = (request.url ?? '').replace(/^\/api\/v10/, '').split('?');
  const ids: string[] = [];
  const pattern = decodeURIComponent(path).replace(PATH_PARAMETER_PATTERN, (value, id) => {
    ids.push(value);
    return id ? ':id' : ':token';
  });
  const content = await parseBody(request.headers['content-type'], await readBody(request));
  return { route: `${request.method} ${pattern}`, ids, query: new URLSearchParams(search), ...content };
}

function serveFile(bot: DiscordBot, { ids: [, id = ''], query }: Call, response: ServerResponse): void {
  const file = query.get('ex') === String(bot.linkVersion) ? bot.files.get(id) : undefined;
  response.writeHead(file ? 200 : 404).end(file ?? 'This content is no longer available.');
}
