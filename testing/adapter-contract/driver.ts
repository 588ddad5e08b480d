import type { OwnAccount } from '../../app/library/accounts.ts';
import type { Platforms } from '../../core/config/accounts.ts';
import type { Toml } from '../temp-deployment.ts';

/** A capability that a platform may lack. The contract skips only the tests that require it. */
export type Lack =
  | 'groups'
  /** Nothing marks a sender as another bot. */
  | 'bot-flag'
  /** The bot's own messages never come back to it. */
  | 'own-messages'
  /** Group messages arrive only when they mention the bot. */
  | 'unaddressed-messages'
  | 'webhook'
  /** Its webhooks carry no signed time. */
  | 'webhook-timestamp'
  | 'rate-limit'
  /** It allows only four or five replies to one message. */
  | 'unlimited-replies'
  /** Messages sent while Foyer is down are neither queued nor fetchable. */
  | 'backlog';

/** A user's direct chat or, with `group`, the one group that everyone is in. */
export interface Where {
  /** A small number from 1. The driver maps it to a platform id. */
  user: number;
  group?: boolean;
}

/** A message to the bot. */
export interface Utterance extends Where {
  text: string;
  /** In the group, the driver mentions the bot in the platform's way unless this is false. */
  addressed?: boolean;
  /** By default a person. `self` is the account's own bot. */
  author?: 'other-bot' | 'self';
}

/** A message that the platform has delivered. */
export interface Spoken {
  /** Delivers the same message again, as the platform would after a lost acknowledgement. */
  redeliver(): void | Promise<void>;
}

/** A message from the bot, as it stands after any edits. */
export interface Posted {
  /** As a reader sees it: without the platform's escapes, or a mention of the asker that the adapter adds. */
  text: string;
  /** Whether something in the reply's own text would notify anyone. */
  pings: boolean;
}

/** Controls one bot account on the mock platform. */
export interface DrivenBot {
  /** Its `[channels.<name>]` table, with `type` and a loopback `api_url`; or an `adapter` with its `channel`. */
  account: Toml | (OwnAccount & Required<Pick<OwnAccount, 'channel'>>);
  /** Values that no log may hold. */
  secrets: string[];
  /** The id that Foyer must give this user, such as `telegram:501`. */
  userId(user: number): string;
  /** Called after every start of Foyer, with the URL of the account's `/channels/<name>`. The port changes. */
  attach?(webhookUrl: string): void | Promise<void>;
  /** Called after Foyer has stopped. Until the next `attach`, `say` must keep the message, as the platform would. */
  detach?(): void | Promise<void>;
  say(utterance: Utterance): Spoken | Promise<Spoken>;
  /** What the bot has posted there, oldest first. */
  posted(where: Where): Posted[];
  /** Drops the inbound connection or, if there is none, resets the connection of the next send. */
  dropConnection(): void | Promise<void>;
  /** Rejects the next send with the platform's minimum retry delay. Returns whether that has happened yet. */
  rateLimitNextSend?(): () => boolean;
  /** Posts a message with a wrong signature, or a right one that is an hour old. Returns the HTTP status. */
  postWebhook?(utterance: Utterance, flaw: 'forged' | 'stale'): Promise<number>;
}

/** A driver's running server. Each test starts one and closes it. */
export interface DrivenPlatform {
  /** A new bot, different from the earlier ones. With `badToken`, the server refuses the credentials in its table. */
  addBot(options?: { badToken?: boolean }): DrivenBot | Promise<DrivenBot>;
  close(): Promise<void>;
}

/** Simulates a platform's users on a mock server. */
export interface Driver {
  name: string;
  /** Your own values for `type`, if its accounts are tables. */
  platforms?: Platforms;
  lacks: readonly Lack[];
  /** The maximum size of one message. */
  limit: { max: number; unit: 'utf16' | 'utf8' };
  /** Model output that would notify people if it were passed on as it is. */
  unsafeMentions: string;
  start(): Promise<DrivenPlatform>;
}
