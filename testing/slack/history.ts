import type { SlackApp } from './app.ts';
import { type Json, type Params, SlackErrorResponse } from './wire.ts';

type StoredMessage = Json & { ts: string; thread_ts?: string };

/** Every message of a channel and its threads, oldest first. Like Slack's, they have no `channel` field. */
function listMessages(app: SlackApp, channelId: string): StoredMessage[] {
  const userMessages = [...app.said.values()]
    .filter(({ channel }) => channel === channelId)
    .map(({ channel: _channel, channel_type: _type, ...message }) => message as StoredMessage);
  const botMessages = app
    .messagesIn(channelId)
    .filter(({ onlyFor }) => !onlyFor)
    .map(({ ts, thread, text, blocks }) => ({
      type: 'message',
      user: app.botId,
      bot_id: 'B0BOT',
      ts,
      thread_ts: thread,
      text,
      blocks,
    }));
  const messages: StoredMessage[] = [...userMessages, ...botMessages].sort((a, b) => Number(a.ts) - Number(b.ts));
  const repliesByParent = Map.groupBy(messages, ({ thread_ts }) => thread_ts);
  return messages.map((message) => {
    const replies = repliesByParent.get(message.ts);
    return replies
      ? { ...message, thread_ts: message.ts, reply_count: replies.length, latest_reply: replies.at(-1)?.ts }
      : message;
  });
}

/** `oldest` and `latest` are exclusive. The cursor is an offset. */
function selectPage(
  messages: StoredMessage[],
  { oldest, latest, limit, cursor }: Params,
): Json & { messages: StoredMessage[] } {
  const inRange = messages.filter(
    ({ ts }) => Number(ts) > Number(oldest ?? 0) && (!latest || Number(ts) < Number(latest)),
  );
  const start = Number(cursor ?? 0);
  const end = start + Math.min(Number(limit ?? 100), 999);
  const hasMore = end < inRange.length;
  return {
    messages: inRange.slice(start, end),
    has_more: hasMore,
    response_metadata: { next_cursor: hasMore ? String(end) : '' },
  };
}

/** `conversations.history`: top-level messages and broadcast replies, newest first. */
export function getHistoryPage(app: SlackApp, params: Params): Json {
  const isTopLevel = ({ ts, thread_ts, subtype }: StoredMessage): boolean =>
    (thread_ts ?? ts) === ts || subtype === 'thread_broadcast';
  return selectPage(
    listMessages(app, params.channel ?? '')
      .filter(isTopLevel)
      .reverse(),
    params,
  );
}

/** `conversations.replies`: the parent on every page, and its replies, oldest first. */
export function getRepliesPage(app: SlackApp, params: Params): Json {
  const messages = listMessages(app, params.channel ?? '');
  const parent = messages.find(({ ts }) => ts === params.ts);
  if (!parent) throw new SlackErrorResponse('thread_not_found');
  const page = selectPage(
    messages.filter((message) => message !== parent && message.thread_ts === parent.ts),
    params,
  );
  return { ...page, messages: [parent, ...page.messages] };
}
