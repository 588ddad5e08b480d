import { hash } from 'node:crypto';
import { HTTP_ACCOUNT } from '../../../adapters/http/account.ts';
import { type ChatRequest, HttpAdapter } from '../../../adapters/http/adapter.ts';
import type { Clock } from '../../../core/common/clock.ts';
import { createRandomId } from '../../../core/common/ids.ts';
import type { Log } from '../../../core/common/log.ts';
import type { Config } from '../../../core/config/config.ts';
import {
  type AnsweredStatus,
  getReplyId,
  type PendingRequest,
  type RequestStatus,
  type WaitingStatus,
} from '../../../core/contracts/pending-request.ts';
import { createInvalidInputError } from '../../../core/i18n/errors/general.ts';
import { decodeApiReply } from '../../../core/queue/codecs.ts';
import type { Store } from '../../../store/store.ts';
import type { RequestLease } from '../admission.ts';
import type { Authenticate, Principal } from '../authentication.ts';
import {
  convertTurnFailure,
  createServerUnavailableError,
  createTurnCancelledError,
  createUnauthorizedError,
  HttpError,
} from '../http-error.ts';
import type { GatewayRuntime } from '../listener.ts';

export type ApiCaller = Extract<Principal, { kind: 'person' }>['origin'];

export interface ChatDependencies {
  /** A reload replaces it, so it is read at each use. */
  readonly config: Config;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
}

export interface ChatRouteContext {
  dependencies: ChatDependencies;
  runtime: GatewayRuntime;
  authenticate: Authenticate;
  lease: RequestLease;
}

export interface ReplyObserver {
  onText?(partialText: string): void;
  /** If omitted, the request ends when the turn waits for an approval, and the turn continues without it. */
  onWaiting?(waiting: WaitingStatus): void;
  /** Called after each `POLL_INTERVAL_MS` without a status change. */
  onIdle?(): void;
}

/** How soon a waiting request notices a revoked key, a stopped turn, or an answer from another node. */
const POLL_INTERVAL_MS = 500;
const MAX_IDEMPOTENCY_KEY_LENGTH = 255;

export function requireApiCaller(principal: Principal): ApiCaller {
  if (principal.kind === 'person') return principal.origin;
  throw new HttpError(
    403,
    'no_chat_identity',
    "The operator has no user identity, and cannot chat. Use a workspace's key",
  );
}

/** `fingerprint` holds the values that must match when the `Idempotency-Key` is reused. */
export function createPendingRequest(
  request: Request,
  { tenant }: ApiCaller,
  stream: boolean,
  fingerprint: unknown,
): PendingRequest {
  const key = request.headers.get('idempotency-key');
  if (key !== null && (key === '' || key.length > MAX_IDEMPOTENCY_KEY_LENGTH))
    throw createInvalidInputError([`Idempotency-Key: must be 1 to ${MAX_IDEMPOTENCY_KEY_LENGTH} characters`]);
  const computeSha256 = (text: string): string => hash('sha256', text, 'hex');
  const idempotency =
    key === null ? undefined : { keyHash: computeSha256(key), requestHash: computeSha256(JSON.stringify(fingerprint)) };
  return { requestId: createRandomId(16), tenant, stream, idempotency };
}

/** Reads a request's stored status. Returns `gone` if its turn left the inbox without storing a reply. */
export function loadRequestStatus(
  { store }: { store: Store },
  { tenant, userId }: ApiCaller,
  replyId: string,
  knownStatus?: RequestStatus,
): Promise<RequestStatus | 'gone' | undefined> {
  return store.read(async (tx) => {
    const replies = tx.workspace(tenant).apiReplies(userId);
    const readStatus = async (): Promise<RequestStatus | undefined> => {
      const row = await replies.find(replyId);
      return row ? decodeApiReply(row.reply) : knownStatus;
    };
    const status = await readStatus();
    if (!status || !('inboxId' in status) || (await replies.isQueued(status.inboxId))) return status;
    // The turn may have finished between the two reads.
    const latestStatus = await readStatus();
    return latestStatus && 'inboxId' in latestStatus ? 'gone' : latestStatus;
  });
}

/** Waits for the outcome of one request's turn. */
class ReplyWaiter {
  readonly #context: ChatRouteContext;
  readonly #request: Request;
  readonly #caller: ApiCaller;
  #status: RequestStatus | undefined;
  #wake: (() => void) | undefined;
  #wasMissing = false;

  constructor(context: ChatRouteContext, request: Request, caller: ApiCaller) {
    this.#context = context;
    this.#request = request;
    this.#caller = caller;
  }

  readonly onStatus = (status: RequestStatus): void => {
    if (this.#status && !('inboxId' in this.#status)) return;
    this.#status = status;
    this.#wake?.();
  };

  async waitForOutcome(
    adapter: HttpAdapter,
    exchange: PendingRequest,
    observer: ReplyObserver,
  ): Promise<AnsweredStatus | WaitingStatus> {
    let reportedApprovalIds = '';
    for (;;) {
      const status = this.#status;
      // Ingestion publishes no status only if the workspace has just been deleted.
      if (!status) throw createUnauthorizedError();
      if (status.state === 'answered') return status;
      if (status.state === 'failed') throw convertTurnFailure(status, this.#context.dependencies.clock.now());
      if (this.#request.signal.aborted) throw createTurnCancelledError();
      if (status.state === 'waiting') {
        if (!observer.onWaiting) return status;
        const ids = status.approvals.map(({ id }) => id).join();
        if (ids !== reportedApprovalIds) observer.onWaiting(status);
        reportedApprovalIds = ids;
      }
      if (await this.#waitForChange()) continue;
      observer.onIdle?.();
      await this.#pollStatus(adapter, exchange, status);
    }
  }

  #waitForChange(): Promise<boolean> {
    const { signal } = this.#request;
    return new Promise((resolve) => {
      const finishWait = (changed: boolean): void => {
        cancelTimer();
        signal.removeEventListener('abort', wake);
        resolve(changed);
      };
      const wake = (): void => finishWait(true);
      const cancelTimer = this.#context.dependencies.clock.after(POLL_INTERVAL_MS, () => finishWait(false));
      signal.addEventListener('abort', wake);
      this.#wake = wake;
    });
  }

  async #pollStatus(adapter: HttpAdapter, exchange: PendingRequest, knownStatus: RequestStatus): Promise<void> {
    const { dependencies, authenticate } = this.#context;
    if (!(await authenticate(this.#request))) throw createUnauthorizedError();
    const storedStatus = await loadRequestStatus(dependencies, this.#caller, getReplyId(exchange), knownStatus);
    if (this.#status !== knownStatus) return;
    // Requires two polls, because a turn's commit can be visible just before it publishes its status.
    if (storedStatus === 'gone' && this.#wasMissing) throw createTurnCancelledError();
    this.#wasMissing = storedStatus === 'gone';
    if (storedStatus && storedStatus !== 'gone') adapter.exchanges.publishStatus(exchange.requestId, storedStatus);
  }
}

/** Submits `message` to the inbox and waits. Throws an `HttpError` if the turn fails or is cancelled. */
export async function submitChatRequest(
  context: ChatRouteContext,
  request: Request,
  caller: ApiCaller,
  message: Omit<ChatRequest, 'userId' | 'outsider'>,
  observer: ReplyObserver = {},
): Promise<AnsweredStatus | WaitingStatus> {
  const { dependencies, runtime } = context;
  const adapter = runtime.findAdapter(HTTP_ACCOUNT.name);
  if (!(adapter instanceof HttpAdapter) || !runtime.isReady) throw createServerUnavailableError();
  const chatRequest = { ...message, userId: caller.userId, outsider: caller.outsider };
  using _reference = context.lease.retain();
  // An idempotent turn survives a disconnection. Its images stay in memory, so the lease must last until it ends.
  const outlivesClient = message.exchange.idempotency && message.attachments?.length;
  const waiter = new ReplyWaiter(
    context,
    outlivesClient ? new Request(request.url, { headers: request.headers }) : request,
    caller,
  );
  try {
    await adapter.submitRequest(
      chatRequest,
      { onStatus: waiter.onStatus, onText: observer.onText },
      dependencies.clock.now(),
    );
    return await waiter.waitForOutcome(adapter, chatRequest.exchange, observer);
  } catch (error) {
    await adapter
      .cancelRequest(chatRequest)
      .catch((cause) => dependencies.log.warn({ error: cause }, 'cancelling the turn of a failed HTTP request failed'));
    throw error;
  } finally {
    adapter.closeRequest(chatRequest);
  }
}
