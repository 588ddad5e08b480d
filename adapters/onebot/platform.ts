import { z } from 'zod';
import { createIntegerSchema, secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const configSchema = z.strictObject({
  url: z.url({ protocol: /^wss?$/, error: "must be the OneBot server's ws:// or wss:// address" }),
  access_token: secretSchema.optional(),
  // Tencent publishes no rate limit for personal accounts, and bans those with automated traffic patterns.
  sends_per_minute: createIntegerSchema(1).default(30),
});

export type OneBotConfig = z.infer<typeof configSchema>;

export const onebot: Platform<OneBotConfig> = {
  channel: 'qq',
  keys: configSchema,
  async create(config, environment) {
    const { createOneBotAdapter } = await import('./adapter.ts');
    return createOneBotAdapter(config, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./adapter.ts')).diagnoseAccount(config, environment);
  },
};
