import { setTimeout as delay } from 'node:timers/promises';
import { Agent } from 'undici';
import type { TelegramBot } from '../../testing/telegram/bot.ts';

const RESPONSE_TIMEOUT_MS = 5000;
const RETRY_DELAY_MS = 50;

/** Telegram behind a load balancer: each update goes to the next node, with retries until one accepts it, in order for each user. */
export class WebhookBalancer {
  readonly #bot: TelegramBot;
  readonly #gateways: readonly string[];
  readonly #agent = new Agent({ headersTimeout: RESPONSE_TIMEOUT_MS });
  readonly #lastDeliveryByUser = new Map<number, Promise<void>>();
  #postCount = 0;

  /** `gateways` is re-read for each post, so nodes can be added and removed. */
  constructor(bot: TelegramBot, gateways: readonly string[]) {
    this.#bot = bot;
    this.#gateways = gateways;
  }

  say(user: number, text: string): void {
    this.#bot.say(user, text);
    const body = JSON.stringify(this.#bot.updates.pending.pop());
    const previousDelivery = this.#lastDeliveryByUser.get(user) ?? Promise.resolve();
    this.#lastDeliveryByUser.set(
      user,
      previousDelivery.then(async () => {
        while (!this.#agent.destroyed && !(await this.#post(body).catch(() => false))) await delay(RETRY_DELAY_MS);
      }),
    );
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  async #post(body: string): Promise<boolean> {
    const { url = '', secret } = this.#bot.updates.webhook ?? {};
    const response = await this.#agent.request({
      origin: this.#gateways[this.#postCount++ % this.#gateways.length],
      path: new URL(url).pathname,
      method: 'POST',
      headers: { 'content-type': 'application/json', 'x-telegram-bot-api-secret-token': secret },
      body,
    });
    await response.body.dump();
    return response.statusCode === 200;
  }
}
