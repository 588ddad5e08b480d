import type { SpendDelta, SpendTotal } from '../../store/scoped/ledger.ts';
import type { Transaction } from '../../store/store.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import type { Config } from '../config/config.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { assertContext, type IdentityContext } from '../contracts/identity-context.ts';
import type { Usage } from '../contracts/model.ts';
import {
  createBudgetExhaustedError,
  createBudgetReservedError,
  createUnpricedModelError,
} from '../i18n/errors/limits.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { decodeReservation, encodeReservation } from './codecs.ts';
import { createAudioUsage, createUncachedUsage, estimateUsage } from './estimate.ts';
import {
  calculateUsedFraction,
  getBudgetPeriod,
  getLedgerPeriods,
  hasCostLimit,
  listPayingWorkspaces,
} from './limits.ts';
import { calculateCost, type ModelReference } from './prices.ts';

export interface ReservationDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly keyring: Keyring;
}

export interface PlannedCall extends ModelReference {
  maxInputTokens: number;
  maxOutputTokens: number;
  /** Set for a transcription. */
  maxAudioSeconds?: number;
  usesWorkspaceKey: boolean;
}

/** Stored while its call is in flight, so that any node can settle it. */
export interface Reservation extends PlannedCall {
  id: string;
  tenant: string;
  userId: string;
  sessionId: string;
  at: number;
  payers: string[];
  cost: number;
}

/** Undefined if the provider rejected the call, which then costs nothing. */
export type CallOutcome =
  | {
      usage: Usage;
      /**
       * The provider reported no complete usage. The usage row gets the estimate; the budgets keep the reserved amount.
       */
      estimated: boolean;
    }
  | undefined;

function calculateMaxCost(config: Config, call: PlannedCall, at: number): number {
  const uncachedUsage = createUncachedUsage(call.maxInputTokens, call.maxOutputTokens);
  const cost = calculateCost(config, call, { ...uncachedUsage, audioSeconds: call.maxAudioSeconds }, at);
  if (cost === null) throw createUnpricedModelError(call.model);
  if (call.maxAudioSeconds) return cost;
  // Writing to a prompt cache can cost more than plain input.
  return Math.max(
    cost,
    calculateCost(config, call, { ...uncachedUsage, cacheWriteTokens: call.maxInputTokens }, at) ?? 0,
  );
}

/** Moves today's spending back from an erased user's pseudonym, so that erasure does not reset the daily limit. */
async function restoreErasedSpend(
  tx: Transaction,
  keyring: Keyring,
  tenant: string,
  total: SpendTotal,
): Promise<SpendTotal> {
  const { ledger } = tx.workspace(tenant);
  const pseudonym = await keyring.getPseudonymOrUserId(tx, tenant, total.user_id);
  if (pseudonym === total.user_id || !(await ledger.getTotal(total.period, pseudonym))) return total;
  await ledger.moveTotals(pseudonym, total.user_id, total.period);
  return (await ledger.getTotal(total.period, total.user_id)) ?? total;
}

/**
 * Adds the call's maximum usage to every applicable total, and throws a `Refusal` if one then exceeds its limit. Adding
 * first locks the totals, so concurrent calls cannot all pass the check. A refusal rolls back `tx`.
 */
export async function reserveBudget(
  tx: Transaction,
  { config, clock, keyring }: ReservationDependencies,
  spender: { context: IdentityContext; workspace: Workspace; nodeId: string },
  call: PlannedCall,
): Promise<Reservation> {
  const { context } = spender;
  assertContext(context);
  const { tenant, userId, sessionId } = context;
  const at = clock.now();
  const payers = await listPayingWorkspaces(tx, config, spender.workspace);
  const tokens = call.maxInputTokens + call.maxOutputTokens;
  const cost = payers.some((payer) => hasCostLimit(getWorkspaceSettings(config, payer).budget))
    ? calculateMaxCost(config, call, at)
    : 0;
  let isFullyReserved = false;
  for (const payer of payers) {
    const { budget } = getWorkspaceSettings(config, payer);
    const change: SpendDelta = { tokens, cost, held_tokens: tokens, held_cost: cost };
    for (const added of await tx.workspace(payer.tenant).ledger.addToTotals(getLedgerPeriods(at), userId, change)) {
      const isFirstUserCharge = added.user_id !== '' && added.tokens === tokens;
      const total = isFirstUserCharge ? await restoreErasedSpend(tx, keyring, payer.tenant, added) : added;
      const period = getBudgetPeriod(total);
      if (
        calculateUsedFraction(
          budget,
          period,
          total.tokens - total.held_tokens + tokens,
          total.cost - total.held_cost + cost,
        ) > 1
      ) {
        throw createBudgetExhaustedError(period);
      }
      isFullyReserved ||= calculateUsedFraction(budget, period, total.tokens, total.cost) > 1;
    }
  }
  if (isFullyReserved) throw createBudgetReservedError();
  const id = createRandomId(12);
  const reservation: Reservation = {
    id,
    tenant,
    userId,
    sessionId,
    at,
    cost,
    payers: payers.map((payer) => payer.tenant),
    ...call,
  };
  const terms = encodeReservation(reservation);
  await tx.workspace(tenant).ledger.addReservation({ call_id: id, user_id: userId, node_id: spender.nodeId, terms });
  return reservation;
}

/** Replaces the reserved amount with the actual usage. Idempotent. Returns the totals by paying tenant. */
export async function settleReservation(
  tx: Transaction,
  { config }: { readonly config: Config },
  reservation: Reservation,
  outcome: CallOutcome,
): Promise<Map<string, SpendTotal[]>> {
  const { tenant, userId, at, provider, model } = reservation;
  const totals = new Map<string, SpendTotal[]>();
  const { ledger } = tx.workspace(tenant);
  if (!(await ledger.releaseReservation(reservation.id))) return totals;
  const usage = outcome?.usage ?? createUncachedUsage(0, 0);
  const cost = outcome ? calculateCost(config, reservation, usage, at) : 0;
  const reservedTokens = reservation.maxInputTokens + reservation.maxOutputTokens;
  // An estimate can raise the charge above the reservation, but never lower it.
  const minChange = outcome?.estimated ? 0 : -Infinity;
  const change: SpendDelta = {
    tokens: Math.max(minChange, usage.inputTokens + usage.outputTokens - reservedTokens),
    cost: Math.max(minChange, (cost ?? 0) - reservation.cost),
    held_tokens: -reservedTokens,
    held_cost: -reservation.cost,
  };
  for (const payer of reservation.payers) {
    totals.set(payer, await tx.workspace(payer).ledger.addToTotals(getLedgerPeriods(at), userId, change));
  }
  if (!outcome) return totals;
  await ledger.recordUsage({
    user_id: userId,
    at,
    call_id: reservation.id,
    session_id: reservation.sessionId,
    provider,
    model,
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cached_tokens: usage.cacheReadTokens,
    cost,
    estimated: Number(outcome.estimated),
    own_key: Number(reservation.usesWorkspaceKey),
  });
  return totals;
}

/** Settles calls whose outcome is unknown: their node died, or their user or workspace is being erased. */
export async function settleByEstimate(
  tx: Transaction,
  { config }: { readonly config: Config },
  rows: Array<{ terms: string }>,
): Promise<void> {
  for (const row of rows) {
    const reservation = decodeReservation(row.terms);
    await settleReservation(tx, { config }, reservation, {
      usage: reservation.maxAudioSeconds
        ? createAudioUsage(reservation.maxAudioSeconds)
        : estimateUsage(reservation.maxInputTokens),
      estimated: true,
    });
  }
}
