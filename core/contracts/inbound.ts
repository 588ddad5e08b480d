import type { PendingRequest } from './pending-request.ts';

/** A sender whom the platform has verified as one person. Only `id` ever authorises. */
export interface Person {
  kind: 'person';
  /** The full user id, such as `telegram:501`. Core checks its form and ignores a message whose id is malformed. */
  id: string;
  name?: string;
  /** Any language tag, such as `pt-BR`. */
  language?: string;
  /** An IANA zone. */
  timezone?: string;
  /** The mutable `@handle`, without the `@`. Admins may use it to refer to a user. */
  handle?: string;
  /** The scope id of the sender's organisation, such as `slack:T0HOME`. */
  team?: string;
  /** From another organisation than the one that installed the bot: at most a Guest unless assigned. */
  outsider?: boolean;
}

/**
 * Bots and webhooks are ignored. A `chat` (an anonymous admin, someone posting as a channel)
 * that addresses the bot is told to post under their own name.
 */
export type Sender = Person | { kind: 'bot' | 'webhook' | 'chat' };

export interface Chat {
  /** Where replies are sent. Opaque to core, and unique within the account. */
  id: string;
  /** A topic or thread that is a conversation of its own. */
  threadId?: string;
  /** True only when nobody but the sender and the bot can read it. */
  direct: boolean;
  /**
   * A group's bindable scope ids, innermost first, as in `['discord:<guild>:<channel>', 'discord:<guild>']`. Empty in a
   * direct chat.
   */
  places: string[];
  /** The scope id of the organisation that installed the bot, such as `slack:T0HOME`. */
  home?: string;
  /** People of another organisation can read it. */
  shared?: boolean;
}

/** A file's metadata. Only this is stored; the turn downloads the content. */
export interface Attachment {
  kind: 'image' | 'document' | 'audio' | 'video' | 'other';
  /** The reference that `Adapter.download` resolves. It is stored, so it must contain no secret. */
  ref: string;
  name?: string;
  mimeType?: string;
  size?: number;
  /** Of audio or video. */
  durationSeconds?: number;
  /** The platform's own transcript of the audio. With it, the file is neither downloaded nor sent to a model. */
  transcript?: string;
}

/** The message that a message replies to. */
export interface Quote {
  text: string;
  name?: string;
  /** Set only when a person wrote it. */
  userId?: string;
  attachments?: Attachment[];
  /** As `InboundMessage.descriptions`. */
  descriptions?: string[];
}

/**
 * A message, a native command or a button press. The last two are written as the text command
 * that they stand for, so they are authorised exactly as if the sender had typed it.
 */
export interface InboundMessage {
  type: 'message';
  /** The deduplication key: the same for every delivery of the message, and unique within the account. */
  key: string;
  sender: Sender;
  chat: Chat;
  /** The platform's id, handed back as `Target.replyTo` and by `knownChats`. Absent for commands and presses. */
  messageId?: string;
  /**
   * Plain text with the bot's own mention removed (`/help@bot` and `@bot /help` become `/help`).
   * In a command, a mention of a person is written as their user id where the platform gives it.
   */
  text: string;
  /** The send time, in epoch milliseconds. The message rate limit uses it, so a backlog does not exceed the limit. */
  sentAt: number;
  /**
   * Whether a group message is meant for the bot. `in-known-thread` means yes if the bot
   * already has a session in this thread. Direct messages are always addressed.
   */
  addressed: boolean | 'in-known-thread';
  /**
   * The message is addressed only because it is a command. In a group, an unknown command is then assumed to be another
   * bot's.
   */
  bareCommand?: boolean;
  quote?: Quote;
  attachments?: Attachment[];
  /**
   * What a person sees in the message besides its text and files, for the model, in English: `a poll: Lunch? (Yes, No)`,
   * `a sticker: 👍`, `a story, which cannot be read`. They are never parsed as a command.
   */
  descriptions?: string[];
  /** Set if the content was forwarded, and is therefore neither the sender's own words nor a command. */
  forward?: { origin?: string };
  /** The text is at the platform's length limit, so the sender's client may send the rest as another message. */
  mayContinue?: boolean;
  /** Messages of one album share it, and are answered in one turn. */
  albumId?: string;
  /** Stored with the message and returned as `Target.token`, for example an interaction token. */
  token?: string;
  /** Only from an adapter that has `exchanges`. */
  exchange?: PendingRequest;
}

/** The fields of a message that the model reads, and that an edit replaces. */
export type MessageContent = Pick<InboundMessage, 'text' | 'quote' | 'attachments' | 'descriptions' | 'forward'>;

const hasContent = ({ text, attachments, descriptions }: Quote | MessageContent): boolean =>
  Boolean(text.trim() || attachments?.length || descriptions?.length);

/** Whether neither `message` nor its quote has text, a file or a description. */
export const isEmptyMessage = (message: MessageContent): boolean =>
  !hasContent(message) && !(message.quote && hasContent(message.quote));

/** The sender edited the message with `message.messageId`. It replaces that message if that is not yet being answered. */
export interface MessageEditedEvent {
  type: 'edited';
  message: InboundMessage;
}

/** An earlier message of a group, which the model reads as context. */
export interface ContextMessage
  extends Pick<InboundMessage, 'sender' | 'text' | 'sentAt' | 'descriptions' | 'forward'> {
  messageId: string;
  /** Named to the model, never downloaded. */
  attachments?: Array<Pick<Attachment, 'kind' | 'name' | 'transcript'>>;
  /** This account's bot wrote it. */
  isOwn?: boolean;
  /** The writer's display name, also for a sender who is not a person. */
  writerName?: string;
}

/** The platform gave a group a new id. Safe to report more than once. */
export interface ChatMovedEvent {
  type: 'moved';
  from: { chatId: string; place: string };
  to: { chatId: string; place: string };
}

/** Cancels the sender's turn, whether it is running or queued. */
export interface CancellationEvent {
  type: 'withdrawn';
  chat: Chat;
  userId: string;
  inboxId: number;
}

export type InboundEvent = InboundMessage | MessageEditedEvent | ChatMovedEvent;

/** Identifies a conversation. Messages with the same key are processed sequentially, in order. */
export const getPartitionKey = (account: string, chat: Pick<Chat, 'id' | 'threadId'>): string =>
  `${account} ${chat.id} ${chat.threadId ?? ''}`;
