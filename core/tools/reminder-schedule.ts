import type { ReminderRow } from '../../store/scoped/reminders.ts';

export type NextOccurrenceFunction = (pattern: string, timezone: string, now: number) => number | undefined;

/** A library tool can store any string as `cron`. An invalid one has no next time, instead of failing for ever. */
export function findNextDueTime(
  { cron, timezone }: Pick<ReminderRow, 'cron' | 'timezone'>,
  now: number,
  getNextOccurrence: NextOccurrenceFunction,
): number | undefined {
  try {
    return cron === null ? undefined : getNextOccurrence(cron, timezone, now);
  } catch {
    return undefined;
  }
}

/** Whether `row.due_at` was computed for another timezone than its owner's. */
export const isTimezoneStale = (row: ReminderRow, timezone: string): boolean =>
  row.is_local_time === 1 && row.timezone !== timezone;

/**
 * The due time of `row` for an owner in `timezone`. A recurring reminder that was not yet due moves to its next
 * occurrence there. Any other keeps its local date and time, which may have passed.
 */
export function convertDueTime(
  row: ReminderRow,
  timezone: string,
  now: number,
  getNextOccurrence: NextOccurrenceFunction,
): number {
  if (!isTimezoneStale(row, timezone)) return row.due_at;
  // `requestTimezoneCheck` stores the time of the change in `not_before`. No occurrence after it may be skipped.
  const changedAt = Math.min(row.not_before, now);
  const nextDueAt =
    row.due_at > changedAt ? findNextDueTime({ ...row, timezone }, changedAt, getNextOccurrence) : undefined;
  if (nextDueAt !== undefined) return nextDueAt;
  const localTime = Temporal.Instant.fromEpochMilliseconds(row.due_at).toZonedDateTimeISO(row.timezone);
  return localTime.toPlainDateTime().toZonedDateTime(timezone).epochMilliseconds;
}
