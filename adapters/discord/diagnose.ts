import { PermissionFlagsBits, Routes } from 'discord.js';
import { z } from 'zod';
import type { DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { DiscordApiClient } from './api-client.ts';
import { hasMessageContentIntent } from './application.ts';
import { ignoreApiError } from './errors.ts';

const botUserSchema = z.object({ username: z.string() }).catch({ username: 'a bot' });

const guildListSchema = z.array(z.object({ name: z.string(), permissions: z.coerce.bigint() })).default([]);

const MAX_NAMED_GUILDS = 5;
const INTENT_ADVICE = 'Switch it on in the Developer Portal, under Bot > Privileged Gateway Intents';
const PERMISSIONS = [
  { bit: PermissionFlagsBits.ViewChannel, name: 'View Channels', effect: 'it receives no messages' },
  {
    bit: PermissionFlagsBits.ReadMessageHistory,
    name: 'Read Message History',
    effect: 'it can read neither group context nor missed messages',
  },
  { bit: PermissionFlagsBits.SendMessages, name: 'Send Messages', effect: 'it cannot reply in channels' },
  {
    bit: PermissionFlagsBits.SendMessagesInThreads,
    name: 'Send Messages in Threads',
    effect: 'it cannot reply in threads',
  },
];
const THREAD_PERMISSION = {
  bit: PermissionFlagsBits.CreatePublicThreads,
  name: 'Create Public Threads',
  effect: 'open_threads has no effect',
};

/** Checks the guild-wide permissions in the first 200 guilds. A channel can override them. */
async function* diagnosePermissions(
  api: DiscordApiClient,
  opensThreads: boolean,
  signal: AbortSignal,
): AsyncGenerator<DiagnosticResult> {
  const response = await api.call('list its servers', 'get', Routes.userGuilds(), { signal }).catch(ignoreApiError());
  if (!response)
    yield { status: 'warning', detail: "Discord did not list the bot's servers. Check its permissions in each" };
  const guilds = guildListSchema.parse(response);
  for (const { bit, name, effect } of opensThreads ? [...PERMISSIONS, THREAD_PERMISSION] : PERMISSIONS) {
    const affected = guilds.filter(
      ({ permissions }) => (permissions & (bit | PermissionFlagsBits.Administrator)) === 0n,
    );
    if (affected.length === 0) continue;
    const names = affected.slice(0, MAX_NAMED_GUILDS).map((guild) => JSON.stringify(guild.name));
    if (affected.length > names.length) names.push(`${affected.length - names.length} more servers`);
    yield {
      status: 'warning',
      detail: `The bot lacks ${name} in ${names.join(', ')}, so ${effect}, except where a channel allows it. Grant it under Server Settings > Roles`,
    };
  }
}

export async function* diagnoseAccount(
  token: string,
  opensThreads: boolean,
  { apiUrl, proxy, mentionOnly, groupContextMessages, signal }: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  const api = new DiscordApiClient(token, proxy, apiUrl);
  const { username } = botUserSchema.parse(await api.call('fetch the bot user', 'get', Routes.user(), { signal }));
  yield { status: 'ok', detail: `The token is that of ${username}` };
  if (await hasMessageContentIntent(api, signal)) {
    yield { status: 'ok', detail: 'The Message Content Intent is on' };
  } else if (!mentionOnly) {
    yield { status: 'failed', detail: `mention_only = false needs the Message Content Intent. ${INTENT_ADVICE}` };
  } else if (groupContextMessages > 0 || opensThreads) {
    yield {
      status: 'warning',
      detail: `The Message Content Intent is off, so Discord hides group context and follow-ups in threads. ${INTENT_ADVICE}`,
    };
  } else {
    yield { status: 'ok', detail: 'The Message Content Intent is off, and mentions arrive without it' };
  }
  yield* diagnosePermissions(api, opensThreads, signal);
}
