import { z } from 'zod';
import type { Target } from '../../core/contracts/outbound.ts';

export const teamIdSchema = z.string().regex(/^[TE][A-Z0-9]{1,30}$/);
export const userIdSchema = z.string().regex(/^[UW][A-Z0-9]{1,30}$/);

/** Returns the Foyer id of a team, or of a user or channel in it. */
export function toFoyerId(team: string, userOrChannelId?: string): string {
  return userOrChannelId === undefined ? `slack:${team}` : `slack:${team}:${userOrChannelId}`;
}

export function isDirectChannel(channel: string): boolean {
  return channel.startsWith('D');
}

/**
 * The `token` of a slash command in a channel, and of a press on an ephemeral message.
 * The request was visible to its sender only, so the reply is ephemeral too.
 */
export const EPHEMERAL_TOKEN = 'unseen';

export function isEphemeral(target: Target): boolean {
  return Boolean(target.ephemeral) || target.token === EPHEMERAL_TOKEN;
}

/** A direct chat is one session, including its threads, so its thread id is carried in `token`. */
export function getThreadTs(target: Target): string | undefined {
  if (target.direct) return target.token;
  // Slack hides an ephemeral message in a thread that has no replies yet.
  return isEphemeral(target) && target.threadId === target.replyTo ? undefined : target.threadId;
}

/** Converts epoch milliseconds to the format of a message's `ts`. */
export const toTimestamp = (epochMs: number): string => (Math.max(epochMs, 0) / 1000).toFixed(6);

/** Converts a message's `ts` to epoch milliseconds. */
export const fromTimestamp = (ts: string): number => Math.floor(Number(ts) * 1000);

/** A double orders timestamps exactly: its precision is below a microsecond until 2106. */
export const compareTimestamps = (first: string, second: string): number => Number(first) - Number(second);
