import { FoyerError } from '../../core/common/errors.ts';
import { SendError, type SendFailure } from '../../core/contracts/outbound.ts';

/** The account lacks permission for the API. */
export const NOT_PERMITTED_CODE = 48001;
export const INVALID_TOKEN_CODES = [40001, 40014, 42001];

const QUOTA_EXHAUSTED: SendFailure = { kind: 'allowance-over' };
const PERMANENT_FAILURE: SendFailure = { kind: 'refused' };
const createRateLimitFailure = (retryAfterMs: number): SendFailure => ({
  kind: 'rate-limited',
  retryAfterMs,
  wholeAccount: true,
});

/** These descriptions replace WeChat's `errmsg`, which can quote the request. Only the IP address of 40164 is kept. */
const KNOWN_ERRORS: Record<number, { description: string; failure?: SendFailure }> = {
  [-1]: { description: 'it is busy' },
  40001: { description: 'app_secret is wrong, or the access token was replaced' },
  40003: { description: 'the OpenID is not one of this account', failure: PERMANENT_FAILURE },
  40007: { description: 'the file is gone: WeChat keeps it for three days' },
  40013: { description: 'app_id is wrong' },
  40125: { description: 'app_secret is wrong' },
  40164: { description: "this machine's address is not on the account's IP allow-list" },
  40243: { description: 'app_secret is frozen' },
  43004: { description: 'the user does not follow the account', failure: QUOTA_EXHAUSTED },
  45002: { description: 'the text is too long: lower reply_bytes', failure: PERMANENT_FAILURE },
  45009: { description: "the account's daily quota is spent", failure: createRateLimitFailure(15 * 60_000) },
  45011: { description: "the account's quota for this minute is spent", failure: createRateLimitFailure(60_000) },
  45015: { description: 'the time for replies is over', failure: QUOTA_EXHAUSTED },
  45047: { description: 'the replies to this message are spent', failure: QUOTA_EXHAUSTED },
  [NOT_PERMITTED_CODE]: { description: 'the account may not use this API', failure: QUOTA_EXHAUSTED },
};

/** An error response from the WeChat API. */
export class WechatApiError extends FoyerError {
  readonly errcode: number;

  constructor(action: string, errcode: number, errmsg = '') {
    const ipAddress = errcode === 40164 ? /invalid ip ([\d.]+)/.exec(errmsg)?.[1] : undefined;
    const details = [`error ${errcode}`, KNOWN_ERRORS[errcode]?.description, ipAddress].filter(Boolean);
    super('wechat_refused', `WeChat would not ${action}: ${details.join(': ')}`);
    this.errcode = errcode;
  }
}

export function hasErrorCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof WechatApiError && codes.includes(error.errcode);
}

/** Maps a known error code to a `SendError`. Any other error is returned as is and retried. */
export function toSendError(error: unknown): unknown {
  if (!(error instanceof WechatApiError)) return error;
  const failure = KNOWN_ERRORS[error.errcode]?.failure;
  return failure ? new SendError(error.message, failure) : error;
}
