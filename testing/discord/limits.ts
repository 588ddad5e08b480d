import { JITTER_MS, SlidingWindowLimiter } from '../shared/sliding-window-limiter.ts';
import { type Call, DiscordErrorResponse, type SlashCommand } from './wire.ts';

const MAX_UPLOAD_BYTES = 10 * 1024 * 1024;
const CHANNEL_ROUTES = ['POST /channels/:id/messages', 'PATCH /channels/:id/messages/:id', 'POST /channels/:id/typing'];

function assertValidField(valid: boolean, field: string): void {
  if (!valid) throw new DiscordErrorResponse(400, 50035, `Invalid Form Body (${field})`);
}

const hasValidLength = (text: string, maxLength: number): boolean => text.length > 0 && text.length <= maxLength;

/** Throws what Discord answers to a message that it does not accept. */
export function checkMessage({ body: { content = '', nonce = '', components = [] }, file }: Call): void {
  if (!content.trim() && !file) throw new DiscordErrorResponse(400, 50006, 'Cannot send an empty message');
  if (file && Buffer.byteLength(file.content) > MAX_UPLOAD_BYTES)
    throw new DiscordErrorResponse(413, 40005, 'Request entity too large');
  assertValidField(content.length <= 2000 && content.isWellFormed(), 'content');
  assertValidField(nonce.length <= 25, 'nonce');
  assertValidField(components.length <= 5 && components.every((row) => row.components.length <= 5), 'components');
  for (const { label, custom_id } of components.flatMap((row) => row.components)) {
    assertValidField(hasValidLength(label, 80) && hasValidLength(custom_id, 100), 'button');
  }
}

export function checkCommands(commands: SlashCommand[]): void {
  assertValidField(commands.length <= 100, 'commands');
  for (const { name, description, description_localizations = {}, options = [] } of commands) {
    assertValidField(/^[a-z0-9_-]{1,32}$/.test(name), 'name');
    for (const text of [description, ...Object.values(description_localizations)])
      assertValidField(hasValidLength(text, 100), name);
    checkCommands(options);
  }
}

/** Whether the message's own text notifies anyone. Without `allowed_mentions`, every mention does. */
export function notifiesUsers({ body: { content = '', allowed_mentions: allowed } }: Call): boolean {
  const allowsNone = allowed && !allowed.parse?.length && !allowed.users?.length && !allowed.roles?.length;
  return !allowsNone && /@everyone|@here|<@[!&]?\d+>/.test(content);
}

export function listNotifiedUserIds({ body: { content = '', allowed_mentions: allowed } }: Call): string[] {
  const ids = [...content.matchAll(/<@!?(\d+)>/g)].map((match) => String(match[1]));
  return ids.filter((id) => !allowed || allowed.parse?.includes('users') || allowed.users?.includes(id));
}

/** 50 requests a second in all, and five in five seconds for each of `CHANNEL_ROUTES` in a channel. */
export class RateLimits {
  readonly #windows = new SlidingWindowLimiter(JITTER_MS);

  /** Counts a call, or throws a 429. */
  recordCall({ route, ids }: Call, now: number): void {
    const limits = [{ key: 'all', count: 50, perMs: 1000 }];
    if (CHANNEL_ROUTES.includes(route)) limits.push({ key: `${route} ${ids[0]}`, count: 5, perMs: 5000 });
    for (const limit of limits) {
      const waitMs = this.#windows.tryAcquire([limit], now);
      if (waitMs > 0) throw createRateLimitError(waitMs / 1000, limit.key === 'all');
    }
  }
}

export function createRateLimitError(seconds: number, global = false): DiscordErrorResponse {
  return new DiscordErrorResponse(429, 0, 'You are being rate limited.', { seconds, global });
}
