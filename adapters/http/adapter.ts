import { BodyTooLargeError } from '../../core/common/bounded-body.ts';
import type { Adapter, AdapterHost, Previewer } from '../../core/contracts/adapter.ts';
import type { Attachment, Chat } from '../../core/contracts/inbound.ts';
import type { PendingRequest, PendingRequestRegistry, RequestStatus } from '../../core/contracts/pending-request.ts';

/**
 * Excludes commands that would extend a credential's access or expose private data (join, export, erase, console),
 * those that need a group or an unsolicited message, and invite, whose code would be stored with an idempotent answer.
 */
const ALLOWED_COMMANDS = `start help whoami new stop why set usage remember memories forget workspace users assign remove
  invites revoke tools approvals approve deny audit config confirm cancel`;

/** Chunks within one interval are merged. */
const STREAM_INTERVAL_MS = 20;

const SERVER_STOPPED_STATUS: RequestStatus = {
  state: 'failed',
  kind: 'unavailable',
  code: 'unavailable',
  message: 'This server stopped before it could answer. Send the request again',
  retryAfterSeconds: 1,
};

/** A message from someone whom the gateway has authenticated. An attachment's `ref` is its content, in base64. */
export interface ChatRequest {
  userId: string;
  outsider?: boolean;
  chat: Chat;
  text: string;
  attachments?: Attachment[];
  exchange: PendingRequest;
}

export interface StatusListener {
  onStatus(status: RequestStatus): void;
  /** The whole reply so far. It is reset after a tool call, and when a model call is retried. */
  onText?(partialText: string): void;
}

interface OpenRequest {
  request: ChatRequest;
  listener: StatusListener;
  /** Defined while the turn is unfinished. */
  inboxId?: number;
  /** A `waiting` status was stored, so every later status must be stored too. */
  isStored?: boolean;
}

/** Submits HTTP requests as messages, and passes each status to its open request. */
export class HttpAdapter implements Adapter {
  readonly concurrent = true;
  readonly #openRequests = new Map<string, OpenRequest>();
  #host: AdapterHost | undefined;

  readonly exchanges: PendingRequestRegistry = {
    commands: new Set(ALLOWED_COMMANDS.split(/\s+/)),
    hasLocalListener: (requestId) => this.#openRequests.has(requestId) && !this.#openRequests.get(requestId)?.isStored,
    publishStatus: (requestId, status) => {
      const openRequest = this.#openRequests.get(requestId);
      if (!openRequest) return;
      openRequest.inboxId = 'inboxId' in status ? status.inboxId : undefined;
      openRequest.isStored ||= status.state === 'waiting';
      openRequest.listener.onStatus(status);
    },
  };

  readonly preview: Previewer = {
    intervalMs: () => STREAM_INTERVAL_MS,
    update: async (_target, markdown, { key }) => void this.#openRequests.get(key)?.listener.onText?.(markdown),
  };

  async start(host: AdapterHost): Promise<void> {
    this.#host = host;
    host.alive();
  }

  /** Cancels the open turns: their clients are told to retry, so they must not also run after the restart. */
  async stop(): Promise<void> {
    const openRequests = [...this.#openRequests.values()];
    const cancellations = Promise.allSettled(openRequests.map(({ request }) => this.cancelRequest(request)));
    this.#host = undefined;
    await cancellations;
    for (const { listener } of openRequests) listener.onStatus(SERVER_STOPPED_STATUS);
  }

  /** Discards the part: only notices that belong to no request reach the outbox, and they have no recipient. */
  async send(): Promise<void> {}

  async download({ ref }: Attachment, maxBytes: number): Promise<Uint8Array> {
    if (Buffer.byteLength(ref, 'base64') > maxBytes) throw new BodyTooLargeError(maxBytes);
    return Buffer.from(ref, 'base64');
  }

  /** Resolves once the message is stored or refused. `listener` gets updates until `closeRequest`. */
  async submitRequest(request: ChatRequest, listener: StatusListener, now: number): Promise<void> {
    if (!this.#host) return listener.onStatus(SERVER_STOPPED_STATUS);
    const { userId, outsider, ...message } = request;
    const { requestId } = request.exchange;
    this.#openRequests.set(requestId, { request, listener });
    const sender = { kind: 'person', id: userId, outsider } as const;
    await this.#host.receive([{ type: 'message', key: requestId, sender, sentAt: now, addressed: true, ...message }]);
  }

  /** Cancels the request's turn, unless it has an idempotency key, with which its client can fetch the result. */
  async cancelRequest({ exchange, chat, userId }: ChatRequest): Promise<void> {
    const inboxId = this.#openRequests.get(exchange.requestId)?.inboxId;
    if (inboxId !== undefined && !exchange.idempotency)
      await this.#host?.receive([{ type: 'withdrawn', chat, userId, inboxId }]);
  }

  closeRequest({ exchange }: ChatRequest): void {
    this.#openRequests.delete(exchange.requestId);
  }
}
