import type { HistoryRepository } from '../../store/scoped/history.ts';
import type { Settings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { Attachment } from '../contracts/inbound.ts';
import type { ModelMessage } from '../contracts/model.ts';
import { decodeHistory } from './codecs.ts';

/** Bounds the cost of a turn whose history has few but large messages. */
const MAX_WINDOW_CHARACTERS = 160_000;

/** The images of a turn's first message, as references that `Adapter.download` of the account `account` resolves. */
interface ImageSources {
  account: string;
  files: Attachment[];
}

export interface HistoryTurn {
  seq: number;
  messages: ModelMessage[];
  imageSources?: ImageSources;
  characterCount: number;
  /** Absent for history that the client supplied. */
  storedAt?: number;
}

/** Reads enough turns to cover `messageCount` messages, oldest first. Every turn has at least two messages. */
export async function readRecentTurns(history: HistoryRepository, messageCount: number): Promise<HistoryTurn[]> {
  const rows = await history.listRecent(Math.floor(messageCount / 2) + 1);
  return rows.reverse().map((row) => ({
    seq: row.seq,
    ...decodeHistory(row.messages),
    characterCount: row.messages.length,
    storedAt: row.created_at,
  }));
}

/** The newest complete turns that fit in `fraction` of the history window. */
export function selectHistoryWindow(
  turns: readonly HistoryTurn[],
  { history_messages }: Settings['agent'],
  fraction = 1,
): HistoryTurn[] {
  let messageCount = 0;
  let characterCount = 0;
  const lastExcludedIndex = turns.findLastIndex((turn) => {
    messageCount += turn.messages.length;
    characterCount += turn.characterCount;
    return messageCount > history_messages * fraction || characterCount > MAX_WINDOW_CHARACTERS * fraction;
  });
  return turns.slice(lastExcludedIndex + 1);
}

/**
 * The messages to store for a finished turn: without images or reasoning, and in a group only the request and the
 * reply.
 */
export function toHistoryMessages(context: IdentityContext, messages: readonly ModelMessage[]): ModelMessage[] {
  const retained =
    context.audience.kind === 'group'
      ? messages.filter((_, index) => index === 0 || index === messages.length - 1)
      : messages;
  return retained.map((message) => {
    if (message.role === 'user') return { role: 'user', content: message.content };
    if (message.role === 'tool' || !message.toolCalls) return message;
    return { ...message, toolCalls: message.toolCalls.map(({ signature: _, ...call }) => call) };
  });
}
