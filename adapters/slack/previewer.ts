import type { Clock } from '../../core/common/clock.ts';
import { type Rate, RateLimiter } from '../../core/common/rate-limiter.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import type { Button, Target } from '../../core/contracts/outbound.ts';
import { getRetryAfterMs } from '../shared/api-errors.ts';
import { createLruCache } from '../shared/cache.ts';
import { getNativeId } from '../shared/translation.ts';
import type { SlackApiClient } from './api-client.ts';
import { ignoreApiError, isPermanentError } from './errors.ts';
import { getThreadTs, isEphemeral } from './ids.ts';
import { buildMessageFields, escapeForStream, renderContent, type SlackPart } from './render.ts';
import { retryCall } from './retry.ts';

/**
 * Slack's account-wide tiers are 20, 100 and 50 per minute, and previews leave a fifth of the last to finished replies.
 * Short windows limit how long a preview stalls.
 */
const START_STREAM_RATE: Rate = { key: 'chat.startStream', count: 20, perMs: 60_000 };
const APPEND_STREAM_RATE: Rate = { key: 'chat.appendStream', count: 10, perMs: 6000 };
const UPDATE_RATE: Rate = { key: 'chat.update', count: 8, perMs: 12_000 };
/** How long `replace` waits for an update in progress, as after `/stop`. */
const UPDATE_TIMEOUT_MS = 500;
const EDIT_INTERVAL_MS = 3000;
/** Below the 12,000-character limit of `markdown_text`. */
const MAX_STREAM_LENGTH = 11_000;
const STREAM_COOLDOWN_MS = 600_000;
const ALL_STREAMS_KEY = 'all streams';
const MAX_CACHED_PREVIEWS = 500;

/** In-memory state of a preview. It is empty for a preview that another process created. */
interface PreviewState {
  /** The text sent to the stream so far. */
  streamedText?: string;
  /** The stream has been stopped. */
  stopped?: boolean;
  /** The final reply has replaced the preview. An update can still arrive afterwards, as with `/stop`. */
  replaced?: boolean;
  /** Set while an update is in progress. Never rejects. */
  pendingUpdate?: Promise<unknown>;
}

interface Preview {
  message: { channel: string; ts: string };
  isStream: boolean;
  state: PreviewState;
}

/** Shows partial replies: as a native stream where Slack allows one, otherwise as a message that is edited. */
export class SlackPreviewer {
  readonly #api: SlackApiClient;
  readonly #clock: Clock;
  /** Keyed by API method, and by each chat that rejected a stream. */
  readonly #rateLimiter: RateLimiter;
  readonly #states = createLruCache<PreviewState>(MAX_CACHED_PREVIEWS);
  #retryController = new AbortController();

  constructor(api: SlackApiClient, clock: Clock) {
    this.#api = api;
    this.#clock = clock;
    this.#rateLimiter = new RateLimiter(clock);
  }

  async update(target: Target, markdown: string, handle: string | undefined): Promise<string | undefined> {
    if (handle === undefined) return isEphemeral(target) ? undefined : this.#createPreview(target, markdown);
    const preview = this.#getPreview(handle);
    const { state } = preview;
    const update = this.#extendPreview(preview, markdown).finally(() => {
      state.pendingUpdate = undefined;
    });
    state.pendingUpdate = update.catch(() => {});
    await update;
    return handle;
  }

  /**
   * Replaces the preview with `part`. Returns false if it cannot be edited now: the caller must then post `part` and
   * call `remove`.
   */
  async replace(handle: string, part: SlackPart, buttons: Button[] | undefined): Promise<boolean> {
    const preview = this.#getPreview(handle);
    const { state } = preview;
    state.replaced = true;
    if (state.pendingUpdate) await waitWithTimeout(this.#clock, UPDATE_TIMEOUT_MS, state.pendingUpdate);
    // An edit that is still in progress could overwrite the reply.
    if (state.pendingUpdate) return false;
    try {
      await this.#stopStream(preview);
      await this.#editMessage(preview, part, buttons);
      return true;
    } catch (error) {
      if (!isPermanentError(error) && getRetryAfterMs(error) === undefined) throw error;
      return false;
    }
  }

  /** Deletes the preview, and waits out a rate limit to do so. Never rejects. */
  async remove(handle: string): Promise<void> {
    const preview = this.#getPreview(handle);
    const retryOptions = { clock: this.#clock, signal: this.#retryController.signal, getDelayMs: getRetryAfterMs };
    await retryCall(retryOptions, () =>
      this.#api.chat.delete(preview.message).catch(async (error: unknown) => {
        if (!isPermanentError(error, /stream/)) throw error;
        await this.#stopStream(preview);
        return this.#api.chat.delete(preview.message);
      }),
    ).catch(() => {});
  }

  /** Ends the waits of `remove`. */
  cancelRetries(): void {
    this.#retryController.abort();
    this.#retryController = new AbortController();
  }

  async #createPreview(target: Target, markdown: string): Promise<string | undefined> {
    // Every preview ends with `chat.update`, so that call is reserved first.
    if (!this.#tryAcquireCall(UPDATE_RATE)) return undefined;
    const stream = await this.#startStream(target, markdown);
    if (stream) return stream;
    const [part] = await renderContent({ text: markdown, format: 'markdown' });
    if (!part) return undefined;
    const channel = target.chatId;
    const { ts } = await this.#api.chat.postMessage({
      channel,
      thread_ts: getThreadTs(target),
      ...buildMessageFields(part, 'post'),
    });
    if (ts) this.#tryAcquireCall(getEditRate(ts));
    return ts && `edit:${channel}:${ts}`;
  }

  async #startStream(target: Target, markdown: string): Promise<string | undefined> {
    const { chatId: channel, userId = '', direct } = target;
    const thread_ts = getThreadTs(target);
    // Slack may allow streams in threads and reject them outside.
    const cooldownKey = `${channel} ${thread_ts ? 'thread' : 'top-level'}`;
    const isBlocked = [cooldownKey, ALL_STREAMS_KEY].some((key) => this.#rateLimiter.checkBlocked(key));
    const streamedText = toStreamText(markdown);
    if (!streamedText || isBlocked || !this.#tryAcquireCall(START_STREAM_RATE)) return undefined;
    // The recipient's own team, which for an external user differs from the installation's.
    const recipient = direct ? {} : { recipient_user_id: getNativeId(userId), recipient_team_id: userId.split(':')[1] };
    try {
      const call = this.#api.apiCall(START_STREAM_RATE.key, {
        channel,
        thread_ts,
        markdown_text: streamedText,
        ...recipient,
      });
      const response = await this.#absorbRateLimit(START_STREAM_RATE, call);
      if (!response || !('ts' in response)) return undefined;
      const handle = `stream:${channel}:${response.ts}`;
      this.#getPreview(handle).state.streamedText = streamedText;
      return handle;
    } catch (error) {
      // After a lost response the stream may exist, so a fallback could duplicate it. A server without streams returns
      // 404.
      if (!isPermanentError(error) && !/HTTP 404/.test(String(error))) throw error;
      // A rejection in one chat must not affect other workspaces' chats.
      const isAccountWide = /HTTP 404|unknown_method|missing_scope/.test(String(error));
      this.#rateLimiter.blockFor(isAccountWide ? ALL_STREAMS_KEY : cooldownKey, STREAM_COOLDOWN_MS);
      return undefined;
    }
  }

  async #extendPreview(preview: Preview, markdown: string): Promise<void> {
    const { message, state } = preview;
    if (state.replaced || (await this.#appendToStream(preview, markdown))) return;
    const [part] = await renderContent({ text: markdown, format: 'markdown' });
    if (!part || !this.#tryAcquireCall(UPDATE_RATE, getEditRate(message.ts))) return;
    await this.#absorbRateLimit(
      UPDATE_RATE,
      this.#stopStream(preview).then(() => this.#editMessage(preview, part)),
    );
  }

  /**
   * Returns false if the caller must edit instead: the stream expired, belongs to another process, or `markdown` does
   * not extend its text.
   */
  async #appendToStream({ message, state }: Preview, markdown: string): Promise<boolean> {
    const { streamedText } = state;
    const text = toStreamText(markdown);
    if (streamedText === undefined || !text.startsWith(streamedText)) return false;
    if (text === streamedText || !this.#tryAcquireCall(APPEND_STREAM_RATE)) return true;
    try {
      const call = this.#api.chat.appendStream({ ...message, markdown_text: text.slice(streamedText.length) });
      if (await this.#absorbRateLimit(APPEND_STREAM_RATE, call)) state.streamedText = text;
      return true;
    } catch (error) {
      if (!isPermanentError(error)) throw error;
      state.streamedText = undefined;
      return false;
    }
  }

  /** A message cannot be edited while it streams. An API error means that the stream has already ended. */
  async #stopStream({ message, isStream, state }: Preview): Promise<void> {
    if (!isStream || state.stopped) return;
    state.streamedText = undefined;
    await this.#api.chat.stopStream(message).catch(ignoreApiError());
    state.stopped = true;
  }

  /** Without `blocks: []`, the streamed content could remain visible. */
  #editMessage({ message }: Preview, part: SlackPart, buttons?: Button[]): Promise<unknown> {
    return this.#api.chat.update({ ...message, blocks: [], ...buildMessageFields(part, 'other', buttons) });
  }

  #tryAcquireCall(rate: Rate, ...otherRates: Rate[]): boolean {
    return !this.#rateLimiter.tryAcquire(rate.key, [rate, ...otherRates]);
  }

  /** Applies a 429 to this API method only. Rethrowing it would also delay the chat's final replies. */
  async #absorbRateLimit<T>({ key }: Rate, call: Promise<T>): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      const retryAfterMs = getRetryAfterMs(error);
      if (retryAfterMs === undefined) throw error;
      this.#rateLimiter.blockFor(key, retryAfterMs);
      return undefined;
    }
  }

  #getPreview(handle: string): Preview {
    const [kind, channel = '', ts = ''] = handle.split(':');
    const state = this.#states.get(handle) ?? {};
    this.#states.set(handle, state);
    return { message: { channel, ts }, isStream: kind === 'stream', state };
  }
}

function getEditRate(ts: string): Rate {
  return { key: ts, count: 1, perMs: EDIT_INTERVAL_MS };
}

function toStreamText(markdown: string): string {
  const text = escapeForStream(markdown.slice(0, MAX_STREAM_LENGTH));
  return text.length <= MAX_STREAM_LENGTH
    ? text
    : text.slice(0, MAX_STREAM_LENGTH).replace(/&\w*$|[\ud800-\udbff]$/, '');
}
