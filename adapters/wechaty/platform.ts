import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { nonEmptyStringSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const configSchema = z.strictObject({
  puppet: nonEmptyStringSchema.refine(
    (name) => !/puppet-(official-account|oa)\b/i.test(name),
    "Wechaty's Official Account puppet checks no signature on messages, so anyone could write as any user. " +
      'Use type = "wechat" for an Official Account',
  ),
  puppet_options: z.record(z.string(), z.unknown()).default({}),
  session_file: nonEmptyStringSchema
    .refine(
      (path) => isAbsolute(path) && path.endsWith('.memory-card.json'),
      'must be an absolute path that ends in .memory-card.json',
    )
    .optional(),
});

export type WechatyConfig = z.infer<typeof configSchema>;

export const wechaty: Platform<WechatyConfig> = {
  channel: 'wechat',
  keys: configSchema,
  async create(config, environment) {
    const { createWechatyAdapter } = await import('./adapter.ts');
    return createWechatyAdapter(config, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./adapter.ts')).diagnoseAccount(config, environment);
  },
};
