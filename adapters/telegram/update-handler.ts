import type { Api } from 'grammy';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import type { InboundEvent } from '../../core/contracts/inbound.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';
import { createLruCache } from '../shared/cache.ts';
import { updateSchema } from './payloads.ts';
import { type BotIdentity, TelegramTranslator } from './translator.ts';

const MAX_CACHED_ALBUMS = 256;

/** The dependencies of polling and of the webhook for one connection, which ends when `signal` aborts. */
export interface TelegramConnection extends Pick<AdapterEnvironment, 'clock' | 'log'> {
  api: Api;
  host: AdapterHost;
  signal: AbortSignal;
}

/** Stores the updates of both transports. */
export class TelegramUpdateHandler {
  readonly #connection: TelegramConnection;
  readonly #translator: TelegramTranslator;
  readonly #addressedAlbums = createLruCache<true>(MAX_CACHED_ALBUMS);

  constructor(connection: TelegramConnection, bot: BotIdentity) {
    this.#connection = connection;
    this.#translator = new TelegramTranslator(bot);
  }

  /** Once it resolves, the updates may be acknowledged. */
  async store(updates: readonly unknown[]): Promise<void> {
    const { api, host, clock, log } = this.#connection;
    const events: InboundEvent[] = [];
    const callbackQueryIds: string[] = [];
    for (const update of updates) {
      const parsed = updateSchema.safeParse(update);
      if (!parsed.success) {
        // Redelivery would fail in the same way and block later updates.
        log.warn({ field: parsed.error.issues[0]?.path.join('.') }, 'skipped a malformed Telegram update');
        continue;
      }
      const { message, edited_message: editedMessage, callback_query: callbackQuery } = parsed.data;
      const event =
        (message && this.#translator.translateMessage(message)) ??
        (editedMessage && this.#translator.translateEdit(editedMessage)) ??
        (callbackQuery && this.#translator.translateCallbackQuery(callbackQuery, clock.now()));
      if (event) events.push(event);
      if (callbackQuery) callbackQueryIds.push(callbackQuery.id);
    }
    this.#markAddressedAlbums(events);
    if (events.length > 0) await host.receive(events);
    for (const id of callbackQueryIds) {
      api.answerCallbackQuery(id).catch((error: unknown) => log.debug({ error }, 'could not answer a button press'));
    }
  }

  /** Only one message of an album has the caption that mentions the bot. */
  #markAddressedAlbums(events: InboundEvent[]): void {
    const albums = this.#addressedAlbums;
    const items = events.flatMap((event) =>
      event.type === 'message' && event.albumId && !event.chat.direct
        ? { event, album: `${event.chat.id}:${event.albumId}` }
        : [],
    );
    for (const { event, album } of items) if (event.addressed) albums.set(album, true);
    for (const { event, album } of items) event.addressed = albums.has(album);
  }
}
