import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import { waitWithTimeout } from '../common/timeout.ts';
import type { Previewer } from '../contracts/adapter.ts';
import type { Target } from '../contracts/outbound.ts';
import type { Account } from './account.ts';

interface StreamerDependencies {
  readonly clock: Clock;
  readonly log: Log;
}

interface StreamOptions {
  tenant: string;
  target: Target;
  /** The same for every run of this turn. */
  key: string;
  /** A preview that an earlier run left in the chat. */
  handle: string | undefined;
  /** False if the client accepts only the final reply. */
  isEnabled: boolean;
  /** Ends typing and previews as soon as it aborts. */
  signal?: AbortSignal;
  /** Stores the handle, so that after a crash the reply replaces the preview instead of duplicating it. */
  savePreview(handle: string): Promise<unknown>;
}

/** How long a reply waits for a pending typing call or preview update. */
const PENDING_CALL_TIMEOUT_MS = 1000;
/** Each update renders the whole preview again, so a preview stops growing at this length. */
const MAX_PREVIEW_LENGTH = 32_768;

/** Sends the typing indicator and previews, best-effort. The final reply goes through the reply sink. */
export class ReplyStreamer {
  readonly #dependencies: StreamerDependencies;
  readonly #account: Account;
  readonly #options: StreamOptions;
  #handle: string | undefined;
  #getPartialText: (() => string) | undefined;
  #previewText = '';
  #typingCall: Promise<void> | undefined;
  #updateCall: Promise<void> | undefined;
  #cancelTyping: (() => void) | undefined;
  #cancelUpdate: (() => void) | undefined;
  #cancelRefresh: (() => void) | undefined;
  #isClosed: boolean;
  /** Whether the chat does not show `#previewText`, because it is about to expire or its update was rate-limited. */
  #isPreviewStale = false;
  #hasPreviewFailed = false;
  /** Whether the reply was sent without waiting for `#updateCall`. */
  #isPreviewAbandoned = false;

  constructor(dependencies: StreamerDependencies, account: Account, options: StreamOptions) {
    this.#dependencies = dependencies;
    this.#account = account;
    this.#options = options;
    this.#handle = options.handle;
    this.#isClosed = !account.settings.streaming || !options.isEnabled;
    this.#showTyping();
  }

  /** Called for every chunk, so it only stores the getter. */
  readonly onText = (getPartialText: () => string): void => {
    this.#getPartialText = () => getPartialText().slice(0, MAX_PREVIEW_LENGTH);
    this.#scheduleUpdate();
  };

  /** Waits for calls in flight, so that none arrives after the reply. Returns the handle of the preview to replace. */
  async close(): Promise<string | undefined> {
    this.#isClosed = true;
    this.#cancelTyping?.();
    this.#cancelUpdate?.();
    this.#cancelRefresh?.();
    if (this.#isPreviewAbandoned) return undefined;
    if (this.#typingCall || this.#updateCall) {
      const pendingCalls = Promise.all([this.#typingCall, this.#updateCall]);
      await waitWithTimeout(this.#dependencies.clock, PENDING_CALL_TIMEOUT_MS, pendingCalls);
    }
    // A late update would overwrite the reply, so the reply must not replace that preview. An aborted turn has no reply.
    if (this.#updateCall && this.#account.adapter.preview?.remove && !this.#options.signal?.aborted) {
      this.#isPreviewAbandoned = true;
      void this.#updateCall.then(() => this.#removePreview());
      return undefined;
    }
    await this.#updateCall;
    return this.#handle;
  }

  async #removePreview(): Promise<void> {
    if (this.#handle === undefined) return;
    try {
      await this.#account.adapter.preview?.remove?.(this.#options.target, this.#handle);
    } catch (error) {
      this.#dependencies.log.debug({ error, account: this.#account.settings.name }, 'a preview could not be removed');
    }
  }

  #showTyping(): void {
    const { adapter, dispatcher } = this.#account;
    const { tenant, target, signal } = this.#options;
    if (this.#isClosed || signal?.aborted || !adapter.typing) return;
    if (!this.#typingCall && dispatcher.tryAcquireSendSlot(tenant, target, { consumesRate: false })) {
      this.#typingCall = adapter.typing
        .show(target)
        .catch((error: unknown) => void dispatcher.applyRetryAfter(target.chatId, error, 'typing'))
        .then(() => {
          this.#typingCall = undefined;
        });
    }
    this.#cancelTyping = this.#dependencies.clock.after(adapter.typing.everyMs, () => this.#showTyping());
  }

  #scheduleUpdate(): void {
    const { preview } = this.#account.adapter;
    if (this.#isClosed || this.#hasPreviewFailed || this.#cancelUpdate || !preview) return;
    this.#cancelUpdate = this.#dependencies.clock.after(preview.intervalMs(this.#options.target), () => {
      if (this.#options.signal?.aborted) return;
      this.#updateCall = this.#updatePreview(preview).then(() => {
        this.#updateCall = undefined;
        this.#cancelUpdate = undefined;
        if (this.#getPendingText() !== undefined) this.#scheduleUpdate();
      });
    });
  }

  /** Returns the text of the next update, or undefined if the preview is current. */
  #getPendingText(): string | undefined {
    const text = this.#getPartialText?.() ?? '';
    if (text.trim() && text !== this.#previewText) return text;
    return this.#isPreviewStale ? this.#previewText : undefined;
  }

  async #updatePreview(preview: Previewer): Promise<void> {
    const { tenant, target, key, savePreview, signal } = this.#options;
    const text = this.#getPendingText();
    if (text === undefined || !this.#account.dispatcher.tryAcquireSendSlot(tenant, target, { consumesRate: true }))
      return;
    this.#cancelTyping?.();
    this.#cancelRefresh?.();
    this.#previewText = text;
    this.#isPreviewStale = false;
    const previousHandle = this.#handle;
    try {
      this.#handle = (await preview.update(target, text, { key, handle: previousHandle })) ?? previousHandle;
      if (this.#handle === undefined) this.#scheduleRefresh(preview);
      // An update that overlaps the abort may have overwritten the stop notice, so its handle is reported again.
      else if (!this.#isPreviewAbandoned && (this.#handle !== previousHandle || signal?.aborted))
        await savePreview(this.#handle);
    } catch (error) {
      this.#handlePreviewError(error);
    }
  }

  #scheduleRefresh({ refreshIntervalMs }: Previewer): void {
    if (this.#isClosed || refreshIntervalMs === undefined) return;
    this.#cancelRefresh = this.#dependencies.clock.after(refreshIntervalMs, () => {
      this.#isPreviewStale = true;
      this.#scheduleUpdate();
    });
  }

  #handlePreviewError(error: unknown): void {
    const { dispatcher, settings } = this.#account;
    this.#dependencies.log.debug({ error, account: settings.name }, 'a preview failed');
    // A reply that replaces a preview message makes the same call, so only then does the retry-after apply to it.
    const scope = this.#handle === undefined ? 'preview' : 'chat';
    this.#isPreviewStale = true;
    // After any other error the update may have been delivered, so a retry could create a second preview.
    this.#hasPreviewFailed = dispatcher.applyRetryAfter(this.#options.target.chatId, error, scope) === undefined;
    if (this.#handle === undefined) this.#showTyping();
  }
}
