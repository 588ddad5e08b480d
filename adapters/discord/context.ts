import type { Adapter } from '../../core/contracts/adapter.ts';
import type { ContextMessage } from '../../core/contracts/inbound.ts';
import { getNativeId } from '../shared/translation.ts';
import { type DiscordHistory, PAGE_SIZE } from './history.ts';
import { getSnowflakeTime } from './ids.ts';
import type { GuildView } from './incoming-text.ts';
import { translateContextMessage } from './translator.ts';

type FetchContext = NonNullable<Adapter['fetchContext']>;

/** `getGuildView` returns `undefined` if the bot has never logged in. */
export function createContextFetcher(
  history: DiscordHistory,
  getGuildView: (guildId: string) => Promise<GuildView | undefined>,
): FetchContext {
  return async ({ id, places }, { beforeMessageId, sentAfter, limit }, signal) => {
    const guild = await getGuildView(getNativeId(places.at(-1) ?? ''));
    if (!guild) return [];
    // The message on which a thread was opened has the thread's id, and is in the parent channel.
    const channelId = beforeMessageId === id ? getNativeId(places.at(-2) ?? id) : id;
    const context: ContextMessage[] = [];
    let before = beforeMessageId;
    for (let remainingCount = limit; remainingCount > 0; remainingCount -= PAGE_SIZE) {
      const range = { before, limit: Math.min(remainingCount, PAGE_SIZE) };
      const { messages, ids } = await history.fetchPage(channelId, range, signal);
      context.unshift(...messages.flatMap((message) => translateContextMessage(message, guild) ?? []));
      before = ids[0];
      if (!before || ids.length < range.limit || getSnowflakeTime(before) <= sentAfter) break;
    }
    return context.filter(({ sentAt }) => sentAt > sentAfter);
  };
}
