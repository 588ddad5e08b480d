import { FoyerError } from '../common/errors.ts';
import type { ChatMovedEvent } from './inbound.ts';

/** The user whom a message notifies. */
export interface Mention {
  /** The full user id, such as `telegram:501`. */
  userId: string;
  /** The label, where the platform needs one: plain text of at most `MAX_MENTION_NAME_BYTES`. */
  name: string;
}

export const MAX_MENTION_NAME_BYTES = 64;
/** The `Content.reservedLength` of a message that has a mention. */
export const MENTION_RESERVED_LENGTH = 128;

/** A message's destination. It is stored as JSON, and may be used long after it was created. */
export interface Target {
  chatId: string;
  threadId?: string;
  direct: boolean;
  /** The `messageId` being answered, if any. */
  replyTo?: string;
  /** The user being answered. */
  userId?: string;
  /** The `token` of the message being answered. It may have expired. */
  token?: string;
  /** Set by `Adapter.privately`: only `userId` may see the message. */
  ephemeral?: boolean;
  /**
   * In a group: `send` starts the part whose `index` is 0 with a mention that notifies this user and nobody else. Such
   * a message has no preview, because an edit notifies nobody.
   */
  mention?: Mention;
}

/** Model replies are Markdown. Foyer's own messages are plain, so that names in them stay text. */
export interface Content {
  text: string;
  format: 'markdown' | 'plain';
  /** `render` leaves this much of the first part's limit unused, in the limit's own unit, for `Target.mention`. */
  reservedLength?: number;
}

/** One platform message. An adapter with its own `render` may add fields. */
export interface Part {
  text: string;
}

/** Pressing it sends `command` (at most 64 bytes, such as `/confirm k3v9`) as the person who pressed. */
export interface Button {
  label: string;
  command: string;
}

export interface OutboundFile {
  name: string;
  mimeType: string;
  /** UTF-8 text. */
  content: string;
}

export interface SendOptions {
  /** The same on every retry of this part, and at most 25 characters: use it for idempotent sends. */
  key: string;
  /** The part's position in its message, from 0. */
  index: number;
  /** Given with the last part. Its text already names the commands, so an adapter may ignore these. */
  buttons?: Button[];
  /** Set for the first part: the handle of the preview message that this part must replace. */
  replaces?: string;
  /** With a reply quota: this reply's sequence number for `target.replyTo`, from 1. A retry keeps its number. */
  sequence?: number;
}

export type SendFailure =
  /** Pauses sends to the chat, or with `wholeAccount` to all chats, for `retryAfterMs`. */
  | { kind: 'rate-limited'; retryAfterMs: number; wholeAccount?: boolean }
  /** The chat has a new id; the send is repeated there. */
  | { kind: 'moved'; move: ChatMovedEvent }
  /** The reply quota of `target.replyTo` is exhausted or expired, whatever core counted. The part is held. */
  | { kind: 'allowance-over' }
  /** A permanent failure, such as a blocked bot or a deleted chat. The message is kept for the operator. */
  | { kind: 'refused' };

/** A platform's rejection of a send. Any other error is treated as transient and retried with backoff. */
export class SendError extends FoyerError {
  readonly failure: SendFailure;

  constructor(message: string, failure: SendFailure) {
    super('send_failed', message);
    this.failure = failure;
  }
}
