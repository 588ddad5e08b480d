import { z } from 'zod';
import { secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const configSchema = z.strictObject({
  // The token is sent in an HTTP header.
  bot_token: secretSchema.regex(
    /^[!-~]*$/,
    'must be the token from the Developer Portal alone, without "Bot " before it',
  ),
  open_threads: z.boolean().default(false),
});

export const discord: Platform<z.infer<typeof configSchema>> = {
  channel: 'discord',
  keys: configSchema,
  fromEnvironment: (env) => (env.DISCORD_BOT_TOKEN?.trim() ? { bot_token: env.DISCORD_BOT_TOKEN } : undefined),
  async create({ bot_token, open_threads }, environment) {
    const { createDiscordAdapter } = await import('./adapter.ts');
    return createDiscordAdapter(bot_token, open_threads, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./diagnose.ts')).diagnoseAccount(config.bot_token, config.open_threads, environment);
  },
};
