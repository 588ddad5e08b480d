import { isCommand } from '../../core/commands/syntax.ts';
import type { AdapterHost } from '../../core/contracts/adapter.ts';
import { fromTimestamp } from './ids.ts';
import { hasMention } from './incoming-text.ts';
import type { EventCallback, Message } from './payloads.ts';
import type { SlackTranslator } from './translator.ts';

interface ReceiveOptions {
  /** Absent for a backfilled message. */
  callback?: EventCallback;
  isEdit?: boolean;
  /** Resolves when the earlier messages of the conversation are stored. */
  previous?: Promise<unknown>;
}

/** Decides whether a message is for the bot, without any call to Slack, and only then translates and stores it. */
export class SlackMessageReceiver {
  readonly #translator: SlackTranslator;
  readonly #host: AdapterHost;

  constructor(translator: SlackTranslator, host: AdapterHost) {
    this.#translator = translator;
    this.#host = host;
  }

  /** False if `message` can be discarded without reading the store. */
  mayBeForBot(message: Message): boolean {
    if (!this.#translator.isFromPerson(message)) return false;
    return !this.#host.mentionOnly || Boolean(message.thread_ts) || this.#translator.isAddressed(message);
  }

  async receiveMessage(message: Message, options: ReceiveOptions = {}): Promise<void> {
    if (!this.mayBeForBot(message)) return;
    const { callback, isEdit, previous } = options;
    // A backfill ignores `mention_only = false`, which may not have applied when the message was sent.
    const isAlwaysForBot = this.#translator.isAddressed(message) || (callback && !this.#host.mentionOnly);
    if (!isAlwaysForBot && !(await this.#checkFollowUp(message, options))) return;
    const [translated] = await Promise.all([this.#translator.translateMessage(message, callback), previous]);
    if (translated) await this.#host.receive([isEdit ? { type: 'edited', message: translated } : translated]);
  }

  /** A reply that mentions someone else starts talk between people, which lasts until the bot is mentioned again. */
  async #checkFollowUp(
    { channel, thread_ts, ts, text }: Message,
    { isEdit, previous }: ReceiveOptions,
  ): Promise<boolean> {
    if (!thread_ts) return false;
    await previous;
    const position = { chatId: channel, threadId: thread_ts, sentAt: fromTimestamp(ts) };
    if (!(await this.#host.isThreadFollowed(position))) return false;
    if (!text || !hasMention(text) || isCommand(text.trim())) return true;
    if (!isEdit) await this.#host.unfollowThread(position);
    return false;
  }
}
