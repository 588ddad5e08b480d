import { isCommand } from '../../core/commands/syntax.ts';
import { createLruCache } from '../shared/cache.ts';
import { addressesBot, isAtLengthLimit } from './addressing.ts';
import type { DiscordGateway } from './gateway.ts';
import type { Message } from './payloads.ts';
import { isUserMessage } from './translator.ts';

const MAX_CONTINUABLE_MESSAGES = 1000;

/** Discards messages that cannot be for the bot, with no request and no store access. */
export class DiscordMessageFilter {
  readonly #gateway: DiscordGateway;
  readonly #mentionOnly: boolean;
  /** The channel and author of each accepted message whose remainder may follow without a mention. */
  readonly #continuableKeys = createLruCache<true>(MAX_CONTINUABLE_MESSAGES);

  constructor(gateway: DiscordGateway, mentionOnly: boolean) {
    this.#gateway = gateway;
    this.#mentionOnly = mentionOnly;
  }

  /** `channel` is the cached one by default. */
  mayBeForBot(message: Message, channel = this.#gateway.getCachedChannel(message.channel_id)): boolean {
    if (!isUserMessage(message)) return false;
    const guildId = message.guild_id ?? channel?.guild_id;
    if (!guildId) return true;
    const key = `${message.channel_id} ${message.author.id}`;
    const isAccepted =
      this.#continuableKeys.delete(key) ||
      addressesBot(message, this.#gateway.getGuildView(guildId)) ||
      isCommand(message.content) ||
      (this.#gateway.hasMessageContent && (!this.#mentionOnly || this.#gateway.isOwnThread(channel)));
    if (isAccepted && isAtLengthLimit(message)) this.#continuableKeys.set(key, true);
    return isAccepted;
  }
}
