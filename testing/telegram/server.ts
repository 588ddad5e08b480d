import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import { type Failure, TelegramBot } from './bot.ts';
import { type BotOptions, createMethods, type Methods } from './methods.ts';
import { parseParams, TelegramErrorResponse } from './wire.ts';

type Bots = Map<string, { bot: TelegramBot; methods: Methods }>;

/**
 * The Bot API on 127.0.0.1, with Telegram's limits.
 *
 *     const server = await TelegramServer.start();
 *     const bot = server.bot(); // configure api_url = server.url, bot_token = bot.token
 *     bot.say(501, 'hello');
 *     bot.textsIn(501); // the replies so far
 */
export class TelegramServer {
  readonly #loopback: Loopback;
  readonly #bots: Bots;

  private constructor(loopback: Loopback, bots: Bots) {
    this.#loopback = loopback;
    this.#bots = bots;
  }

  /** `listen` replaces the plain HTTP listener, for example with one that serves TLS. */
  static async start(listen = listenOnLoopback): Promise<TelegramServer> {
    const bots: Bots = new Map();
    return new TelegramServer(await listen((request, response) => handleRequest(bots, request, response)), bots);
  }

  /** The account's `api_url`. */
  get url(): string {
    return this.#loopback.url;
  }

  /** The bot with this token, created on first use. Other tokens get 401. Its id is the token's leading number. */
  bot(token = '42:TEST_token', options: BotOptions = {}): TelegramBot {
    const existing = this.#bots.get(token);
    if (existing) return existing.bot;
    const bot = new TelegramBot(token, options.username ?? 'foyer_bot');
    this.#bots.set(token, { bot, methods: createMethods(bot, options) });
    return bot;
  }

  close(): Promise<void> {
    return this.#loopback.close();
  }
}

async function handleRequest(bots: Bots, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, isFile, token = '', name = ''] = /^(\/file)?\/bot([^/]+)\/(?:files\/)?([^?]+)/.exec(request.url ?? '') ?? [];
  const params = parseParams(request.headers['content-type'], await readBody(request));
  try {
    const existing = bots.get(token);
    if (!existing) throw new TelegramErrorResponse(401, 'Unauthorized');
    const { bot, methods } = existing;
    const method = isFile ? 'download' : name;
    bot.calls.push({ method, params });

    const failure = bot.takeFailure(method, params);
    if (failure === 'hang') return;
    if (failure === 'reset') return void request.socket.resetAndDestroy();
    if (typeof failure === 'object') throw toErrorResponse(failure);

    if (isFile && bot.files.has(name)) return void response.end(bot.files.get(name));
    const handler = methods[method];
    if (!handler) throw new TelegramErrorResponse(404, 'Not Found');
    const result = await handler(params, response);
    if (failure === 'lose-answer') request.socket.resetAndDestroy();
    else sendJson(response, 200, { ok: true, result });
  } catch (error) {
    if (!(error instanceof TelegramErrorResponse)) throw error;
    const { status, message, parameters } = error;
    sendJson(response, status, { ok: false, error_code: status, description: message, parameters });
  }
}

function toErrorResponse({
  status,
  description,
  retryAfter,
  migrateTo,
}: Exclude<Failure, string>): TelegramErrorResponse {
  const parameters = { retry_after: retryAfter, migrate_to_chat_id: migrateTo };
  return new TelegramErrorResponse(status, description ?? STATUS_CODES[status] ?? 'Error', parameters);
}
