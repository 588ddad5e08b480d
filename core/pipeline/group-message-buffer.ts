import type { ChatKey } from '../../store/scoped/group-messages.ts';
import type { Transaction } from '../../store/store.ts';
import { toGroupMessage } from '../agent/group-context.ts';
import type { Clock } from '../common/clock.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import type { Account } from '../delivery/account.ts';
import { CONTEXT_MAX_AGE_MS, omitExcludedWriters, resolveContextRoute } from '../identity/context-access.ts';
import type { Keyring } from '../secrets/keyring.ts';

interface BufferDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly keyring: Keyring;
}

/** A workspace keeps one message for this many bytes of `limits.storage_bytes`. */
const QUOTA_BYTES_PER_MESSAGE = 8192;
const MAX_MESSAGES_PER_WORKSPACE = 131_072;
/** Enforcing the workspace's limit scans an index, so a node does it once in this many messages, at most. */
const MAX_TRIM_INTERVAL = 500;

const getChatKey = ({ settings }: Account, { chat }: InboundMessage): ChatKey => ({
  account: settings.name,
  chat_id: chat.id,
  thread_id: chat.threadId ?? '',
});

/** Some platforms truncate `sentAt` to whole seconds. Such a time may be up to a second early. */
const getLatestSendTime = (sentAt: number): number => (sentAt % 1000 === 0 ? sentAt + 999 : sentAt);

/** Stores unaddressed group messages as group context, for adapters without `fetchContext`. It registers nobody. */
export class GroupMessageBuffer {
  readonly #dependencies: BufferDependencies;
  readonly #messageCountsByTenant = new Map<string, number>();
  #lastReceivedMicros = 0;

  constructor(dependencies: BufferDependencies) {
    this.#dependencies = dependencies;
  }

  /** The caller holds the sender's `lockUserData`, so that no erasure runs concurrently. */
  async keepMessage(tx: Transaction, account: Account, message: InboundMessage): Promise<void> {
    const { config, clock, keyring } = this.#dependencies;
    if (message.chat.direct || account.adapter.fetchContext) return;
    const now = clock.now();
    const route = await resolveContextRoute(tx, config, account.settings, message.chat);
    if (!route || getLatestSendTime(message.sentAt) < Math.max(now - CONTEXT_MAX_AGE_MS, route.epochStartedAt ?? 0))
      return;
    const { tenant } = route.workspace;
    const { agent, storageBytes } = getWorkspaceSettings(config, route.workspace);
    const maxWorkspaceCount = Math.min(Math.floor(storageBytes / QUOTA_BYTES_PER_MESSAGE), MAX_MESSAGES_PER_WORKSPACE);
    const maxChatCount = Math.min(agent.group_context_messages, maxWorkspaceCount);
    const candidate = maxChatCount > 0 && toGroupMessage(message, tenant);
    if (!candidate || !(await tx.workspaces.lockAgainstDeletion(tenant))) return;
    if ((await omitExcludedWriters(tx, keyring, tenant, [candidate])).length === 0) return;
    const row = {
      ...getChatKey(account, message),
      message_id: message.messageId ?? message.key,
      epoch: route.epoch,
      user_id: candidate.userId,
      writer_name: candidate.writerName,
      // A time in the future would postpone the expiry.
      sent_at: Math.floor(Math.min(message.sentAt, now)),
      received_micros: this.#getReceivedMicros(now),
      text: candidate.text,
    };
    await tx.workspace(tenant).groupContext.addMessage(row, maxChatCount);
    await this.#trimPeriodically(tx, tenant, maxWorkspaceCount);
  }

  /** Replaces the text of a kept message with that of its edited version, `message`. */
  async applyEdit(tx: Transaction, account: Account, message: InboundMessage): Promise<void> {
    const { chat, sender, messageId } = message;
    if (chat.direct || account.adapter.fetchContext || sender.kind !== 'person' || !messageId) return;
    const route = await resolveContextRoute(tx, this.#dependencies.config, account.settings, chat);
    if (!route) return;
    const { tenant } = route.workspace;
    const text = toGroupMessage(message, tenant)?.text ?? '';
    const key = { ...getChatKey(account, message), message_id: messageId };
    await tx.workspace(tenant).groupContext.replaceText({ ...key, user_id: sender.id, text });
  }

  /** Increases within one millisecond, so that the messages of a batch keep their order. */
  #getReceivedMicros(now: number): number {
    const startMicros = Math.floor(now) * 1000;
    const isSameMillisecond = Math.floor(this.#lastReceivedMicros / 1000) * 1000 === startMicros;
    this.#lastReceivedMicros = (isSameMillisecond ? this.#lastReceivedMicros : startMicros) + 1;
    return this.#lastReceivedMicros;
  }

  async #trimPeriodically(tx: Transaction, tenant: string, maxCount: number): Promise<void> {
    const interval = Math.min(Math.ceil(maxCount / 10), MAX_TRIM_INTERVAL);
    const messageCount = this.#messageCountsByTenant.get(tenant) ?? 0;
    this.#messageCountsByTenant.set(tenant, messageCount + 1);
    if (messageCount % interval === 0)
      await tx.workspace(tenant).groupContext.trimWorkspace(maxCount, 2 * MAX_TRIM_INTERVAL);
  }
}
