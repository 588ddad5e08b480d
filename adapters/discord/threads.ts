import { ChannelType, RESTJSONErrorCodes as ErrorCode, Routes } from 'discord.js';
import type { Log } from '../../core/common/log.ts';
import { createLruCache } from '../shared/cache.ts';
import { getFollowChange } from './addressing.ts';
import type { DiscordApiClient } from './api-client.ts';
import { ignoreApiError } from './errors.ts';
import { type DiscordHistory, PAGE_SIZE } from './history.ts';
import { compareSnowflakes } from './ids.ts';
import type { GuildView } from './incoming-text.ts';
import type { Channel, Message } from './payloads.ts';
import { isUserMessage } from './translator.ts';

const MAX_CACHED_THREADS = 5000;
const MAX_THREAD_NAME_LENGTH = 100;
const THREAD_PARENT_TYPES = [ChannelType.GuildText, ChannelType.GuildAnnouncement];

/** Opens threads, and tracks in which of them the bot answers messages without a mention. */
export class DiscordThreads {
  readonly #api: DiscordApiClient;
  readonly #history: DiscordHistory;
  readonly #log: Log;
  /** The state of each thread after `messageId`. A missing entry is derived from the thread's history. */
  readonly #states = createLruCache<{ messageId: string; isFollowed: boolean }>(MAX_CACHED_THREADS);

  constructor(api: DiscordApiClient, history: DiscordHistory, log: Log) {
    this.#api = api;
    this.#history = history;
    this.#log = log;
  }

  /** Opens a thread on the message `messageId`, which is also its id. Returns `undefined` if that fails. */
  async openThread(
    parent: Channel,
    messageId: string,
    text: string,
    signal: AbortSignal,
  ): Promise<Channel | undefined> {
    if (!THREAD_PARENT_TYPES.includes(parent.type)) return undefined;
    const name = text.replace(/\s+/g, ' ').slice(0, MAX_THREAD_NAME_LENGTH).toWellFormed().trim() || '💬';
    try {
      await this.#api
        .call('open a thread', 'post', Routes.threads(parent.id, messageId), { body: { name }, signal })
        .catch(ignoreApiError(ErrorCode.ThreadAlreadyCreatedForMessage));
    } catch (error) {
      signal.throwIfAborted();
      this.#log.warn({ error }, 'could not open a Discord thread, so the reply goes to the channel');
      return undefined;
    }
    this.#states.set(messageId, { messageId, isFollowed: true });
    return { id: messageId, type: ChannelType.PublicThread, guild_id: parent.guild_id, parent_id: parent.id };
  }

  /** Whether `message`, in a thread that the bot opened, is for the bot. Call it for each of them, in order. */
  async checkFollowUp(message: Message, guild: GuildView, signal: AbortSignal): Promise<boolean> {
    const isFollowed = getFollowChange(message, guild) ?? (await this.#getStateBefore(message, guild, signal));
    this.#states.set(message.channel_id, { messageId: message.id, isFollowed });
    return isFollowed;
  }

  async #getStateBefore({ id, channel_id }: Message, guild: GuildView, signal: AbortSignal): Promise<boolean> {
    const state = this.#states.get(channel_id);
    // After a failed store write, earlier messages are checked again.
    if (state && compareSnowflakes(state.messageId, id) < 0) return state.isFollowed;
    const { messages, ids } = await this.#history.fetchPage(channel_id, { before: id }, signal);
    const changes = messages.filter(isUserMessage).map((earlier) => getFollowChange(earlier, guild));
    // The change may precede a full page. A bot that still follows the thread has posted in that page.
    const isFollowedByDefault = ids.length < PAGE_SIZE || messages.some(({ author }) => author.id === guild.botUserId);
    return changes.findLast((change) => change !== undefined) ?? isFollowedByDefault;
  }
}
