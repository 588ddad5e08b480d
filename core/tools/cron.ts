import { Cron } from 'croner';

/** Without a last year, croner searches for centuries before it gives up on a pattern such as 30 February. */
const SEARCH_HORIZON_YEARS = 10;

/**
 * The first occurrence after `now` of `pattern`, a cron expression or a local date-time in `timezone`. Throws if it is
 * neither. Undefined if there is none within `SEARCH_HORIZON_YEARS` for a five-field expression.
 */
export function getNextOccurrence(pattern: string, timezone: string, now: number): number | undefined {
  const fields = pattern.trim().split(/\s+/);
  const year = new Date(now).getUTCFullYear();
  // The local year can precede the UTC year.
  const boundedPattern =
    fields.length === 5 ? `0 ${fields.join(' ')} ${year - 1}-${year + SEARCH_HORIZON_YEARS}` : pattern;
  return new Cron(boundedPattern, { timezone }).nextRun(new Date(now))?.getTime();
}
