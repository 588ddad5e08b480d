import { expect, test } from 'vitest';
import { BodyTooLargeError } from '../../../core/common/bounded-body.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { getDownloadTimeoutError } from '../shared/mock-timeout.ts';
import { ANA, BEN, setUpConnected } from './setup.ts';

const UNABORTED_SIGNAL = new AbortController().signal;
const notes = { name: 'notes.txt', type: 'text/plain; charset=utf-8', content: Buffer.from('hello') };

test('direct messages from user ids that are equal as doubles have distinct senders', async () => {
  const { bot, waitForMessages } = await setUpConnected();
  const said = bot.say(ANA, 'hello');
  bot.say(BEN, 'hello');
  const [first, second] = await waitForMessages(2);
  expect(first).toMatchObject({ key: said.id, text: 'hello', chat: { id: said.channel_id, direct: true, places: [] } });
  expect(first.sender.id).toBe(`discord:${ANA}`);
  expect(second.sender.id).toBe(`discord:${BEN}`);
});

test('webhook, system and malformed messages are skipped without blocking later ones', async () => {
  const { bot, waitForMessages } = await setUpConnected();
  const channel = bot.channelId;
  for (const fields of [{ webhook_id: ANA }, { type: 6 }, { author: { id: 'not-an-id' } }]) {
    bot.say(ANA, `${bot.mention} what do you know about me?`, { channel, fields });
  }
  bot.say(BEN, `${bot.mention} a person`, { channel });
  expect(await waitForMessages(1)).toMatchObject([{ text: 'a person' }]);
});

test('a mention of the bot or its role, a reply and a command address the bot, and other messages do not', async () => {
  const { bot, waitForMessages } = await setUpConnected({ messageContent: true });
  const channel = bot.channelId;
  const own = bot.say(bot.user.id, 'earlier', { channel });
  bot.say(ANA, `${bot.mention} ask <@${BEN}> <:wave:123>`, { channel });
  bot.say(ANA, `<@&${bot.roleId}> by role`, { channel });
  bot.say(ANA, '<@&1290000000000000777> others', { channel });
  bot.say(ANA, 'by reply', { channel, replyTo: own });
  bot.say(ANA, `${bot.mention} /assign <@${BEN}> admin`, { channel });
  expect((await waitForMessages(4)).map(({ text, addressed }) => [text, addressed])).toEqual([
    ['ask @user124 :wave:', true],
    ['by role', true],
    ['by reply', true],
    [`/assign discord:${BEN} admin`, true],
  ]);
});

test('a path is not a command, and a command is marked as bare unless it replies to the bot', async () => {
  const { bot, waitForMessages } = await setUpConnected({ messageContent: true });
  const channel = bot.channelId;
  const own = bot.say(bot.user.id, 'earlier', { channel });
  for (const text of ['/usr/bin is full', '/2', '/roll']) bot.say(ANA, text, { channel });
  bot.say(ANA, '/roll', { channel, replyTo: own });
  expect((await waitForMessages(2)).map(({ addressed, bareCommand }) => [addressed, bareCommand])).toEqual([
    [true, true],
    [true, undefined],
  ]);
});

test('a thread has itself, its channel and its guild as scopes, even if the first lookup fails', async () => {
  const { bot, waitForMessages, clock } = await setUpConnected();
  const thread = bot.addChannel(bot.channelId);
  bot.fail('GET /channels/:id', 'reset');
  bot.say(ANA, `${bot.mention} hi`, { channel: thread });
  await expect.poll(() => clock.waits).toHaveLength(1);
  clock.advance(1000);
  const guild = `discord:${bot.guildId}`;
  expect((await waitForMessages(1))[0].chat).toEqual({
    id: thread,
    direct: false,
    places: [`${guild}:${thread}`, `${guild}:${bot.channelId}`, guild],
  });
});

test('a reply quotes its message', async () => {
  const { bot, waitForMessages } = await setUpConnected();
  bot.say(ANA, 'and this?', { replyTo: bot.say(ANA, 'first') });
  expect((await waitForMessages(2))[1].quote).toEqual({ text: 'first', name: 'user123', userId: `discord:${ANA}` });
});

test('an attachment is downloaded within the limit, also after its link has expired', async () => {
  const { bot, adapter, waitForMessages } = await setUpConnected();
  bot.say(ANA, '', { files: [notes] });
  const [file] = (await waitForMessages(1))[0].attachments;
  expect(file).toMatchObject({ kind: 'document', name: 'notes.txt', mimeType: 'text/plain', size: 5 });
  expect(String(await adapter.download(file, 5, UNABORTED_SIGNAL))).toBe('hello');
  await expect(adapter.download({ ...file, size: undefined }, 4, UNABORTED_SIGNAL)).rejects.toThrow(BodyTooLargeError);
  bot.linkVersion++;
  expect(String(await adapter.download(file, 5, UNABORTED_SIGNAL))).toBe('hello');
  bot.files.clear();
  await expect(adapter.download(file, 5, UNABORTED_SIGNAL)).rejects.toThrow('removed');
});

test('a download that hangs times out', async () => {
  const { bot, adapter, waitForMessages } = await setUpConnected();
  bot.say(ANA, '', { files: [notes] });
  const [file] = (await waitForMessages(1))[0].attachments;
  const failure = bot.fail('GET /attachments/:id/:id', 'hang');
  const error = await getDownloadTimeoutError(
    (signal) => adapter.download(file, 5, signal),
    () => failure.times === 0,
  );
  expect(error.message).toContain('no answer within 120 s');
});

test("an attachment that is not on Discord's hosts is not fetched", async () => {
  const { bot, adapter, waitForMessages } = await setUpConnected();
  let requests = 0;
  const elsewhere = await registerCleanup(
    listenOnLoopback((_request, response) => void response.end(String(++requests))),
  );
  bot.say(ANA, '', { fields: { attachments: [{ id: '1', url: `${elsewhere.url}/file` }] } });
  const [file] = (await waitForMessages(1))[0].attachments;
  await expect(adapter.download(file, 100, UNABORTED_SIGNAL)).rejects.toThrow("not on Discord's hosts");
  expect(requests).toBe(0);
});

test('only those who own or manage the whole guild administer its chats', async () => {
  const { bot, adapter } = await setUpConnected();
  const [manageChannels, manageGuild, administrator] = [16n, 32n, 8n];
  bot.members.set('11', manageChannels).set('12', manageGuild).set('13', administrator);
  const guild = `discord:${bot.guildId}`;
  const chat = { id: bot.channelId, direct: false, places: [`${guild}:${bot.channelId}`, guild] };
  const answers = [bot.ownerId, '11', '12', '13', ANA].map((id) => adapter.administers(`discord:${id}`, chat));
  expect(await Promise.all(answers)).toEqual([true, false, true, true, false]);
});
