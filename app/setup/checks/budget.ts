import { createUncachedUsage, estimateMaxInputTokens } from '../../../core/budget/estimate.ts';
import { calculateUsedFraction, hasCostLimit } from '../../../core/budget/limits.ts';
import { calculateCost } from '../../../core/budget/prices.ts';
import type { Config } from '../../../core/config/config.ts';
import type { Budget } from '../../../core/config/overlay.ts';
import type { ModelChoice, Settings } from '../../../core/config/settings.ts';

const BUDGET_PERIODS = ['daily', 'monthly', 'user_daily'] as const;

/** Explains why `budget` would reject even the shortest call to the model. Returns undefined if it would not. */
export function describeBudgetProblem(
  config: Config,
  { systemPrompt, agent }: Settings,
  budget: Budget,
  { provider, model }: ModelChoice,
): string | undefined {
  const outputTokens = agent.max_output_tokens;
  const inputTokens = estimateMaxInputTokens({
    system: systemPrompt,
    messages: [],
    tools: [],
    maxOutputTokens: outputTokens,
  });
  const modelId = { provider: provider.name, model };
  const cost = hasCostLimit(budget)
    ? calculateCost(config, modelId, createUncachedUsage(inputTokens, outputTokens), Date.now())
    : 0;
  if (cost === null) {
    return `its budget is in dollars, and ${model} has no price. Set input and output under [prices."${provider.name}/${model}"]`;
  }
  const exceededKeys = BUDGET_PERIODS.flatMap((period) => [
    ...(calculateUsedFraction(budget, period, inputTokens + outputTokens, 0) > 1 ? [`budget.${period}_tokens`] : []),
    ...(calculateUsedFraction(budget, period, 0, cost) > 1 ? [`budget.${period}_usd`] : []),
  ]);
  if (exceededKeys.length === 0) return undefined;
  const reservation = `one call to ${model} reserves ${inputTokens + outputTokens} tokens or more`;
  return `${reservation}. Raise ${exceededKeys.join(' and ')}, or lower agent.max_output_tokens`;
}
