import { type Logger, type LoggerOptions, pino } from 'pino';
import { type Clock, getMonotonicTime, systemClock } from './clock.ts';
import { describeError } from './errors.ts';
import type { Redactor } from './redactor.ts';

/**
 * Writes JSON lines. Pass a failure as `{ error }`: only its messages are logged. Never pass message text, names or
 * user ids; `tenant` and `request_id` are opaque and safe.
 */
export type Log = Pick<Logger, 'debug' | 'info' | 'warn' | 'error'> & { child(fields: object): Log };

const THROTTLE_WINDOW_MS = 60_000;
const MAX_REPEATS_PER_WINDOW = 100;

type LogHook = NonNullable<NonNullable<LoggerOptions['hooks']>['logMethod']>;

/** Bounds the lines that share a message and a `tenant`, since senders can trigger many of them. Debug lines are exempt. */
function createThrottleHook(clock: Clock): LogHook {
  const lineCounts = new Map<string, number>();
  let windowEnd = 0;
  return function throttleLine(args, writeLine, level) {
    if (level < (this.levels.values.info ?? 0)) return writeLine.apply(this, args);
    const now = getMonotonicTime(clock);
    if (now >= windowEnd) {
      lineCounts.clear();
      windowEnd = now + THROTTLE_WINDOW_MS;
    }
    const [first, second]: unknown[] = args;
    const message = typeof first === 'string' ? first : second;
    const tenant = first instanceof Object && 'tenant' in first ? first.tenant : undefined;
    const key = `${tenant} ${message}`;
    const lineCount = (lineCounts.get(key) ?? 0) + 1;
    lineCounts.set(key, lineCount);
    if (lineCount <= MAX_REPEATS_PER_WINDOW) writeLine.apply(this, args);
    else if (lineCount === MAX_REPEATS_PER_WINDOW + 1)
      writeLine.call(
        this,
        { tenant, repeated_msg: message },
        'repeats of a log line are suppressed for up to a minute',
      );
  };
}

export function createLog(level: string, redactor: Redactor, write: (line: string) => void, clock = systemClock): Log {
  return pino(
    {
      level,
      base: null,
      hooks: { logMethod: createThrottleHook(clock) },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { error: describeError },
    },
    { write: (line) => write(redactor.redact(line)) },
  );
}
