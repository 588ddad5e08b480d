import { FoyerProcess } from '../../test/helpers/built-cli.ts';
import { createModelConfig, mergeToml, type Toml } from '../../testing/temp-deployment.ts';
import { HISTORY_MESSAGES } from '../measure.ts';
import type { Row } from '../row.ts';

/** The built command on SQLite, with rate limits and budgets lifted. `overrides` is merged into that config. */
export function createFoyerRow(name: string, channel: Row['channel'], overrides: Toml = {}): Row {
  return {
    name,
    channel,
    prepare: (context) =>
      context.deployment.configure(
        mergeToml(
          {
            ...createModelConfig(context.model),
            // Without summaries, every message is one model call with the whole window of history.
            agent: { history_messages: HISTORY_MESSAGES, summarize: false },
            limits: { messages_per_minute: 'unlimited' },
            budget: { daily_tokens: 1e12, user_daily_tokens: 1e12 },
            delivery: { pace: false },
            channels: { bench: { ...context.channel.account, streaming: false } },
          },
          overrides,
        ),
      ),
    start(context) {
      const foyer = new FoyerProcess(context.deployment, ['start'], context.nodeOptions);
      context.gateway = foyer.waitForLog('started').then((line) => String(line.gateway));
      // A failed start is reported by `withRunningBot`, which awaits the process.
      context.gateway.catch(() => {});
      return foyer.child;
    },
  };
}
