import { ChannelType } from 'discord.js';
import { isCommand } from '../../core/commands/syntax.ts';
import type { InboundEvent } from '../../core/contracts/inbound.ts';
import type { DiscordGateway } from './gateway.ts';
import { type DiscordHistory, PAGE_SIZE } from './history.ts';
import type { DiscordMessageFilter } from './message-filter.ts';
import type { Channel, Message } from './payloads.ts';
import type { DiscordThreads } from './threads.ts';
import { isThread, isUserMessage, toChat, translateMessage } from './translator.ts';

/** A gateway event for a new or an edited message. */
export interface MessageEvent {
  type: 'create' | 'update';
  message: Message;
}

interface ReaderDependencies {
  history: DiscordHistory;
  gateway: DiscordGateway;
  filter: DiscordMessageFilter;
  threads: DiscordThreads;
  /** The account's `open_threads`. */
  opensThreads: boolean;
  signal: AbortSignal;
}

/** Resolves the chat of each message and fetches missed messages. Its errors are retryable. */
export class DiscordMessageReader {
  readonly #dependencies: ReaderDependencies;

  constructor(dependencies: ReaderDependencies) {
    this.#dependencies = dependencies;
  }

  async translateLiveEvent({ type: eventType, message }: MessageEvent): Promise<InboundEvent[]> {
    const { channel_id: id, guild_id, channel_type: type = guild_id ? undefined : ChannelType.DM } = message;
    // A thread's parent channel may be bound to another workspace than its guild, so it is always looked up.
    const isKnownNonThread = type !== undefined && !isThread(type);
    const channel = isKnownNonThread ? { id, type, guild_id } : await this.#getChannel(id);
    if (!channel) return [];
    return eventType === 'create' ? this.#translateNewMessage(message, channel) : this.#translateEdit(message, channel);
  }

  /** Fetches one page of messages after the id `after`, oldest first. */
  async fetchMissedMessages(
    chatId: string,
    after: string,
  ): Promise<{ events: InboundEvent[]; ids: string[]; next?: string }> {
    const { history, filter, signal } = this.#dependencies;
    const { messages, ids } = await history.fetchPage(chatId, { after }, signal);
    const channel = messages.some(isUserMessage) ? await this.#getChannel(chatId) : undefined;
    const events: InboundEvent[] = [];
    for (const message of messages)
      if (channel && filter.mayBeForBot(message, channel))
        events.push(...(await this.#translateNewMessage(message, channel)));
    return { events, ids, next: ids[PAGE_SIZE - 1] };
  }

  async #translateNewMessage(message: Message, channel: Channel): Promise<InboundEvent[]> {
    const { gateway, threads, opensThreads, signal } = this.#dependencies;
    const chat = toChat(channel);
    if (!chat) return [];
    const guild = gateway.getGuildView(channel.guild_id);
    const translated = translateMessage(message, chat, guild);
    if (gateway.isOwnThread(channel)) {
      const isFollowUp = await threads.checkFollowUp(message, guild, signal);
      translated.addressed ||= isFollowUp;
    } else if (opensThreads && translated.addressed && !translated.mayContinue && !isCommand(translated.text)) {
      // The remainder of a message at the length limit arrives in the channel, so that message gets no thread.
      const thread = await threads.openThread(channel, message.id, translated.text, AbortSignal.any([signal]));
      translated.chat = (thread && toChat(thread)) ?? chat;
    }
    return [translated];
  }

  #translateEdit(message: Message, channel: Channel): InboundEvent[] {
    const { gateway } = this.#dependencies;
    const thread = gateway.getCachedChannel(message.id);
    const chat = toChat(thread && gateway.isOwnThread(thread) ? thread : channel);
    if (!chat) return [];
    const translated = translateMessage(message, chat, gateway.getGuildView(channel.guild_id));
    translated.addressed ||= gateway.isOwnThread(channel);
    return [{ type: 'edited', message: translated }];
  }

  async #getChannel(id: string): Promise<Channel | undefined> {
    const { gateway, history, signal } = this.#dependencies;
    return gateway.getCachedChannel(id) ?? history.fetchChannel(id, signal);
  }
}
