import { type Clock, getMonotonicTime } from '../../core/common/clock.ts';

export interface IssuedToken {
  value: string;
  lifetimeMs: number;
}

/** Throttles renewals: a platform may return the same token until shortly before it expires. */
const MIN_RENEWAL_INTERVAL_MS = 5000;

/** Caches a short-lived access token. At most one token request is in flight. */
export class AccessTokenProvider {
  readonly #clock: Clock;
  readonly #renewalMarginMs: number;
  readonly #issueToken: () => Promise<IssuedToken>;
  #cachedToken: { value: string; renewAt: number; expiresAt: number } | undefined;
  #pendingRenewal: Promise<string> | undefined;

  /** `renewalMarginMs` is how long before a token expires the platform starts to issue its successor. */
  constructor(clock: Clock, renewalMarginMs: number, issueToken: () => Promise<IssuedToken>) {
    this.#clock = clock;
    this.#renewalMarginMs = renewalMarginMs;
    this.#issueToken = issueToken;
  }

  /** Waits, and can reject, only when no valid token is cached. Early renewal runs in the background. */
  async getToken(): Promise<string> {
    const cachedToken = this.#cachedToken;
    const now = getMonotonicTime(this.#clock);
    if (!cachedToken || now >= cachedToken.expiresAt) return this.#renewToken();
    if (now >= cachedToken.renewAt) {
      cachedToken.renewAt = now + MIN_RENEWAL_INTERVAL_MS;
      // A persistent failure is reported by the first call after the token expires.
      this.#renewToken().catch(() => {});
    }
    return cachedToken.value;
  }

  /**
   * Runs `call`, and retries once with a new token if `isTokenError`: another client can revoke the token at any time.
   */
  async callWithToken<T>(call: (token: string) => Promise<T>, isTokenError: (error: unknown) => boolean): Promise<T> {
    for (let isRetry = false; ; isRetry = true) {
      const token = await this.getToken();
      try {
        return await call(token);
      } catch (error) {
        if (!isTokenError(error)) throw error;
        this.invalidate(token);
        if (isRetry) throw error;
      }
    }
  }

  /** Discards the cached token only if it equals `value`, so that concurrent rejections cause one renewal. */
  invalidate(value: string): void {
    if (this.#cachedToken?.value === value) this.#cachedToken = undefined;
  }

  #renewToken(): Promise<string> {
    const requestedAt = getMonotonicTime(this.#clock);
    this.#pendingRenewal ??= this.#issueToken()
      .then(({ value, lifetimeMs }) => {
        const renewAt = requestedAt + Math.max(lifetimeMs - this.#renewalMarginMs, MIN_RENEWAL_INTERVAL_MS);
        this.#cachedToken = { value, renewAt, expiresAt: requestedAt + lifetimeMs };
        return value;
      })
      .finally(() => {
        this.#pendingRenewal = undefined;
      });
    return this.#pendingRenewal;
  }
}
