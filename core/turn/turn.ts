import type { Transaction } from '../../store/store.ts';
import { TurnFailure } from '../agent/loop.ts';
import type { Settings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import { Refusal } from '../i18n/refusal.ts';
import type { ModelConnectionPool } from '../models/connection-pool.ts';
import type { ModelTraits } from '../models/model-traits.ts';
import type { AttachmentReservation } from './attachment-memory.ts';
import type { TurnBudgetTracker } from './budget-tracker.ts';
import type { Task } from './task.ts';
import type { ToolRegistry } from './tool-registry.ts';

/** The state of one run of a task whose caller has a role. */
export interface Turn {
  readonly task: Task;
  readonly context: IdentityContext;
  readonly settings: Settings;
  readonly budget: TurnBudgetTracker;
  readonly attachmentReservation: AttachmentReservation;
  /** These three are shared by all turns, and key their state by tenant. */
  readonly connections: ModelConnectionPool;
  readonly traits: ModelTraits;
  readonly toolRegistry: ToolRegistry;
  /** A tool may have run, in this run or an earlier one, so repeating the turn is unsafe. */
  hasCalledTools: boolean;
  /** The error code for telemetry. */
  failureCode?: string;
}

/** Commits `work`, the turn's usage and the deletion of its inbox row together. */
export function finishTurn({ task, budget }: Turn, work: (tx: Transaction) => Promise<void>): Promise<void> {
  return task.finish((tx) => work(tx).then(() => budget.settleInTransaction(tx)));
}

/** Returns the abort reason, or else `thrown`, if it can be shown to the user. Otherwise throws it. */
export function requireUserFacingError({ task }: Turn, thrown: unknown): TurnFailure | Refusal {
  const { signal } = task.abortController;
  const error = signal.aborted ? signal.reason : thrown;
  if (error instanceof TurnFailure || error instanceof Refusal) return error;
  throw error;
}
