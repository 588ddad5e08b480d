import { StoreUnavailableError } from '../../store/engine.ts';
import type { Transaction } from '../../store/store.ts';
import type { DeliveryProgress, OutboxRow } from '../../store/unscoped/outbox.ts';
import { computeBackoffMs, getMonotonicTime } from '../common/clock.ts';
import { describeError } from '../common/errors.ts';
import type { Log } from '../common/log.ts';
import { type Rate, RateLimiter } from '../common/rate-limiter.ts';
import type { Redactor } from '../common/redactor.ts';
import { getBlockedRetryTime, type Job, PartitionedScheduler, type RescheduleRequest } from '../common/scheduler.ts';
import type { AccountSettings } from '../config/accounts.ts';
import type { Adapter } from '../contracts/adapter.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import {
  type Content,
  MENTION_RESERVED_LENGTH,
  type OutboundFile,
  type Part,
  SendError,
  type Target,
} from '../contracts/outbound.ts';
import { decodeOutboxPayload, encodeOutboxPayload } from '../queue/codecs.ts';
import type { NodeLease } from '../queue/node-lease.ts';
import { addToOutbox, type OutboundMessage, type OutboxOwner, type OutboxPayload } from '../queue/outbox.ts';
import type { TelemetryEmitter } from '../telemetry/events.ts';
import { renderPlain } from '../text/markdown/render.ts';
import { type ChatMigrationDependencies, migrateChat } from './chat-migration.ts';
import { addReplyQuota, getUnsentRemainder, releaseReplySlot, reserveReplySlot } from './reply-quota.ts';

interface OutboxDependencies extends ChatMigrationDependencies {
  readonly log: Log;
  readonly steps: TelemetryEmitter;
  readonly redactor: Redactor;
}

type Fragment = { part: Part } | { file: OutboundFile };

/** The calls that a retry-after blocks in a chat: all of them, or one kind. */
type BlockScope = 'chat' | 'preview' | 'typing';

const formatBlockKey = (chatId: string, scope: BlockScope): string =>
  scope === 'chat' ? chatId : `${scope} ${chatId}`;

const MAX_CONCURRENT_SENDS = 256;
const DEFAULT_MAX_LENGTH = 4000;
const MAX_BACKOFF_MS = 60_000;
const MAX_RETRY_AGE_MS = 24 * 3_600_000;
/** Applies even past `MAX_RETRY_AGE_MS`, so that replies are retried after a long downtime. */
const MIN_ATTEMPTS = 10;
/** The delay before an invalid lease is checked again. */
const LEASE_RETRY_MS = 200;

/** One account's outbox: the only component that sends and retries replies. */
export class OutboxDispatcher {
  readonly scheduler: PartitionedScheduler;
  readonly #dependencies: OutboxDependencies;
  readonly #lease: NodeLease;
  readonly #account: AccountSettings;
  readonly #adapter: Adapter;
  readonly #rateLimiter: RateLimiter;
  /** The monotonic equivalent of each job's `not_before`. */
  readonly #retryTimes = new WeakMap<Job, number>();
  readonly #renderCache = new WeakMap<Job, { message: OutboxPayload; fragments: Fragment[] }>();

  constructor(dependencies: OutboxDependencies, lease: NodeLease, account: AccountSettings, adapter: Adapter) {
    this.#dependencies = dependencies;
    this.#lease = lease;
    this.#account = account;
    this.#adapter = adapter;
    this.#rateLimiter = new RateLimiter(dependencies.clock);
    this.scheduler = new PartitionedScheduler({
      clock: dependencies.clock,
      getConcurrencyLimit: () => MAX_CONCURRENT_SENDS,
      run: (job) =>
        this.#sendNextFragment(job).catch((error: unknown) => {
          dependencies.log.error({ error, account: account.name, tenant: job.tenant }, 'the outbox could not be read');
          return { delayMs: 1000 };
        }),
    });
  }

  /** Queues `message` in `tx`, so that it commits together with the change that it reports. */
  async enqueueMessage(tx: Transaction, owner: OutboxOwner, message: OutboundMessage): Promise<void> {
    const job = await addToOutbox(tx, message, {
      account: this.#account.name,
      nodeId: this.#lease.id,
      now: this.#dependencies.clock.now(),
      tenant: owner.tenant,
      userId: owner.userId,
      requestId: owner.requestId,
      approvalInboxId: owner.approvalInboxId,
    });
    tx.afterCommit(() => this.#scheduleJob(job));
  }

  /** On a platform with a reply quota, grants the quota of `message` and schedules the chat's held replies. */
  async grantReplyQuota(tx: Transaction, message: InboundMessage): Promise<void> {
    const quota = this.#adapter.allowance?.(message.chat.direct);
    if (!quota) return;
    await addReplyQuota(tx, this.#account.name, message, quota, this.#dependencies.clock.now());
    const jobs = await tx.outbox.claimHeldRows(this.#account.name, message.chat.id, this.#lease.id);
    tx.afterCommit(() => {
      for (const job of jobs) this.#scheduleJob(job);
    });
  }

  /** Whether a preview or a typing indicator may be sent now, without delaying or overtaking a reply. */
  tryAcquireSendSlot(tenant: string, target: Target, { consumesRate }: { consumesRate: boolean }): boolean {
    if (!this.#lease.isValid || this.scheduler.isCongested(tenant) || this.scheduler.has(target.chatId)) return false;
    const limiter = this.#rateLimiter;
    const { chatId } = target;
    if (limiter.checkBlocked(formatBlockKey(chatId, consumesRate ? 'preview' : 'typing'))) return false;
    if (!consumesRate) return !limiter.checkBlocked(chatId);
    return limiter.tryAcquirePreview(chatId, this.#getRates(target), this.#getSharingTenant(tenant));
  }

  /** If `error` is a rate limit, blocks the calls in `scope` for its duration and returns that duration. */
  applyRetryAfter(chatId: string, error: unknown, scope: BlockScope = 'chat'): number | undefined {
    if (!(error instanceof SendError) || error.failure.kind !== 'rate-limited') return undefined;
    const durationMs = Math.max(error.failure.retryAfterMs, 100);
    this.#rateLimiter.blockFor(error.failure.wholeAccount ? undefined : formatBlockKey(chatId, scope), durationMs);
    return durationMs;
  }

  /** A row that commits after the account has stopped is released, because the node's lease outlives the account. */
  #scheduleJob(job: Job): void {
    const { log } = this.#dependencies;
    if (!this.scheduler.isClosed) this.scheduler.add(job);
    else
      this.#lease
        .writeWithRetry((tx) => tx.outbox.release({ id: job.id, nodeId: this.#lease.id }))
        .catch((error: unknown) => log.warn({ error, outbox_id: job.id }, 'a reply could not be released'));
  }

  #getRates(target: Target): Rate[] {
    const rates = (this.#dependencies.config.delivery.pace && this.#adapter.rates?.(target)) || [];
    // Every node sends for an account that receives by webhook, so each uses a share of the rate.
    const nodeCount = this.#adapter.webhook ? this.#lease.nodeCount : 1;
    if (nodeCount === 1) return rates;
    return rates.map((rate) => (rate.wholeAccount ? { ...rate, perMs: rate.perMs * nodeCount } : rate));
  }

  /** Undefined for a pinned account, whose one workspace may use the whole rate. */
  #getSharingTenant(tenant: string): string | undefined {
    return this.#account.workspace ? undefined : tenant;
  }

  async #renderFragments({ target, content, file }: OutboundMessage): Promise<Fragment[]> {
    const adapter = this.#adapter;
    const render = async (source: Content): Promise<Fragment[]> => {
      if (adapter.render) return (await adapter.render(source)).map((part) => ({ part }));
      const max = (adapter.maxLength ?? DEFAULT_MAX_LENGTH) - (source.reservedLength ?? 0);
      const texts = await renderPlain(source, { max, unit: 'utf16' });
      return texts.map((text) => ({ part: { text } }));
    };
    const fragments = await render(target.mention ? { ...content, reservedLength: MENTION_RESERVED_LENGTH } : content);
    if (!file) return fragments;
    return [...fragments, ...(adapter.sendFile ? [{ file }] : await render({ text: file.content, format: 'plain' }))];
  }

  async #sendNextFragment(job: Job): Promise<RescheduleRequest> {
    const { store, clock } = this.#dependencies;
    const claim = { id: job.id, nodeId: this.#lease.id };
    const row = await store.read((tx) => tx.outbox.findChatHead(claim));
    if (!row) return undefined;
    if (row.id !== job.id) return getBlockedRetryTime(row, clock.now());
    const delayMs = this.#getRetryDelayMs(job, row);
    if (delayMs > 0) return { delayMs };

    try {
      return await (this.#adapter.allowance ? this.#sendWithinQuota(row) : this.#sendWithoutQuota(job, row));
    } catch (error) {
      if (error instanceof StoreUnavailableError) throw error;
      return this.#handleFailure(job, row, error);
    }
  }

  /** A `not_before` from an earlier process is capped, because the wall clock may have stepped back since. */
  #getRetryDelayMs(job: Job, row: OutboxRow): number {
    if (row.not_before === 0) return 0;
    const { clock } = this.#dependencies;
    const now = getMonotonicTime(clock);
    return this.#retryTimes.getOrInsert(job, now + Math.min(row.not_before - clock.now(), MAX_BACKOFF_MS)) - now;
  }

  async #sendWithoutQuota(job: Job, row: OutboxRow): Promise<RescheduleRequest> {
    const rendered = this.#renderCache.get(job);
    const message = rendered?.message ?? decodeOutboxPayload(row.payload);
    const fragments = rendered?.fragments ?? (await this.#renderFragments(message));
    this.#renderCache.set(job, { message, fragments });
    const hasChatMoved = row.chat_id !== message.target.chatId;
    const target = hasChatMoved ? { ...message.target, chatId: row.chat_id, replyTo: undefined } : message.target;
    const reschedule = this.#acquireLeasedSendSlot(row.tenant, target);
    if (reschedule) return reschedule;
    const index = row.parts_sent;
    const fragment = fragments[index];
    const isLast = index >= fragments.length - 1;
    const replaces = index === 0 && !hasChatMoved ? message.replaces : undefined;
    const options = { key: `${message.key}-${index}`, index, buttons: isLast ? message.buttons : undefined, replaces };
    if (fragment && 'file' in fragment)
      await this.#traceSend(row, message, this.#adapter.sendFile?.(target, fragment.file, options));
    else if (fragment) await this.#traceSend(row, message, this.#adapter.send(target, fragment.part, options));
    return this.#recordSent(row, isLast ? undefined : message);
  }

  async #sendWithinQuota(row: OutboxRow): Promise<RescheduleRequest> {
    const message = decodeOutboxPayload(row.payload);
    if (!message.reservedSlot) {
      await reserveReplySlot(this.#dependencies, this.#lease, this.#adapter, row, message);
      return { delayMs: 0 };
    }
    const { part, replyTo, token, sequence } = message.reservedSlot;
    const target = { ...message.target, replyTo, token };
    const reschedule = this.#acquireLeasedSendSlot(row.tenant, target);
    if (reschedule) return reschedule;
    const index = row.parts_sent;
    const options = { key: `${message.key}-${index}`, index, sequence };
    if (part) await this.#traceSend(row, message, this.#adapter.send(target, { text: part }, options));
    return this.#recordSent(row, getUnsentRemainder(message));
  }

  async #traceSend(
    { tenant }: OutboxRow,
    { key, requestId = key }: OutboxPayload,
    sending: Promise<void> | undefined,
  ): Promise<void> {
    const { clock, steps } = this.#dependencies;
    const startedAt = clock.now();
    let failure: string | undefined;
    try {
      await sending;
    } catch (error) {
      failure = error instanceof SendError ? error.failure.kind : 'unreachable';
      throw error;
    } finally {
      steps.record({
        name: 'delivery',
        tenant,
        channel: this.#account.channel,
        requestId,
        startedAt,
        endedAt: clock.now(),
        failure,
      });
    }
  }

  #acquireLeasedSendSlot(tenant: string, target: Target): RescheduleRequest {
    return this.#lease.isValid
      ? this.#rateLimiter.tryAcquire(target.chatId, this.#getRates(target), this.#getSharingTenant(tenant))
      : { delayMs: LEASE_RETRY_MS, pauseAllPartitions: true };
  }

  /** Recorded before the next send, so a crash duplicates at most one part. `remainder` is still unsent. */
  async #recordSent(row: OutboxRow, remainder: OutboxPayload | undefined): Promise<RescheduleRequest> {
    const claim = { id: row.id, nodeId: this.#lease.id };
    const record = async (tx: Transaction): Promise<void> => {
      if (!remainder) return tx.outbox.finish(claim);
      if (this.#adapter.allowance) await tx.outbox.setPayload(claim, encodeOutboxPayload(remainder));
      await tx.outbox.recordProgress(claim, {
        state: 'pending',
        parts_sent: row.parts_sent + 1,
        attempts: 0,
        last_error: null,
        not_before: 0,
      });
    };
    await this.#lease.writeWithRetry(record, { repeatable: true });
    return remainder && { delayMs: 0 };
  }

  async #handleFailure(job: Job, row: OutboxRow, error: unknown): Promise<RescheduleRequest> {
    const { clock, log, redactor } = this.#dependencies;
    const now = clock.now();
    const failure = error instanceof SendError ? error.failure : undefined;
    if (failure?.kind === 'allowance-over') {
      await this.#lease.writeWithRetry((tx) => releaseReplySlot(tx, row));
      return { delayMs: 0 };
    }
    const attempts = row.attempts + 1;
    const isPermanent =
      failure?.kind === 'refused' || (attempts >= MIN_ATTEMPTS && now - row.created_at > MAX_RETRY_AGE_MS);
    const backoffMs = failure?.kind === 'moved' && attempts === 1 ? 0 : computeBackoffMs(attempts, 500, MAX_BACKOFF_MS);
    const delayMs = this.applyRetryAfter(row.chat_id, error) ?? backoffMs;
    this.#retryTimes.set(job, getMonotonicTime(clock) + delayMs);
    const progress: DeliveryProgress = {
      state: isPermanent ? 'failed' : 'pending',
      parts_sent: row.parts_sent,
      attempts,
      last_error: redactor.redact(describeError(error)),
      not_before: now + delayMs,
    };
    const outcome = isPermanent ? 'a reply could not be delivered, and is kept' : 'a send failed, and will be retried';
    log.warn({ error, account: row.account, tenant: row.tenant, outbox_id: row.id, attempts }, outcome);
    await this.#lease.writeWithRetry(async (tx) => {
      if (failure?.kind === 'moved') await migrateChat(tx, this.#dependencies, this.#account, failure.move);
      await tx.outbox.recordProgress({ id: row.id, nodeId: this.#lease.id }, progress);
    });
    return isPermanent ? undefined : { delayMs: this.#getRetryDelayMs(job, { ...row, ...progress }) };
  }
}
