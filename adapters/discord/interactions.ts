import { RESTJSONErrorCodes as ErrorCode, InteractionResponseType, MessageFlags, Routes } from 'discord.js';
import type { Clock } from '../../core/common/clock.ts';
import type { Log } from '../../core/common/log.ts';
import type { SendOptions } from '../../core/contracts/outbound.ts';
import { NO_ANSWER_YET_TEXT } from '../../core/i18n/adapters.ts';
import { parseLanguageCode } from '../../core/i18n/languages.ts';
import { localizeText } from '../../core/i18n/localized-text.ts';
import { createLruCache } from '../shared/cache.ts';
import type { DiscordApiClient } from './api-client.ts';
import { ignoreApiError } from './errors.ts';
import type { Interaction } from './payloads.ts';
import { buildMessageRequest, type MessageRequest } from './render.ts';

/** How long the "thinking" indicator is shown before `NO_ANSWER_YET_TEXT` replaces it. */
const REPLY_TIMEOUT_MS = 10_000;
const MAX_CACHED_PLACEHOLDERS = 2000;

interface Placeholder {
  /** The latest API request for this placeholder. The next request awaits it to preserve order. */
  lastRequest: Promise<unknown>;
  /** The reply timeout. Cleared once a reply or the timeout notice is sent. */
  timeout?: { cancel(): void; expire(): void };
  /** The key of the part that replaced the placeholder. */
  replacedByKey?: string;
}

/** Contains everything that a reply needs, so that it can be sent after a restart. */
export const getReplyToken = ({ application_id, token }: Interaction): string => `${application_id}/${token}`;

/**
 * Responds to slash commands and button presses. Discord fixes a reply's visibility when it is deferred,
 * before core has decided whether it is private, so every reply in a guild is ephemeral.
 */
export class DiscordInteractionResponder {
  readonly #api: DiscordApiClient;
  readonly #clock: Clock;
  readonly #log: Log;
  /** Keyed by reply token. Eviction expires the timer, which could otherwise overwrite a later reply with the notice. */
  readonly #placeholders = createLruCache<Placeholder>(MAX_CACHED_PLACEHOLDERS, {
    dispose: ({ timeout }) => timeout?.expire(),
  });

  constructor(api: DiscordApiClient, clock: Clock, log: Log) {
    this.#api = api;
    this.#clock = clock;
    this.#log = log;
  }

  /** Acknowledges `interaction` with a "thinking" indicator. Discord requires this within 3 seconds. */
  defer(interaction: Interaction): void {
    const token = getReplyToken(interaction);
    if (this.#placeholders.has(token)) return;
    const body = {
      type: InteractionResponseType.DeferredChannelMessageWithSource,
      data: { flags: interaction.guild_id ? MessageFlags.Ephemeral : 0 },
    };
    const route = Routes.interactionCallback(interaction.id, interaction.token);
    const deferred = this.#api.call('defer an interaction', 'post', route, { body, auth: false }).then(
      () => true,
      (error: unknown) => this.#logFailure(error),
    );
    const expire = (): void => {
      this.#cancelTimeout(placeholder);
      const notice = buildMessageRequest({
        text: localizeText(NO_ANSWER_YET_TEXT, parseLanguageCode(interaction.locale) ?? 'en'),
      });
      placeholder.lastRequest = deferred
        .then((isDeferred) => isDeferred && this.#editOriginal(token, notice))
        .catch((error: unknown) => this.#logFailure(error));
    };
    const cancel = this.#clock.after(REPLY_TIMEOUT_MS, expire);
    const placeholder: Placeholder = { lastRequest: deferred, timeout: { cancel, expire } };
    this.#placeholders.set(token, placeholder);
  }

  /** Returns false if `token` has expired or the interaction was never deferred. */
  async sendReply(
    token: string,
    direct: boolean,
    message: MessageRequest,
    { key, index }: SendOptions,
  ): Promise<boolean> {
    const placeholder = this.#placeholders.peek(token) ?? { lastRequest: Promise.resolve() };
    this.#cancelTimeout(placeholder);
    await placeholder.lastRequest;
    if (index === 0) placeholder.replacedByKey ??= key;
    const pendingRequest =
      placeholder.replacedByKey === key
        ? this.#editOriginal(token, message)
        : this.#sendFollowUp(token, direct, message);
    const ignoreExpiredToken = ignoreApiError(
      ErrorCode.InvalidWebhookToken,
      ErrorCode.UnknownWebhook,
      ErrorCode.UnknownMessage,
    );
    return (await pendingRequest.then(() => true, ignoreExpiredToken)) ?? false;
  }

  /** Replaces every "thinking" indicator with the timeout notice. A later reply can still replace that. */
  async close(): Promise<void> {
    for (const { timeout } of this.#placeholders.values()) timeout?.expire();
    await Promise.all([...this.#placeholders.values()].map(({ lastRequest }) => lastRequest));
  }

  #cancelTimeout(placeholder: Placeholder): void {
    placeholder.timeout?.cancel();
    placeholder.timeout = undefined;
  }

  /** Idempotent, because it edits the original response. */
  #editOriginal(token: string, message: MessageRequest): Promise<unknown> {
    const route = `/webhooks/${token}/messages/@original` as const;
    return this.#api.call('answer an interaction', 'patch', route, { ...message, auth: false });
  }

  #sendFollowUp(token: string, direct: boolean, { body, files }: MessageRequest): Promise<unknown> {
    const flags = body.flags | (direct ? 0 : MessageFlags.Ephemeral);
    const request = { body: { ...body, flags }, files, auth: false };
    return this.#api.call('answer an interaction', 'post', `/webhooks/${token}`, request);
  }

  #logFailure(error: unknown): false {
    this.#log.warn({ error }, 'could not acknowledge a Discord interaction');
    return false;
  }
}
