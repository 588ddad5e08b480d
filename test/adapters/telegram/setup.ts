import { expect } from 'vitest';
import { telegram } from '../../../adapters/telegram/platform.ts';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { createStandaloneAdapter } from '../standalone-adapter.ts';

export const TOKEN = '42:CANARY_tg';
export const GROUP = -1005550001;

export const createAdapter = (api_url, keys = {}, options = {}) =>
  createStandaloneAdapter(telegram, { api_url, bot_token: TOKEN, ...keys }, options);

export async function setUp({ keys, botOptions, commands } = {}) {
  const server = await registerCleanup(TelegramServer.start());
  return { server, bot: server.bot(TOKEN, botOptions), ...(await createAdapter(server.url, keys, { commands })) };
}

/** Runs `act`, and returns the events that the host receives as a result. */
export async function collectEvents(act) {
  const { adapter, bot, host } = await setUp();
  act(bot);
  await adapter.start(host);
  await expect.poll(() => bot.updates.pending).toEqual([]);
  return host.events;
}
