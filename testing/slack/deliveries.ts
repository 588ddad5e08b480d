import { createHmac } from 'node:crypto';
import { request } from 'undici';
import type { WebSocket } from 'ws';
import type { Json } from './wire.ts';

export type EnvelopeType = 'events_api' | 'slash_commands' | 'interactive';

/** One payload queued for the app. */
export interface Delivery {
  id: string;
  type: EnvelopeType;
  payload: Json;
  attempts: number;
  /** Set once acknowledged. `text` is shown to the sender of a slash command. */
  acknowledgement?: { text?: string };
}

const ACK_TIMEOUT_MS = 3000;
const MAX_ATTEMPTS = 4;

/**
 * Delivers by Socket Mode or signed HTTP. An event that is not acknowledged in three seconds is tried three more
 * times, only sooner than Slack would. Payloads are queued in order while the app is disconnected.
 */
export class Deliveries {
  /** Not yet acknowledged, oldest first. */
  readonly pending = new Map<string, Delivery>();
  /** The number of open sockets, including those that were replaced. */
  socketCount = 0;
  /** Slack waits up to five minutes. */
  retryAfterMs = 100;
  readonly #secret: string;
  readonly #timers = new Map<string, NodeJS.Timeout>();
  #socket: WebSocket | undefined;
  #url: string | undefined;
  #envelopeCount = 0;

  constructor(signingSecret: string) {
    this.#secret = signingSecret;
  }

  get connected(): boolean {
    return this.#socket !== undefined;
  }

  /** By HTTP, resolves after the first attempt; by socket, at once. */
  async push(type: EnvelopeType, payload: Json, attempts = 0): Promise<Delivery> {
    const delivery = { id: `envelope-${++this.#envelopeCount}`, type, payload, attempts };
    this.pending.set(delivery.id, delivery);
    await this.#attemptDelivery(delivery);
    return delivery;
  }

  /** Sets the app's Request URL, or clears it. */
  async deliverTo(url: string | undefined): Promise<void> {
    this.#url = url;
    for (const delivery of [...this.pending.values()]) await this.#attemptDelivery(delivery);
  }

  accept(socket: WebSocket): void {
    this.#socket = socket;
    this.socketCount++;
    socket.on('error', () => socket.terminate());
    socket.on('close', () => {
      this.socketCount--;
      if (this.#socket === socket) this.#socket = undefined;
    });
    socket.on('message', (data) => {
      const { envelope_id, payload } = JSON.parse(String(data));
      this.#acknowledge(envelope_id, payload ?? {});
    });
    socket.send(JSON.stringify({ type: 'hello', num_connections: 1 }));
    for (const delivery of this.pending.values()) void this.#attemptDelivery(delivery);
  }

  /**
   * Sends a disconnect with a reason such as `refresh_requested` or, without one, terminates the socket. After a
   * `warning`, the socket still gets payloads until the app opens another.
   */
  disconnect(reason?: string): void {
    if (reason) this.#socket?.send(JSON.stringify({ type: 'disconnect', reason }));
    else this.#socket?.terminate();
    if (reason !== 'warning') this.#socket = undefined;
  }

  /** One signed request, which is not repeated. */
  signed(type: EnvelopeType, payload: Json, { secret = this.#secret, at = Date.now() } = {}): SignedRequest {
    const form = type === 'interactive' ? { payload: JSON.stringify(payload) } : (payload as Record<string, string>);
    const body = type === 'events_api' ? JSON.stringify(payload) : String(new URLSearchParams(form));
    const timestamp = String(Math.floor(at / 1000));
    const headers = {
      'content-type': type === 'events_api' ? 'application/json' : 'application/x-www-form-urlencoded',
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
    };
    return { method: 'POST', headers, body };
  }

  close(): void {
    this.#url = undefined;
    this.disconnect();
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  async #attemptDelivery(delivery: Delivery): Promise<void> {
    const { id, type, payload } = delivery;
    if (!this.pending.has(id) || !(this.#socket || this.#url)) return;
    const retry = delivery.attempts++;
    this.#scheduleRetry(delivery, ACK_TIMEOUT_MS + this.retryAfterMs);
    if (this.#socket)
      return this.#socket.send(JSON.stringify({ envelope_id: id, type, payload, retry_attempt: retry }));
    const signed = this.signed(type, payload);
    if (retry > 0) signed.headers['x-slack-retry-num'] = String(retry);
    const response = await request(String(this.#url), { ...signed, headersTimeout: ACK_TIMEOUT_MS })
      .then(async ({ statusCode, body }) => ({ statusCode, text: await body.text() }))
      .catch(() => undefined);
    if (response?.statusCode === 200) this.#acknowledge(id, JSON.parse(response.text || '{}'));
    else this.#scheduleRetry(delivery, this.retryAfterMs);
  }

  #scheduleRetry(delivery: Delivery, ms: number): void {
    const { id, type } = delivery;
    clearTimeout(this.#timers.get(id));
    const retry = (): void => {
      this.#timers.delete(id);
      // Commands and presses are never repeated: the user sees an error.
      if (type !== 'events_api' || delivery.attempts >= MAX_ATTEMPTS) this.pending.delete(id);
      else void this.#attemptDelivery(delivery);
    };
    this.#timers.set(id, setTimeout(retry, ms).unref());
  }

  #acknowledge(id: string, acknowledgement: { text?: string }): void {
    const delivery = this.pending.get(id);
    if (delivery) delivery.acknowledgement = acknowledgement;
    this.pending.delete(id);
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
  }
}

export interface SignedRequest {
  method: 'POST';
  headers: Record<string, string>;
  body: string;
}
