import { FailureInjector } from '../shared/failure-injector.ts';
import { Deliveries, type Delivery } from './deliveries.ts';
import { escapeText, getDisplayedText, type Json, type Params, type SentMessage } from './wire.ts';

export interface AppOptions {
  /** The workspace that installed it. `null` is an organisation-wide install, which needs `enterprise`. */
  team?: string | null;
  enterprise?: string;
  /** Answer 429 past Slack's published rates. */
  rateLimits?: boolean;
  /** Listed in `x-oauth-scopes` with each answer. They are not enforced. */
  scopes?: string[];
}

/** An error code, a 429, a bare HTTP status, or a connection failure. `lose-answer` executes the call first. */
export type Failure =
  { error: string } | { retryAfter: number } | { status: number } | 'reset' | 'hang' | 'lose-answer';

export interface SayOptions {
  /** By default the user's direct chat with the bot. */
  channel?: string;
  thread?: string;
  /** Mentions the bot first. In a channel, the message then also arrives as `app_mention`. */
  mention?: boolean;
  /** Merged into the event, and into its envelope. */
  event?: Json;
  envelope?: Json;
}

export interface StoredFile {
  name: string;
  mimetype: string;
  content: Buffer;
  /** For a file that is only linked. */
  url?: string;
  /** A request for the file gets a 302 to this URL. */
  redirectUrl?: string;
  /** Where the bot shared it. */
  channel?: string;
}

/** One installed app, and the workspace as it sees it. Users and channels exist from their first mention here. */
export class SlackApp {
  readonly botId = 'U0BOT';
  readonly botToken: string;
  readonly appToken: string;
  readonly signingSecret: string;
  readonly options: AppOptions;
  readonly team: string | null;
  readonly deliveries: Deliveries;
  /** Merged into the default `users.info` response. `null` is no such user. */
  readonly users = new Map<string, Json | null>();
  /** Merged into the default `conversations.info` response. `null` is one that the bot cannot see. */
  readonly channels = new Map<string, Json | null>();
  readonly files = new Map<string, StoredFile>();
  /** User messages, by `ts`. */
  readonly said = new Map<string, Json>();
  /** The assistant status of each thread that shows one, by `thread_ts`. */
  readonly statuses = new Map<string, string>();
  /** The bodies posted to the `response_url` of commands and presses. */
  readonly responses: Json[] = [];
  readonly calls: { method: string; params: Params }[] = [];
  /** Turn off for long runs, to keep `calls`, `said` and the posted messages from growing. */
  recording = true;
  /** Called with each message from the bot, and again after each change to it. */
  onMessage: ((message: SentMessage) => void) | undefined;
  readonly #sent = new Map<string, SentMessage[]>();
  readonly #failures = new FailureInjector<Failure>();
  readonly #responseUrl: string;
  #lastTimestampMicros = 0;
  #eventCount = 0;

  constructor(name: string, options: AppOptions, origin: string) {
    this.botToken = `xoxb-test-${name}`;
    this.#responseUrl = `${origin}/respond/${this.botToken}`;
    this.appToken = `xapp-test-${name}`;
    this.signingSecret = `signing-test-${name}`;
    this.options = options;
    this.team = options.team === undefined ? 'T0HOME' : options.team;
    this.deliveries = new Deliveries(this.signingSecret);
  }

  /** The id of a user's direct chat with the bot. */
  directChat(user: string): string {
    return `D${user.slice(1)}`;
  }

  nextTs(): string {
    this.#lastTimestampMicros = Math.max(this.#lastTimestampMicros + 1, Date.now() * 1000);
    return String(this.#lastTimestampMicros).replace(/\d{6}$/, '.$&');
  }

  /** A `message` event, not yet delivered. `<@U…>` in `text` is a mention; the rest is escaped as if typed. */
  message(user: string, text: string, messageOptions: SayOptions = {}): Json & { ts: string } {
    const { channel = this.directChat(user), thread, mention, event } = messageOptions;
    const escapedText = escapeText(text).replace(/&lt;(@[UW]\w+)&gt;/g, '<$1>');
    const channel_type = channel.startsWith('D') ? 'im' : 'channel';
    const messageText = mention ? `<@${this.botId}> ${escapedText}` : escapedText;
    const ts = this.nextTs();
    const message = {
      type: 'message',
      user,
      channel,
      channel_type,
      ts,
      thread_ts: thread,
      text: messageText,
      ...event,
    };
    if (this.recording) this.said.set(message.ts, message);
    return message;
  }

  /** An event as the Events API wraps it, with a new `event_id`. */
  callback(event: Json, envelope?: Json): Json {
    const { team, options } = this;
    const authorization = { team_id: team, enterprise_id: options.enterprise ?? null, is_enterprise_install: !team };
    return {
      type: 'event_callback',
      team_id: team,
      event_id: `Ev${++this.#eventCount}`,
      authorizations: [{ ...authorization, user_id: this.botId, is_bot: true }],
      is_ext_shared_channel: this.channels.get(String(event.channel))?.is_ext_shared === true,
      event,
      ...envelope,
    };
  }

  emit(event: Json, envelope?: Json): Promise<Delivery> {
    return this.deliveries.push('events_api', this.callback(event, envelope));
  }

  /** Returns the `message` event. */
  async say(user: string, text: string, messageOptions: SayOptions = {}): Promise<Json & { ts: string }> {
    const message = this.message(user, text, messageOptions);
    await this.emit(message, messageOptions.envelope);
    if (messageOptions.mention && message.channel_type !== 'im') {
      await this.emit({ ...message, type: 'app_mention', channel_type: undefined }, messageOptions.envelope);
    }
    return message;
  }

  /** Delivers `message_changed` for a message that `say` or `message` returned. `changes` is merged into it. */
  edit(original: Json & { ts: string }, changes: Json): Promise<Delivery> {
    const { channel, channel_type, ...previous } = original;
    const ts = this.nextTs();
    const message = { ...previous, edited: { user: original.user, ts }, ...changes };
    if (this.recording) this.said.set(original.ts, { ...original, ...message });
    const event = { type: 'message', subtype: 'message_changed', hidden: true, channel, channel_type, ts };
    return this.emit({ ...event, message, previous_message: previous });
  }

  /** `/foyer <text>`. */
  command(user: string, text: string, channel = this.directChat(user)): Promise<Delivery> {
    const payload = { command: '/foyer', text, user_id: user, channel_id: channel, trigger_id: this.nextTs() };
    return this.deliveries.push('slash_commands', {
      ...payload,
      team_id: this.team ?? '',
      response_url: this.#responseUrl,
    });
  }

  press(user: string, message: SentMessage, label: string): Promise<Delivery> {
    const button = message.blocks
      .flatMap((block) => block.elements ?? [])
      .find((candidate) => candidate.text.text === label);
    if (!button) throw new Error(`The message has no button labelled ${label}`);
    const { channel, ts, thread, onlyFor } = message;
    return this.deliveries.push('interactive', {
      type: 'block_actions',
      response_url: this.#responseUrl,
      user: { id: user },
      team: this.team && { id: this.team },
      channel: { id: channel },
      container: { type: 'message', message_ts: ts, thread_ts: thread, is_ephemeral: onlyFor !== undefined },
      actions: [{ ...button, action_ts: this.nextTs() }],
    });
  }

  /** The bot's messages in a channel and its threads, ephemeral ones included, oldest first. */
  messagesIn(channel: string): SentMessage[] {
    const messages = this.#sent.get(channel) ?? [];
    // The last few may still be edited.
    if (!this.recording) messages.splice(0, messages.length - 4);
    this.#sent.set(channel, messages);
    return messages;
  }

  textsIn(channel: string): string[] {
    return this.messagesIn(channel).map(getDisplayedText);
  }

  callsTo(method: string): Params[] {
    return this.calls.filter((call) => call.method === method).map((call) => call.params);
  }

  /** Makes the next calls of a method fail. The returned function says whether they all have. */
  fail(method: string, failure: Failure, times = 1): () => boolean {
    const injected = this.#failures.add({ name: method, failure, times });
    return () => injected.times === 0;
  }

  /** For the server: returns the injected failure for this call, if any. */
  takeFailure(method: string): Failure | undefined {
    return this.#failures.take(method);
  }
}
