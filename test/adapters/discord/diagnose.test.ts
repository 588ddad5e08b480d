import { expect, test } from 'vitest';
import { discord } from '../../../adapters/discord/platform.ts';
import { setUp } from './setup.ts';

test.each([
  ['the intent and the permissions', { messageContent: true }, 30, []],
  ['no intent', {}, 30, [/hides group context.*Privileged Gateway Intents/]],
  ['no intent and no group context', {}, 0, []],
  [
    'no Read Message History',
    { messageContent: true, permissions: 274_877_942_784n },
    30,
    [/lacks Read Message History in "Guild"/],
  ],
  ['Administrator', { messageContent: true, permissions: 8n }, 30, []],
])('the warnings for a bot with %s', async (_name, state, groupContextMessages, expected) => {
  const { server, bot } = await setUp();
  Object.assign(bot, state);
  const environment = {
    apiUrl: server.url,
    mentionOnly: true,
    groupContextMessages,
    signal: new AbortController().signal,
  };
  const results = await Array.fromAsync(discord.diagnose({ bot_token: bot.token }, environment));
  expect(results.filter(({ status }) => status !== 'ok').map(({ detail }) => detail)).toEqual(
    expected.map((pattern) => expect.stringMatching(pattern)),
  );
});
