import { z } from 'zod';
import { SendError, type SendOptions, type Target } from '../../core/contracts/outbound.ts';
import { createLruCache } from '../shared/cache.ts';
import { getNativeId } from '../shared/translation.ts';
import { assertOnline, type OneBotApiClient, OneBotApiError } from './api-client.ts';

/** Servers return one code for every failure, from a mute to a send that was delivered, so retries are limited. */
const MAX_SEND_ATTEMPTS = 3;
const MAX_CACHED_SENDS = 10_000;

const sendResponseSchema = z.object({ message_id: z.union([z.number(), z.string()]) });

/** Sends text. Tracks the chat of each sent message, and the failure count of each part. */
export class OneBotSender {
  readonly #chatIdsByMessageId = createLruCache<string>(MAX_CACHED_SENDS);
  readonly #failureCounts = createLruCache<number>(MAX_CACHED_SENDS);

  /** Returns the id of the chat to which the bot recently sent `messageId`. */
  getSentChatId(messageId: string): string | undefined {
    return this.#chatIdsByMessageId.get(messageId);
  }

  async send(
    connection: OneBotApiClient,
    { chatId, direct, token, mention }: Target,
    text: string,
    { key, index }: SendOptions,
  ): Promise<void> {
    // The server parses CQ codes in a string, but not in a text segment.
    const message =
      mention && index === 0
        ? [
            { type: 'at', data: { qq: getNativeId(mention.userId) } },
            { type: 'text', data: { text: ` ${text}` } },
          ]
        : [{ type: 'text', data: { text } }];
    const id = Number(getNativeId(chatId));
    try {
      const response = await (direct
        ? connection.call('send_private_msg', { user_id: id, group_id: token && Number(token), message })
        : connection.call('send_group_msg', { group_id: id, message }));
      const sent = sendResponseSchema.safeParse(response).data;
      if (sent) this.#chatIdsByMessageId.set(String(sent.message_id), chatId);
    } catch (error) {
      if (!(error instanceof OneBotApiError)) throw error;
      // Every send fails while the account is offline, so such a failure does not count as an attempt.
      await assertOnline(connection);
      const failureCount = (this.#failureCounts.get(key) ?? 0) + 1;
      this.#failureCounts.set(key, failureCount);
      if (failureCount < MAX_SEND_ATTEMPTS) throw error;
      // Resets the count in case the operator requeues the message.
      this.#failureCounts.delete(key);
      throw new SendError(error.message, { kind: 'refused' });
    }
  }
}
