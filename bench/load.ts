import type { Channel } from './row.ts';

const REPLY_TIMEOUT_MS = 60_000;

export interface LoadOptions {
  users: number[];
  /** Messages from each user. */
  turns: number;
  /** Whether `text` is the complete reply. Throws if it is not a prefix of the expected reply. */
  isCompleteReply(text: string): boolean;
  buildMessage?: (turn: number) => string;
  /** Sends all messages at the start, without waiting for replies. */
  burst?: boolean;
  /** Ends the load early, after the in-flight replies arrive. */
  stop?: AbortSignal;
}

export const createRange = (count: number, step = 1): number[] =>
  Array.from({ length: count }, (_, index) => index * step);

/** Removes markup, escapes and link URLs, which differ between platforms. */
const extractLetters = (text: string): string => text.replace(/\(https:[^)]*\)|\P{L}/gu, '');

/** The matcher throws on an error reply or unrendered Markdown, since both cost less CPU than a correct reply. */
export function createReplyMatcher(reply: string): LoadOptions['isCompleteReply'] {
  const expectedLetters = extractLetters(reply);
  return (text) => {
    const letters = extractLetters(text);
    if (!expectedLetters.startsWith(letters) || text.includes('**')) throw new Error(`Unexpected reply: ${text}`);
    return letters.length === expectedLetters.length;
  };
}

/** Runs a closed loop: a complete reply triggers that user's next message. Returns each reply's latency in ms. */
export function runLoad(
  channel: Channel,
  { users, turns, isCompleteReply, buildMessage, burst, stop }: LoadOptions,
): Promise<number[]> {
  const states = new Map(users.map((user) => [user, { sentCount: 0, replyCount: 0, sentAt: 0 }]));
  const latenciesMs: number[] = [];
  let lastText = '';
  function sendNextMessage(user: number, state: { sentCount: number; sentAt: number }): void {
    const turn = state.sentCount++;
    state.sentAt = performance.now();
    channel.sendMessage(user, buildMessage?.(turn) ?? `Could you tell me more about point ${turn}, please?`);
  }
  let replyTimer: NodeJS.Timeout;
  return new Promise<number[]>((resolve, reject) => {
    const onTimeout = (): void =>
      reject(new Error(`${states.size} users got no reply within ${REPLY_TIMEOUT_MS} ms. Last text: ${lastText}`));
    replyTimer = setTimeout(onTimeout, REPLY_TIMEOUT_MS);
    channel.onText((user, text) => {
      const state = states.get(user);
      lastText = text;
      try {
        if (!isCompleteReply(text) || !state) return;
      } catch (error) {
        return reject(error);
      }
      replyTimer.refresh();
      latenciesMs.push(performance.now() - state.sentAt);
      if (++state.replyCount === turns || stop?.aborted) states.delete(user);
      else if (!burst) sendNextMessage(user, state);
      if (states.size === 0) resolve(latenciesMs);
    });
    for (const _ of createRange(burst ? turns : 1)) for (const [user, state] of states) sendNextMessage(user, state);
  }).finally(() => clearTimeout(replyTimer));
}
