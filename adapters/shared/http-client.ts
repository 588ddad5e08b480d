import type { Dispatcher } from 'undici';
import { BodyTooLargeError, readBoundedBody } from '../../core/common/bounded-body.ts';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import { createDispatcher } from '../../core/common/http-dispatcher.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import { RequestTimeoutError, TRANSFER_TIMEOUT_MS } from './timeouts.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const MAX_RESPONSE_BYTES = 1024 * 1024;

export interface JsonRequest {
  /** Describes the request in errors, such as `send a message`. The URL can contain user ids and tokens. */
  purpose: string;
  headers?: Record<string, string>;
  /** If set, it is sent as JSON in a POST request. */
  body?: unknown;
  signal?: AbortSignal;
  timeoutMs?: number;
}

export interface HttpResponse<Body> {
  status: number;
  headers: Dispatcher.ResponseData['headers'];
  body: Body;
}

interface TextResponse {
  status: number;
  text: string;
  getHeader(name: string): string | null;
}

/** A download received an HTTP status other than 200. */
export class DownloadStatusError extends FoyerError {
  readonly status: number;

  /** A redirect's `Location` header. Private, so that a logged error omits the URL. */
  readonly #location: string | undefined;

  get location(): string | undefined {
    return this.#location;
  }

  constructor(platformName: string, status: number, location?: string) {
    super('download_refused', `Could not download a file at ${platformName}: HTTP ${status}`);
    this.status = status;
    this.#location = location;
  }
}

/**
 * An HTTP client with a connection pool. It neither retries nor follows redirects, and its errors omit URLs and bodies.
 */
export class HttpClient {
  readonly #platformName: string;
  readonly #dispatcher: Dispatcher;

  /** `platformName` appears in error messages. */
  constructor(platformName: string, proxy: ProxySettings | undefined) {
    this.#platformName = platformName;
    this.#dispatcher = createDispatcher(proxy);
  }

  /** The caller sets the timeout, consumes the body and sanitizes errors. */
  request(url: string | URL, options: Omit<Dispatcher.RequestOptions, 'path'>): Promise<Dispatcher.ResponseData> {
    const { origin, pathname, search } = new URL(url);
    return this.#dispatcher.request({ origin, path: pathname + search, ...options });
  }

  /** The transport for an SDK: reads the whole body as text, at a fraction of the CPU cost of the global `fetch`. */
  async requestText(url: string | URL, options: Omit<Dispatcher.RequestOptions, 'path'>): Promise<TextResponse> {
    const { statusCode, headers, body } = await this.request(url, options);
    const getHeader = (name: string): string | null => headers[name.toLowerCase()]?.toString() ?? null;
    return { status: statusCode, text: await body.text(), getHeader };
  }

  /** Resolves for any HTTP status. `body` is `undefined` if the response is not JSON, such as a proxy's error page. */
  async call(url: string, request: JsonRequest): Promise<HttpResponse<unknown>> {
    const result = await this.#requestBuffer(url, request, ({ body }) => readBoundedBody(body, MAX_RESPONSE_BYTES));
    return { ...result, body: tryParseJson(result.body.toString()) };
  }

  /** Throws `BodyTooLargeError` past `maxBytes`, and `DownloadStatusError` unless the status is 200. `url` is trusted. */
  download(
    url: string,
    maxBytes: number,
    signal: AbortSignal,
    headers?: JsonRequest['headers'],
  ): Promise<HttpResponse<Buffer>> {
    const request = { purpose: 'download a file', headers, signal, timeoutMs: TRANSFER_TIMEOUT_MS };
    return this.#requestBuffer(url, request, async ({ statusCode, headers: { location }, body }) => {
      if (statusCode === 200) return readBoundedBody(body, maxBytes);
      await body.dump();
      throw new DownloadStatusError(this.#platformName, statusCode, location?.toString());
    });
  }

  async #requestBuffer(
    url: string,
    { purpose, headers, body, signal, timeoutMs = REQUEST_TIMEOUT_MS }: JsonRequest,
    readBody: (response: Dispatcher.ResponseData) => Promise<Buffer>,
  ): Promise<HttpResponse<Buffer>> {
    const timeout = AbortSignal.timeout(timeoutMs);
    try {
      const response = await this.request(url, {
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
        ...(body === undefined
          ? { method: 'GET', headers }
          : {
              method: 'POST',
              headers: { 'content-type': 'application/json', ...headers },
              body: JSON.stringify(body),
            }),
      });
      return { status: response.statusCode, headers: response.headers, body: await readBody(response) };
    } catch (error) {
      if (error instanceof BodyTooLargeError || error instanceof DownloadStatusError) throw error;
      const reason = describeError(timeout.aborted ? new RequestTimeoutError(timeoutMs) : error);
      throw new FoyerError('call_failed', `Could not ${purpose} at ${this.#platformName}: ${reason}`);
    }
  }
}
