import { expect, test } from 'vitest';
import { ANA, BEN, startFoyer } from '../adapters/discord/setup.ts';

test('without a shutdown, the stored backfill cursor is less than one page behind', async () => {
  const { bot, foyer } = await startFoyer();
  const channel = bot.channelId;
  bot.say(ANA, `${bot.mention} hello`, { channel });
  await expect.poll(() => bot.textsIn(channel)).toHaveLength(1);
  const ids = Array.from({ length: 350 }, () => bot.say(BEN, 'chatter', { channel }).id);
  const listChats = () => foyer.server.runtime.services.store.read((tx) => tx.users.listKnownChats('discord', 1));
  await expect.poll(async () => ids.indexOf((await listChats())[0].lastMessageId)).toBeGreaterThanOrEqual(250);
});
