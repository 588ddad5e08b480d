import { getLedgerPeriods } from '../budget/limits.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import {
  TOKENS_LABEL,
  TOP_USERS_HEADING,
  USER_DAILY_LABEL,
  WORKSPACE_DAILY_LABEL,
  WORKSPACE_MONTHLY_LABEL,
} from '../i18n/commands/usage.ts';
import { composeText, joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import { evaluateAccess } from '../identity/authorization.ts';
import { type BudgetUsage, getOwnUsage, getWorkspaceBudget, listTopUsers } from '../operations/usage.ts';
import type { ChatCommand } from './command.ts';

const MAX_LISTED_USERS = 10;
const PERIOD_LABELS: Readonly<Record<BudgetUsage['span'], LocalizedText>> = {
  user_daily: USER_DAILY_LABEL,
  daily: WORKSPACE_DAILY_LABEL,
  monthly: WORKSPACE_MONTHLY_LABEL,
};

const formatTokenCount = (tokens: number): string => tokens.toLocaleString('en');
const formatUsd = (usd: number): string => `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;

function describeBudgetUsage({ span, tokens, token_limit, usd, usd_limit }: BudgetUsage): LocalizedText {
  const formatWithLimit = (format: (amount: number) => string, amount: number, limit: number | null): string =>
    limit === null ? format(amount) : `${format(amount)} / ${format(limit)}`;
  const cost = usd > 0 || usd_limit !== null ? `, ${formatWithLimit(formatUsd, usd, usd_limit)}` : '';
  return composeText(
    (localize) =>
      `${localize(PERIOD_LABELS[span])}: ${formatWithLimit(formatTokenCount, tokens, token_limit)} ${localize(TOKENS_LABEL)}${cost}`,
  );
}

const usageCommand: ChatCommand = {
  name: 'usage',
  usage: '[all]',
  getUsage: async ({ actor }) =>
    evaluateAccess({ subject: { role: actor.context?.role }, action: 'manage_users' }).effect === 'allow'
      ? '[all]'
      : undefined,
  description: COMMAND_DESCRIPTIONS.usage,
  permission: 'chat',
  private: true,
  usesExternalIo: (args) => args !== '',
  async run({ args, workspace, dependencies, executeOperation, throwUsageError }) {
    if (!args) return { phrase: describeBudgetUsage(await executeOperation(getOwnUsage, { workspace })) };
    if (args.toLowerCase() !== 'all') return throwUsageError();
    const budgets = await executeOperation(getWorkspaceBudget, { workspace });
    const since = `${getLedgerPeriods(dependencies.clock.now()).month}-01`;
    const users = (await executeOperation(listTopUsers, { workspace, since, limit: MAX_LISTED_USERS })).rows.map(
      ({ user_id, input_tokens, output_tokens, cost_usd }) =>
        composeText(
          (localize) =>
            `${user_id}: ${formatTokenCount(input_tokens + output_tokens)} ${localize(TOKENS_LABEL)}${cost_usd ? `, ${formatUsd(cost_usd)}` : ''}`,
        ),
    );
    const heading = users.length > 0 && TOP_USERS_HEADING;
    return { phrase: joinLines(...budgets.map(describeBudgetUsage), heading, ...users) };
  },
};

export const USAGE_COMMANDS = [usageCommand];
