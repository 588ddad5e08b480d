import { type Clock, DAY_MS } from '../../core/common/clock.ts';
import type { Log } from '../../core/common/log.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import { getRetryDelayMs } from '../shared/api-errors.ts';
import type { SlackApiClient } from './api-client.ts';
import { ignoreApiError, SlackApiError } from './errors.ts';
import type { HistoryQuery, SlackHistory } from './history.ts';
import { compareTimestamps, toTimestamp } from './ids.ts';
import type { SlackMessageReceiver } from './message-receiver.ts';
import { type HistoryMessage, messageSchema } from './payloads.ts';
import { retryCall } from './retry.ts';

const MAX_BACKFILLED_SESSIONS = 200;
const MAX_LISTED_CONVERSATIONS = 200;
const BACKFILL_WINDOW_MS = 3 * DAY_MS;
/** Of one channel, besides its threads that have a session. */
const MAX_ACTIVE_THREADS = 20;
/** How long a live message waits for the missed messages of its conversation. */
const LIVE_MESSAGE_TIMEOUT_MS = 1200;

interface BackfillDependencies {
  api: SlackApiClient;
  history: SlackHistory;
  receiver: SlackMessageReceiver;
  host: AdapterHost;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** A channel or thread whose messages after `oldest` may have been missed. */
interface Gap {
  channel: string;
  threadTs?: string;
  oldest: string;
  pendingFill?: Promise<void>;
}

const getGapKey = (channel: string, threadTs?: string): string => `${channel} ${threadTs ?? ''}`;

/** Stores the messages that were sent while the account had no connection. Core drops those that it already has. */
export class SlackBackfill {
  readonly #dependencies: BackfillDependencies;
  readonly #gaps = new Map<string, Gap>();
  /** The gap of the bot's other conversations. It starts at the account's last stored message. */
  #accountGap: { oldest: string; knownChannels: Set<string> } | undefined;

  constructor(dependencies: BackfillDependencies) {
    this.#dependencies = dependencies;
  }

  /** Call before connecting, since a live message advances its session's `lastMessageId`. */
  async markGaps(): Promise<void> {
    const { host, clock } = this.#dependencies;
    const chats = await host.knownChats(MAX_BACKFILLED_SESSIONS);
    const windowStart = toTimestamp(clock.now() - BACKFILL_WINDOW_MS);
    const clampToWindow = (ts: string): string => (compareTimestamps(ts, windowStart) > 0 ? ts : windowStart);
    const markGap = (channel: string, threadTs: string | undefined, lastTs: string): void => {
      const key = getGapKey(channel, threadTs);
      // A fill in progress may have read its messages before this gap began, so it is repeated.
      const existing = this.#gaps.get(key);
      this.#gaps.set(key, { channel, threadTs, oldest: existing?.oldest ?? clampToWindow(lastTs) });
    };
    // Channels come first, because a channel's history shows which of its threads have new replies.
    for (const { chatId, lastMessageId } of chats) markGap(chatId, undefined, lastMessageId);
    for (const { chatId, threadId, lastMessageId } of chats) if (threadId) markGap(chatId, threadId, lastMessageId);
    const knownChannels = new Set(chats.map(({ chatId }) => chatId));
    this.#accountGap ??= chats[0] && { oldest: clampToWindow(chats[0].lastMessageId), knownChannels };
  }

  /** Never rejects. */
  async fillGaps(): Promise<void> {
    const { log, signal } = this.#dependencies;
    await this.#fillMarkedGaps();
    if (signal.aborted) return;
    await this.#markOtherConversations().catch((error: unknown) => {
      if (!signal.aborted) log.warn({ error }, "could not list the Slack bot's conversations for a backfill");
    });
    await this.#fillMarkedGaps();
  }

  /** Fills the gaps of a live message's conversation ahead of the others. Never rejects. */
  async waitForConversation(channel: string, threadTs: string | undefined): Promise<void> {
    const [channelKey, threadKey] = [getGapKey(channel), getGapKey(channel, threadTs)];
    if (!this.#gaps.has(channelKey) && !this.#gaps.has(threadKey)) return;
    const fill = this.#fillGap(channelKey).then(() => this.#fillGap(threadKey));
    await waitWithTimeout(this.#dependencies.clock, LIVE_MESSAGE_TIMEOUT_MS, fill);
  }

  /** Covers a first direct message, and a first mention in a channel. */
  async #markOtherConversations(): Promise<void> {
    const accountGap = this.#accountGap;
    this.#accountGap = undefined;
    if (!accountGap) return;
    const params = {
      types: 'im,mpim,public_channel,private_channel',
      exclude_archived: true,
      limit: MAX_LISTED_CONVERSATIONS,
    };
    const { channels = [] } = await this.#retry(() => this.#dependencies.api.users.conversations(params));
    for (const { id } of channels) {
      if (id && !accountGap.knownChannels.has(id))
        this.#gaps.getOrInsert(getGapKey(id), { channel: id, oldest: accountGap.oldest });
    }
  }

  async #fillMarkedGaps(): Promise<void> {
    for (const key of this.#gaps.keys()) {
      if (this.#dependencies.signal.aborted) return;
      await this.#fillGap(key);
    }
  }

  async #fillGap(key: string): Promise<void> {
    const { log, signal } = this.#dependencies;
    const gap = this.#gaps.get(key);
    if (!gap) return;
    gap.pendingFill ??= this.#storeMissedMessages(gap)
      .catch(ignoreApiError(/^(channel_not_found|thread_not_found|not_in_channel)$/))
      .catch((error: unknown) => {
        if (!signal.aborted) log.warn({ error, channel: gap.channel }, 'could not backfill a Slack conversation');
      })
      .then(() => {
        if (this.#gaps.get(key) === gap) this.#gaps.delete(key);
      });
    await gap.pendingFill;
  }

  async #storeMissedMessages({ channel, threadTs, oldest }: Gap): Promise<void> {
    const { receiver, signal } = this.#dependencies;
    const query = { channel, oldest, isBackfill: true, signal };
    const messages = await (threadTs ? this.#listThread(query, threadTs) : this.#listChannel(query));
    for (const item of messages.sort((first, second) => compareTimestamps(first.ts, second.ts))) {
      signal.throwIfAborted();
      const message = messageSchema.safeParse({ ...item, channel }).data;
      if (!message || compareTimestamps(message.ts, oldest) <= 0) continue;
      // A parent's `thread_ts` is its own `ts`, which its event did not have.
      if (message.thread_ts === message.ts) message.thread_ts = undefined;
      await this.#retry(() => receiver.receiveMessage(message)).catch(ignoreApiError(/^user_not_/));
    }
  }

  /** Includes the new replies of the listed messages, and removes the gaps of threads that need no call of their own. */
  async #listChannel(query: HistoryQuery): Promise<HistoryMessage[]> {
    const messages = await this.#retry(() => this.#dependencies.history.listChannel(query));
    const activeThreads = messages
      .filter(({ ts, thread_ts }) => ts === thread_ts)
      .filter(({ latest_reply }) => latest_reply && compareTimestamps(latest_reply, query.oldest) > 0);
    const fetchedThreads = activeThreads.slice(-MAX_ACTIVE_THREADS);
    const replies: HistoryMessage[] = [];
    for (const { ts } of fetchedThreads) replies.push(...(await this.#listThread(query, ts)));
    for (const message of messages) {
      if (fetchedThreads.includes(message) || !activeThreads.includes(message))
        this.#gaps.delete(getGapKey(query.channel, message.ts));
    }
    return [...new Map([...messages, ...replies].map((message) => [message.ts, message])).values()];
  }

  #listThread(query: HistoryQuery, threadTs: string): Promise<HistoryMessage[]> {
    return this.#retry(() => this.#dependencies.history.listThread(query, threadTs));
  }

  #retry<T>(call: () => Promise<T>): Promise<T> {
    const getDelayMs = (error: unknown, failureCount: number): number | undefined =>
      error instanceof SlackApiError ? undefined : getRetryDelayMs(error, failureCount);
    return retryCall({ ...this.#dependencies, getDelayMs }, call);
  }
}
