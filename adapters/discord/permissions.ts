import { PermissionFlagsBits, Routes } from 'discord.js';
import { z } from 'zod';
import type { Chat } from '../../core/contracts/inbound.ts';
import { getNativeId } from '../shared/translation.ts';
import type { DiscordApiClient } from './api-client.ts';
import { ignoreApiError } from './errors.ts';

const GUILD_ADMIN_PERMISSIONS = PermissionFlagsBits.Administrator | PermissionFlagsBits.ManageGuild;

const guildSchema = z.object({
  owner_id: z.string(),
  roles: z.array(z.object({ id: z.string(), permissions: z.coerce.bigint() })),
});
const memberSchema = z.object({ roles: z.array(z.string()) });

/**
 * Requires a guild-wide permission, because the result applies to every scope of `chat`. Never cached: roles change.
 */
export async function isGuildAdmin(api: DiscordApiClient, userId: string, chat: Chat): Promise<boolean> {
  const guildScopeId = chat.places.at(-1);
  if (!guildScopeId) return false;
  const guildId = getNativeId(guildScopeId);
  const responses = await Promise.all([
    api.call("read a server's roles", 'get', Routes.guild(guildId)),
    api.call("read a member's roles", 'get', Routes.guildMember(guildId, getNativeId(userId))),
  ]).catch(ignoreApiError());
  if (!responses) return false;
  const guild = guildSchema.parse(responses[0]);
  // The id of the `@everyone` role is the guild id.
  const memberRoleIds = [guildId, ...memberSchema.parse(responses[1]).roles];
  return (
    guild.owner_id === getNativeId(userId) ||
    guild.roles.some(
      ({ id, permissions }) => memberRoleIds.includes(id) && (permissions & GUILD_ADMIN_PERMISSIONS) !== 0n,
    )
  );
}
