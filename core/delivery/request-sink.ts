import type { Transaction } from '../../store/store.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import {
  getReplyId,
  type PendingRequestRegistry,
  type RequestFailure,
  type RequestStatus,
} from '../contracts/pending-request.ts';
import { localizeText } from '../i18n/localized-text.ts';
import { decodeApiReply, encodeApiReply } from '../queue/codecs.ts';
import type { EnqueuedRequest, Envelope } from '../queue/inbox.ts';
import type { Answer, Reply, ReplyPolicy, ReplySink, SuspendedTurn } from './reply-sink.ts';

const IDEMPOTENCY_CONFLICT_STATUS: RequestStatus = {
  state: 'failed',
  kind: 'conflict',
  code: 'idempotency_key_reused',
  message: 'This Idempotency-Key was used for a different request',
};

/** Replies to an open HTTP request by publishing its status. */
export class RequestSink implements ReplySink {
  readonly policy: ReplyPolicy;
  readonly #registry: PendingRequestRegistry | undefined;
  readonly #request: EnqueuedRequest;

  constructor(registry: PendingRequestRegistry | undefined, request: EnqueuedRequest) {
    const { requestId, model, clientHistory, maxOutputTokens } = request;
    this.#registry = registry;
    this.#request = request;
    this.policy = {
      requestId,
      model,
      clientHistory,
      maxOutputTokens,
      supportsStreaming: request.stream,
      supportsDeferredMessages: false,
      // A client that supplies the history has no endpoint from which to fetch a later answer.
      supportsApprovals: !clientHistory,
      requiresReply: true,
      isWorkspaceFixed: true,
      // A client that supplies the history relays other people's text.
      commandParsing: clientHistory ? 'none' : 'known',
    };
  }

  /** A duplicate gets the original request's status. After a failure that is not final, the request runs again. */
  async claimMessage(tx: Transaction, { sender }: InboundMessage): Promise<boolean> {
    const { tenant, idempotency } = this.#request;
    if (!idempotency || sender.kind !== 'person') return true;
    const stored = await tx.workspace(tenant).apiReplies(sender.id).findAndLock(idempotency.keyHash);
    if (!stored) return true;
    const status = decodeApiReply(stored.reply);
    if (status.state === 'failed' && !status.isFinal) return true;
    this.#publishAfterCommit(tx, stored.requestHash === idempotency.requestHash ? status : IDEMPOTENCY_CONFLICT_STATUS);
    return false;
  }

  supportsCommand(name: string): boolean {
    return this.#registry?.commands.has(name) ?? true;
  }

  sendReply(tx: Transaction, envelope: Envelope, _language: string, { content, failure }: Reply): Promise<void> {
    const status: RequestStatus = failure
      ? { state: 'failed', ...failure, message: content.text }
      : { state: 'answered', sessionId: envelope.origin.sessionId, text: content.text };
    return this.#updateStatus(tx, envelope, status);
  }

  sendAnswer(tx: Transaction, envelope: Envelope, language: string, answer: Answer): Promise<void> {
    const { text, truncated, cancelledCalls, usage } = answer;
    const { sessionId } = envelope.origin;
    const warnings = answer.warnings.map((warning) => localizeText(warning, language));
    return this.#updateStatus(tx, envelope, {
      state: 'answered',
      sessionId,
      text,
      warnings,
      truncated,
      cancelledCalls,
      usage,
    });
  }

  /** The client gets the same information from `reportSuspended` and `Answer.cancelledCalls`. */
  async sendNotice(): Promise<void> {}

  reportQueued(tx: Transaction, envelope: Envelope, inboxId: number): Promise<void> {
    return this.#updateStatus(tx, envelope, { state: 'queued', inboxId });
  }

  reportSuspended(tx: Transaction, envelope: Envelope, turn: SuspendedTurn): Promise<void> {
    const approvals = turn.approvals.map((approval) => ({
      id: approval.approval_id,
      tool: approval.tool,
      arguments: approval.arguments,
      approver: approval.approver,
      expires_at: new Date(approval.expires_at).toISOString(),
    }));
    return this.#updateStatus(tx, envelope, { state: 'waiting', ...turn, approvals });
  }

  reportDropped(tx: Transaction, failure: RequestFailure & { message: string }): void {
    this.#publishAfterCommit(tx, { state: 'failed', ...failure });
  }

  /** Also stores `status` if a duplicate, a later request or another node may read it. */
  async #updateStatus(tx: Transaction, { origin }: Envelope, status: RequestStatus): Promise<void> {
    const { requestId, tenant, idempotency, storedAt } = this.#request;
    if (idempotency || status.state === 'waiting' || !this.#registry?.hasLocalListener(requestId)) {
      const stored = { requestHash: idempotency?.requestHash ?? '', reply: encodeApiReply(status) };
      await tx.workspace(tenant).apiReplies(origin.userId).upsert(getReplyId(this.#request), stored, storedAt);
    }
    this.#publishAfterCommit(tx, status);
  }

  #publishAfterCommit(tx: Transaction, status: RequestStatus): void {
    tx.afterCommit(() => this.#registry?.publishStatus(this.#request.requestId, status));
  }
}
