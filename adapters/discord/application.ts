import {
  ApplicationCommandOptionType,
  ApplicationFlags,
  ApplicationIntegrationType,
  InteractionContextType,
  Routes,
} from 'discord.js';
import { z } from 'zod';
import type { CommandSummary } from '../../core/contracts/adapter.ts';
import type { DiscordApiClient } from './api-client.ts';
import { ignoreApiError } from './errors.ts';

const MAX_DESCRIPTION_LENGTH = 100;
const MESSAGE_CONTENT_FLAGS = ApplicationFlags.GatewayMessageContent | ApplicationFlags.GatewayMessageContentLimited;

const applicationSchema = z.object({ flags: z.number().default(0) }).optional();

/** Whether the Message Content Intent is enabled. Requesting a disabled intent closes the gateway connection. */
export async function hasMessageContentIntent(api: DiscordApiClient, signal: AbortSignal): Promise<boolean> {
  const response = await api
    .call('read its settings', 'get', Routes.currentApplication(), { signal })
    .catch(ignoreApiError());
  return ((applicationSchema.parse(response)?.flags ?? 0) & MESSAGE_CONTENT_FLAGS) !== 0;
}

const truncateDescription = (text: string): string => text.slice(0, MAX_DESCRIPTION_LENGTH).toWellFormed();

/**
 * Replaces the application's slash commands. All are visible to every user, since Discord does not know Foyer's roles.
 */
export async function publishCommandMenu(
  api: DiscordApiClient,
  applicationId: string,
  commands: readonly CommandSummary[],
  signal: AbortSignal,
): Promise<void> {
  const body = commands.map(({ name, usage, description: { en, ko = en, zh = en } }) => ({
    name,
    description: truncateDescription(en),
    description_localizations: { ko: truncateDescription(ko), 'zh-CN': truncateDescription(zh) },
    options: usage
      ? [{ type: ApplicationCommandOptionType.String, name: 'input', description: truncateDescription(usage) }]
      : [],
    contexts: [InteractionContextType.Guild, InteractionContextType.BotDM],
    integration_types: [ApplicationIntegrationType.GuildInstall],
  }));
  await api.call('register the commands', 'put', Routes.applicationCommands(applicationId), { body, signal });
}
