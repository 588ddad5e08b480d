import { expect, test } from 'vitest';
import { discord } from '../../../adapters/discord/platform.ts';
import { DiscordErrorResponse } from '../../../testing/discord/wire.ts';
import { ANA, BEN, SEND, setUpConnected, startFoyer } from './setup.ts';

const FIRST_PART = { key: 'k-0', index: 0 };
const SECOND_PART = { key: 'k-1', index: 1 };

/** Sends a slash command in the guild, and returns the private target to which core would reply. */
async function setUpInteraction(prepare?) {
  const fixture = await setUpConnected();
  const { bot, adapter, waitForMessages } = fixture;
  prepare?.(bot);
  const interaction = bot.command(ANA, 'memory', undefined, { channel: bot.channelId });
  const [{ token, chat, sender }] = await waitForMessages(1);
  const target = adapter.privately({ chatId: chat.id, direct: false, userId: sender.id, token });
  return { ...fixture, interaction, target, posted: bot.messagesIn(bot.channelId) };
}

async function waitForReply(interaction) {
  await expect.poll(() => interaction.original?.thinking).toBe(false);
  return interaction.original;
}

test('a slash command is registered in three languages and gets an ephemeral reply', async () => {
  const { bot } = await startFoyer();
  await expect
    .poll(() => bot.commands.find(({ name }) => name === 'stop')?.description_localizations)
    .toEqual({ ko: expect.stringMatching(/[가-힣]/), 'zh-CN': expect.stringMatching(/\p{sc=Han}/u) });
  const answer = await waitForReply(bot.command(ANA, 'whoami', undefined, { channel: bot.channelId }));
  expect(answer).toMatchObject({ onlyFor: ANA, text: expect.stringContaining(`discord:${ANA}`) });
  expect(bot.messagesIn(bot.channelId)).toEqual([answer]);
});

test('a typed private command is answered in the direct chat', async () => {
  const { bot } = await startFoyer();
  bot.say(ANA, `${bot.mention} /why`, { channel: bot.channelId });
  await expect.poll(() => bot.textsIn(bot.directChat(ANA))).toEqual([expect.stringContaining('refused')]);
  await expect.poll(() => bot.textsIn(bot.channelId)).toEqual([expect.not.stringContaining('refused')]);
});

test('a button press or slash command becomes a text command from its sender, with mentions as user ids', async () => {
  const { bot, adapter, waitForMessages } = await setUpConnected();
  const buttons = [{ label: 'Confirm', command: '/confirm k3v9' }];
  await adapter.send({ chatId: bot.channelId, direct: false }, { text: 'Sure?' }, { ...FIRST_PART, buttons });
  bot.press(BEN, bot.messagesIn(bot.channelId)[0], 'Confirm');
  await waitForMessages(1);
  bot.command(ANA, 'assign', `<@${BEN}> admin`, { fields: { locale: 'ko' } });
  expect(await waitForMessages(2)).toMatchObject([
    { text: '/confirm k3v9', sender: { id: `discord:${BEN}` }, chat: { direct: false } },
    { text: `/assign discord:${BEN} admin`, sender: { language: 'ko' }, chat: { direct: true } },
  ]);
});

test('every part of a private reply is ephemeral, mentions nobody and is sent once', async () => {
  const { adapter, target, posted } = await setUpInteraction();
  await adapter.send(target, { text: '@everyone one' }, FIRST_PART);
  await adapter.send(target, { text: '@everyone one' }, FIRST_PART);
  await adapter.sendFile(target, { name: 'a.txt', mimeType: 'text/plain', content: 'two' }, SECOND_PART);
  await adapter.send(target, { text: '@everyone another answer' }, { key: 'j-0', index: 0 });
  expect(posted).toMatchObject(
    [{ text: '@everyone one' }, { file: { content: 'two' } }, { text: '@everyone another answer' }].map((part) => ({
      ...part,
      onlyFor: ANA,
      pings: false,
    })),
  );
});

test('another process can send the reply to an interaction, and it stays ephemeral', async () => {
  const { server, bot, adapter, clock, target, posted } = await setUpInteraction();
  await adapter.stop();
  const next = await discord.create({ bot_token: bot.token }, { account: 'discord', apiUrl: server.url, clock });
  await next.send(JSON.parse(JSON.stringify(target)), { text: 'secret' }, FIRST_PART);
  expect(posted).toMatchObject([{ text: 'secret', onlyFor: ANA }]);
});

test('with an expired token a private answer goes to the direct chat or, if that is closed, nowhere', async () => {
  const { bot, adapter, interaction, target } = await setUpInteraction();
  interaction.expired = true;
  await adapter.send(target, { text: 'secret' }, FIRST_PART);
  bot.fail(SEND, new DiscordErrorResponse(403, 50007, 'Cannot send messages to this user'));
  await expect(adapter.send(target, { text: 'secret' }, SECOND_PART)).rejects.toMatchObject({
    failure: { kind: 'refused' },
  });
  expect(bot.textsIn(bot.directChat(ANA))).toEqual(['secret']);
  expect(bot.textsIn(bot.channelId)).not.toContain('secret');
});

test('an interaction that could not be deferred is answered in the direct chat, and its token is not logged', async () => {
  const { bot, adapter, interaction, target, posted, logged } = await setUpInteraction((each) =>
    each.fail('POST /interactions/:id/:token/callback', 'reset'),
  );
  await adapter.send(target, { text: 'secret' }, FIRST_PART);
  expect(bot.textsIn(bot.directChat(ANA))).toEqual(['secret']);
  expect(posted).toEqual([]);
  expect(logged.join()).toContain('could not acknowledge');
  expect(logged.join()).not.toContain(interaction.token);
});

test('a timeout notice replaces the thinking indicator, and a late reply replaces the notice', async () => {
  const { adapter, clock, interaction, target, posted } = await setUpInteraction();
  await expect.poll(() => interaction.original?.thinking).toBe(true);
  clock.advance(10_000);
  expect((await waitForReply(interaction)).text).toContain('No answer so far');
  await adapter.send(target, { text: 'late' }, FIRST_PART);
  expect(posted).toMatchObject([{ text: 'late', onlyFor: ANA }]);
});
