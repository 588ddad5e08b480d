import type { Clock } from '../../core/common/clock.ts';
import { type Rate, RateLimiter } from '../../core/common/rate-limiter.ts';
import type { SlackApiClient } from './api-client.ts';
import { createRateLimitError } from './errors.ts';
import { compareTimestamps } from './ids.ts';
import { type HistoryMessage, historyMessageSchema } from './payloads.ts';

/** Calls a minute to each of the two methods: Slack's tier, and the shares of one channel and of the backfill. */
const CALLS_PER_MINUTE = { total: 50, channel: 20, backfill: 25 };
const PAGE_SIZE = 200;
const MAX_PAGE_COUNT = 5;

/** `oldest` and `latest` are exclusive timestamps. */
export interface HistoryQuery {
  channel: string;
  oldest: string;
  latest?: string;
  isBackfill?: boolean;
  signal: AbortSignal;
}

interface Page {
  messages: HistoryMessage[];
  cursor: string | undefined;
}

/** Reads channels and threads, oldest message first. Above a rate, a call rejects with a rate-limit error. */
export class SlackHistory {
  readonly #api: SlackApiClient;
  readonly #rateLimiter: RateLimiter;

  constructor(api: SlackApiClient, clock: Clock) {
    this.#api = api;
    this.#rateLimiter = new RateLimiter(clock);
  }

  async fetchParent(channel: string, threadTs: string): Promise<HistoryMessage | undefined> {
    return (await this.#fetchPage('conversations.replies', { channel, ts: threadTs, limit: 1 })).messages[0];
  }

  /**
   * Lists a channel's latest top-level messages, up to the page that reaches `oldest` or completes `limit`. The result
   * includes the rest of that page, since an older message can have new replies.
   */
  listChannel(query: HistoryQuery, limit = Number.POSITIVE_INFINITY): Promise<HistoryMessage[]> {
    // Given `oldest` without `latest`, Slack would start at the oldest message.
    const params = { latest: query.latest, limit: Math.min(limit, PAGE_SIZE) };
    const isComplete = (messages: HistoryMessage[]): boolean =>
      messages.length >= limit || messages.some(({ ts }) => compareTimestamps(ts, query.oldest) <= 0);
    return this.#fetchPages('conversations.history', query, params, isComplete);
  }

  /** Lists a thread's replies in the range of `query`. Slack adds the parent, whatever its age. */
  listThread(query: HistoryQuery, threadTs: string): Promise<HistoryMessage[]> {
    const params = { ts: threadTs, oldest: query.oldest, latest: query.latest, limit: PAGE_SIZE };
    return this.#fetchPages('conversations.replies', query, params, () => false);
  }

  async #fetchPages(
    method: string,
    { channel, isBackfill, signal }: HistoryQuery,
    params: object,
    isComplete: (messages: HistoryMessage[]) => boolean,
  ): Promise<HistoryMessage[]> {
    const messages: HistoryMessage[] = [];
    let cursor: string | undefined;
    for (let pageCount = 0; pageCount < MAX_PAGE_COUNT; pageCount++) {
      signal.throwIfAborted();
      const page = await this.#fetchPage(method, { ...params, channel, cursor }, isBackfill);
      messages.push(...page.messages);
      cursor = page.cursor;
      if (!cursor || isComplete(messages)) break;
    }
    // Each page of a thread repeats the parent.
    const uniqueMessages = new Map(messages.map((message) => [message.ts, message])).values();
    return [...uniqueMessages].sort((first, second) => compareTimestamps(first.ts, second.ts));
  }

  async #fetchPage(
    method: string,
    params: { channel: string; [key: string]: unknown },
    isBackfill = false,
  ): Promise<Page> {
    const createRate = (share: string, count: number): Rate => ({ key: `${method} ${share}`, count, perMs: 60_000 });
    const wait = this.#rateLimiter.tryAcquire(method, [
      createRate('total', CALLS_PER_MINUTE.total),
      isBackfill
        ? createRate('backfill', CALLS_PER_MINUTE.backfill)
        : createRate(params.channel, CALLS_PER_MINUTE.channel),
    ]);
    if (wait) throw createRateLimitError(method, wait.delayMs);
    const response = await this.#api.apiCall(method, params);
    const items: unknown[] = 'messages' in response && Array.isArray(response.messages) ? response.messages : [];
    return {
      messages: items.flatMap((item) => historyMessageSchema.safeParse(item).data ?? []),
      cursor: response.response_metadata?.next_cursor,
    };
  }
}
