import { expect, test } from 'vitest';
import { messageSchema } from '../../../adapters/discord/payloads.ts';
import { translateMessage } from '../../../adapters/discord/translator.ts';
import { ANA, BEN, setUpConnected, startFoyer } from './setup.ts';

const MESSAGE_FIELDS = { id: '1', channel_id: '2', author: { id: ANA, username: 'ana' } };
const EMBED = {
  title: 'Build 42',
  url: 'https://ci.test/42',
  description: 'Failed',
  fields: [{ name: 'Step', value: 'lint' }],
};
const EMBED_DESCRIPTION = 'an embed: Build 42 (https://ci.test/42)\nFailed\nStep: lint';

const translateFields = (fields) =>
  translateMessage(
    messageSchema.parse({ ...MESSAGE_FIELDS, ...fields }),
    { id: '2', direct: true, places: [] },
    { botUserId: '9' },
  );

const CONTENT_CASES = [
  ['an embed', { embeds: [EMBED] }, EMBED_DESCRIPTION],
  [
    'an embed with an image',
    { embeds: [{ author: { name: 'CI' }, image: { description: 'a graph' }, footer: { text: 'main' } }] },
    'an embed: CI\n[an image that cannot be read: a graph]\nmain',
  ],
  ['a malformed embed', { embeds: [{ title: 1 }] }, 'an embed, which cannot be read'],
  ['a sticker', { sticker_items: [{ name: 'Wave' }] }, 'a sticker: Wave'],
  [
    'a poll',
    {
      poll: {
        question: { text: 'Lunch?' },
        answers: [
          { answer_id: 1, poll_media: { text: 'Pizza', emoji: { id: null, name: '🍕' } } },
          { answer_id: 2, poll_media: { text: 'No' } },
        ],
        results: { is_finalized: true, answer_counts: [{ id: 1, count: 3 }] },
      },
    },
    'a closed poll: Lunch? (🍕 Pizza [votes: 3], No)',
  ],
  [
    'nested components',
    {
      components: [
        {
          type: 17,
          components: [
            {
              type: 9,
              components: [{ type: 10, content: 'Order 7' }],
              accessory: { type: 2, label: 'Track', url: 'https://a.test' },
            },
            { type: 14 },
            { type: 1, components: [{ type: 3, placeholder: 'Size', options: [{ label: 'S' }, { label: 'M' }] }] },
            { type: 13, name: 'invoice.pdf' },
            { type: 99 },
          ],
        },
      ],
    },
    'components: Order 7\n[button: Track (https://a.test)]\n[menu: Size: S, M]\n[a file that cannot be read: invoice.pdf]\n[a component that cannot be read]',
  ],
  ['an activity', { activity: { type: 1 }, application: { name: 'Chess' } }, 'an invitation to an activity: Chess'],
  ['a theme', { shared_client_theme: { colors: [] } }, 'a shared color theme'],
  [
    'alt text',
    { attachments: [{ id: '3', url: 'a', filename: 'a.png', description: 'a cat' }] },
    'alt text of a.png: a cat',
  ],
  ['unknown content', { future_field: {} }, 'a message that cannot be read'],
];

test.each(CONTENT_CASES)('%s is described in a message, a quote and a forward', (_name, fields, description) => {
  const descriptions = [description];
  expect(translateFields(fields)).toMatchObject({ text: '', descriptions });
  expect(translateFields({ referenced_message: { ...MESSAGE_FIELDS, ...fields } }).quote).toMatchObject({
    descriptions,
  });
  expect(translateFields({ message_snapshots: [{ message: fields }] })).toMatchObject({ descriptions });
});

test('a bare mention has no description', () => {
  expect(translateFields({ content: '<@9>' })).toMatchObject({ text: '', descriptions: undefined });
});

test('a reply to a deleted message names it as unreadable', () => {
  const { quote } = translateFields({ type: 19, content: 'this', referenced_message: null });
  expect(quote).toEqual({ text: '', descriptions: ['a message that cannot be read'] });
});

test('a quoted forward is not attributed to the person who forwarded it', () => {
  const referenced_message = { ...MESSAGE_FIELDS, message_snapshots: [{ message: { content: 'I quit' } }] };
  expect(translateFields({ referenced_message }).quote).toMatchObject({
    text: 'I quit',
    name: 'an unknown author, forwarded by ana',
  });
});

test('a voice message is audio with a duration', () => {
  const attachments = [
    { id: '3', url: 'a', filename: 'voice-message.ogg', content_type: 'audio/ogg', duration_secs: 4.5 },
  ];
  expect(translateFields({ flags: 8192, attachments }).attachments).toMatchObject([
    { kind: 'audio', durationSeconds: 4.5 },
  ]);
});

test.each([
  [1990, undefined],
  [2000, true],
  [2500, undefined],
  [4000, true],
])('a message of %i characters has mayContinue = %s', (length, expected) => {
  expect(translateFields({ content: 'a'.repeat(length) }).mayContinue).toBe(expected);
});

test('in a guild, the message after an addressed one at the length limit is passed on without a mention', async () => {
  const { bot, waitForMessages } = await setUpConnected({ messageContent: true });
  const channel = bot.channelId;
  for (const text of [bot.mention.padEnd(2000, 'a'), 'remainder', 'chatter', `${bot.mention} last`])
    bot.say(ANA, text, { channel });
  expect(await waitForMessages(3)).toMatchObject([
    { mayContinue: true },
    { text: 'remainder', addressed: false },
    { text: 'last' },
  ]);
});

test('tags become names and dates, and a direct chat resolves no name of a guild', async () => {
  const { bot, waitForMessages } = await setUpConnected();
  const text = `<@${BEN}> <@&${bot.ownerId}> <#${bot.channelId}> </help:5> <t:1800000000:R>`;
  bot.say(ANA, `${bot.mention} ${text}`, { channel: bot.channelId });
  await waitForMessages(1);
  bot.say(ANA, text);
  expect((await waitForMessages(2)).map((message) => message.text)).toEqual([
    '@user124 @role004 #general /help 2027-01-15T08:00:00Z',
    '@user124 @unknown-role #unknown-channel /help 2027-01-15T08:00:00Z',
  ]);
});

test("a quoted message's attachment can be downloaded", async () => {
  const { bot, adapter, waitForMessages } = await setUpConnected();
  const replyTo = bot.say(bot.user.id, '', {
    channel: bot.directChat(ANA),
    files: [{ name: 'a.txt', type: 'text/plain', content: Buffer.from('hello') }],
  });
  bot.say(ANA, 'read it', { fields: { referenced_message: bot.asSeen(replyTo, true) } });
  const [file] = (await waitForMessages(1))[0].quote.attachments;
  bot.linkVersion++;
  expect(String(await adapter.download(file, 5, new AbortController().signal))).toBe('hello');
});

test('an edit is reported, and an added link preview is not', async () => {
  const { bot, host } = await setUpConnected();
  const message = bot.say(ANA, 'teh');
  bot.announce({ ...message, embeds: [EMBED], edited_timestamp: null }, 'MESSAGE_UPDATE');
  bot.editMessage(message, 'the');
  await expect
    .poll(() => host.events)
    .toMatchObject([{ text: 'teh' }, { type: 'edited', message: { messageId: message.id, text: 'the' } }]);
});

test('the model reads a forwarded embed and an embed that is replied to, and a forwarded command is not run', async () => {
  const { bot } = await startFoyer();
  const chat = bot.directChat(ANA);
  bot.say(ANA, '', { fields: { message_snapshots: [{ message: { content: '/reset', embeds: [EMBED] } }] } });
  await expect
    .poll(() => bot.textsIn(chat))
    .toEqual([expect.stringMatching(/forward.*reset.*Build 42|forward.*Build 42.*reset/is)]);
  bot.say(ANA, 'why?', {
    replyTo: bot.say(bot.user.id, '', { channel: chat, fields: { embeds: [{ title: 'Build 43' }] } }),
  });
  await expect.poll(() => bot.textsIn(chat)[1]).toContain('Build 43');
});
