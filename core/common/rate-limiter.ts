import { type Clock, getMonotonicTime } from './clock.ts';
import { isWithinFairShare, type RescheduleRequest } from './scheduler.ts';

/** At most `count` sends in any `perMs`, among all the sends of one account that name the same `key`. */
export interface Rate {
  key: string;
  count: number;
  perMs: number;
  /** It covers every chat. Workspaces then take turns at it, so that one cannot use it up. */
  wholeAccount?: boolean;
  /** The platform tolerates a short burst, so previews are counted separately and never make a reply wait. */
  allowsBursts?: boolean;
}

interface RecordedSend {
  /** The monotonic time at which the send leaves the window. */
  expiresAt: number;
  tenant: string | undefined;
}

const EVICTION_INTERVAL_MS = 60_000;
const ACCOUNT_KEY = '';

/**
 * A sliding-window limiter for one account's sends. It applies the platform's published rates and its retry-after
 * responses.
 */
export class RateLimiter {
  readonly #clock: Clock;
  /** By rate key, oldest first. */
  readonly #sendsByKey = new Map<string, RecordedSend[]>();
  readonly #blockedUntil = new Map<string, number>();
  #lastEvictionAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * Blocks `chatId`, or the whole account if it is undefined. Concurrent calls may each receive a retry-after; the
   * latest time applies.
   */
  blockFor(chatId: string | undefined, durationMs: number): void {
    const until = getMonotonicTime(this.#clock) + durationMs;
    const key = chatId ?? ACCOUNT_KEY;
    this.#blockedUntil.set(key, Math.max(until, this.#blockedUntil.get(key) ?? 0));
  }

  /** Returns when to retry if `blockFor` still blocks `chatId` or the account, and otherwise undefined. */
  checkBlocked(chatId: string): RescheduleRequest {
    const now = getMonotonicTime(this.#clock);
    const chat = this.#blockedUntil.get(chatId) ?? 0;
    if (chat > now) return { delayMs: chat - now };
    const account = this.#blockedUntil.get(ACCOUNT_KEY) ?? 0;
    return account > now ? { delayMs: account - now, pauseAllPartitions: true } : undefined;
  }

  /**
   * Records a send and returns undefined if every rate allows it. Otherwise records nothing and returns when to retry.
   * With `tenant`, the send must also be within that tenant's fair share of each `wholeAccount` rate.
   */
  tryAcquire(chatId: string, rates: readonly Rate[], tenant?: string): RescheduleRequest {
    const now = getMonotonicTime(this.#clock);
    this.#evictExpired(now);
    let wait = this.checkBlocked(chatId);
    for (const rate of rates) {
      const rateWait = this.#checkRate(rate, tenant, now);
      // A per-chat limit takes precedence, so that a chat which must wait anyway does not pause the other chats.
      if (rateWait && (!wait || ((wait.pauseAllPartitions || wait.pauseTenant) && !rate.wholeAccount))) wait = rateWait;
    }
    if (wait) return wait;
    for (const rate of rates)
      this.#sendsByKey.set(rate.key, [...this.#listSendsInWindow(rate, now), { expiresAt: now + rate.perMs, tenant }]);
    return undefined;
  }

  /**
   * Like `tryAcquire`, for a preview, and returns whether it was recorded. Previews leave half of each rate to replies:
   * they stop when a chat's window is half full, and together use at most half of a `wholeAccount` rate.
   */
  tryAcquirePreview(chatId: string, rates: readonly Rate[], tenant?: string): boolean {
    const now = getMonotonicTime(this.#clock);
    const previewRates: Rate[] = [];
    for (const rate of rates) {
      const halfRate = { ...rate, count: Math.max(1, Math.floor(rate.count / 2)) };
      if (!rate.wholeAccount && this.#checkRate(halfRate, tenant, now)) return false;
      if (!rate.allowsBursts) previewRates.push(rate);
      if (rate.allowsBursts || rate.wholeAccount) previewRates.push({ ...halfRate, key: `preview ${rate.key}` });
    }
    return !this.tryAcquire(chatId, previewRates, tenant);
  }

  #listSendsInWindow({ key }: Rate, now: number): RecordedSend[] {
    return this.#sendsByKey.get(key)?.filter(({ expiresAt }) => expiresAt > now) ?? [];
  }

  #checkRate(rate: Rate, tenant: string | undefined, now: number): RescheduleRequest {
    const sends = this.#listSendsInWindow(rate, now);
    const blockingSend = sends.at(-rate.count);
    if (blockingSend) return { delayMs: blockingSend.expiresAt - now, pauseAllPartitions: rate.wholeAccount };
    const [oldestSend] = sends;
    if (!oldestSend || !rate.wholeAccount || tenant === undefined) return undefined;
    const heldCount = sends.filter((send) => send.tenant === tenant).length;
    if (isWithinFairShare(heldCount, rate.count - sends.length)) return undefined;
    return { delayMs: oldestSend.expiresAt - now, pauseTenant: true };
  }

  #evictExpired(now: number): void {
    if (now - this.#lastEvictionAt < EVICTION_INTERVAL_MS) return;
    this.#lastEvictionAt = now;
    for (const [key, sends] of this.#sendsByKey)
      if ((sends.at(-1)?.expiresAt ?? 0) <= now) this.#sendsByKey.delete(key);
    for (const [key, until] of this.#blockedUntil) if (until <= now) this.#blockedUntil.delete(key);
  }
}
