import { expect } from 'vitest';
import { discord } from '../../../adapters/discord/platform.ts';
import { DiscordServer } from '../../../testing/discord/server.ts';
import { registerCleanup, startHarness } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

export const ANA = '1290000000000000123';
export const BEN = '1290000000000000124';
export const SEND = 'POST /channels/:id/messages';

/** Creates a standalone adapter that is not started. */
export async function setUp(botOptions?, settings = {}) {
  const server = await registerCleanup(DiscordServer.start());
  const bot = server.bot(undefined, botOptions);
  const fixture = await createStandaloneAdapter(discord, { api_url: server.url, bot_token: bot.token, ...settings });
  /** Waits until the host has received `count` messages. */
  async function waitForMessages(count) {
    await expect.poll(() => fixture.host.messages).toHaveLength(count);
    return fixture.host.messages;
  }
  return { server, bot, waitForMessages, ...fixture };
}

export async function setUpConnected({ messageContent = false, ...settings } = {}) {
  const fixture = await setUp(undefined, settings);
  fixture.bot.messageContent = messageContent;
  await fixture.adapter.start(fixture.host);
  return fixture;
}

/** Starts Foyer with one Discord account. */
export async function startFoyer(settings = {}) {
  const server = await registerCleanup(DiscordServer.start());
  const bot = server.bot();
  bot.messageContent = true;
  const channels = { discord: { api_url: server.url, bot_token: bot.token, ...settings } };
  const foyer = await startHarness({ config: { channels, delivery: { pace: false } } });
  await expect.poll(() => foyer.server.runtime.getHealth().discord?.state).toBe('healthy');
  return { bot, foyer };
}
