import { TurnFailure } from '../agent/loop.ts';
import { systemClock } from '../common/clock.ts';
import { FairSemaphore } from '../common/fair-semaphore.ts';
import type { RescheduleRequest } from '../common/scheduler.ts';
import { getAttachmentMemoryLimits } from '../config/attachment-memory.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { assertContext } from '../contracts/identity-context.ts';
import { TURN_TIMEOUT_TEXT } from '../i18n/conversation.ts';
import { ModelConnectionPool } from '../models/connection-pool.ts';
import { ModelTraits } from '../models/model-traits.ts';
import { getTraceFields } from '../telemetry/events.ts';
import { type AnswerDependencies, answerMessage } from './answer.ts';
import { AttachmentReservation } from './attachment-memory.ts';
import { type BudgetTrackerDependencies, TurnBudgetTracker } from './budget-tracker.ts';
import { runSummaryTurn } from './history-compaction.ts';
import type { Task } from './task.ts';
import type { ToolRegistry } from './tool-registry.ts';
import type { Turn } from './turn.ts';

type TurnRunnerDependencies = AnswerDependencies & BudgetTrackerDependencies;

/** Applies the timeout, telemetry and budget settlement to each turn, and owns the connections that outlive it. */
export class TurnRunner {
  readonly #dependencies: TurnRunnerDependencies;
  readonly #toolRegistry: ToolRegistry;
  readonly #connections: ModelConnectionPool;
  readonly #traits: ModelTraits;
  readonly #attachmentMemory = new FairSemaphore(() => getAttachmentMemoryLimits(this.#dependencies.config.limits));

  constructor(dependencies: TurnRunnerDependencies, toolRegistry: ToolRegistry) {
    this.#dependencies = dependencies;
    this.#toolRegistry = toolRegistry;
    this.#connections = new ModelConnectionPool(systemClock, dependencies.config.proxy);
    this.#traits = new ModelTraits(dependencies);
  }

  async runTurn(task: Task): Promise<RescheduleRequest> {
    const dependencies = this.#dependencies;
    const { clock, config, steps } = dependencies;
    const { row, abortController } = task;
    const turn = this.#createTurn(task);
    const startedAt = clock.now();
    const cancelTimeout = clock.after(config.limits.turn_seconds * 1000, () =>
      abortController.abort(new TurnFailure('timeout', TURN_TIMEOUT_TEXT)),
    );
    try {
      return await (row.kind === 'summary' ? runSummaryTurn(dependencies, turn) : answerMessage(dependencies, turn));
    } catch (error) {
      turn.failureCode = abortController.signal.aborted ? 'stopped' : 'error';
      throw error;
    } finally {
      cancelTimeout();
      turn.attachmentReservation[Symbol.dispose]();
      steps.record({
        name: row.kind === 'summary' ? 'summary' : 'turn',
        ...getTraceFields(turn.context),
        storedAt: row.created_at,
        startedAt,
        endedAt: clock.now(),
        failure: turn.failureCode,
      });
      await turn.budget.settleNow();
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#connections.close(), this.#toolRegistry.close()]);
  }

  #createTurn(task: Task): Turn {
    const { context, workspace } = task.caller;
    assertContext(context);
    return {
      task,
      context,
      settings: getWorkspaceSettings(this.#dependencies.config, workspace),
      budget: new TurnBudgetTracker(this.#dependencies, task, context),
      attachmentReservation: new AttachmentReservation(this.#attachmentMemory, context.tenant),
      connections: this.#connections,
      traits: this.#traits,
      toolRegistry: this.#toolRegistry,
      hasCalledTools: task.row.journal !== null,
    };
  }
}
