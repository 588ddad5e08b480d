import { z } from 'zod';
import { FoyerError } from '../../core/common/errors.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { AccessTokenProvider, type IssuedToken } from '../shared/access-token.ts';
import { HttpClient, type JsonRequest } from '../shared/http-client.ts';
import { assertApiResponse, parseApiError, QqApiError } from './errors.ts';
import type { QqConfig } from './platform.ts';

const DEFAULT_API_URL = 'https://api.bot.qq.com';
/** QQ returns the same token until 60 seconds before it expires. */
const TOKEN_RENEWAL_MARGIN_MS = 55_000;

const tokenSchema = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().positive() });

/** The client of QQ's HTTP API for one bot. */
export class QqApiClient {
  readonly url: string;
  readonly http: HttpClient;
  readonly tokenProvider: AccessTokenProvider;

  constructor(config: QqConfig, { apiUrl, proxy, clock }: AdapterEnvironment) {
    this.http = new HttpClient('QQ', proxy);
    this.url = apiUrl ?? DEFAULT_API_URL;
    this.tokenProvider = new AccessTokenProvider(clock, TOKEN_RENEWAL_MARGIN_MS, () => this.#issueToken(config));
  }

  /** Throws a `QqApiError` for an error response. */
  call(path: string, request: Omit<JsonRequest, 'headers'>): Promise<unknown> {
    const sendRequest = async (token: string): Promise<unknown> => {
      const headers = { authorization: `QQBot ${token}` };
      const response = await this.http.call(this.url + path, { ...request, headers });
      assertApiResponse(request.purpose, response);
      const apiError = parseApiError(request.purpose, response);
      if (apiError) throw apiError;
      return response.body;
    };
    return this.tokenProvider.callWithToken(
      sendRequest,
      (error) => error instanceof QqApiError && error.kind === 'token-expired',
    );
  }

  /** Never throws a `QqApiError`, which callers would attribute to the request that needed the token. */
  async #issueToken({ app_id, app_secret }: QqConfig): Promise<IssuedToken> {
    const action = 'issue an access token';
    const body = { appId: app_id, clientSecret: app_secret };
    const response = await this.http.call(`${this.url}/app/getAppAccessToken`, { purpose: action, body });
    const issued = tokenSchema.safeParse(response.body).data;
    if (issued) return { value: issued.access_token, lifetimeMs: issued.expires_in * 1000 };
    const apiError = parseApiError(action, response, 'Check app_id and app_secret');
    throw new FoyerError('qq_no_token', apiError?.message ?? 'The response from QQ has no access token. Check api_url');
  }
}
