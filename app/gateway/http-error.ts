import { DAY_MS } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { SemaphoreQueueFullError } from '../../core/common/fair-semaphore.ts';
import type { Log } from '../../core/common/log.ts';
import type { RequestStatus } from '../../core/contracts/pending-request.ts';
import { Refusal, type RefusalKind } from '../../core/i18n/refusal.ts';
import { StoreUnavailableError } from '../../store/engine.ts';

const STATUS_BY_REFUSAL_KIND: Readonly<Record<RefusalKind, number>> = {
  invalid: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  // Retrying does not help with a count limit. Temporary limits are in `RESPONSES_BY_FAILURE_CODE`.
  limit: 409,
  unavailable: 503,
};

/** Some OpenAI clients sleep for as long as `Retry-After` says, even until midnight. */
const MAX_AUTOMATIC_RETRY_SECONDS = 60;

interface RetryAdvice {
  afterSeconds: number | undefined;
  /** Whether a client may retry without being told to. */
  automatic: boolean;
}

/** An error response. Every route returns errors in the shape of `body`. */
export class HttpError extends FoyerError {
  readonly status: number;
  readonly #retry: RetryAdvice | undefined;

  constructor(status: number, code: string, message: string, retry?: RetryAdvice) {
    super(code, message);
    this.status = status;
    this.#retry = retry;
  }

  /** Returns undefined for an internal error, whose message the client must not see. */
  static from(error: unknown): HttpError | undefined {
    if (error instanceof HttpError) return error;
    if (error instanceof SemaphoreQueueFullError) return createBusyError(error.message);
    return error instanceof Refusal ? HttpError.fromRefusal(error.kind, error.code, error.message) : undefined;
  }

  static fromRefusal(kind: RefusalKind, code: string, message: string): HttpError {
    return new HttpError(STATUS_BY_REFUSAL_KIND[kind], code, message);
  }

  get body(): { error: { code: string; message: string } } {
    return { error: { code: this.code, message: this.message } };
  }

  toResponse(): Response {
    const { afterSeconds, automatic } = this.#retry ?? {};
    const headers = {
      ...(this.status === 401 && { 'www-authenticate': 'Bearer' }),
      ...(afterSeconds !== undefined && { 'retry-after': String(afterSeconds) }),
      'x-should-retry': String(
        automatic === true && afterSeconds !== undefined && afterSeconds <= MAX_AUTOMATIC_RETRY_SECONDS,
      ),
    };
    return Response.json(this.body, { status: this.status, headers });
  }
}

export const createUnauthorizedError = (): HttpError =>
  new HttpError(401, 'unauthorized', 'The key or sign-in is missing, unknown, expired or revoked');

export const createRouteNotFoundError = (): HttpError => new HttpError(404, 'not_found', 'There is no such route');

export const createBodyTooLargeError = (maxBytes: number): HttpError =>
  new HttpError(413, 'too_large', `The body is larger than the limit of ${maxBytes} bytes`);

export const createBusyError = (message: string): HttpError =>
  new HttpError(429, 'too_many_requests', message, { afterSeconds: 5, automatic: true });

export const createServerUnavailableError = (): HttpError =>
  new HttpError(503, 'unavailable', 'This server cannot accept the request now. Send it again', {
    afterSeconds: 1,
    automatic: true,
  });

/** An error that the client may not read is logged instead. */
export function toHttpError(error: unknown, log: Log): HttpError {
  const httpError = HttpError.from(error);
  if (httpError) return httpError;
  log.error({ error }, 'an HTTP request failed');
  return error instanceof StoreUnavailableError
    ? createServerUnavailableError()
    : new HttpError(500, 'internal', 'Something went wrong');
}

/** The status and Retry-After of the failure codes for which the refusal kind is not specific enough. */
const RESPONSES_BY_FAILURE_CODE: ReadonlyMap<string, [status: number, waitSeconds?: number]> = new Map([
  ['message_limit', [429]],
  ['too_many_waiting', [429, 5]],
  ['budget_busy', [429, 5]],
  ['budget_spent', [429]],
  ['message_too_long', [413]],
  ['context_overflow', [413]],
  ['must_choose', [403]],
  ['unpriced_model', [503]],
  ['model_unavailable', [503, 5]],
  ['unavailable', [503]],
  ['timeout', [504]],
  ['internal', [500]],
]);

export const createTurnCancelledError = (): HttpError =>
  new HttpError(409, 'cancelled', 'The turn was stopped before it answered');

export function convertTurnFailure(failure: Extract<RequestStatus, { state: 'failed' }>, now: number): HttpError {
  const { code, kind, message, isFinal } = failure;
  if (kind && !RESPONSES_BY_FAILURE_CODE.has(code)) return HttpError.fromRefusal(kind, code, message);
  const [status, defaultRetrySeconds] = RESPONSES_BY_FAILURE_CODE.get(code) ?? [502];
  // No budget renews before midnight UTC.
  const retrySeconds = code === 'budget_spent' ? Math.ceil((DAY_MS - (now % DAY_MS)) / 1000) : defaultRetrySeconds;
  // A client that retried by itself would have the turn's tools run twice.
  return new HttpError(status, code, message, {
    afterSeconds: failure.retryAfterSeconds ?? retrySeconds,
    automatic: !isFinal,
  });
}
