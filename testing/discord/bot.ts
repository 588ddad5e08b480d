import { createSnowflake } from '../../adapters/discord/ids.ts';
import { FailureInjector } from '../shared/failure-injector.ts';
import type { Session } from './session.ts';
import {
  type Call,
  CHANNEL_TYPES,
  type DiscordErrorResponse,
  MESSAGE_CONTENT_INTENT,
  type SlashCommand,
  type Upload,
} from './wire.ts';

export interface WireUser {
  id: string;
  username: string;
  bot?: boolean;
}

export interface WireChannel {
  id: string;
  type: number;
  guild_id?: string;
  parent_id?: string;
  owner_id?: string;
  name?: string;
}

/** A message in Discord's own form. */
export interface WireMessage {
  id: string;
  channel_id: string;
  author: WireUser;
  content: string;
  mentions: WireUser[];
  attachments: { id: string; [field: string]: unknown }[];
  [field: string]: unknown;
}

/** A message from the bot, as it stands after any edits. */
export interface SentMessage {
  id: string;
  channelId: string;
  text: string;
  /** Whether any version of it notified anyone. */
  pings: boolean;
  /** The users whom it notified. */
  notifiedUserIds: string[];
  /** The one user who can see it, if it is ephemeral. */
  onlyFor?: string;
  /** A deferred response that has not been replaced yet. */
  thinking?: boolean;
  replyTo?: string;
  buttons: { label: string; data: string }[];
  file?: Upload;
  edits: number;
}

export interface OpenInteraction {
  token: string;
  userId: string;
  channelId: string;
  at: number;
  /** Set it to simulate the 15-minute token expiry. */
  expired?: boolean;
  original?: SentMessage;
}

export interface SayOptions {
  /** By default, the sender's direct chat. */
  channel?: string;
  replyTo?: { id: string };
  files?: { name: string; type: string; content: Uint8Array }[];
  /** More fields, which override the generated ones: `webhook_id`, `author`, `type`. */
  fields?: object;
}

/** An injected failure. `lose-answer` executes the call and then resets the connection. */
export type Failure = DiscordErrorResponse | 'reset' | 'hang' | 'lose-answer';

const INTENTS = { guildMessages: 1 << 9, directMessages: 1 << 12 };

/** One mock Discord bot with one guild. It simulates users and records the bot's calls. */
export class DiscordBot {
  readonly token: string;
  readonly user: WireUser;
  readonly guildId = '1290000000000000002';
  /** The guild's first text channel. */
  readonly channelId = '1290000000000000010';
  /** The role that Discord creates for the bot. */
  readonly roleId = '1290000000000000003';
  readonly ownerId = '1290000000000000004';
  /** The guild's members, each with the permissions of a role of their own. */
  readonly members = new Map<string, bigint>([[this.ownerId, 0n]]);
  readonly channels = new Map<string, WireChannel>();
  /** Every call in order of arrival, failed ones too. */
  readonly calls: Call[] = [];
  /** By token. */
  readonly interactions = new Map<string, OpenInteraction>();
  /** Attachments by id. */
  readonly files = new Map<string, Uint8Array>();
  /** Raise it to expire every attachment link given so far. */
  linkVersion = 0;
  /** Turn off for long runs, to keep `calls` from growing. */
  recording = true;
  /** Whether the Message Content Intent is switched on in the Developer Portal. */
  messageContent = false;
  /** A close code for every login. */
  refuseLoginWith: number | undefined;
  logins = 0;
  /** The session of shard 0, which receives direct messages. */
  session: Session | undefined;
  /** The sessions of the other shards, by shard id. */
  readonly shardSessions = new Map<number, Session>();
  /** The number of shards that `GET /gateway/bot` recommends. A login with fewer is closed with 4011. */
  shardCount = 1;
  /** The bot's permissions in the guild. The default is what Foyer's invite link requests. */
  permissions = 309_237_746_688n;
  commands: SlashCommand[] = [];
  /** Called with each new message, and again after each edit. */
  onMessage: ((message: SentMessage) => void) | undefined;
  readonly #filesUrl: string;
  readonly #history = new Map<string, WireMessage[]>();
  readonly #sent = new Map<string, SentMessage[]>();
  readonly #directChats = new Map<string, string>();
  readonly #failures = new FailureInjector<Failure>();
  #lastId = 0n;

  constructor(token: string, userId: string, origin: string) {
    this.token = token;
    this.user = { id: userId, username: 'foyer', bot: true };
    this.#filesUrl = `${origin}/attachments/${userId}`;
    this.channels.set(this.channelId, {
      id: this.channelId,
      type: CHANNEL_TYPES.text,
      guild_id: this.guildId,
      name: 'general',
    });
  }

  get mention(): string {
    return `<@${this.user.id}>`;
  }

  nextId(): string {
    const now = BigInt(createSnowflake(Date.now()));
    this.#lastId = now > this.#lastId ? now : this.#lastId + 1n;
    return String(this.#lastId);
  }

  /** A new text channel or, given a parent, a thread. */
  addChannel(parent?: string): string {
    const id = this.nextId();
    const type = parent ? CHANNEL_TYPES.thread : CHANNEL_TYPES.text;
    this.channels.set(id, { id, type, guild_id: this.guildId, parent_id: parent });
    return id;
  }

  /** A user or the bot opens a thread on `starter`. The thread has the id of that message. */
  openThread(userId: string, starter: WireMessage, name = 'thread'): WireChannel {
    const { id, channel_id: parent_id } = starter;
    const thread = { id, type: CHANNEL_TYPES.thread, guild_id: this.guildId, parent_id, owner_id: userId, name };
    this.channels.set(id, thread);
    this.getSession(this.guildShardId)?.dispatch('THREAD_CREATE', thread);
    this.say(userId, '', { channel: id, fields: { type: 21, referenced_message: starter } });
    return thread;
  }

  /** The author edits a message. */
  editMessage(message: WireMessage, content: string): void {
    Object.assign(message, { content, edited_timestamp: new Date().toISOString() });
    this.announce(message, 'MESSAGE_UPDATE');
  }

  /** The shard that receives the guild's events. */
  get guildShardId(): number {
    return Number((BigInt(this.guildId) >> 22n) % BigInt(this.session?.shardCount ?? this.shardCount));
  }

  getSession(shardId: number): Session | undefined {
    return shardId === 0 ? this.session : this.shardSessions.get(shardId);
  }

  setSession(shardId: number, session: Session | undefined): void {
    if (shardId === 0) this.session = session;
    else if (session) this.shardSessions.set(shardId, session);
    else this.shardSessions.delete(shardId);
  }

  directChat(userId: string): string {
    const existing = this.#directChats.get(userId);
    if (existing) return existing;
    const id = this.nextId();
    this.channels.set(id, { id, type: CHANNEL_TYPES.direct });
    this.#directChats.set(userId, id);
    return id;
  }

  /** Sends a message as a user. With no session, the message only goes into the channel's history. */
  say(userId: string, content: string, options: SayOptions = {}): WireMessage {
    const { channel = this.directChat(userId), replyTo, files = [], fields } = options;
    const matchIds = (pattern: RegExp): string[] => [...content.matchAll(pattern)].map((match) => String(match[1]));
    const message: WireMessage = {
      id: this.nextId(),
      type: replyTo ? 19 : 0,
      channel_id: channel,
      author: this.#getUser(userId),
      content,
      timestamp: new Date().toISOString(),
      mentions: matchIds(/<@!?(\d+)>/g).map((id) => this.#getUser(id)),
      mention_roles: matchIds(/<@&(\d+)>/g),
      attachments: files.map(({ name, type, content: bytes }) => {
        const id = this.nextId();
        this.files.set(id, bytes);
        return { id, filename: name, content_type: type, size: bytes.length };
      }),
      referenced_message: replyTo && this.historyOf(channel).find(({ id }) => id === replyTo.id),
      ...fields,
    };
    getOrCreateList(this.#history, channel).push(message);
    this.announce(message);
    return message;
  }

  /** Sends a message's gateway event, if the session's intents cover it. */
  announce(message: WireMessage, event = 'MESSAGE_CREATE'): void {
    const { guild_id, type } = this.channels.get(message.channel_id) ?? {};
    const session = this.getSession(guild_id ? this.guildShardId : 0);
    const intents = session?.intents ?? 0;
    if (!(intents & (guild_id ? INTENTS.guildMessages : INTENTS.directMessages))) return;
    const visible = this.asSeen(message, (intents & MESSAGE_CONTENT_INTENT) !== 0);
    session?.dispatch(event, { ...visible, guild_id, channel_type: type });
  }

  /** A user runs a slash command. */
  command(userId: string, name: string, input?: string, options?: SayOptions): OpenInteraction {
    const data = { id: '1', type: 1, name, options: input ? [{ type: 3, name: 'input', value: input }] : undefined };
    return this.#dispatchInteraction(userId, { type: 2, data }, options);
  }

  press(userId: string, message: SentMessage, label: string): OpenInteraction {
    const data = { component_type: 2, custom_id: message.buttons.find((button) => button.label === label)?.data };
    const fields = { type: 3, data, message: { id: message.id, channel_id: message.channelId } };
    return this.#dispatchInteraction(userId, fields, { channel: message.channelId });
  }

  /** Terminates the socket. The session can be resumed, unless it is `forgotten`. */
  dropConnection({ forgotten = false } = {}): void {
    this.session?.socket.terminate();
    if (forgotten) this.session = undefined;
  }

  /** Makes the next calls of a route, such as `POST /channels/:id/messages`, fail. Returns how many are left. */
  fail(route: string, failure: Failure, times = 1): { times: number } {
    return this.#failures.add({ name: route, failure, times });
  }

  /** The bot's messages in a channel, ephemeral ones included. */
  messagesIn(channelId: string): SentMessage[] {
    return getOrCreateList(this.#sent, channelId);
  }

  textsIn(channelId: string): string[] {
    return this.messagesIn(channelId).map(({ text }) => text);
  }

  callsTo(route: string): Call[] {
    return this.calls.filter((call) => call.route === route);
  }

  /** Everyone's messages in a channel, oldest first. */
  historyOf(channelId: string): WireMessage[] {
    return getOrCreateList(this.#history, channelId);
  }

  /** For the server: returns the injected failure for this call, if any. */
  takeFailure(route: string): Failure | undefined {
    return this.#failures.take(route);
  }

  /** For the server: without the intent, a guild's messages are blank unless they mention the bot's user. */
  asSeen(message: WireMessage, messageContent: boolean): WireMessage {
    const involved = [message.author, ...message.mentions].some(({ id }) => id === this.user.id);
    if (!messageContent && !involved && this.channels.get(message.channel_id)?.guild_id) {
      return {
        ...message,
        content: '',
        attachments: [],
        embeds: [],
        components: [],
        poll: undefined,
        message_snapshots: undefined,
      };
    }
    const buildFileUrl = (id: string): string => `${this.#filesUrl}/${id}?ex=${this.linkVersion}`;
    return { ...message, attachments: message.attachments.map((file) => ({ url: buildFileUrl(file.id), ...file })) };
  }

  /** For the server: the guild as Discord describes it. */
  guild(): object {
    const roles = [
      { id: this.guildId, name: '@everyone', permissions: '0' },
      { id: this.roleId, name: 'foyer', permissions: String(this.permissions), tags: { bot_id: this.user.id } },
      ...[...this.members].map(([id, permissions]) => ({
        id,
        name: `role${id.slice(-3)}`,
        permissions: String(permissions),
      })),
    ];
    return { id: this.guildId, name: 'Guild', owner_id: this.ownerId, roles };
  }

  #getUser(id: string): WireUser {
    return id === this.user.id ? this.user : { id, username: `user${id.slice(-3)}` };
  }

  #dispatchInteraction(userId: string, kind: object, options: SayOptions = {}): OpenInteraction {
    const { channel: channelId = this.directChat(userId), fields } = options;
    const id = this.nextId();
    const interaction = { token: `interaction-token-${id}`, userId, channelId, at: Date.now() };
    const channel = this.channels.get(channelId);
    const user = this.#getUser(userId);
    this.interactions.set(interaction.token, interaction);
    this.getSession(channel?.guild_id ? this.guildShardId : 0)?.dispatch('INTERACTION_CREATE', {
      id,
      application_id: this.user.id,
      token: interaction.token,
      channel,
      locale: 'en-US',
      entitlements: [],
      authorizing_integration_owners: {},
      ...(channel?.guild_id ? { guild_id: channel.guild_id, member: { user, roles: [] } } : { user }),
      ...kind,
      ...fields,
    });
    return interaction;
  }
}

function getOrCreateList<T>(lists: Map<string, T[]>, key: string): T[] {
  const list = lists.get(key) ?? [];
  lists.set(key, list);
  return list;
}
