import { type Logger, LogLevel, webApi } from '@slack/bolt';
import { type Clock, systemClock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { ProxySettings } from '../../core/common/proxy.ts';
import { RateLimiter } from '../../core/common/rate-limiter.ts';
import { getRetryAfterMs } from '../shared/api-errors.ts';
import { HttpClient } from '../shared/http-client.ts';
import { runWithTimeout } from '../shared/timeouts.ts';
import { createRateLimitError, translateSdkError } from './errors.ts';

const REQUEST_TIMEOUT_MS = 20_000;
/** Above core's send concurrency, so that no request waits in the SDK's queue, which has no timeout. */
const MAX_CONCURRENT_REQUESTS = 1024;

const RESPONSE_ORIGIN_PATTERN = /^https:\/\/hooks\.slack(-gov)?\.com$/;

const discardLogEntry = (): void => {};

/** The SDK logs whole payloads, so its log is discarded. Failures are also reported as errors. */
const silentLogger: Logger = {
  debug: discardLogEntry,
  info: discardLogEntry,
  warn: discardLogEntry,
  error: discardLogEntry,
  setLevel: discardLogEntry,
  setName: discardLogEntry,
  getLevel: () => LogLevel.ERROR,
};

/** The SDK's client, with errors that are safe to log. Until a method's `Retry-After` has passed, its calls fail locally. */
export class SlackApiClient extends webApi.WebClient {
  readonly #rateLimiter: RateLimiter;

  constructor(token: string, options: webApi.WebClientOptions, clock: Clock) {
    super(token, options);
    this.#rateLimiter = new RateLimiter(clock);
  }

  override async apiCall(method: string, options?: Record<string, unknown>): Promise<webApi.WebAPICallResult> {
    const wait = this.#rateLimiter.checkBlocked(method);
    if (wait) throw createRateLimitError(method, wait.delayMs);
    try {
      return await super.apiCall(method, options);
    } catch (sdkError) {
      const error = translateSdkError(method, sdkError);
      const retryAfterMs = getRetryAfterMs(error);
      // The limit of `chat.postMessage` is per channel, and core applies it.
      if (retryAfterMs && method !== 'chat.postMessage') this.#rateLimiter.blockFor(method, retryAfterMs);
      throw error;
    }
  }
}

/** One account's HTTP connection pool. */
export class SlackTransport {
  readonly apiUrl: string;
  readonly http: HttpClient;

  constructor(proxy: ProxySettings | undefined, apiUrl = 'https://slack.com/api') {
    this.http = new HttpClient('Slack', proxy);
    this.apiUrl = apiUrl;
  }

  /** Returns `undefined` unless the origin of `rawUrl` matches `originPattern` or is that of `api_url`. */
  parseSlackUrl(rawUrl: string | null | undefined, originPattern: RegExp): URL | undefined {
    const url = URL.parse(rawUrl ?? '');
    return url && (originPattern.test(url.origin) || url.origin === new URL(this.apiUrl).origin) ? url : undefined;
  }

  /** Shows `text` to the sender of a command or press. Unlike the Web API, it also works where the bot is no member. */
  async postEphemeralResponse(responseUrl: string | null | undefined, text: string): Promise<void> {
    const url = this.parseSlackUrl(responseUrl, RESPONSE_ORIGIN_PATTERN);
    if (!url) throw new FoyerError('slack_response_url', 'response_url is missing or is not on a Slack host');
    const body = { text, response_type: 'ephemeral', replace_original: false };
    const { status } = await this.http.call(url.href, { purpose: 'respond to a command', body });
    if (status !== 200) throw new FoyerError('slack_response_url', `response_url returned HTTP ${status}`);
  }

  /** Options for every SDK client. By default it ignores `apiUrl` and retries for 30 minutes. */
  createClientOptions(signal?: AbortSignal): webApi.WebClientOptions {
    return {
      slackApiUrl: `${this.apiUrl}/`,
      logger: silentLogger,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      maxRequestConcurrency: MAX_CONCURRENT_REQUESTS,
      fetch: (url, init) => this.#sendRequest(url, init, signal),
    };
  }

  /** Implements the subset of `fetch` that the SDK uses. */
  async #sendRequest(
    url: string | URL,
    init: Parameters<webApi.FetchFunction>[1],
    signal?: AbortSignal,
  ): Promise<Response> {
    const options = { method: 'POST', headers: init?.headers, body: String(init?.body) };
    const { status, text, getHeader } = await runWithTimeout(
      systemClock,
      REQUEST_TIMEOUT_MS,
      (requestSignal) => this.http.requestText(url, { ...options, signal: requestSignal }),
      signal,
    );
    return { status, headers: { get: getHeader, entries: () => [] }, text: async () => text } as unknown as Response;
  }
}
