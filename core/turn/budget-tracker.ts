import type { SpendTotal } from '../../store/scoped/ledger.ts';
import type { Transaction } from '../../store/store.ts';
import type { AccountRegistry } from '../accounts/account-registry.ts';
import { calculateSettledFraction, getBudgetPeriod } from '../budget/limits.ts';
import {
  type CallOutcome,
  type PlannedCall,
  type Reservation,
  reserveBudget,
  settleReservation,
} from '../budget/reservation.ts';
import type { Clock } from '../common/clock.ts';
import { computeBackoffMs, sleep } from '../common/clock.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { Account } from '../delivery/account.ts';
import { notifyAdmins } from '../delivery/notify-admins.ts';
import { describeBudgetWarning } from '../i18n/conversation.ts';
import { Refusal } from '../i18n/refusal.ts';
import type { Keyring } from '../secrets/keyring.ts';
import type { Task } from './task.ts';

export interface BudgetTrackerDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry<Account>;
}

const WARNING_THRESHOLD = 0.8;
/** Running calls reserve far more than they spend, so a retry often succeeds. The attempts span about five seconds. */
const MAX_RESERVE_ATTEMPTS = 9;

/** One turn's reservations. A finished call is settled by the turn's next write, so the last commits with the reply. */
export class TurnBudgetTracker {
  readonly #dependencies: BudgetTrackerDependencies;
  readonly #task: Task;
  readonly #context: IdentityContext;
  readonly #unsettledOutcomes = new Map<Reservation, CallOutcome>();

  constructor(dependencies: BudgetTrackerDependencies, task: Task, context: IdentityContext) {
    this.#dependencies = dependencies;
    this.#task = task;
    this.#context = context;
  }

  /** Resolves once the reservation is committed. Throws the budget's refusal. */
  async reserve(call: PlannedCall): Promise<Reservation> {
    const { caller, lease, abortController, write } = this.#task;
    const spender = { context: this.#context, workspace: caller.workspace, nodeId: lease.id };
    await this.settleNow();
    for (let attempt = 1; ; attempt++) {
      try {
        return await write((tx) => reserveBudget(tx, this.#dependencies, spender, call));
      } catch (error) {
        if (!(error instanceof Refusal && error.code === 'budget_busy') || attempt === MAX_RESERVE_ATTEMPTS)
          throw error;
        await sleep(this.#dependencies.clock, computeBackoffMs(attempt, 100, 1000), abortController.signal);
        abortController.signal.throwIfAborted();
      }
    }
  }

  recordOutcome(reservation: Reservation, outcome: CallOutcome): void {
    this.#unsettledOutcomes.set(reservation, outcome);
  }

  async settleInTransaction(tx: Transaction): Promise<void> {
    for (const [reservation, outcome] of this.#unsettledOutcomes) {
      for (const [tenant, totals] of await settleReservation(tx, this.#dependencies, reservation, outcome))
        await this.#warnAdmins(tx, tenant, totals);
      tx.afterCommit(() => this.#unsettledOutcomes.delete(reservation));
    }
  }

  /** Not fenced: a call is paid for even when its turn was stopped. */
  async settleNow(): Promise<void> {
    if (this.#unsettledOutcomes.size > 0) await this.#task.lease.writeWithRetry((tx) => this.settleInTransaction(tx));
  }

  async #warnAdmins(tx: Transaction, tenant: string, totals: SpendTotal[]): Promise<void> {
    const { caller } = this.#task;
    const workspace = tenant === caller.tenant ? caller.workspace : await tx.workspaces.findByTenant(tenant);
    if (!workspace) return;
    const { budget } = getWorkspaceSettings(this.#dependencies.config, workspace);
    for (const total of totals) {
      const spentFraction = total.user_id || total.warned ? 0 : calculateSettledFraction(budget, total);
      if (spentFraction < WARNING_THRESHOLD || !(await tx.workspace(tenant).ledger.markWarned(total.period))) continue;
      const percent = Math.min(100, Math.floor(spentFraction * 100));
      await notifyAdmins(tx, this.#dependencies, { workspace }, (formatCommand) => ({
        phrase: describeBudgetWarning(
          workspace.id,
          percent,
          getBudgetPeriod(total) === 'monthly',
          `${formatCommand('usage')} all`,
        ),
      }));
    }
  }
}
