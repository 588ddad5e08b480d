import type { IncomingMessage, ServerResponse } from 'node:http';
import { WebSocketServer } from 'ws';
import { type Clock, systemClock } from '../../core/common/clock.ts';
import { FileHost } from '../shared/file-host.ts';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import type { Toml } from '../temp-deployment.ts';
import { createErrorResponse, type QqAnswer, QqBot } from './bot.ts';

const SEND_PATH_PATTERN = /^\/v2\/(users|groups)\/([\w-]+)\/messages$/;

/** QQ's official API on loopback: tokens, the WebSocket gateway, replies and files. */
export class QqServer {
  readonly files = new FileHost();
  readonly #bots = new Map<string, QqBot>();
  readonly #clock: Clock;
  #loopback!: Loopback;
  #sockets!: WebSocketServer;

  private constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Tokens and reply windows run on `clock`. */
  static async start(clock: Clock = systemClock): Promise<QqServer> {
    const qq = new QqServer(clock);
    qq.#loopback = await listenOnLoopback((request, response) => qq.#serve(request, response));
    qq.#sockets = new WebSocketServer({ server: qq.#loopback.server }).on('connection', (socket, { url = '' }) => {
      const bot = qq.#bots.get(url.replace('/websocket/', ''));
      if (bot) bot.gateway.accept(socket, (authorization) => bot.accepts(authorization));
      else socket.terminate();
    });
    return qq;
  }

  get url(): string {
    return this.#loopback.url;
  }

  /** A new app. Their ids count up from 100001. */
  bot(): QqBot {
    const appId = String(100_001 + this.#bots.size);
    const bot = new QqBot(appId, `CANARYsecret${appId}`, this.#clock);
    this.#bots.set(appId, bot);
    return bot;
  }

  /** The bot's `[channels.<name>]` table. */
  account({ appId, secret }: QqBot): Toml {
    return { type: 'qq', api_url: this.url, app_id: appId, app_secret: secret };
  }

  close(): Promise<void> {
    for (const socket of this.#sockets.clients) socket.terminate();
    return this.#loopback.close();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url?.startsWith('/download')) return this.files.serve(request, response);
    const answer = await this.#handleApiRequest(request);
    if (!answer) return void response.destroy();
    for (const [name, value] of Object.entries(answer.headers ?? {})) response.setHeader(name, value);
    if (typeof answer.body === 'string') response.writeHead(answer.status).end(answer.body);
    else sendJson(response, answer.status, answer.body);
  }

  /** An undefined result destroys the connection. */
  async #handleApiRequest(request: IncomingMessage): Promise<QqAnswer | undefined> {
    const { url = '', method, headers } = request;
    const body = method === 'POST' ? JSON.parse((await readBody(request)).toString()) : {};
    if (url === '/app/getAppAccessToken') {
      const app = this.#bots.get(body.appId);
      const isAuthorized = app && app.secret === body.clientSecret;
      return isAuthorized
        ? { status: 200, body: app.issueToken() }
        : createErrorResponse(100016, 'invalid appid or secret', 200);
    }
    const bot = [...this.#bots.values()].find((candidate) => candidate.accepts(headers.authorization));
    if (!bot) return createErrorResponse(11244, 'token not exist or expire', 500);
    if (url === '/users/@me') return { status: 200, body: { id: bot.appId, username: bot.name } };
    if (url === '/gateway')
      return { status: 200, body: { url: `${this.url.replace('http', 'ws')}/websocket/${bot.appId}` } };
    const [, kind, to] = SEND_PATH_PATTERN.exec(url) ?? [];
    if (!to || method !== 'POST') return createErrorResponse(11001, 'no such call', 404);
    const fault = bot.faults.shift();
    if (fault === 'reset') return undefined;
    if (typeof fault === 'object') return fault;
    const answer = bot.take(kind === 'users' ? 'users' : 'groups', to, body);
    return fault ? undefined : answer;
  }
}
