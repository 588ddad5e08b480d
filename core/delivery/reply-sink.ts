import type { Approval } from '../../store/scoped/approvals.ts';
import type { Transaction } from '../../store/store.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import type { Target } from '../contracts/outbound.ts';
import type { AnsweredStatus, PendingRequest, RequestFailure } from '../contracts/pending-request.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import type { Envelope } from '../queue/inbox.ts';
import type { OutboundMessage } from '../queue/outbox.ts';
import type { Account } from './account.ts';
import { OutboxSink } from './outbox-sink.ts';
import { RequestSink } from './request-sink.ts';

/** `target` defaults to the envelope's. */
export type Reply = Omit<OutboundMessage, 'target'> & { target?: Target };

/** The result of the agent or a handler. `text` is Markdown. */
export interface Answer extends Pick<AnsweredStatus, 'text' | 'truncated' | 'cancelledCalls' | 'usage'> {
  warnings: LocalizedText[];
  /** The handle of the preview to replace. */
  replaces: string | undefined;
}

/** What a sink can deliver, and the options that its client chose. */
export interface ReplyPolicy
  extends Partial<Pick<PendingRequest, 'requestId' | 'model' | 'clientHistory' | 'maxOutputTokens'>> {
  /** Typing and previews are delivered. */
  supportsStreaming: boolean;
  /** A message can be delivered at any later time: a notice, a reminder, a reply queued behind an approval. */
  supportsDeferredMessages: boolean;
  /** The client can get the answer of a turn that was suspended for an approval. */
  supportsApprovals: boolean;
  /** The client blocks until it gets a reply, so none may be suppressed. */
  requiresReply: boolean;
  /** The client's credential determines the workspace. */
  isWorkspaceFixed: boolean;
  /** Which messages that start with a slash are commands. The others go to the agent. */
  commandParsing: 'all' | 'known' | 'none';
}

/** The destination of everything that answers one inbound message. Each method takes effect when `tx` commits. */
export interface ReplySink {
  readonly policy: ReplyPolicy;
  /** Records the first delivery of `message`. Returns false for a duplicate, which must not be processed. */
  claimMessage(tx: Transaction, message: InboundMessage, now: number): Promise<boolean>;
  /** Whether the built-in command `name` may run. */
  supportsCommand(name: string): boolean;
  /** Sends a command's result, or with `reply.failure` an error. */
  sendReply(tx: Transaction, envelope: Envelope, language: string, reply: Reply): Promise<void>;
  sendAnswer(tx: Transaction, envelope: Envelope, language: string, answer: Answer): Promise<void>;
  /** Sends a message that precedes the answer. Dropped unless `policy.supportsDeferredMessages`. */
  sendNotice(tx: Transaction, envelope: Envelope, language: string, notice: Reply): Promise<void>;
  reportQueued(tx: Transaction, envelope: Envelope, inboxId: number): Promise<void>;
  reportSuspended(tx: Transaction, envelope: Envelope, turn: SuspendedTurn): Promise<void>;
  /** Reports a message that is dropped without a reply. Stores nothing. */
  reportDropped(tx: Transaction, failure: RequestFailure & { message: string }): void;
}

export interface SuspendedTurn {
  inboxId: number;
  sessionId: string;
  approvals: readonly Approval[];
}

/** The only function that chooses between the outbox and an open request. */
export function createReplySink(account: Account, { pendingRequest }: Pick<Envelope, 'pendingRequest'>): ReplySink {
  return pendingRequest ? new RequestSink(account.adapter.exchanges, pendingRequest) : new OutboxSink(account);
}
