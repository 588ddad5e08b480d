import { BodyTooLargeError, readBoundedBody } from '../../core/common/bounded-body.ts';
import { getMonotonicTime } from '../../core/common/clock.ts';
import type { AdapterEnvironment } from '../../core/contracts/platform.ts';

/** The maximum difference, in either direction, between a signed timestamp and the local clock. */
export const MAX_CLOCK_SKEW_MS = 300_000;
const MAX_BODY_BYTES = 1024 * 1024;
const WARNING_INTERVAL_MS = 60_000;

export const createEmptyResponse = (status: number): Response => new Response(null, { status });

export const createMethodNotAllowedResponse = (allow: string): Response =>
  new Response(null, { status: 405, headers: { allow } });

/** Returns the body, or an error response: 413 above `maxBytes`, 400 if reading fails. */
export async function readRequestBody({ body }: Request, maxBytes = MAX_BODY_BYTES): Promise<Buffer | Response> {
  try {
    return body ? await readBoundedBody(body, maxBytes) : Buffer.alloc(0);
  } catch (error) {
    return createEmptyResponse(error instanceof BodyTooLargeError ? 413 : 400);
  }
}

/** Returns false if `signedAtSeconds` is `NaN`. */
export function isWithinClockSkew(signedAtSeconds: number, now: number): boolean {
  return Math.abs(now - signedAtSeconds * 1000) <= MAX_CLOCK_SKEW_MS;
}

export type ThrottledWarning = (fields: object) => void;

/** Logs `message` at most once a minute, so that unauthenticated requests cannot flood the log. */
export function createThrottledWarning({ clock, log }: AdapterEnvironment, message: string): ThrottledWarning {
  let suppressedUntil = 0;
  return (fields) => {
    if (getMonotonicTime(clock) < suppressedUntil) return;
    suppressedUntil = getMonotonicTime(clock) + WARNING_INTERVAL_MS;
    log.warn(fields, message);
  };
}
