import { z } from 'zod';
import { secretSchema } from '../../core/common/schemas.ts';
import type { Platform } from '../../core/contracts/platform.ts';

const botTokenSchema = z.string({
  error: 'is required, in quotes: the Bot User OAuth Token, xoxb-… (SLACK_BOT_TOKEN)',
});
/** Tokens are sent in an HTTP header. */
const HEADER_SAFE_RULE = [/^[!-~]*$/, 'must be the token alone, with no spaces'] as const;

const configSchema = z
  .strictObject({
    bot_token: botTokenSchema.pipe(
      secretSchema
        .regex(...HEADER_SAFE_RULE)
        .refine((value) => !value.startsWith('xapp-'), 'is an app-level token: the bot token starts with xoxb-'),
    ),
    app_token: secretSchema
      .regex(...HEADER_SAFE_RULE)
      .refine((value) => !value.startsWith('xox'), 'is a bot or user token: the app-level token starts with xapp-')
      .optional(),
    signing_secret: secretSchema.optional(),
  })
  .refine(
    ({ app_token, signing_secret }) => app_token !== undefined || signing_secret !== undefined,
    'set app_token (SLACK_APP_TOKEN, xapp-…) for Socket Mode, or signing_secret to receive by HTTP',
  )
  .refine(
    ({ app_token, signing_secret }) => app_token === undefined || signing_secret === undefined,
    'set app_token (Socket Mode) or signing_secret (HTTP), not both: Slack delivers one way only',
  );

export type SlackConfig = z.infer<typeof configSchema>;

export const slack: Platform<SlackConfig> = {
  channel: 'slack',
  keys: configSchema,
  fromEnvironment(env) {
    const config = Object.entries({ bot_token: env.SLACK_BOT_TOKEN, app_token: env.SLACK_APP_TOKEN });
    // One variable is enough to create the account, so that validation reports the missing one.
    const definedEntries = config.filter(([, value]) => value?.trim());
    return definedEntries.length > 0 ? Object.fromEntries(definedEntries) : undefined;
  },
  async create(config, environment) {
    const { createSlackAdapter } = await import('./adapter.ts');
    return createSlackAdapter(config, environment);
  },
  async *diagnose(config, environment) {
    yield* (await import('./diagnose.ts')).diagnoseAccount(config, environment);
  },
};
