import type { RefusalKind } from '../i18n/refusal.ts';
import type { ModelMessage } from './model.ts';

/**
 * An open request that awaits the answer to its message. The adapter has authenticated the sender and `tenant`.
 * The answer bypasses the outbox, since a response cannot be retried.
 */
export interface PendingRequest {
  requestId: string;
  tenant: string;
  /** The client accepts partial text. */
  stream: boolean;
  /** A later request with the same `keyHash` is a duplicate, and gets this request's answer. */
  idempotency?: { keyHash: string; requestHash: string };
  /** The earlier messages, supplied by the client. If set, no history is read or stored. */
  clientHistory?: ModelMessage[];
  /** Ignored unless the workspace allows the model. */
  model?: string;
  /** It can only lower the workspace's own limit. */
  maxOutputTokens?: number;
}

/** Marks a reply as an error. */
export interface RequestFailure {
  code: string;
  kind?: RefusalKind;
  retryAfterSeconds?: number;
  /** A tool may have run, so a duplicate request must not run again. */
  isFinal?: boolean;
}

export interface AnsweredStatus {
  state: 'answered';
  sessionId: string | undefined;
  text: string;
  /** About attachments that could not be read. */
  warnings?: string[];
  truncated?: boolean;
  /** Calls that an approver allowed and that did not run. */
  cancelledCalls?: Array<{ id: string; tool: string; state: string; message: string }>;
  usage?: { inputTokens: number; outputTokens: number };
}

export interface WaitingStatus {
  state: 'waiting';
  inboxId: number;
  sessionId: string;
  approvals: Array<{ id: string; tool: string; arguments: string; approver: string; expires_at: string }>;
}

export type RequestStatus =
  | { state: 'queued'; inboxId: number }
  | WaitingStatus
  | AnsweredStatus
  | ({ state: 'failed'; message: string } & RequestFailure);

/** The capability of an adapter whose messages carry a `PendingRequest`. */
export interface PendingRequestRegistry {
  /** Foyer's other commands are refused. */
  readonly commands: ReadonlySet<string>;
  /** Whether the request is open in this process, and its status need not be stored. */
  hasLocalListener(requestId: string): boolean;
  /** Called once `status` is committed, in the process that committed it. Never throws. */
  publishStatus(requestId: string, status: RequestStatus): void;
}

/** The key under which the request's status is stored. */
export const getReplyId = ({ idempotency, requestId }: PendingRequest): string => idempotency?.keyHash ?? requestId;
