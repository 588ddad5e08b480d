import type { Periods, SpendTotal } from '../../store/scoped/ledger.ts';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Config } from '../config/config.ts';
import type { Budget } from '../config/overlay.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { getDefaultWorkspace } from '../identity/routing.ts';
import { NANODOLLARS_PER_USD } from './prices.ts';

/** The scope and period of a spending total. Days and months are in UTC. */
export type BudgetPeriod = 'daily' | 'monthly' | 'user_daily';

export function getLedgerPeriods(now: number): Periods {
  const day = new Date(now).toISOString().slice(0, 10);
  return { day, month: day.slice(0, 7) };
}

export const getBudgetPeriod = (total: SpendTotal): BudgetPeriod =>
  total.user_id ? 'user_daily' : total.period.length > 7 ? 'daily' : 'monthly';

/** The greater of `tokens` and `cost`, each as a fraction of its limit for `period`. */
export function calculateUsedFraction(budget: Budget, period: BudgetPeriod, tokens: number, cost: number): number {
  const divideByLimit = (amount: number, limit: number): number => (amount > 0 ? amount / limit : 0);
  return Math.max(
    divideByLimit(tokens, budget[`${period}_tokens`]),
    divideByLimit(cost, budget[`${period}_usd`] * NANODOLLARS_PER_USD),
  );
}

/** The used fraction of the budget, excluding the reservations of calls in flight. */
export const calculateSettledFraction = (budget: Budget, total: SpendTotal): number =>
  calculateUsedFraction(budget, getBudgetPeriod(total), total.tokens - total.held_tokens, total.cost - total.held_cost);

export const hasCostLimit = (budget: Budget): boolean =>
  Math.min(budget.daily_usd, budget.monthly_usd, budget.user_daily_usd) < Infinity;

/**
 * The workspaces whose budgets a call is charged to: `workspace` and, unless it has its own budget, the default
 * workspace.
 */
export async function listPayingWorkspaces(
  tx: Transaction,
  config: Config,
  workspace: Workspace,
): Promise<Workspace[]> {
  if (getWorkspaceSettings(config, workspace).hasOwnBudget) return [workspace];
  const sponsor = await getDefaultWorkspace(tx, config);
  return sponsor.tenant === workspace.tenant ? [workspace] : [workspace, sponsor];
}
