import { z } from 'zod';
import { createIntegerSchema, nonEmptyStringSchema, secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const configSchema = z
  .strictObject({
    app_id: nonEmptyStringSchema,
    app_secret: secretSchema,
    token: secretSchema,
    encoding_aes_key: secretSchema
      .regex(/^[A-Za-z0-9+/]{43}$/, 'must be the 43 characters of the EncodingAESKey')
      .optional(),
    plaintext: z.boolean().default(false),
    replies_per_message: createIntegerSchema(1).default(5),
    reply_window_minutes: createIntegerSchema(1).default(48 * 60),
    reply_bytes: createIntegerSchema(200).default(2000),
  })
  .refine((config) => config.plaintext || config.encoding_aes_key !== undefined, {
    path: ['encoding_aes_key'],
    error:
      "is required: choose safe mode in the account's server settings, since in plaintext mode WeChat's signature " +
      'does not cover the message. For a test account, which has no safe mode, set plaintext = true',
  })
  .refine((config) => !(config.plaintext && config.encoding_aes_key), {
    path: ['plaintext'],
    error: 'cannot be used with encoding_aes_key: remove one of them',
  });

export type WechatConfig = z.infer<typeof configSchema>;

export const wechat: Platform<WechatConfig> = {
  channel: 'wechat',
  keys: configSchema,
  async create(config, environment) {
    const { createWechatAdapter } = await import('./adapter.ts');
    return createWechatAdapter(config, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./diagnose.ts')).diagnoseAccount(config, environment);
  },
};
