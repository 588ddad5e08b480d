import { STATUS_CODES } from 'node:http';
import { REST, type RESTOptions, type RequestData, type ResponseLike, type RouteLike } from 'discord.js';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { HttpClient } from '../shared/http-client.ts';
import { translateSdkError } from './errors.ts';

type HttpMethod = 'get' | 'post' | 'put' | 'patch' | 'delete';
type SdkRequest = Parameters<RESTOptions['makeRequest']>[1];

/** The SDK keeps a request queue per channel until a sweep removes it. */
const HANDLER_SWEEP_INTERVAL_MS = 60_000;

/** The SDK's REST client on a connection pool, with rate-limit delays and retries disabled. */
export class DiscordApiClient {
  /** Shared with the REST client of `DiscordGateway`. */
  readonly options: Partial<RESTOptions>;
  readonly origin: string;
  readonly http: HttpClient;
  readonly #token: string;
  readonly #rest: REST;
  /** The SDK sends one request at a time for each route, so a slow preview would block the reply on `#rest`. */
  readonly #previewRest: REST;

  constructor(token: string, proxy: ProxySettings | undefined, apiUrl = 'https://discord.com/api') {
    this.origin = new URL(apiUrl).origin;
    this.#token = token;
    this.http = new HttpClient('Discord', proxy);
    this.options = {
      api: apiUrl,
      retries: 0,
      rejectOnRateLimit: () => true,
      // Core enforces the global rate, which keeps scheduling fair between workspaces.
      globalRequestsPerSecond: Number.POSITIVE_INFINITY,
      handlerSweepInterval: HANDLER_SWEEP_INTERVAL_MS,
      makeRequest: (url, request) => this.#sendRequest(url, request),
    };
    this.#rest = new REST(this.options);
    this.#previewRest = new REST(this.options);
  }

  /** `action` completes "Discord refused to" in errors. Errors omit `route`, which can contain a token. */
  async call(
    action: string,
    method: HttpMethod,
    route: RouteLike,
    data?: RequestData & { isPreview?: boolean },
  ): Promise<unknown> {
    const rest = data?.isPreview ? this.#previewRest : this.#rest;
    try {
      // The SDK clears its token after a 401.
      return await rest.setToken(this.#token)[method](route, data);
    } catch (error) {
      throw translateSdkError(action, error);
    }
  }

  /** Reads the body too, so that the SDK's timeout covers it. */
  async #sendRequest(url: string, request: SdkRequest): Promise<ResponseLike> {
    const form = request.body instanceof FormData ? new Response(request.body) : undefined;
    const { status, text, getHeader } = await this.http.requestText(url, {
      method: request.method ?? 'GET',
      headers: { ...(request.headers as Record<string, string>), ...(form && Object.fromEntries(form.headers)) },
      body: form ? Buffer.from(await form.arrayBuffer()) : (request.body as string | undefined),
      signal: request.signal,
    });
    return {
      status,
      statusText: STATUS_CODES[status] ?? '',
      ok: status >= 200 && status < 300,
      // The subset of `Headers` that the SDK uses. A real instance costs far more CPU.
      headers: { get: getHeader, has: (name: string) => getHeader(name) !== null } as ResponseLike['headers'],
      body: null,
      bodyUsed: true,
      text: async () => text,
      json: async () => (text ? JSON.parse(text) : undefined),
      arrayBuffer: async () => new ArrayBuffer(0),
    };
  }
}
