import type { Rate } from '../common/rate-limiter.ts';
import type { Attachment, CancellationEvent, Chat, ContextMessage, InboundEvent } from './inbound.ts';
import type { Content, OutboundFile, Part, SendOptions, Target } from './outbound.ts';
import type { PendingRequestRegistry } from './pending-request.ts';

export interface Health {
  /** `standby`: another process holds the account. `healthy` means that the platform answered recently. */
  state: 'standby' | 'starting' | 'healthy' | 'unhealthy';
  /** The likely cause, for the operator. */
  reason?: string;
}

/** A chat command, for a platform's own menu. */
export interface CommandSummary {
  name: string;
  /** By language: `en`, `ko`, `zh`. */
  description: Readonly<Record<string, string>> & { en: string };
  /** Such as `USER ROLE`. Absent when the command takes none. */
  usage?: string;
  /** The minimum role. A menu may omit commands that most users cannot run. */
  leastRole: 'guest' | 'member' | 'admin' | 'owner';
}

/** A chat that has a session, with the last message stored from it. */
export interface KnownChat {
  chatId: string;
  threadId?: string;
  lastMessageId: string;
}

/** The latest message of a chat up to which nothing remains to be stored. */
export interface ChatCursor {
  chatId: string;
  messageId: string;
  sentAt: number;
}

/** The thread of a message, and its `InboundMessage.sentAt`. */
export interface ThreadPosition {
  chatId: string;
  threadId: string;
  sentAt: number;
}

/** The callbacks that core provides to an adapter for one connection. */
export interface AdapterHost {
  /**
   * Stores `events` atomically and in order, dropping duplicates. Acknowledge to the platform only after it resolves.
   * If it rejects, nothing was stored.
   */
  receive(events: ReadonlyArray<InboundEvent | CancellationEvent>): Promise<void>;
  /** Reports a completed poll or an answered heartbeat. Only this marks the account healthy and resets its backoff. */
  alive(): void;
  /**
   * Reports a lost connection. Core calls `stop`, backs off and calls `start` again. The operator sees `error`'s
   * message.
   */
  failed(error: unknown): void;
  /** Lists up to `limit` chats, most recently active first, for backfilling messages missed while offline. */
  knownChats(limit: number): Promise<KnownChat[]>;
  /** Advances `lastMessageId` of a known chat without a `threadId` past messages that were not stored. */
  saveChatCursor(cursor: ChatCursor): Promise<void>;
  /** Whether the thread has a session and was not unfollowed before `sentAt`. It costs one store read. */
  isThreadFollowed(position: ThreadPosition): Promise<boolean>;
  /** Makes `isThreadFollowed` false until the thread's next message is stored. Requires `Adapter.backfills`. */
  unfollowThread(position: ThreadPosition): Promise<void>;
  /** The account's `mention_only`. If false, every group message is answered. */
  readonly mentionOnly: boolean;
  readonly commands: readonly CommandSummary[];
}

/** Shows a reply while it streams. Failures are ignored: the finished reply always goes through `send`. */
export interface Previewer {
  /** The minimum interval between two updates in `target`'s chat. */
  intervalMs(target: Target): number;
  /**
   * Shows `markdown`, the whole reply so far. `key` is the same for all updates of a reply.
   * Returns a handle if this left a message in the chat: it is stored, and passed to
   * the next update and to `send` as `replaces`.
   */
  update(target: Target, markdown: string, preview: { key: string; handle?: string }): Promise<string | undefined>;
  /** A preview without a handle expires, so core repeats it after this long without an update. */
  readonly refreshIntervalMs?: number;
  /**
   * Deletes the preview message `handle`. With it, a reply does not wait for a slow `update`: it is sent as a new
   * message, and the preview is removed when that call ends.
   */
  remove?(target: Target, handle: string): Promise<void>;
}

/**
 * The limit of a platform that allows few replies to each inbound message. Core then sends plain text in parts of
 * maximum size, counts the replies, and holds the remainder until the chat's next message.
 */
export interface ReplyQuota {
  replies: number;
  /** How long the quota is valid, from when the inbound message is stored. */
  windowMs: number;
  /** A new message's quota replaces the unused quota of earlier messages, instead of adding to it. */
  replacesEarlier?: boolean;
  /** The maximum size of one reply. */
  size: { max: number; unit: 'utf16' | 'bytes' };
}

/**
 * One account on one platform. It only translates: core owns identity, ordering, rate limiting and retries, so disable
 * the SDK's retries. `start`, `stop` and `send` are required; core has a fallback for the rest. Every network call
 * needs a timeout, and no error may contain message text.
 */
export interface Adapter<P extends Part = Part> {
  /** Connects, and resolves once it is receiving. It is called again after a failure and a `stop`. */
  start(host: AdapterHost): Promise<void>;
  /** Releases all resources and cancels a `start` in progress. Idempotent, and safe to call at any time. */
  stop(): Promise<void>;
  /**
   * Sends one part without retrying. Throws a `SendError` if the platform rejects it. May be called while disconnected.
   */
  send(target: Target, part: P, options: SendOptions): Promise<void>;

  /** The account counts as stalled, and is restarted, when `alive` has not been called for this long. */
  readonly stalledAfterMs?: number;
  /** It calls `knownChats`, so core keeps each chat's last message id. */
  readonly backfills?: boolean;
  /** Several processes may run it at once. Otherwise one holds the account, unless it has a `webhook`. */
  readonly concurrent?: boolean;
  /** Splits `content` into parts, deterministically. The default is plain text, split at `maxLength`. */
  render?(content: Content): Promise<P[]>;
  /** In UTF-16 units. */
  readonly maxLength?: number;
  /**
   * Returns the reply quota. Called for each message and each send, so it may vary. It sets `replyTo` and `sequence`
   * for `send`.
   */
  allowance?(direct: boolean): ReplyQuota;
  /** The platform's published send rates that apply to this target. */
  rates?(target: Target): Rate[];
  readonly typing?: { everyMs: number; show(target: Target): Promise<void> };
  readonly preview?: Previewer;
  /**
   * Returns a target that only `target.userId` can read, for a request made in a group. Without one, the user is
   * referred to the direct chat.
   */
  privately?(target: Target): Target | undefined;
  /** Without it, the file's content is sent as text. */
  sendFile?(target: Target, file: OutboundFile, options: SendOptions): Promise<void>;
  /** Downloads `attachment`. It must stop reading and throw a `BodyTooLargeError` once the size exceeds `maxBytes`. */
  download?(attachment: Attachment, maxBytes: number, signal: AbortSignal): Promise<Uint8Array>;
  /**
   * Fetches up to `limit` messages of a group's chat or thread that precede `beforeMessageId`, oldest first. Without
   * it, core keeps the unaddressed messages that the adapter passes to `receive` for a limited time.
   */
  fetchContext?(
    chat: Chat,
    range: { beforeMessageId?: string; sentAfter: number; limit: number },
    signal: AbortSignal,
  ): Promise<ContextMessage[]>;
  /** Whether the user administers the chat on the platform. Without it, only the operator can bind the chat. */
  administers?(userId: string, chat: Chat): Promise<boolean>;
  /** Formats `command` as users type it on the platform: `/foyer join`, `/join@bot`. The default is `/join`. */
  spell?(command: string, direct: boolean): string;
  /** A link that opens the direct chat and sends `/join <code>`. */
  inviteLink?(code: string): string | undefined;
  /** Present if senders keep a request open. Replies then go through this registry instead of `send`. */
  readonly exchanges?: PendingRequestRegistry;
  /** Serves `/channels/<account>`. Present only when the account receives by HTTP. */
  webhook?(request: Request): Promise<Response>;
}
