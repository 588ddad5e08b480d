import { z } from 'zod';
import { createRandomId } from '../../core/common/ids.ts';
import type { Adapter, AdapterHost } from '../../core/contracts/adapter.ts';
import type { Chat, InboundMessage, Person } from '../../core/contracts/inbound.ts';
import type { Button, Content, OutboundFile, Part, SendOptions, Target } from '../../core/contracts/outbound.ts';
import type { Platform } from '../../core/contracts/platform.ts';

/** A message that the bot sent. */
export interface DeliveredMessage {
  target: Target;
  text: string;
  buttons?: Button[];
  file?: OutboundFile;
  replaces?: string;
}

export interface MessageOptions extends Partial<Omit<InboundMessage, 'type' | 'sender' | 'text' | 'chat'>> {
  /** A scope id, such as `telegram:-100`. Defaults to the user's direct chat. */
  group?: string;
  chat?: Partial<Chat>;
  person?: Partial<Person>;
}

/** An in-memory adapter: tests send messages as any user, and read the replies. A direct chat's id is the user id. */
export class ScriptedAdapter implements Adapter {
  readonly delivered: DeliveredMessage[] = [];
  /** The user ids that `administers` reports as admins of every group. */
  readonly chatAdmins = new Set<string>();
  /** The content that `download` returns, by attachment `ref`. */
  readonly files = new Map<string, Uint8Array>();
  /** Called before each send. Throw to make the send fail. */
  beforeSend: ((message: DeliveredMessage) => void | Promise<void>) | undefined;
  host: AdapterHost | undefined;

  async start(host: AdapterHost): Promise<void> {
    this.host = host;
    host.alive();
  }

  async stop(): Promise<void> {
    this.host = undefined;
  }

  async render({ text }: Content): Promise<Part[]> {
    return [{ text }];
  }

  async send(target: Target, { text }: Part, { buttons, replaces }: SendOptions): Promise<void> {
    const message = { target, text, buttons, replaces };
    await this.beforeSend?.(message);
    this.delivered.push(message);
  }

  async sendFile(target: Target, file: OutboundFile): Promise<void> {
    this.delivered.push({ target, text: '', file });
  }

  async download({ ref }: { ref: string }): Promise<Uint8Array> {
    return this.files.get(ref) ?? Promise.reject(new Error(`No scripted file has the ref ${ref}`));
  }

  privately({ userId }: Target): Target | undefined {
    return userId ? { chatId: userId, direct: true, userId } : undefined;
  }

  async administers(userId: string): Promise<boolean> {
    return this.chatAdmins.has(userId);
  }

  createMessage(userId: string, text: string, { group, chat, person, ...rest }: MessageOptions = {}): InboundMessage {
    return {
      type: 'message',
      key: createRandomId(16),
      sender: { kind: 'person', id: userId, name: `Person ${userId.split(':').at(-1)}`, ...person },
      chat: { id: group ?? userId, direct: !group, places: group ? [group] : [], ...chat },
      text,
      sentAt: Date.now(),
      addressed: true,
      ...rest,
    };
  }
}

/** Creates a platform whose user ids have the prefix `channel`. `onCreate` receives each account's adapter. */
export function createScriptedPlatform(
  channel: string,
  onCreate: (account: string, adapter: ScriptedAdapter) => void,
): Platform {
  return {
    channel,
    keys: z.strictObject({ bot: z.string() }),
    async create(_keys, { account }) {
      const adapter = new ScriptedAdapter();
      onCreate(account, adapter);
      return adapter;
    },
  };
}
