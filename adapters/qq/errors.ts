import { z } from 'zod';
import { FoyerError } from '../../core/common/errors.ts';
import { SendError } from '../../core/contracts/outbound.ts';
import { DEFAULT_RETRY_AFTER_SECONDS } from '../shared/api-errors.ts';
import type { HttpResponse } from '../shared/http-client.ts';

/** Statuses that are conclusive without a JSON body: success, expired token, rate limit. */
const BODYLESS_STATUSES = [204, 401, 429];

const ERROR_CODES_BY_KIND = {
  'token-expired': [11244],
  'ip-not-allowed': [11298],
  /** The message was accepted, and is pending Tencent's content review. */
  'in-review': [304023, 304024],
  duplicate: [40054005],
  'link-rejected': [304003, 40054010],
  'reply-quota-exhausted': [22009, 304027, 304103, 40034005, 40034024, 40034128],
} as const satisfies Record<string, number[]>;

type ErrorKind = keyof typeof ERROR_CODES_BY_KIND;

const codesSchema = z.object({ code: z.coerce.number().optional(), err_code: z.coerce.number().optional() });

/** An error response from the QQ API. QQ's error text is omitted, since it quotes the message. */
export class QqApiError extends FoyerError {
  readonly status: number;
  readonly kind: ErrorKind | undefined;
  readonly retryAfterMs: number;

  constructor(action: string, { status, headers }: HttpResponse<unknown>, codes: number[], advice?: string) {
    const kind = (Object.keys(ERROR_CODES_BY_KIND) as ErrorKind[]).find((name) =>
      ERROR_CODES_BY_KIND[name].some((code) => codes.includes(code)),
    );
    const nextStep = kind === 'ip-not-allowed' ? "Add this server's IP address to the bot's allow-list" : advice;
    const code = codes.length > 0 ? `, code ${codes[0]}` : '';
    super('qq_refused', `QQ refused to ${action} (HTTP ${status}${code})${nextStep ? `. ${nextStep}` : ''}`);
    this.status = status;
    this.kind = kind ?? (status === 401 ? 'token-expired' : undefined);
    this.retryAfterMs = (Number(headers['retry-after']) || DEFAULT_RETRY_AFTER_SECONDS) * 1000;
  }
}

/**
 * Throws a retryable error for a non-JSON response: it may come from a proxy, so even a 200 or a 403 is inconclusive.
 */
export function assertApiResponse(action: string, { status, body }: HttpResponse<unknown>): void {
  if (body !== undefined || BODYLESS_STATUSES.includes(status)) return;
  throw new FoyerError('qq_unreachable', `Could not ${action} at QQ: HTTP ${status} without an answer from its API`);
}

/** Returns `undefined` on success. An error can arrive as HTTP 200 with an error code. */
export function parseApiError(
  action: string,
  response: HttpResponse<unknown>,
  advice?: string,
): QqApiError | undefined {
  const { code, err_code } = codesSchema.safeParse(response.body).data ?? {};
  const codes = [code, err_code].filter((errorCode): errorCode is number => Boolean(errorCode));
  if (response.status < 300 && codes.length === 0) return undefined;
  return new QqApiError(action, response, codes, response.status < 500 ? advice : undefined);
}

/** Maps `apiError` to a `SendError`. A transient error, including a credential error, is returned as is and retried. */
export function toSendError(apiError: QqApiError): Error {
  const { message, kind, status, retryAfterMs } = apiError;
  if (kind === 'reply-quota-exhausted') return new SendError(message, { kind: 'allowance-over' });
  if (status === 429) return new SendError(message, { kind: 'rate-limited', retryAfterMs });
  const isTransient = kind === 'token-expired' || kind === 'ip-not-allowed' || status >= 500 || status === 408;
  return isTransient && kind !== 'link-rejected' ? apiError : new SendError(message, { kind: 'refused' });
}
