import type { AdapterHost, CommandSummary, KnownChat } from '../../core/contracts/adapter.ts';
import type { InboundEvent, InboundMessage } from '../../core/contracts/inbound.ts';

/** A mock `AdapterHost` for testing an adapter alone. Unlike core, it records duplicate events. */
export class RecordingHost implements AdapterHost {
  readonly events: InboundEvent[] = [];
  readonly failures: unknown[] = [];
  /** How often `alive` was called. */
  heartbeats = 0;
  /** While set, `receive` stores nothing and rejects with it. */
  rejectWith: Error | undefined;
  /** Awaited before storing: a slow commit. */
  beforeStoring: (() => Promise<void>) | undefined;
  /** What `knownChats` answers. */
  chats: KnownChat[] = [];
  mentionOnly = true;
  /** The thread ids for which `isThreadFollowed` is true. */
  readonly followedThreadIds = new Set<string>();
  readonly commands: readonly CommandSummary[];

  constructor(commands: readonly CommandSummary[] = []) {
    this.commands = commands;
  }

  get messages(): InboundMessage[] {
    return this.events.filter((event) => event.type === 'message');
  }

  async receive(events: readonly InboundEvent[]): Promise<void> {
    await this.beforeStoring?.();
    if (this.rejectWith) throw this.rejectWith;
    this.events.push(...events);
  }

  alive(): void {
    this.heartbeats++;
  }

  failed(error: unknown): void {
    this.failures.push(error);
  }

  async isThreadFollowed({ threadId }): Promise<boolean> {
    return this.followedThreadIds.has(threadId);
  }

  async unfollowThread({ threadId }): Promise<void> {
    this.followedThreadIds.delete(threadId);
  }

  async saveChatCursor({ chatId, messageId }): Promise<void> {
    for (const chat of this.chats) if (chat.chatId === chatId) chat.lastMessageId = messageId;
  }

  async knownChats(limit: number): Promise<KnownChat[]> {
    return this.chats.slice(0, limit);
  }
}
