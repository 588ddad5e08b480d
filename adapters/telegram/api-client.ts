import type { Readable } from 'node:stream';
import { Api, type ApiClientOptions, HttpError } from 'grammy';
import { BodyTooLargeError } from '../../core/common/bounded-body.ts';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import { Redactor } from '../../core/common/redactor.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { HttpClient } from '../shared/http-client.ts';
import { isBadRequest, TelegramApiError } from './errors.ts';

/** Longer than the long-poll timeout. */
const REQUEST_TIMEOUT_SECONDS = 40;
/** The Bot API's download limit. */
const MAX_DOWNLOAD_BYTES = 20 * 1024 * 1024;

/** The request options that grammy passes to `fetch`. */
interface GrammyRequest {
  headers: Record<string, string>;
  body: string | Readable;
  signal: AbortSignal;
}

type GrammySignal = Parameters<Api['getMe']>[0];

/** grammy types signals as its polyfill's, and accepts Node's. */
export function toGrammySignal(signal: AbortSignal): GrammySignal {
  return signal as unknown as GrammySignal;
}

/** grammy's API client on a connection pool. Its errors contain neither the token nor the request. */
export class TelegramApiClient {
  readonly api: Api;
  readonly #http: HttpClient;
  readonly #filesUrl: string;
  readonly #redactor = new Redactor();

  constructor(
    token: string,
    { apiUrl = 'https://api.telegram.org', proxy }: Pick<AdapterEnvironment, 'apiUrl' | 'proxy'>,
  ) {
    const { origin, pathname } = new URL(apiUrl);
    const baseUrl = origin + pathname.replace(/\/$/, '');
    this.#http = new HttpClient('Telegram', proxy);
    this.#filesUrl = `${baseUrl}/file/bot${token}`;
    this.#redactor.add(token);
    this.api = new Api(token, {
      timeoutSeconds: REQUEST_TIMEOUT_SECONDS,
      buildUrl: (_root, _token, method) => `${baseUrl}/bot${token}/${method}`,
      fetch: ((url: string, call: GrammyRequest) =>
        this.#sendRequest(url, call)) as unknown as ApiClientOptions['fetch'],
    });
    this.api.config.use(async (call, method, payload, signal) => {
      const result = await call(method, payload, signal).catch((error: unknown) => {
        throw this.#createTransportError(method, error instanceof HttpError ? error.error : error);
      });
      if (result.ok) return result;
      throw new TelegramApiError(
        method,
        result.error_code,
        this.#redactor.redact(result.description ?? ''),
        result.parameters,
      );
    });
  }

  async download(fileId: string, maxBytes: number, signal: AbortSignal): Promise<Uint8Array> {
    const file = await this.api.getFile(fileId, toGrammySignal(signal)).catch((error: unknown) => {
      throw isBadRequest(error, /too big/) ? new BodyTooLargeError(Math.min(maxBytes, MAX_DOWNLOAD_BYTES)) : error;
    });
    if ((file.file_size ?? 0) > maxBytes) throw new BodyTooLargeError(maxBytes);
    return (await this.#http.download(`${this.#filesUrl}/${encodeURI(file.file_path ?? '')}`, maxBytes, signal)).body;
  }

  /** Implements the subset of `fetch` that grammy uses. */
  async #sendRequest(url: string, { headers, body, signal }: GrammyRequest): Promise<{ json(): unknown }> {
    const response = await this.#http.requestText(url, { method: 'POST', headers, body, signal });
    const result = tryParseJson(response.text);
    // Such a response may come from a proxy, so it is retryable for any status.
    if (!isBotApiResponse(result)) throw new Error(`HTTP ${response.status} without a Bot API answer`);
    return { json: () => result };
  }

  /** Keeps only the redacted message of `cause`, whose fields can contain the URL and therefore the token. */
  #createTransportError(method: string, cause: unknown): FoyerError {
    const reason = this.#redactor.redact(describeError(cause));
    return new FoyerError('telegram_unreachable', `Telegram did not answer ${method}: ${reason}`);
  }
}

function isBotApiResponse(result: unknown): boolean {
  return typeof result === 'object' && result !== null && 'ok' in result;
}
