import { expect, test } from 'vitest';
import { startTelegramHarness } from '../helpers/telegram-deployment.ts';

test("in a group, an unknown command gets a hint when it names the bot, and is otherwise another bot's", async () => {
  const { bot, settled } = await startTelegramHarness();
  for (const text of ['/roll', '/whoamy@foyer_bot', '@foyer_bot /whoamy']) bot.say(501, text, { chat: -100 });
  await settled();
  expect(bot.textsIn(-100)).toEqual(Array(2).fill(expect.stringContaining('Did you mean /whoami@foyer_bot')));
});
