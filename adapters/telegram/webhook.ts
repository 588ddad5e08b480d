import { createHmac } from 'node:crypto';
import { sleep } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { compareTokens } from '../../core/common/ids.ts';
import { tryParseJson } from '../../core/common/strings.ts';
import { createEmptyResponse, createMethodNotAllowedResponse, readRequestBody } from '../shared/webhook.ts';
import { toGrammySignal } from './api-client.ts';
import { ALLOWED_UPDATES } from './payloads.ts';
import type { TelegramConnection, TelegramUpdateHandler } from './update-handler.ts';

const HEALTH_CHECK_INTERVAL_MS = 30_000;

/** Receives updates by HTTP. The webhook is never deleted, so Telegram queues updates while Foyer is down. */
export class TelegramWebhook {
  readonly #url: string;
  readonly #secret: string;
  #current: { connection: TelegramConnection; updateHandler: TelegramUpdateHandler } | undefined;
  /** Delivery errors before this time are ignored. */
  #lastSuccessAt = 0;

  constructor(url: string, token: string) {
    this.#url = url;
    // Derived from the token, so that it is the same on every node and after a restart.
    this.#secret = createHmac('sha256', token).update('foyer telegram webhook').digest('hex');
  }

  async register(connection: TelegramConnection, updateHandler: TelegramUpdateHandler): Promise<void> {
    this.#current = { connection, updateHandler };
    const options = { secret_token: this.#secret, allowed_updates: ALLOWED_UPDATES };
    await connection.api.setWebhook(this.#url, options, toGrammySignal(connection.signal));
    this.#lastSuccessAt = connection.clock.now();
  }

  /** Polls `getWebhookInfo` until `signal` aborts, and rejects on the first failure. */
  async monitorDelivery({ api, host, clock, log, signal }: TelegramConnection): Promise<void> {
    while (!signal.aborted) {
      const info = await api.getWebhookInfo(toGrammySignal(signal));
      if (signal.aborted) return;
      if (info.url !== this.#url) {
        const cause = 'another program using this bot token changed or removed the webhook';
        throw new FoyerError('telegram_webhook_lost', `Telegram no longer delivers to webhook_url: ${cause}`);
      }
      const isFailing = info.pending_update_count > 0 && (info.last_error_date ?? 0) * 1000 > this.#lastSuccessAt;
      // Does not fail the connection, since Telegram's next delivery attempt would then get a 503.
      if (isFailing) log.warn({ reason: info.last_error_message }, 'Telegram cannot deliver to webhook_url');
      else host.alive();
      await sleep(clock, HEALTH_CHECK_INTERVAL_MS, signal);
    }
  }

  /** Telegram redelivers an update until it gets a 2xx response. */
  async handle(request: Request): Promise<Response> {
    if (request.method !== 'POST') return createMethodNotAllowedResponse('POST');
    const receivedSecret = request.headers.get('x-telegram-bot-api-secret-token') ?? '';
    if (!compareTokens(receivedSecret, this.#secret)) return createEmptyResponse(401);
    if (!this.#current || this.#current.connection.signal.aborted) return createEmptyResponse(503);
    const { connection, updateHandler } = this.#current;

    const body = await readRequestBody(request);
    if (body instanceof Response) return body;
    const update = tryParseJson(body.toString());
    if (update === undefined) return createEmptyResponse(400);
    try {
      await updateHandler.store([update]);
    } catch (error) {
      connection.log.error({ error }, 'could not store a Telegram update; Telegram will send it again');
      return createEmptyResponse(503);
    }
    this.#lastSuccessAt = connection.clock.now();
    return createEmptyResponse(200);
  }
}
