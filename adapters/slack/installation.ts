import { z } from 'zod';
import { FoyerError } from '../../core/common/errors.ts';
import type { SlackApiClient } from './api-client.ts';
import { teamIdSchema, userIdSchema } from './ids.ts';

/** The bot user and the team that the bot token belongs to. */
export interface Installation {
  botId: string;
  botName: string;
  /** The workspace or, for an organisation-wide install on Enterprise Grid, the organisation. */
  team: string;
  /** The Grid organisation, or else the workspace. */
  organisation: string;
}

const authSchema = z.object({
  user_id: userIdSchema,
  user: z.string().default('foyer'),
  team_id: teamIdSchema.nullish().catch(undefined),
  enterprise_id: teamIdSchema.nullish().catch(undefined),
  is_enterprise_install: z.boolean().nullish(),
});

export async function fetchInstallation(api: SlackApiClient): Promise<Installation> {
  const auth = authSchema.safeParse(await api.auth.test()).data;
  const team = auth?.is_enterprise_install ? auth.enterprise_id : (auth?.team_id ?? auth?.enterprise_id);
  if (!auth || !team) throw new FoyerError('slack_no_team', 'auth.test returned no bot user or team id for bot_token');
  return { botId: auth.user_id, botName: auth.user, team, organisation: auth.enterprise_id ?? team };
}
