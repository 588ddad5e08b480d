import { type Clock, getMonotonicTime, sleep } from '../../core/common/clock.ts';
import type { Log } from '../../core/common/log.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { InboundMessage } from '../../core/contracts/inbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { STILL_WORKING_TEXT } from '../../core/i18n/adapters.ts';
import { createLruCache } from '../shared/cache.ts';
import { runWithTimeout } from '../shared/timeouts.ts';
import {
  createEmptyResponse,
  createMethodNotAllowedResponse,
  createThrottledWarning,
  readRequestBody,
  type ThrottledWarning,
} from '../shared/webhook.ts';
import { type CallbackVerifier, SignatureError } from './callback-verifier.ts';
import {
  CALLBACK_TIMEOUT_MS,
  MAX_CALLBACK_ATTEMPTS,
  type PendingCallback,
  type PendingCallbackRegistry,
} from './pending-callbacks.ts';
import { type Callback, callbackSchema, translateCallback } from './translator.ts';
import { formatXml, parseXml } from './xml.ts';

const MAX_CALLBACK_BYTES = 256 * 1024;
/** Reserves 1 second of WeChat's timeout for network latency. */
const RESPONSE_TIMEOUT_MS = CALLBACK_TIMEOUT_MS - 1000;
const MAX_CACHED_NOTIFIED_USERS = 10_000;

const createTextResponse = (body: string, type = 'text/plain'): Response =>
  new Response(body, { headers: { 'content-type': `${type}; charset=utf-8` } });

/** Serves the account's callback URL. */
export class WechatWebhook {
  /** Stays set while the account is unhealthy: WeChat does not queue messages, so a rejected one is lost. */
  host: AdapterHost | undefined;
  /** True if the account lacks the customer-service API, so that replies are returned in callback responses. */
  usesPassiveReplies = false;
  readonly #verifier: CallbackVerifier;
  readonly #pendingCallbacks: PendingCallbackRegistry;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #warnRejected: ThrottledWarning;
  /** Users whose last reply was `STILL_WORKING_TEXT`. Repeating it could sustain a loop with another bot. */
  readonly #notifiedUsers = createLruCache<true>(MAX_CACHED_NOTIFIED_USERS);

  constructor(verifier: CallbackVerifier, pendingCallbacks: PendingCallbackRegistry, environment: AdapterEnvironment) {
    this.#verifier = verifier;
    this.#pendingCallbacks = pendingCallbacks;
    this.#clock = environment.clock;
    this.#log = environment.log;
    this.#warnRejected = createThrottledWarning(environment, 'a WeChat callback was refused');
  }

  async handle(request: Request): Promise<Response> {
    const query = new URL(request.url).searchParams;
    try {
      if (request.method === 'POST') return await this.#handleCallback(request, query);
      if (request.method !== 'GET') return createMethodNotAllowedResponse('GET, POST');
      this.#verifier.verifyHandshake(query);
      return createTextResponse(query.get('echostr') ?? '');
    } catch (error) {
      if (!(error instanceof SignatureError)) throw error;
      this.#warnRejected({ error });
      return createEmptyResponse(401);
    }
  }

  async #handleCallback(request: Request, query: URLSearchParams): Promise<Response> {
    const deadline = getMonotonicTime(this.#clock) + RESPONSE_TIMEOUT_MS;
    const body = await readRequestBody(request, MAX_CALLBACK_BYTES);
    if (body instanceof Response) return body;
    const callback = callbackSchema.safeParse(parseXml(this.#verifier.decodeRequest(query, body.toString()))).data;
    if (!callback) {
      this.#log.warn('a signed WeChat callback could not be read');
      return createEmptyResponse(400);
    }
    // The signature sorts its inputs, so the timestamp and the nonce can be swapped. `CreateTime` is checked too.
    this.#verifier.assertFreshTimestamp(callback.CreateTime);
    const message = translateCallback(callback);
    if (!message) return createTextResponse('success');
    // Registered before storing, since the reply can be ready as soon as that commits.
    const pendingCallback = this.usesPassiveReplies ? this.#pendingCallbacks.recordAttempt(message.key) : undefined;
    if (!(await this.#storeMessage(message, deadline))) return createEmptyResponse(503);
    return pendingCallback
      ? this.#awaitReply(pendingCallback, callback, deadline, request.signal)
      : createTextResponse('success');
  }

  async #storeMessage(message: InboundMessage, deadline: number): Promise<boolean> {
    const { host } = this;
    if (!host) return false;
    const pendingStore = host.receive([message]).then(
      () => true,
      (error: unknown) => {
        this.#log.error({ error }, 'could not store a WeChat message');
        return false;
      },
    );
    return runWithTimeout(this.#clock, deadline - getMonotonicTime(this.#clock), () => pendingStore).catch(() => false);
  }

  async #awaitReply(
    pendingCallback: PendingCallback,
    callback: Callback,
    deadline: number,
    disconnectSignal: AbortSignal,
  ): Promise<Response> {
    const openId = callback.FromUserName;
    const isLastAttempt = pendingCallback.attemptCount >= MAX_CALLBACK_ATTEMPTS;
    const reply = await pendingCallback.waitForReply(deadline, disconnectSignal);
    if (reply !== undefined) {
      this.#notifiedUsers.delete(openId);
      return this.#createReplyResponse(callback, reply);
    }
    if (!isLastAttempt && !pendingCallback.hasEnded) {
      // Without a response, WeChat disconnects and retries, which allows 5 more seconds for the reply.
      await sleep(this.#clock, CALLBACK_TIMEOUT_MS, disconnectSignal);
      return createEmptyResponse(503);
    }
    pendingCallback.end();
    if (this.#notifiedUsers.has(openId)) return createTextResponse('success');
    this.#notifiedUsers.set(openId, true);
    return this.#createReplyResponse(callback, STILL_WORKING_TEXT);
  }

  #createReplyResponse({ FromUserName, ToUserName }: Callback, Content: string): Response {
    const header = { ToUserName: FromUserName, FromUserName: ToUserName, CreateTime: this.#verifier.getUnixTime() };
    return createTextResponse(
      this.#verifier.encodeResponse(formatXml({ ...header, MsgType: 'text', Content })),
      'application/xml',
    );
  }
}
