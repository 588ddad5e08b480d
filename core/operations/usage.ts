import type { z } from 'zod';
import type { UsageSum } from '../../store/scoped/ledger.ts';
import type { Workspace } from '../../store/unscoped/workspaces.ts';
import { type BudgetPeriod, getLedgerPeriods, listPayingWorkspaces } from '../budget/limits.ts';
import { NANODOLLARS_PER_USD } from '../budget/prices.ts';
import { DAY_MS } from '../common/clock.ts';
import { createEnumSchema, createIntegerSchema, createStrictObjectSchema } from '../common/schemas.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import { createUserNotFoundError, createWorkspaceNotFoundError } from '../i18n/errors/general.ts';
import { createReportTooLongError } from '../i18n/errors/reports.ts';
import { defineOperation, instantSchema, type OperationContext } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';

export const MAX_TENANT_REPORT_LINES = 50_000;

const filterShape = {
  by: createEnumSchema(['user', 'model', 'day']).optional(),
  since: instantSchema.optional(),
  /** Exclusive. */
  until: instantSchema.optional(),
};
type UsageFilter = z.output<z.ZodObject<typeof filterShape>>;

export interface UsageLine extends Omit<UsageSum, 'group' | 'cost' | 'own_key_cost'> {
  workspace_id: string;
  user_id?: string;
  model?: string;
  day?: string;
  /** The cost of the priced calls, or null if no call has a price. */
  cost_usd: number | null;
  /** The part of `cost_usd` paid with the workspace's own provider key. */
  own_key_cost_usd: number | null;
}

/** The fields of a line, in the order of a CSV file. */
export function getUsageColumns(by: string | undefined): string[] {
  const group = by ? [by === 'user' ? 'user_id' : by] : [];
  const amounts = ['calls', 'input_tokens', 'output_tokens', 'cached_tokens', 'cost_usd', 'own_key_cost_usd'];
  return ['workspace_id', ...group, ...amounts, 'estimated_calls', 'unpriced_calls'];
}

const convertToUsd = (nano: number | null): number | null => (nano === null ? null : nano / NANODOLLARS_PER_USD);

async function queryUsageLines(
  { tx, actor }: OperationContext,
  { tenant, id }: Workspace,
  filter: UsageFilter & { userId?: string },
): Promise<UsageLine[]> {
  const limit = actor.kind === 'person' ? MAX_TENANT_REPORT_LINES + 1 : undefined;
  const sums = await tx.workspace(tenant).ledger.sumUsage({ ...filter, limit });
  if (sums.length === limit) throw createReportTooLongError(MAX_TENANT_REPORT_LINES);
  return sums.map(({ group, cost, own_key_cost, estimated_calls, unpriced_calls, ...counts }) => ({
    workspace_id: id,
    ...(filter.by === 'user' && { user_id: String(group) }),
    ...(filter.by === 'model' && { model: String(group) }),
    ...(filter.by === 'day' && { day: getLedgerPeriods(Number(group) * DAY_MS).day }),
    ...counts,
    cost_usd: convertToUsd(cost),
    own_key_cost_usd: convertToUsd(own_key_cost),
    estimated_calls,
    unpriced_calls,
  }));
}

export const listWorkspaceUsage = defineOperation({
  name: 'usage.list',
  summary: "Sum up a workspace's model calls",
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, ...filterShape }),
  run: (context, filter) =>
    readInSnapshot(context, (snapshot) => queryUsageLines(snapshot, snapshot.workspace, filter)),
});

export const reportAllUsage = defineOperation({
  name: 'usage.report',
  summary: 'Sum up the model calls of every workspace, deleted ones included',
  access: 'operator',
  readOnly: true,
  input: createStrictObjectSchema({ id: workspaceIdSchema.optional(), ...filterShape }),
  run: (context, filter) =>
    readInSnapshot(context, async (snapshot) => {
      const workspaces = (await snapshot.tx.workspaces.listIncludingDeleted()).filter(
        ({ id }) => id === (filter.id ?? id),
      );
      if (workspaces.length === 0) throw createWorkspaceNotFoundError();
      const report: Array<UsageLine & { deleted: boolean }> = [];
      for (const workspace of workspaces) {
        // A reused id belongs to a different tenant, and gets separate lines.
        for (const line of await queryUsageLines(snapshot, workspace, filter))
          report.push({ ...line, deleted: workspace.deletedAt !== null });
      }
      return report;
    }),
});

export const listTopUsers = defineOperation({
  name: 'usage.top',
  summary: 'List the users of a workspace who used the most tokens',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({
    workspace: workspaceIdSchema,
    since: instantSchema.optional(),
    limit: createIntegerSchema(1).max(100, 'must be at most 100').default(10),
  }),
  run: (context, { limit, since }) =>
    readInSnapshot(context, async (snapshot) => {
      const users = await snapshot.tx.reports.listTopUsers(snapshot.workspace.tenant, since ?? 0, limit + 1);
      const rows: UsageLine[] = [];
      for (const userId of users.slice(0, limit))
        rows.push(...(await queryUsageLines(snapshot, snapshot.workspace, { since, by: 'user', userId })));
      return { rows, more: users.length > limit };
    }),
});

/** The spent amount of one budget. A null limit means unlimited. */
export interface BudgetUsage {
  span: BudgetPeriod;
  tokens: number;
  token_limit: number | null;
  usd: number;
  usd_limit: number | null;
}

async function getBudgetUsage(
  { tx, dependencies, now }: OperationContext,
  workspace: Workspace,
  span: BudgetPeriod,
  userId?: string,
): Promise<BudgetUsage> {
  const { budget } = getWorkspaceSettings(dependencies.config, workspace);
  const { day, month } = getLedgerPeriods(now);
  const total = await tx.workspace(workspace.tenant).ledger.getTotal(span === 'monthly' ? month : day, userId);
  const toNullableLimit = (amount: number): number | null => (amount === Infinity ? null : amount);
  return {
    span,
    tokens: total ? total.tokens - total.held_tokens : 0,
    token_limit: toNullableLimit(budget[`${span}_tokens`]),
    usd: total ? (total.cost - total.held_cost) / NANODOLLARS_PER_USD : 0,
    usd_limit: toNullableLimit(budget[`${span}_usd`]),
  };
}

export const getWorkspaceBudget = defineOperation({
  name: 'usage.budget',
  summary: "Show how much of a workspace's daily and monthly budget is spent",
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  run: async (context) => [
    await getBudgetUsage(context, context.workspace, 'daily'),
    await getBudgetUsage(context, context.workspace, 'monthly'),
  ],
});

export const getOwnUsage = defineOperation({
  name: 'usage.own',
  summary: "Show how much of one's own daily allowance is spent",
  access: 'chat',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run(context) {
    const { tx, dependencies, actor, workspace } = context;
    if (actor.kind !== 'person') throw createUserNotFoundError();
    // A pinned account must not reveal the user's spend in another paying workspace.
    const payers = actor.workspaceRestricted ? [] : await listPayingWorkspaces(tx, dependencies.config, workspace);
    return getBudgetUsage(context, payers.at(-1) ?? workspace, 'user_daily', actor.userId);
  },
});
