import type { Transaction } from '../../store/store.ts';
import { encodeHistory } from '../agent/codecs.ts';
import { type HistoryTurn, readRecentTurns, selectHistoryWindow, toHistoryMessages } from '../agent/history.ts';
import type { Journal } from '../agent/loop.ts';
import type { Attachment } from '../contracts/inbound.ts';
import type { ModelMessage } from '../contracts/model.ts';
import type { Turn } from './turn.ts';

/** A longer `ref` holds the file's content. It is stored as an empty `ref`, which marks the image as unavailable. */
const MAX_STORED_REF_LENGTH = 2048;

interface LoadedHistory {
  /** The turns to send to the model. */
  window: HistoryTurn[];
  /** The session's recent turns. Undefined if the client supplies the history. */
  storedTurns?: HistoryTurn[];
  summary?: string;
}

/** Starts a turn at each user message, so that dropping the oldest turns leaves a valid conversation. */
function groupIntoTurns(messages: readonly ModelMessage[]): HistoryTurn[] {
  const turns: HistoryTurn[] = [];
  for (const message of messages) {
    let turn = turns.at(-1);
    if (!turn || message.role === 'user') {
      turn = { seq: turns.length, messages: [], characterCount: 0 };
      turns.push(turn);
    }
    turn.messages.push(message);
    turn.characterCount += message.content.length;
  }
  return turns;
}

export async function loadHistory(tx: Transaction, { task, context, settings }: Turn): Promise<LoadedHistory> {
  const { clientHistory } = task.sink.policy;
  if (clientHistory) return { window: groupIntoTurns(clientHistory) };
  const repository = tx.workspace(context.tenant).history(context.sessionId);
  const storedTurns = await readRecentTurns(repository, settings.agent.history_messages);
  return {
    window: selectHistoryWindow(storedTurns, settings.agent),
    storedTurns,
    summary: await repository.getSummary(),
  };
}

/** Stores the finished turn, and queues a summary if the history exceeds its window. Client-supplied history is not stored. */
export async function appendHistory(
  tx: Transaction,
  { task, context, settings: { agent } }: Turn,
  {
    history,
    journal,
    imageFiles,
    overflowed,
    now,
  }: {
    history: LoadedHistory;
    journal: Journal;
    imageFiles: readonly Attachment[];
    overflowed: boolean | undefined;
    now: number;
  },
): Promise<void> {
  if (!history.storedTurns) return;
  const { row } = task;
  const repositories = tx.workspace(context.tenant);
  const messages = toHistoryMessages(context, journal.messages);
  const files = imageFiles.map((file) =>
    file.ref.length <= MAX_STORED_REF_LENGTH ? file : { kind: file.kind, ref: '' },
  );
  const json = encodeHistory({
    messages,
    imageSources: files.length > 0 ? { account: task.row.account, files } : undefined,
  });
  const speakerId = context.audience.kind === 'group' ? context.userId : undefined;
  await repositories.history(context.sessionId).append({ seq: row.id, speakerId, messages: json, now });
  if (row.journal !== null) await repositories.approvals.detachFromTurn(row.id);
  const turns = [...history.storedTurns, { seq: row.id, messages, characterCount: json.length }];
  const exceedsWindow = overflowed || selectHistoryWindow(turns, agent).length < turns.length;
  if (exceedsWindow && agent.summarize && agent.history_messages > 0) await task.enqueueSummary(tx, overflowed);
}
