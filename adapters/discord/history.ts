import { Routes } from 'discord.js';
import { z } from 'zod';
import type { Log } from '../../core/common/log.ts';
import type { DiscordApiClient } from './api-client.ts';
import { DiscordApiError } from './errors.ts';
import { compareSnowflakes } from './ids.ts';
import { type Channel, channelSchema, idObjectSchema, type Message, messageSchema } from './payloads.ts';

export const PAGE_SIZE = 100;
const pageSchema = z.array(idObjectSchema.loose());

/** Returns `undefined` for a malformed payload, which must not block the chat. */
export function parseMessage(payload: unknown, log: Log): Message | undefined {
  const { data: message } = messageSchema.safeParse(payload);
  if (!message) log.warn('skipped a malformed Discord message');
  return message;
}

/** Reads channels and their messages. A deleted or inaccessible channel reads as empty. Other errors are retryable. */
export class DiscordHistory {
  readonly #api: DiscordApiClient;
  readonly #log: Log;

  constructor(api: DiscordApiClient, log: Log) {
    this.#api = api;
    this.#log = log;
  }

  /** Fetches one page, oldest first. `ids` includes malformed messages. The messages have no `guild_id`. */
  async fetchPage(
    channelId: string,
    { after, before, limit = PAGE_SIZE }: { after?: string; before?: string; limit?: number },
    signal: AbortSignal,
  ): Promise<{ messages: Message[]; ids: string[] }> {
    const query = new URLSearchParams({ ...(after && { after }), ...(before && { before }), limit: String(limit) });
    const response = await this.#fetchIfAccessible('read messages', Routes.channelMessages(channelId), signal, query);
    const page = pageSchema.parse(response ?? []).sort((a, b) => compareSnowflakes(a.id, b.id));
    return {
      messages: page.flatMap((payload) => parseMessage(payload, this.#log) ?? []),
      ids: page.map(({ id }) => id),
    };
  }

  async fetchChannel(id: string, signal: AbortSignal): Promise<Channel | undefined> {
    return channelSchema.optional().parse(await this.#fetchIfAccessible('fetch a channel', Routes.channel(id), signal));
  }

  async #fetchIfAccessible(
    action: string,
    route: `/${string}`,
    signal: AbortSignal,
    query?: URLSearchParams,
  ): Promise<unknown> {
    try {
      // The SDK never removes its listener, so each call gets a signal of its own.
      return await this.#api.call(action, 'get', route, { query, signal: AbortSignal.any([signal]) });
    } catch (error) {
      if (!(error instanceof DiscordApiError)) throw error;
      this.#log.warn({ error }, 'a Discord chat can no longer be read');
      return undefined;
    }
  }
}
