import { z } from 'zod';
import { httpUrlSchema, secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const configSchema = z.strictObject({
  // The token is part of every request path.
  bot_token: secretSchema.regex(/^[^\s/?#]*$/, 'must be the token from @BotFather alone, such as 123456:ABC-def'),
  webhook_url: httpUrlSchema.optional(),
});

export const telegram: Platform<z.infer<typeof configSchema>> = {
  channel: 'telegram',
  keys: configSchema,
  fromEnvironment: (env) => (env.TELEGRAM_BOT_TOKEN?.trim() ? { bot_token: env.TELEGRAM_BOT_TOKEN } : undefined),
  async create({ bot_token, webhook_url }, environment) {
    const { createTelegramAdapter } = await import('./adapter.ts');
    return createTelegramAdapter(bot_token, webhook_url, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./diagnose.ts')).diagnoseAccount(config.bot_token, config.webhook_url, environment);
  },
};
