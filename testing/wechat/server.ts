import { randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { type Clock, systemClock } from '../../core/common/clock.ts';
import { type Loopback, listenOnLoopback, readBody, sendJson } from '../shared/loopback.ts';
import { type AccountOptions, WechatAccount } from './account.ts';

const TOKEN_LIFETIME_MS = 7_200_000;
const TOKEN_RENEWAL_WINDOW_MS = 300_000;

/** WeChat's Official Account API on loopback. Its accounts also make the callbacks. */
export class WechatServer {
  /** The path of each call, oldest first. */
  readonly calls: string[] = [];
  recording = true;
  /** False: no token is issued, as for a caller that is not on the IP allow-list. */
  callerAllowed = true;
  readonly #clock: Clock;
  readonly #accounts: WechatAccount[] = [];
  readonly #tokens = new Map<string, { account: WechatAccount; until: number }>();
  #loopback!: Loopback;

  private constructor(clock: Clock) {
    this.#clock = clock;
  }

  static async start(clock: Clock = systemClock): Promise<WechatServer> {
    const server = new WechatServer(clock);
    server.#loopback = await listenOnLoopback((request, response) => server.#serve(request, response));
    return server;
  }

  account(options: AccountOptions = {}): WechatAccount {
    const account = new WechatAccount(this.#loopback.url, this.#clock, options);
    this.#accounts.push(account);
    return account;
  }

  /** Simulates a forced token refresh by another program. */
  revokeTokens(): void {
    this.#tokens.clear();
  }

  close(): Promise<void> {
    return this.#loopback.close();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(String(request.url), this.#loopback.url);
    if (this.recording) this.calls.push(pathname);
    const body = request.method === 'POST' ? JSON.parse(`${await readBody(request)}`) : {};
    const sendErrorCode = (errcode: number): void =>
      sendJson(response, 200, { errcode, errmsg: errcode ? 'refused' : 'ok' });
    const sendImage = (image: Buffer | undefined): void =>
      image ? void response.writeHead(200, { 'content-type': 'image/jpeg' }).end(image) : sendErrorCode(40007);

    if (pathname === '/cgi-bin/stable_token') return sendJson(response, 200, this.#issueToken(body));
    const imageId = /^\/mmbiz_jpg\/(\w+)/.exec(pathname)?.[1];
    if (imageId) return sendImage(this.#accounts.map(({ media }) => media.get(imageId)).find(Boolean));

    const token = this.#tokens.get(searchParams.get('access_token') ?? '');
    if (!token) return sendErrorCode(40001);
    if (token.until <= this.#clock.now()) return sendErrorCode(42001);
    const { account } = token;
    if (pathname === '/cgi-bin/media/get') {
      return account.verified ? sendImage(account.media.get(searchParams.get('media_id') ?? '')) : sendErrorCode(48001);
    }
    if (pathname !== '/cgi-bin/message/custom/send') return sendErrorCode(40066);
    const outcome = body.msgtype === 'text' ? account.send(body.touser, body.text.content) : 40008;
    return outcome === 'reset' ? void response.destroy() : sendErrorCode(outcome);
  }

  #issueToken({ grant_type, appid, secret }: Record<string, unknown>): object {
    const account = this.#accounts.find(({ appId }) => appId === appid);
    if (grant_type !== 'client_credential') return { errcode: 40002, errmsg: 'invalid grant_type' };
    if (!this.callerAllowed) return { errcode: 40164, errmsg: 'invalid ip 127.0.0.1, not in whitelist' };
    if (!account) return { errcode: 40013, errmsg: 'invalid appid' };
    if (secret !== account.secret) return { errcode: 40125, errmsg: 'invalid appsecret' };
    const now = this.#clock.now();
    const [access_token, token] = [...this.#tokens].find(
      ([, issued]) => issued.account === account && issued.until - now > TOKEN_RENEWAL_WINDOW_MS,
    ) ?? [randomBytes(24).toString('base64url'), { account, until: now + TOKEN_LIFETIME_MS }];
    this.#tokens.set(access_token, token);
    return { access_token, expires_in: Math.floor((token.until - now) / 1000) };
  }
}
