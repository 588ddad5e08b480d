/** The source of time. It is injected, so that tests can advance it without waiting. */
export interface Clock {
  /** The wall clock, in Unix milliseconds. It can step in either direction: use it for calendar and stored times. */
  now(): number;
  /** Positive milliseconds from an arbitrary origin, unaffected by steps of `now`. Read it with `getMonotonicTime`. */
  monotonicNow?(): number;
  /** Calls `callback` once after `ms`, unless the returned function is called first. */
  after(ms: number, callback: () => void): () => void;
}

export const DAY_MS = 86_400_000;
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonicNow: () => performance.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(ms, MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** The time base of every in-process interval. Never store it. A clock without `monotonicNow` is assumed not to step. */
export const getMonotonicTime = (clock: Clock): number => clock.monotonicNow?.() ?? clock.now();

/** Resolves after `ms`, or as soon as `signal` aborts. Never rejects. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** Exponential backoff: `initialMs`, doubled for each further failure up to `maxMs`, minus up to 25% of jitter. */
export function computeBackoffMs(failureCount: number, initialMs: number, maxMs: number): number {
  return Math.round(Math.min(initialMs * 2 ** (failureCount - 1), maxMs) * (1 - Math.random() / 4));
}

const formatsByTimeZone = new Map<string, Intl.DateTimeFormat>();

/** Formats `at` as `2027-01-31 09:00 <timeZone>`, in every language. */
export function formatLocalTime(at: number | string, timeZone: string): string {
  // The Swedish locale uses ISO order. Creating a format takes a millisecond, so formats are cached.
  const format = formatsByTimeZone.getOrInsertComputed(
    timeZone,
    () => new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' }),
  );
  return `${format.format(new Date(at))} ${timeZone}`;
}

const dateFormatsByTimeZone = new Map<string, Intl.DateTimeFormat>();

/** Formats `at` as `Sunday, January 31, 2027`. */
export function formatLocalDate(at: number, timeZone: string): string {
  return dateFormatsByTimeZone
    .getOrInsertComputed(timeZone, () => new Intl.DateTimeFormat('en', { timeZone, dateStyle: 'full' }))
    .format(at);
}

/** Formats a timestamp as ISO 8601, for JSON results. Null if `ms` is absent or 0. */
export const formatIsoTime = (ms: number | null | undefined): string | null => (ms ? new Date(ms).toISOString() : null);
