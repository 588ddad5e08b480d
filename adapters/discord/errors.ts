import { DiscordAPIError, RateLimitError } from 'discord.js';
import { describeError, FoyerError } from '../../core/common/errors.ts';
import { SendError } from '../../core/contracts/outbound.ts';
import { ignoreErrorIf } from '../shared/api-errors.ts';

const MIN_RETRY_AFTER_MS = 100;
const DEVELOPER_PORTAL_URL = 'https://discord.com/developers/applications';
const INVALID_TOKEN_ADVICE = `the bot token is wrong or was reset. Get a new one at ${DEVELOPER_PORTAL_URL}, under Bot > Reset Token`;

const FATAL_CLOSE_REASONS: Readonly<Record<number, string>> = {
  4004: INVALID_TOKEN_ADVICE,
  4010: 'it refused the shard. Check that api_url leads to Discord',
  4011: 'it requires sharding with more shards. Foyer logs in again with the number that Discord recommends',
  4012: 'it no longer serves this version of the gateway. Update Foyer',
  4013: 'it does not know an intent that Foyer asked for. Update Foyer',
  4014: `the Message Content Intent is not allowed. Switch it on at ${DEVELOPER_PORTAL_URL}, under Bot > Privileged Gateway Intents`,
};

/** An error response from the Discord API. Unlike the SDK's error, it contains neither the request nor its URL. */
export class DiscordApiError extends SendError {
  readonly status: number;
  /** Discord's JSON error code. */
  readonly reason: number;

  constructor(action: string, status: number, reason: number, description: string) {
    super(`Discord refused to ${action} (${status}, code ${reason}: ${description})`, { kind: 'refused' });
    this.status = status;
    this.reason = reason;
  }
}

/** Returns a `catch` handler that ignores a `DiscordApiError` with one of `reasons`, or with any if none is given. */
export function ignoreApiError(...reasons: number[]): (error: unknown) => undefined {
  return ignoreErrorIf(
    (error) => error instanceof DiscordApiError && (reasons.length === 0 || reasons.includes(error.reason)),
  );
}

/** Classifies an SDK error. An invalid token is retryable, because the operator can replace it. */
export function translateSdkError(action: string, error: unknown): FoyerError {
  if (error instanceof RateLimitError) {
    const retryAfterMs = Math.max(error.retryAfter, error.timeToReset, MIN_RETRY_AFTER_MS);
    const failure = { kind: 'rate-limited', retryAfterMs, wholeAccount: error.global } as const;
    return new SendError(`Discord's rate limit does not allow the bot to ${action} yet`, failure);
  }
  if (!(error instanceof DiscordAPIError)) {
    return new FoyerError('discord_unreachable', `Could not ${action} on Discord: ${describeError(error)}`);
  }
  const { status, code } = error;
  if (status === 401 && !code)
    return new FoyerError('discord_bad_token', `Discord answered 401: ${INVALID_TOKEN_ADVICE}`);
  // Without a JSON error code, the response may come from a proxy, so it is retryable for any status.
  if (typeof code !== 'number')
    return translateSdkError(action, new Error(`HTTP ${status} without an answer from Discord`));
  // Later lines can quote the request.
  return new DiscordApiError(action, status, code, error.message.split('\n', 1).join());
}

/** Returns `undefined` for a close code from which the SDK recovers. */
export function translateCloseCode(code: number): FoyerError | undefined {
  const cause = FATAL_CLOSE_REASONS[code];
  return cause ? new FoyerError('discord_closed', `Discord closed the connection (${code}): ${cause}`) : undefined;
}
