import type { Clock } from '../../core/common/clock.ts';
import { type Rate, RateLimiter } from '../../core/common/rate-limiter.ts';
import type { Target } from '../../core/contracts/outbound.ts';
import { THINKING_STATUS_TEXT } from '../../core/i18n/adapters.ts';
import { createLruCache } from '../shared/cache.ts';
import { getNativeId } from '../shared/translation.ts';
import type { SlackApiClient } from './api-client.ts';
import type { SlackDirectory } from './directory.ts';
import { getThreadTs, isEphemeral } from './ids.ts';
import { formatHint } from './render.ts';

/** Half of Slack's 600 calls a minute, since each status is also cleared. */
const STATUS_RATE: Rate = { key: 'status', count: 30, perMs: 6000 };
const MAX_TRACKED_THREADS = 1000;

const getThreadKey = (target: Target): string => `${target.chatId} ${target.direct ? target.token : target.threadId}`;

/** Shows Slack's assistant status in a thread. Calls run in the background and ignore errors, so no reply waits. */
export class SlackStatusIndicator {
  readonly #api: SlackApiClient;
  readonly #directory: SlackDirectory;
  readonly #rateLimiter: RateLimiter;
  /** The last call for each thread that shows a status. */
  readonly #calls = createLruCache<Promise<void>>(MAX_TRACKED_THREADS);

  constructor(api: SlackApiClient, directory: SlackDirectory, clock: Clock) {
    this.#api = api;
    this.#directory = directory;
    this.#rateLimiter = new RateLimiter(clock);
  }

  showStatus(target: Target): void {
    if (!getThreadTs(target) || isEphemeral(target) || this.#rateLimiter.tryAcquire(STATUS_RATE.key, [STATUS_RATE]))
      return;
    const call = this.#directory
      .getCachedLocale(getNativeId(target.userId ?? ''))
      .then((locale) => this.#setStatus(target, formatHint(THINKING_STATUS_TEXT, locale)));
    this.#calls.set(getThreadKey(target), call);
  }

  /** Slack clears the status on a new message, but not on an edit or if the status arrives after the message. */
  clearStatus(target: Target): void {
    const key = getThreadKey(target);
    void this.#calls.get(key)?.then(() => this.#setStatus(target, ''));
    this.#calls.delete(key);
  }

  async #setStatus({ chatId, direct, token, threadId }: Target, status: string): Promise<void> {
    const thread_ts = (direct ? token : threadId) ?? '';
    await this.#api.assistant.threads.setStatus({ channel_id: chatId, thread_ts, status }).catch(() => {});
  }
}
