import type { ServerResponse } from 'node:http';
import { type Params, TelegramErrorResponse } from './wire.ts';

export interface RawUpdate {
  update_id: number;
  [field: string]: unknown;
}

/** One bot's updates, kept until a later poll or a 2xx from its webhook confirms them. */
export class UpdateQueue {
  /** Not yet confirmed, oldest first. */
  readonly pending: RawUpdate[] = [];
  webhook: { url: string; secret?: string; lastError?: { date: number; message: string } } | undefined;
  /** How many polls were ended by another poll. */
  conflicts = 0;
  #nextId = 1;
  #endPoll: ((error?: TelegramErrorResponse) => void) | undefined;

  /** Whether a long poll is waiting. */
  get polling(): boolean {
    return this.#endPoll !== undefined;
  }

  push(fields: object): RawUpdate {
    const update = { update_id: this.#nextId, ...fields };
    this.#nextId = update.update_id + 1;
    this.pending.push(update);
    this.#endPoll?.();
    return update;
  }

  async poll({ offset = 0, limit = 100, timeout = 0 }: Params, response: ServerResponse): Promise<RawUpdate[]> {
    if (this.webhook) {
      const advice = 'use deleteWebhook to delete the webhook first';
      throw new TelegramErrorResponse(409, `Conflict: can't use getUpdates method while webhook is active; ${advice}`);
    }
    if (this.#endPoll) {
      this.conflicts++;
      const advice = 'make sure that only one bot instance is running';
      this.#endPoll(new TelegramErrorResponse(409, `Conflict: terminated by other getUpdates request; ${advice}`));
    }
    const firstUnconfirmedIndex = this.pending.findIndex((update) => update.update_id >= offset);
    this.pending.splice(0, firstUnconfirmedIndex < 0 ? this.pending.length : firstUnconfirmedIndex);
    if (this.pending.length === 0 && timeout > 0) await this.#waitForUpdate(timeout, response);
    return this.pending.slice(0, Math.min(limit, 100));
  }

  /** Posts the pending updates to the webhook in order, up to the first that fails. Returns the statuses. */
  async deliver(post: (request: Request) => Promise<Response>): Promise<number[]> {
    const { webhook } = this;
    if (!webhook) throw new Error('the bot has not set a webhook');
    const headers = { 'content-type': 'application/json', 'x-telegram-bot-api-secret-token': webhook.secret ?? '' };
    const statuses: number[] = [];
    for (const update of [...this.pending]) {
      const response = await post(new Request(webhook.url, { method: 'POST', headers, body: JSON.stringify(update) }));
      await response.arrayBuffer();
      statuses.push(response.status);
      if (!response.ok) {
        const message = `Wrong response from the webhook: ${response.status}`;
        webhook.lastError = { date: Math.ceil(Date.now() / 1000), message };
        break;
      }
      this.pending.shift();
    }
    return statuses;
  }

  #waitForUpdate(seconds: number, response: ServerResponse): Promise<void> {
    return new Promise((resolve, reject) => {
      const end = (error?: TelegramErrorResponse): void => {
        clearTimeout(timer);
        response.off('close', end);
        this.#endPoll = undefined;
        if (error) reject(error);
        else resolve();
      };
      const timer = setTimeout(end, seconds * 1000);
      response.once('close', end);
      this.#endPoll = end;
    });
  }
}
