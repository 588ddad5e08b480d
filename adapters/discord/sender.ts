import { RESTJSONErrorCodes as ErrorCode, Routes } from 'discord.js';
import { type Clock, getMonotonicTime } from '../../core/common/clock.ts';
import { SendError, type SendOptions, type Target } from '../../core/contracts/outbound.ts';
import { createLruCache } from '../shared/cache.ts';
import { getNativeId } from '../shared/translation.ts';
import type { DiscordApiClient } from './api-client.ts';
import { ignoreApiError } from './errors.ts';
import type { DiscordInteractionResponder } from './interactions.ts';
import { idObjectSchema } from './payloads.ts';
import { buildMessageRequest, type MessageRequest, prependMention, renderContent } from './render.ts';

const MAX_RATE_LIMITED_CHANNELS = 1000;

/** Sends messages, previews and typing indicators. */
export class DiscordSender {
  readonly #api: DiscordApiClient;
  readonly #interactions: DiscordInteractionResponder;
  readonly #clock: Clock;
  /** By channel: the monotonic time until which edits are rate limited. New messages have a separate limit. */
  readonly #editRetryTimes = createLruCache<number>(MAX_RATE_LIMITED_CHANNELS);

  constructor(api: DiscordApiClient, interactions: DiscordInteractionResponder, clock: Clock) {
    this.#clock = clock;
    this.#api = api;
    this.#interactions = interactions;
  }

  async send(target: Target, request: MessageRequest, options: SendOptions): Promise<void> {
    const { chatId, token, direct, ephemeral, mention } = target;
    const { key, index, replaces } = options;
    const message = mention && index === 0 ? prependMention(request, mention) : request;
    const replaced = replaces && !ephemeral && (await this.#replacePreview(target, replaces, message));
    if (token && (await this.#interactions.sendReply(token, direct, message, options))) return;
    if (replaced) return;
    // A private reply falls back to the user's DM channel, never to the guild channel.
    if (ephemeral || (token && !direct)) await this.#postMessage(await this.#openDirectChat(target), message, key);
    else await this.#postMessage(chatId, message, key, index === 0 ? getReplyToId(target) : undefined);
  }

  /** Skipped for an interaction, which has a "thinking" indicator. */
  async showTyping({ chatId, token }: Target): Promise<void> {
    if (!token) await this.#api.call('show typing', 'post', Routes.channelTyping(chatId));
  }

  /** Previews the first part only, because the first part of the final reply replaces the preview. */
  async updatePreview(target: Target, markdown: string, key: string, handle?: string): Promise<string | undefined> {
    if (target.token || target.ephemeral) return undefined;
    const [firstPart] = await renderContent({ text: markdown, format: 'markdown' });
    if (!firstPart) return handle;
    const message = { ...buildMessageRequest(firstPart), isPreview: true };
    if (!handle)
      return idObjectSchema.parse(await this.#postMessage(target.chatId, message, key, getReplyToId(target))).id;
    await this.#editMessage(target.chatId, handle, message);
    return handle;
  }

  async removePreview({ chatId }: Target, handle: string): Promise<void> {
    await this.#api
      .call('delete a preview', 'delete', Routes.channelMessage(chatId, handle))
      .catch(ignoreApiError(ErrorCode.UnknownMessage));
  }

  /** Returns false if the preview no longer exists. It is deleted before the reply is posted, so a retry is safe. */
  async #replacePreview(target: Target, handle: string, message: MessageRequest): Promise<boolean> {
    const result = await this.#editMessage(target.chatId, handle, message);
    if (result === 'rate-limited') await this.removePreview(target, handle);
    return result === 'edited';
  }

  /** Discord deduplicates by `nonce` for a few minutes, and returns the earlier message. */
  async #postMessage(channelId: string, message: MessageRequest, nonce: string, replyTo?: string): Promise<unknown> {
    const message_reference = replyTo && { message_id: replyTo, fail_if_not_exists: false };
    const body = { ...message.body, nonce, enforce_nonce: true, message_reference };
    const request = this.#api.call('send a message', 'post', Routes.channelMessages(channelId), { ...message, body });
    if (!replyTo) return request;
    const sent = await request.catch(ignoreApiError(ErrorCode.CannotReplyWithoutPermissionToReadMessageHistory));
    return sent ?? this.#postMessage(channelId, message, nonce);
  }

  async #editMessage(
    channelId: string,
    messageId: string,
    message: MessageRequest,
  ): Promise<'edited' | 'deleted' | 'rate-limited'> {
    if (getMonotonicTime(this.#clock) < (this.#editRetryTimes.get(channelId) ?? 0)) return 'rate-limited';
    try {
      const request = this.#api.call('edit a message', 'patch', Routes.channelMessage(channelId, messageId), message);
      return (await request.then(() => 'edited' as const, ignoreApiError(ErrorCode.UnknownMessage))) ?? 'deleted';
    } catch (error) {
      if (!(error instanceof SendError) || error.failure.kind !== 'rate-limited' || error.failure.wholeAccount)
        throw error;
      this.#editRetryTimes.set(channelId, getMonotonicTime(this.#clock) + error.failure.retryAfterMs);
      return 'rate-limited';
    }
  }

  async #openDirectChat({ userId = '' }: Target): Promise<string> {
    const body = { recipient_id: getNativeId(userId) };
    return idObjectSchema.parse(await this.#api.call('open a direct chat', 'post', Routes.userChannels(), { body })).id;
  }
}

/** Only replies in a guild reference the original message, unless it is the thread's starter in another channel. */
function getReplyToId({ chatId, direct, replyTo }: Target): string | undefined {
  return direct || replyTo === chatId ? undefined : replyTo;
}
