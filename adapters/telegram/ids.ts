import type { ChatMovedEvent } from '../../core/contracts/inbound.ts';

/** Returns the Foyer id of a Telegram user or group. */
export function toFoyerId(id: number | string): string {
  return `telegram:${id}`;
}

export function createChatMovedEvent(from: number | string, to: number): ChatMovedEvent {
  return {
    type: 'moved',
    from: { chatId: String(from), place: toFoyerId(from) },
    to: { chatId: String(to), place: toFoyerId(to) },
  };
}

const DIRECT_MESSAGES_PREFIX = 'dm:';

/** The `threadId` of one subscriber's topic in a channel's direct messages. A forum topic's is its bare number. */
export function formatDirectMessagesThreadId(topicId: number): string {
  return DIRECT_MESSAGES_PREFIX + topicId;
}

/** The Bot API parameter that addresses `threadId`. */
export function parseThreadId(threadId?: string): { message_thread_id?: number; direct_messages_topic_id?: number } {
  if (threadId === undefined) return {};
  return threadId.startsWith(DIRECT_MESSAGES_PREFIX)
    ? { direct_messages_topic_id: Number(threadId.slice(DIRECT_MESSAGES_PREFIX.length)) }
    : { message_thread_id: Number(threadId) };
}
