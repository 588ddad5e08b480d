import { StoreUnavailableError } from '../../store/engine.ts';
import type { Store, Transaction } from '../../store/store.ts';
import { translateBareMention } from '../commands/welcome.ts';
import { createRandomId } from '../common/ids.ts';
import type { Log } from '../common/log.ts';
import { RateLimiter } from '../common/rate-limiter.ts';
import {
  type CancellationEvent,
  getPartitionKey,
  type InboundEvent,
  type InboundMessage,
} from '../contracts/inbound.ts';
import type { Account } from '../delivery/account.ts';
import { type ChatMigrationDependencies, migrateChat } from '../delivery/chat-migration.ts';
import { createReplySink } from '../delivery/reply-sink.ts';
import { ANONYMOUS_SENDER_TEXT, describeInternalError } from '../i18n/conversation.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import { resolveRoute } from '../identity/routing.ts';
import { buildSystemContent } from '../queue/outbox.ts';
import { GroupMessageBuffer } from './group-message-buffer.ts';
import { ingestMessage, type PipelineComponents, type PipelineDependencies } from './pipeline.ts';
import { deduplicateMessage } from './stages/deduplicate.ts';
import { applyEdit } from './stages/edit.ts';
import { filterMessage } from './stages/filter.ts';
import { getReplyTarget } from './stages/register.ts';
import type { ReceivedMessage } from './stages/route.ts';

interface IngestorDependencies extends PipelineDependencies, ChatMigrationDependencies {
  readonly store: Store;
  readonly log: Log;
}

type AdapterEvent = InboundEvent | CancellationEvent;

const MAX_ANONYMOUS_NOTICES_PER_MINUTE = 3;

/** Stores the batches of events that adapters receive. */
export class InboundIngestor {
  readonly #dependencies: IngestorDependencies;
  readonly #components: PipelineComponents;
  readonly #noticeLimiter: RateLimiter;
  readonly #groupMessages: GroupMessageBuffer;

  constructor(dependencies: IngestorDependencies, components: PipelineComponents) {
    this.#dependencies = dependencies;
    this.#components = components;
    this.#noticeLimiter = new RateLimiter(dependencies.clock);
    this.#groupMessages = new GroupMessageBuffer(dependencies);
  }

  /** Uses one write for all `events`, so that a failure cannot store a later message before an earlier one. */
  async receiveEvents(account: Account, events: readonly AdapterEvent[]): Promise<void> {
    const { store, log } = this.#dependencies;
    const acceptedEvents = events
      .map((event) => (event.type === 'message' ? translateBareMention(event) : event))
      .filter((event) => event.type !== 'message' || filterMessage(log, this.#components.commands, account, event));
    if (acceptedEvents.length === 0) return;
    try {
      await store.write(async (tx) => {
        for (const event of acceptedEvents) await this.#ingestEvent(tx, account, event);
      });
    } catch (error) {
      // An adapter with `exchanges` returns the error to its client instead of redelivering the batch.
      if (error instanceof StoreUnavailableError || account.adapter.exchanges) throw error;
      // Every redelivery would fail in the same way, so the failing event is skipped.
      await store.write(async (tx) => {
        for (const event of acceptedEvents) await this.#ingestOrSkipEvent(tx, account, event);
      });
    }
  }

  async #ingestOrSkipEvent(tx: Transaction, account: Account, event: AdapterEvent): Promise<void> {
    try {
      await tx.runInSavepoint(() => this.#ingestEvent(tx, account, event));
    } catch (error) {
      if (error instanceof StoreUnavailableError) throw error;
      const requestId = createRandomId(16);
      const logFields = { error, account: account.settings.name, request_id: requestId };
      this.#dependencies.log.error(logFields, 'a message could not be stored');
      if (event.type === 'message' && (event.chat.direct || event.addressed !== false || !account.settings.mentionOnly))
        await this.#notifyUnresolvedSender(tx, account, event, describeInternalError(requestId));
    }
  }

  async #ingestEvent(tx: Transaction, account: Account, event: AdapterEvent): Promise<void> {
    const dependencies = this.#dependencies;
    if (event.type === 'withdrawn') return this.#cancelTurn(tx, account, event);
    if (event.type === 'moved') return migrateChat(tx, dependencies, account.settings, event);
    if (event.type === 'edited') {
      await applyEdit(tx, dependencies, this.#components, account, event.message);
      return this.#groupMessages.applyEdit(tx, account, event.message);
    }
    if (event.sender.kind === 'person') {
      const sender = { ...event.sender, language: event.sender.language ?? account.settings.language };
      const received = this.#wrapMessage(account, { ...event, sender });
      if (await ingestMessage(tx, dependencies, this.#components, received)) return;
    } else if (event.addressed === true) {
      return this.#notifyUnresolvedSender(tx, account, event, ANONYMOUS_SENDER_TEXT);
    }
    await this.#groupMessages.keepMessage(tx, account, event);
  }

  #wrapMessage<Message extends InboundMessage>(account: Account, message: Message): ReceivedMessage<Message> {
    const receivedAt = this.#dependencies.clock.now();
    const pendingRequest = message.exchange && { ...message.exchange, storedAt: receivedAt };
    return { account, message, receivedAt, pendingRequest, sink: createReplySink(account, { pendingRequest }) };
  }

  async #cancelTurn(
    tx: Transaction,
    { settings }: Account,
    { chat, userId, inboxId }: CancellationEvent,
  ): Promise<void> {
    const rows = await tx.inbox.lockUserTurns(getPartitionKey(settings.name, chat), userId);
    const row = rows.find(({ id }) => id === inboxId);
    if (row) await this.#components.worker.cancelTurn(tx, row);
  }

  /** Rate-limited per chat, since no user's message limit applies. */
  async #notifyUnresolvedSender(
    tx: Transaction,
    account: Account,
    message: InboundMessage,
    notice: LocalizedText,
  ): Promise<void> {
    const { config } = this.#dependencies;
    const { settings, dispatcher } = account;
    const { chat } = message;
    const route = await resolveRoute(tx, config, settings, { chat, sender: { kind: 'person', id: '' } }, undefined);
    if (!route || route.blocked || !(await deduplicateMessage(tx, this.#wrapMessage(account, message)))) return;
    const key = getPartitionKey(settings.name, chat);
    const rate = { key, count: MAX_ANONYMOUS_NOTICES_PER_MINUTE, perMs: 60_000 };
    if (this.#noticeLimiter.tryAcquire(key, [rate])) return;
    await dispatcher.enqueueMessage(tx, route.workspace, {
      target: getReplyTarget(message),
      content: buildSystemContent(notice, settings.language ?? 'en'),
    });
  }
}
