import { z } from 'zod';
import { createIntegerSchema, secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const APP_ID_ERROR = "must be the AppID from the bot's settings, such as 102000001";

const configSchema = z.strictObject({
  app_id: z.union([z.string().trim().regex(/^\d+$/, APP_ID_ERROR), createIntegerSchema(1).transform(String)], {
    error: APP_ID_ERROR,
  }),
  app_secret: secretSchema,
  webhook: z.boolean().default(false),
  // Tencent has changed these before, and reports of them differ. The defaults are the strictest.
  direct_replies: createIntegerSchema(1).default(4),
  direct_window_minutes: createIntegerSchema(1).default(60),
  group_replies: createIntegerSchema(1).default(5),
  group_window_minutes: createIntegerSchema(1).default(5),
});

export type QqConfig = z.infer<typeof configSchema>;

export const qq: Platform<QqConfig> = {
  channel: 'qq',
  keys: configSchema,
  async create(config, environment) {
    const { createQqAdapter } = await import('./adapter.ts');
    return createQqAdapter(config, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./adapter.ts')).diagnoseAccount(config, environment);
  },
};
