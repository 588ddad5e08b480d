import type { Chat, MessageEntity, User } from 'grammy/types';
import { FailureInjector } from '../shared/failure-injector.ts';
import { UpdateQueue } from './update-queue.ts';
import type { Params, Upload } from './wire.ts';

/** A message from the bot, as it stands after any edits. */
export interface SentMessage {
  chatId: number;
  threadId?: number;
  messageId: number;
  /** Empty for a file. For a rich message, `html` without its tags. */
  text: string;
  /** Set for a rich message. */
  html?: string;
  entities: MessageEntity[];
  replyTo?: number;
  buttons: { label: string; data: string }[];
  file?: Upload;
  edits: number;
}

/** A message to the bot, in Telegram's own form. */
export interface WireMessage {
  message_id: number;
  [field: string]: unknown;
}

/** A user id, or an id with the fields that matter to the test. */
export type Sender = number | (Partial<User> & { id: number });

export interface SayOptions {
  /** A negative id makes it a group. By default, the sender's direct chat. */
  chat?: number;
  /** A forum topic. */
  topic?: number;
  replyTo?: WireMessage | SentMessage;
  /** More fields of the message, which override the generated ones: `photo`, `sender_chat`, `date`. */
  fields?: object;
}

/** An injected failure. `lose-answer` executes the call and then resets the connection. */
export type Failure =
  { status: number; description?: string; retryAfter?: number; migrateTo?: number } | 'reset' | 'hang' | 'lose-answer';

export interface FailOptions {
  /** By default once. `Infinity` lasts until the returned function is called. */
  times?: number;
  when?: (params: Params) => boolean;
}

/** One mock Telegram bot. It simulates users and records the bot's calls. */
export class TelegramBot {
  readonly token: string;
  readonly user: User & { username: string };
  readonly updates = new UpdateQueue();
  /** Every call in order of arrival, failed ones too. */
  readonly calls: { method: string; params: Params }[] = [];
  /** Every message in order of sending. */
  readonly sent: SentMessage[] = [];
  /** The user ids that administer each chat. */
  readonly admins = new Map<number, number[]>();
  /** What `getFile` serves, by file id. */
  readonly files = new Map<string, Uint8Array>();
  /** Called with each new message, and again after each edit. */
  onMessage: ((message: SentMessage) => void) | undefined;
  readonly #chats = new Map<number, SentMessage[]>();
  readonly #failures = new FailureInjector<Failure, Params>();
  #lastId = 0;

  constructor(token: string, username: string) {
    this.token = token;
    this.user = { id: Number.parseInt(token, 10) || 42, is_bot: true, first_name: 'Foyer', username };
  }

  /** Queues a message from a user. */
  say(from: Sender, text: string, { chat, topic, replyTo, fields }: SayOptions = {}): WireMessage {
    const user = toUser(from);
    const wireChat = toChat(chat ?? user.id);
    const topicRoot = topic && {
      message_id: topic,
      chat: wireChat,
      from: user,
      forum_topic_created: { name: 'Topic' },
    };
    const message = {
      message_id: ++this.#lastId,
      date: Math.floor(Date.now() / 1000),
      chat: wireChat,
      from: user,
      ...(text && { text, entities: findEntities(text) }),
      ...(topic && { message_thread_id: topic, is_topic_message: true }),
      reply_to_message: replyTo ? ('message_id' in replyTo ? replyTo : this.wireForm(replyTo)) : topicRoot,
      ...fields,
    };
    this.push({ message });
    return message;
  }

  /** Queues an edit of a message that `say` returned. */
  edit(message: WireMessage, text: string): void {
    const editDate = Math.floor(Date.now() / 1000);
    this.push({ edited_message: { ...message, text, entities: findEntities(text), edit_date: editDate } });
  }

  /** Queues a press of the button with this label. Other text is sent as the data, as a modified client can. */
  press(from: Sender, message: SentMessage, label: string): string {
    const data = message.buttons.find((button) => button.label === label)?.data ?? label;
    const id = `press-${++this.#lastId}`;
    this.push({
      callback_query: { id, from: toUser(from), message: this.wireForm(message), chat_instance: '1', data },
    });
    return id;
  }

  /** Queues any update. It gets the next `update_id` unless it has one. */
  push(update: object): void {
    this.updates.push(update);
  }

  /** Posts what is queued to the bot's webhook, over HTTP or through `post`. Returns the statuses. */
  deliver(post: (request: Request) => Promise<Response> = fetch): Promise<number[]> {
    return this.updates.deliver(post);
  }

  /** Makes the next calls of `method` fail. Returns a function that ends the failure early. */
  fail(method: string, failure: Failure, { times = 1, when }: FailOptions = {}): () => void {
    const injected = this.#failures.add({ name: method, failure, times, when });
    return () => {
      injected.times = 0;
    };
  }

  /** The bot's messages that are in a chat now. */
  messagesIn(chatId: number): SentMessage[] {
    return this.#chats.get(chatId) ?? [];
  }

  textsIn(chatId: number): string[] {
    return this.messagesIn(chatId).map((message) => message.text);
  }

  callsTo(method: string): Params[] {
    return this.calls.filter((call) => call.method === method).map((call) => call.params);
  }

  /** Someone deletes one of the bot's messages. */
  delete(message: SentMessage): void {
    const rest = this.messagesIn(message.chatId).filter((other) => other !== message);
    this.#chats.set(message.chatId, rest);
  }

  /** For the server: returns the injected failure for this call, if any. */
  takeFailure(method: string, params: Params): Failure | undefined {
    return this.#failures.take(method, params);
  }

  /** For the server: adds a message from the bot to its chat. */
  post(content: Omit<SentMessage, 'messageId' | 'edits'>): SentMessage {
    const message = { ...content, messageId: ++this.#lastId, edits: 0 };
    const chat = this.messagesIn(message.chatId);
    chat.push(message);
    this.#chats.set(message.chatId, chat);
    this.sent.push(message);
    this.onMessage?.(message);
    return message;
  }

  /** One of the bot's messages as Telegram describes it. */
  wireForm({ messageId, chatId, threadId, text }: SentMessage): WireMessage {
    return {
      message_id: messageId,
      date: Math.floor(Date.now() / 1000),
      chat: toChat(chatId),
      from: this.user,
      text,
      ...(threadId && { message_thread_id: threadId, is_topic_message: true }),
    };
  }
}

function toUser(sender: Sender): User {
  const fields = typeof sender === 'number' ? { id: sender } : sender;
  return { is_bot: false, first_name: `User ${fields.id}`, ...fields };
}

function toChat(id: number): Chat {
  return id > 0 ? { id, type: 'private', first_name: `User ${id}` } : { id, type: 'supergroup', title: 'Group' };
}

function findEntities(text: string): MessageEntity[] | undefined {
  const entities = [...text.matchAll(/(?<!\S)(?:\/\w+(?:@\w+)?|@\w+)/g)].map(
    ({ 0: match, index }): MessageEntity => ({
      type: match.startsWith('/') ? 'bot_command' : 'mention',
      offset: index,
      length: match.length,
    }),
  );
  return entities.length > 0 ? entities : undefined;
}
