import type { Clock } from '../../core/common/clock.ts';
import type { Log } from '../../core/common/log.ts';
import { waitWithTimeout } from '../../core/common/timeout.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import { COMMAND_NOT_RECEIVED_TEXT } from '../../core/i18n/adapters.ts';
import { getRetryAfterMs } from '../shared/api-errors.ts';
import type { SlackTransport } from './api-client.ts';
import type { SlackBackfill } from './backfill.ts';
import type { SlackDirectory } from './directory.ts';
import { isDirectChannel } from './ids.ts';
import type { SlackMessageReceiver } from './message-receiver.ts';
import { type BlockActions, type EventCallback, payloadSchema, type SlashCommand } from './payloads.ts';
import { formatHint } from './render.ts';
import { retryCall } from './retry.ts';
import type { SlackTranslator } from './translator.ts';

/** Slack shows an error unless a command or press is acknowledged within 3 seconds, and never repeats either. */
const INTERACTION_ACK_TIMEOUT_MS = 2000;
const MAX_RETRY_AFTER_MS = 60_000;

/** The acknowledgement body. Slack shows `text` only to the sender of the slash command. */
export interface Acknowledgement {
  text?: string;
}

interface UpdateHandlerDependencies {
  translator: SlackTranslator;
  receiver: SlackMessageReceiver;
  backfill: SlackBackfill;
  directory: SlackDirectory;
  transport: SlackTransport;
  host: AdapterHost;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** Stores the payloads of both transports. */
export class SlackUpdateHandler {
  readonly #dependencies: UpdateHandlerDependencies;
  /** Lookups run concurrently, but the events of one conversation must be stored in arrival order. */
  readonly #lastPendingByConversation = new Map<string, Promise<unknown>>();

  constructor(dependencies: UpdateHandlerDependencies) {
    this.#dependencies = dependencies;
  }

  /** Never rejects. Resolves with `undefined` if the payload was not stored and must not be acknowledged. */
  async store(body: unknown): Promise<Acknowledgement | undefined> {
    const payload = payloadSchema.safeParse(body).data;
    if (!payload) return {};
    if (payload.type !== 'event_callback') return this.#handleInteraction(payload);
    try {
      await this.#storeEvent(payload);
      return {};
    } catch (error) {
      this.#dependencies.log.error({ error }, 'could not store a Slack event, so it was not acknowledged');
      return undefined;
    }
  }

  async #storeEvent(callback: EventCallback): Promise<void> {
    const { translator, receiver, backfill, host } = this.#dependencies;
    const { event } = callback;
    if (event.type === 'channel_id_changed')
      return this.#runInOrder(event.new_channel_id, () => host.receive([translator.translateChannelMove(event)]));
    const isEdit = 'message' in event;
    const message = isEdit ? { ...event.message, channel: event.channel } : event;
    if (!receiver.mayBeForBot(message)) return;
    const { channel, thread_ts, ts } = message;
    const threadTs = isDirectChannel(channel) ? undefined : (thread_ts ?? ts);
    const pendingMove = threadTs && this.#lastPendingByConversation.get(channel);
    return this.#runInOrder(threadTs ? `${channel} ${threadTs}` : channel, (pendingEvent) => {
      const previous = Promise.all([pendingEvent, pendingMove, backfill.waitForConversation(channel, threadTs)]);
      return retryCall({ ...this.#dependencies, getDelayMs: getAcceptableRetryAfterMs }, () =>
        receiver.receiveMessage(message, { callback, isEdit, previous }),
      );
    });
  }

  /** Acknowledges by `INTERACTION_ACK_TIMEOUT_MS`. A later hint, and any failure, goes to `response_url`. */
  async #handleInteraction(payload: BlockActions | SlashCommand): Promise<Acknowledgement> {
    const { directory, clock, log } = this.#dependencies;
    const acknowledgement: Acknowledgement = {};
    let isAcknowledged = false;
    const completion = this.#storeInteraction(payload).then(
      (hint) => {
        if (!isAcknowledged) acknowledgement.text = hint;
        else if (hint) void this.#postResponse(payload, hint);
      },
      async (error: unknown) => {
        log.error({ error }, 'could not store a Slack command or button press');
        const locale = await directory.getCachedLocale(payload.type ? payload.user.id : payload.user_id);
        void this.#postResponse(payload, formatHint(COMMAND_NOT_RECEIVED_TEXT, locale));
      },
    );
    await waitWithTimeout(clock, INTERACTION_ACK_TIMEOUT_MS, completion);
    isAcknowledged = true;
    return acknowledgement;
  }

  /** Returns the hint, if the command cannot run. */
  #storeInteraction(payload: BlockActions | SlashCommand): Promise<string | undefined> {
    const { translator, host } = this.#dependencies;
    const channel = payload.type ? payload.channel.id : payload.channel_id;
    return this.#runInOrder(isDirectChannel(channel) ? channel : `${channel} commands`, async (previous) => {
      const [{ event, hint }] = await Promise.all([translator.translateInteraction(payload), previous]);
      if (event) await host.receive([event]);
      return hint;
    });
  }

  async #postResponse({ response_url }: BlockActions | SlashCommand, text: string): Promise<void> {
    const { transport, log } = this.#dependencies;
    await transport
      .postEphemeralResponse(response_url, text)
      .catch((error: unknown) => log.warn({ error }, "could not post to a Slack command's response_url"));
  }

  /** Starts `task` immediately. Its argument resolves when the earlier tasks with the same `key` have settled. */
  #runInOrder<T>(key: string, task: (previous: Promise<unknown> | undefined) => Promise<T>): Promise<T> {
    const previous = this.#lastPendingByConversation.get(key);
    const result = task(previous);
    const settled = Promise.allSettled([result, previous]).then(() => {
      if (this.#lastPendingByConversation.get(key) === settled) this.#lastPendingByConversation.delete(key);
    });
    this.#lastPendingByConversation.set(key, settled);
    return result;
  }
}

function getAcceptableRetryAfterMs(error: unknown): number | undefined {
  const delayMs = getRetryAfterMs(error);
  return delayMs !== undefined && delayMs <= MAX_RETRY_AFTER_MS ? delayMs : undefined;
}
