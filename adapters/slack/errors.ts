import { webApi } from '@slack/bolt';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import { SendError } from '../../core/contracts/outbound.ts';
import { DEFAULT_RETRY_AFTER_SECONDS, ignoreErrorIf } from '../shared/api-errors.ts';

const TOKEN_ERROR_PATTERN =
  /^(invalid_auth|not_authed|token_(revoked|expired)|account_inactive|not_allowed_token_type)$/;
/** Transient server errors, after which the request can be retried. */
const TRANSIENT_ERROR_PATTERN =
  /^(internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org|org_login_required)$/;
const RATE_LIMIT_PATTERN = /^rate_?limited$/;
/** An `error` field that does not match is the body of a non-Slack response. */
const ERROR_CODE_PATTERN = /^[a-z\d_]{1,80}$/;

/** An error response from the Web API. Unlike the SDK's error, it contains neither the request nor the response. */
export class SlackApiError extends FoyerError {
  /** Slack's own code, such as `channel_not_found`. */
  readonly reason: string;

  constructor(method: string, reason: string, neededScope?: unknown) {
    super('slack_refused', `Slack refused ${method} (${reason})${getAdvice(method, reason, neededScope)}`);
    this.reason = reason;
  }

  get isTokenError(): boolean {
    return TOKEN_ERROR_PATTERN.test(this.reason);
  }
}

function getAdvice(method: string, reason: string, neededScope: unknown): string {
  if (reason === 'missing_scope') return `: add the scope ${neededScope ?? 'that it needs'} and reinstall the app`;
  if (reason === 'not_in_channel') return ': invite the bot to the channel';
  if (!TOKEN_ERROR_PATTERN.test(reason)) return '';
  return method === 'apps.connections.open'
    ? ': app_token is wrong or was revoked. Make one with connections:write under Basic Information, App-Level Tokens'
    : ': bot_token is wrong or was revoked. Copy the Bot User OAuth Token from OAuth & Permissions';
}

export function createRateLimitError(method: string, retryAfterMs: number): SendError {
  return new SendError(`Slack's rate limit for ${method} was reached`, { kind: 'rate-limited', retryAfterMs });
}

/** Returns a `SlackApiError`, a rate-limited `SendError`, or a retryable `FoyerError`. */
export function translateSdkError(method: string, error: unknown): FoyerError {
  const createTransportError = (cause: string): FoyerError =>
    new FoyerError('slack_unreachable', `Slack did not answer ${method}: ${cause}`);

  if (error instanceof webApi.WebAPIRateLimitedError) return createRateLimitError(method, error.retryAfter * 1000);
  if (error instanceof webApi.WebAPIHTTPError) return createTransportError(`HTTP ${error.statusCode}`);
  if (error instanceof webApi.WebAPIRequestError) return createTransportError(describeError(error.original));
  if (!(error instanceof webApi.WebAPIPlatformError)) return createTransportError(describeError(error));
  const { error: reason = '', response_metadata } = error.data;
  if (!ERROR_CODE_PATTERN.test(reason))
    return createTransportError('the answer was not from the Web API. Check api_url');
  if (RATE_LIMIT_PATTERN.test(reason))
    return createRateLimitError(method, (response_metadata?.retryAfter ?? DEFAULT_RETRY_AFTER_SECONDS) * 1000);
  if (TRANSIENT_ERROR_PATTERN.test(reason)) return createTransportError(reason);
  return new SlackApiError(method, reason, 'needed' in error.data ? error.data.needed : undefined);
}

/** Whether Slack permanently rejected the request. Excludes token errors, since the operator can replace the token. */
export function isPermanentError(error: unknown, reason?: RegExp): error is SlackApiError {
  return error instanceof SlackApiError && !error.isTokenError && (reason?.test(error.reason) ?? true);
}

/** Returns a `catch` handler that ignores a permanent error whose code matches `reason`, or any if it is omitted. */
export function ignoreApiError(reason?: RegExp): (error: unknown) => undefined {
  return ignoreErrorIf((error) => isPermanentError(error, reason));
}

/** A `catch` handler that rethrows a permanent error as a `SendError`, so that core does not retry it. */
export function throwSendError(error: unknown): never {
  throw isPermanentError(error) ? new SendError(error.message, { kind: 'refused' }) : error;
}
