import { formatLocalTime } from '../common/clock.ts';

const MINUTE_MS = 60_000;
/** Longer than the wait behind a few other turns. */
const MIN_DELAY_MS = 5 * MINUTE_MS;
const MIN_PAUSE_MS = 60 * MINUTE_MS;

export interface MessageTimes {
  /** When the message was sent, or the reminder was due. */
  sentAt: number;
  isReminder: boolean;
  /** When the last turn of the history was stored. */
  previousTurnAt: number | undefined;
  /** The turn continues from a stored journal, whose message already has the notes of its first run. */
  isResumed: boolean;
}

export const isDelayed = (sentAt: number, now: number): boolean => now - sentAt >= MIN_DELAY_MS;

/**
 * Notes that tell the model which text is old. They are stored with the message and contain only absolute times, so
 * they stay true, and later requests repeat the history unchanged for the provider's prompt cache.
 */
export function buildTimeNotes(times: MessageTimes, timezone: string, now: number): string[] {
  const { sentAt, isReminder, previousTurnAt, isResumed } = times;
  const formatTime = (at: number): string => formatLocalTime(at, timezone);
  const notes: string[] = [];
  const isLate = isResumed ? now - sentAt >= MIN_PAUSE_MS : isDelayed(sentAt, now);
  if (!isResumed && previousTurnAt !== undefined && now - previousTurnAt >= MIN_PAUSE_MS) {
    notes.push(`[The conversation paused at ${formatTime(previousTurnAt)}, and continues here at ${formatTime(now)}.]`);
  }
  if (isLate) {
    const subject = isReminder ? 'reminder was due' : 'message was sent';
    const instruction = isReminder
      ? 'Say that it is late, and when it was due.'
      : 'Times in it are relative to when it was sent.';
    notes.push(`[This ${subject} at ${formatTime(sentAt)}, but reached you at ${formatTime(now)}. ${instruction}]`);
  }
  return notes;
}
