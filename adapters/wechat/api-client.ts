import { z } from 'zod';
import { FoyerError } from '../../core/common/errors.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { AccessTokenProvider, type IssuedToken } from '../shared/access-token.ts';
import { HttpClient } from '../shared/http-client.ts';
import { hasErrorCode, INVALID_TOKEN_CODES, NOT_PERMITTED_CODE, WechatApiError } from './errors.ts';
import type { WechatConfig } from './platform.ts';
import { parseImageRef } from './translator.ts';

const TOKEN_RENEWAL_MARGIN_MS = 5 * 60_000;
const INVALID_MESSAGE_CODES = [40003, 41009, 44004];
const resultSchema = z.object({ errcode: z.number(), errmsg: z.string().optional() });
const tokenSchema = z.object({ access_token: z.string().min(1), expires_in: z.number().positive() });

/** WeChat reports failure in the body, under HTTP 200. */
function throwIfApiError(action: string, body: unknown): void {
  const { errcode, errmsg } = resultSchema.safeParse(body).data ?? {};
  if (errcode) throw new WechatApiError(action, errcode, errmsg);
}

/** The client of WeChat's HTTP API for one Official Account. Error responses throw a `WechatApiError`. */
export class WechatApiClient {
  readonly #config: WechatConfig;
  readonly #apiUrl: string | undefined;
  readonly #baseUrl: string;
  readonly #http: HttpClient;
  readonly #tokenProvider: AccessTokenProvider;

  constructor(config: WechatConfig, { apiUrl, proxy, clock }: AdapterEnvironment) {
    this.#http = new HttpClient('WeChat', proxy);
    this.#config = config;
    this.#apiUrl = apiUrl;
    this.#baseUrl = `${apiUrl ?? 'https://api.weixin.qq.com'}/cgi-bin`;
    this.#tokenProvider = new AccessTokenProvider(clock, TOKEN_RENEWAL_MARGIN_MS, () => this.#issueToken());
  }

  async sendText(openId: string, content: string): Promise<void> {
    const body = { touser: openId, msgtype: 'text', text: { content } };
    await this.#callWithToken((query) =>
      this.#postJson(`message/custom/send?${query}`, 'send a message', body, resultSchema),
    );
  }

  /**
   * Probes access to the customer-service API with an empty message. Returns `undefined` if the result is inconclusive.
   */
  async probeSendPermission(): Promise<boolean | undefined> {
    await this.#tokenProvider.getToken();
    const failure = await this.sendText('', '').catch((error: unknown) => error);
    if (hasErrorCode(failure, NOT_PERMITTED_CODE)) return false;
    // Only a validation error proves access. Any other failure is inconclusive.
    return hasErrorCode(failure, ...INVALID_MESSAGE_CODES) || undefined;
  }

  async downloadImage(ref: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
    const { mediaId, publicUrl } = parseImageRef(ref, this.#apiUrl);
    try {
      return await this.#callWithToken(async (query) => {
        const url = `${this.#baseUrl}/media/get?${query}&media_id=${encodeURIComponent(mediaId)}`;
        const { body, headers } = await this.#http.download(url, maxBytes, signal);
        if (/json|text/.test(String(headers['content-type'])))
          throwIfApiError('return a file', tryParseJson(`${body}`));
        return body;
      });
    } catch (error) {
      if (!publicUrl || !hasErrorCode(error, NOT_PERMITTED_CODE)) throw error;
      return (await this.#http.download(publicUrl, maxBytes, signal)).body;
    }
  }

  #callWithToken<T>(call: (query: string) => Promise<T>): Promise<T> {
    return this.#tokenProvider.callWithToken(
      (token) => call(`access_token=${encodeURIComponent(token)}`),
      (error) => hasErrorCode(error, ...INVALID_TOKEN_CODES),
    );
  }

  /** Unlike the older `/token` endpoint, `stable_token` does not invalidate other nodes' tokens. */
  async #issueToken(): Promise<IssuedToken> {
    const body = { grant_type: 'client_credential', appid: this.#config.app_id, secret: this.#config.app_secret };
    const token = await this.#postJson('stable_token', 'issue an access token', body, tokenSchema);
    return { value: token.access_token, lifetimeMs: token.expires_in * 1000 };
  }

  async #postJson<T>(path: string, action: string, body: object, schema: z.ZodType<T>): Promise<T> {
    const response = await this.#http.call(`${this.#baseUrl}/${path}`, { purpose: action, body });
    throwIfApiError(action, response.body);
    const { data } = schema.safeParse(response.body);
    if (data && response.status === 200) return data;
    throw new FoyerError(
      'wechat_unreadable',
      `WeChat would not ${action}: unexpected response, HTTP ${response.status}`,
    );
  }
}
