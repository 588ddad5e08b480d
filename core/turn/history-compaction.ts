import type { HistoryRepository } from '../../store/scoped/history.ts';
import type { Transaction } from '../../store/store.ts';
import { type HistoryTurn, readRecentTurns, selectHistoryWindow } from '../agent/history.ts';
import { summarizeTurns } from '../agent/summary.ts';
import type { Settings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { ModelCall } from '../contracts/model.ts';
import { ModelCaller, type ModelCallerDependencies } from './model-caller.ts';
import { finishTurn, requireUserFacingError, type Turn } from './turn.ts';

/**
 * Summarises the older half of a session's window. Returns the write that stores the summary,
 * or undefined if no turn needs compaction or the model returned no summary.
 */
async function compactHistory(
  { store, config }: ModelCallerDependencies,
  { tenant, sessionId }: IdentityContext,
  { agent, callModel, overflowed }: { agent: Settings['agent']; callModel: ModelCall; overflowed: boolean },
): Promise<((tx: Transaction) => Promise<void>) | undefined> {
  const getHistory = (tx: Transaction): HistoryRepository => tx.workspace(tenant).history(sessionId);
  // Also covers the turns that were stored after the summary was queued.
  const maxMessageCount = agent.history_messages + 2 * config.limits.waiting_messages;
  const readHistory = async (
    tx: Transaction,
  ): Promise<{ turns: HistoryTurn[]; previousSummary: string | undefined }> => ({
    turns: await readRecentTurns(getHistory(tx), maxMessageCount),
    previousSummary: await getHistory(tx).getSummary(),
  });
  const { turns, previousSummary } = await store.read(readHistory);
  const exceedsWindow = selectHistoryWindow(turns, agent).length < turns.length;
  if (!exceedsWindow && !overflowed) return undefined;
  const compactedTurns = turns.slice(
    0,
    turns.length - (exceedsWindow ? selectHistoryWindow(turns, agent, 0.5).length : 1),
  );
  const lastCompactedSeq = compactedTurns.at(-1)?.seq;
  const summary =
    lastCompactedSeq !== undefined &&
    (await summarizeTurns(callModel, previousSummary, compactedTurns, agent.max_output_tokens));
  if (!summary) return undefined;
  return async (tx) => {
    await getHistory(tx).lockSummary();
    // A group member may have been erased since the read, and must not appear in the summary.
    const current = await readHistory(tx);
    if (current.turns.length === turns.length && current.previousSummary === previousSummary)
      await getHistory(tx).saveSummary(summary, lastCompactedSeq);
  };
}

/** Runs a `summary` row. A failure is only logged, since the session's next turn queues another. */
export async function runSummaryTurn(dependencies: ModelCallerDependencies, turn: Turn): Promise<undefined> {
  const { task, context, settings } = turn;
  const { callModel } = new ModelCaller(dependencies, turn);
  const options = { agent: settings.agent, callModel, overflowed: task.envelope.contextOverflowed ?? false };
  const saveSummary = await compactHistory(dependencies, context, options).catch((error: unknown) => {
    if (task.abortController.signal.aborted) requireUserFacingError(turn, error);
    dependencies.log.warn(
      { error, tenant: context.tenant, request_id: context.requestId },
      'a session could not be summarised',
    );
  });
  await finishTurn(turn, async (tx) => saveSummary?.(tx));
}
