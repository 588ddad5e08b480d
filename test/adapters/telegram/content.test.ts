import { expect, test } from 'vitest';
import { updateSchema } from '../../../adapters/telegram/payloads.ts';
import { TelegramTranslator } from '../../../adapters/telegram/translator.ts';
import { collectEvents } from './setup.ts';

const translator = new TelegramTranslator({ id: 42, username: 'foyer_bot' });
const directMessage = { message_id: 2, date: 1, chat: { id: 501, type: 'private' }, from: { id: 501 } };
const translateFields = (fields) =>
  translator.translateMessage(updateSchema.parse({ message: { ...directMessage, ...fields } }).message);

const file = { file_id: 'f' };
const point = { latitude: 37.5, longitude: 0 };
const poll = {
  question: 'Lunch?',
  options: [
    { persistent_id: 'a', text: 'Yes', voter_count: 2 },
    { persistent_id: 'b', text: 'No' },
  ],
};
const checklist = {
  title: 'Trip',
  tasks: [
    { id: 1, text: 'Book', completion_date: 5 },
    { id: 2, text: 'Pack' },
  ],
};

test.each([
  [{ photo: [{ file_id: 'small' }, file] }, { kind: 'image', mimeType: 'image/jpeg' }],
  [{ live_photo: { file_id: 'video', photo: [file] } }, { kind: 'image', mimeType: 'image/jpeg' }],
  [{ document: { ...file, file_name: 'a.pdf', file_size: 9 } }, { kind: 'document', name: 'a.pdf', size: 9 }],
  [{ document: { ...file, mime_type: 'image/png' } }, { kind: 'image', mimeType: 'image/png' }],
  [{ document: { ...file, mime_type: 'audio/wav' } }, { kind: 'audio', mimeType: 'audio/wav' }],
  [{ voice: { ...file, duration: 7 } }, { kind: 'audio', mimeType: 'audio/ogg', durationSeconds: 7 }],
  [{ animation: file, document: file }, { kind: 'video' }],
  [
    { video_note: file },
    { kind: 'audio', mimeType: 'video/mp4', name: 'video-note.mp4' },
    'a video note, whose picture cannot be read',
  ],
  [{ audio: { ...file, title: 'Arirang', performer: 'Mina' } }, { kind: 'audio' }, 'an audio track: Arirang, Mina'],
  [{ sticker: { ...file, emoji: '👍' } }, { kind: 'image', mimeType: 'image/webp' }, 'a sticker: 👍'],
  [{ sticker: { ...file, emoji: '🎉', is_animated: true } }, undefined, 'a sticker: 🎉'],
  [{ location: point }, undefined, 'a location: 37.5, 0'],
  [
    { venue: { title: 'Cafe', address: '1 Main St', location: point } },
    undefined,
    'a location: Cafe, 1 Main St, 37.5, 0',
  ],
  [{ contact: { first_name: 'Joon', phone_number: '+821' } }, undefined, 'a contact: Joon, +821'],
  [{ poll }, undefined, 'a poll: Lunch? (Yes [votes: 2], No)'],
  [{ checklist }, undefined, 'a checklist: Trip ([x] Book, [ ] Pack)'],
  [{ dice: { emoji: '🎲', value: 4 } }, undefined, 'a dice roll: 🎲, 4'],
  [{ game: { title: 'Chess', description: 'Play' } }, undefined, 'a game: Chess, Play'],
  [
    { invoice: { title: 'Tea', currency: 'USD', total_amount: 450 } },
    undefined,
    'an invoice: Tea, 450 in the smallest unit of USD',
  ],
  [{ giveaway: { prize_description: 'A mug' } }, undefined, 'a giveaway: A mug'],
  [{ story: { id: 1 } }, undefined, 'a story, which cannot be read'],
  [{ paid_media: { star_count: 1 } }, undefined, 'paid media, which cannot be read'],
])('%j is read in a message, a reply and an external reply', (fields, attachment, description) => {
  const contents = [
    translateFields(fields),
    translateFields({ text: 'why?', reply_to_message: { message_id: 1, ...fields } }).quote,
    translateFields({ text: 'why?', external_reply: { origin: {}, ...fields } }).quote,
  ];
  for (const { text, attachments, descriptions } of contents) {
    expect({ text, attachments, descriptions }).toEqual({
      text: '',
      attachments: attachment && [{ ref: 'f', ...attachment }],
      descriptions: description && [description],
    });
  }
});

test('a direct message of an unknown kind is described as unreadable', () => {
  expect(translateFields({ hologram: {} }).descriptions).toEqual(['a message of a kind that cannot be read']);
});

test.each(['pinned_message', 'forum_topic_created'])('the notice %s starts no turn', (field) => {
  expect(translateFields({ [field]: {} })).toBeUndefined();
});

const linkedText = {
  text: '🦊 this page, not that',
  entities: [
    { type: 'text_link', offset: 3, length: 9, url: 'https://example.com/a' },
    { type: 'strikethrough', offset: 18, length: 4 },
  ],
};

test('links keep their URL in a text, a caption, a reply and a selection', () => {
  const texts = [
    translateFields(linkedText),
    translateFields({ photo: [file], caption: linkedText.text, caption_entities: linkedText.entities }),
    translateFields({ text: 'why?', reply_to_message: { message_id: 1, ...linkedText } }).quote,
    translateFields({ text: 'why?', external_reply: { origin: {} }, quote: linkedText }).quote,
  ].map(({ text }) => text);
  expect(texts).toEqual(Array(4).fill('🦊 this page (https://example.com/a), not ~~that~~'));
});

test("an inline bot's message names the bot, its buttons and its link preview", () => {
  const message = translateFields({
    text: 'Result',
    via_bot: { username: 'wiki' },
    link_preview_options: { url: 'https://example.com/a' },
    reply_markup: { inline_keyboard: [[{ text: 'Open', url: 'https://example.com/b' }, { text: 'Next' }]] },
  });
  expect(message.descriptions).toEqual([
    'buttons: Open (https://example.com/b), Next',
    'a link preview: https://example.com/a',
    'content from the inline bot @wiki',
  ]);
});

test.each([
  [{ type: 'user', sender_user: { id: 7, first_name: 'Joon', last_name: 'Lee' } }, 'Joon Lee'],
  [{ type: 'hidden_user', sender_user_name: 'Joon' }, 'Joon'],
  [{ type: 'chat', sender_chat: { title: 'Club' } }, 'Club'],
  [{ type: 'channel', chat: { title: 'News' }, author_signature: 'Ana' }, 'News (Ana)'],
])('the origin %j is named', (origin, name) => {
  const forward = { message_id: 1, text: 'I am allergic to walnuts', forward_origin: origin };
  expect(translateFields(forward).forward).toEqual({ origin: name });
  expect(translateFields({ text: 'why?', external_reply: { origin } }).quote).toEqual({ text: '', name });
  expect(translateFields({ text: 'why?', reply_to_message: forward }).quote.descriptions).toEqual([
    `content forwarded from ${name}`,
  ]);
});

test.each([
  [{ reply_to_message: { message_id: 1, checklist }, reply_to_checklist_task_id: 2 }, 'refers to: Pack'],
  [{ reply_to_message: { message_id: 1, poll }, reply_to_poll_option_id: 'b' }, 'refers to: No'],
  [{ reply_to_story: { id: 1 } }, 'a story'],
])('the target of the reply %j is described', (fields, expected) => {
  expect(translateFields({ text: 'why?', ...fields }).quote.descriptions.at(-1)).toContain(expected);
});

test('only a text near the length limit may continue', () => {
  const results = [3999, 4096].map((length) => translateFields({ text: 'a'.repeat(length) }).mayContinue);
  expect(results).toEqual([undefined, true]);
});

test('a rich message is read as Markdown, with its files', () => {
  const createParagraph = (text) => ({ type: 'paragraph', text });
  const blocks = [
    { type: 'heading', text: 'Plan', size: 1 },
    createParagraph([
      { type: 'bold', text: ['See ', { type: 'url', text: 'this', url: 'https://example.com' }] },
      { type: 'custom_emoji', alternative_text: '👍' },
      { type: 'anchor', name: 'top' },
      { type: 'mathematical_expression', expression: 'x_1' },
      { type: 'superscript', text: '2' },
    ]),
    { type: 'list', items: [{ label: '1.', has_checkbox: true, is_checked: true, blocks: [createParagraph('Book')] }] },
    { type: 'list', items: [{ label: 'a.', type: 'a', blocks: [createParagraph('Pack')] }] },
    { type: 'table', cells: [[{ text: 'Tea' }, {}, { text: 'a|b' }]], caption: 'Prices' },
    { type: 'pre', text: 'run()', language: 'js' },
    { type: 'blockquote', blocks: [createParagraph('Go')], credit: 'Ana' },
    { type: 'details', summary: 'More', blocks: [{ type: 'mathematical_expression', expression: 'E' }] },
    { type: 'collage', blocks: [{ type: 'photo', photo: [file], caption: { text: 'Beach' } }] },
    { type: 'voice_note', voice_note: file },
    { type: 'map', location: point },
    { type: 'hologram' },
  ];
  const { text, attachments } = translateFields({ rich_message: { blocks } });
  expect(text.split('\n\n')).toEqual([
    '# Plan',
    'See this (https://example.com)👍$x_1$^{2}',
    '1. [x] Book',
    'a. Pack',
    '| Tea |  | a\\|b |\nPrices',
    '```js\nrun()\n```',
    '> Go\n— Ana',
    'More\n$$E$$',
    '[photo]\nBeach',
    '[voice note]',
    '[a map: 37.5, 0]',
    '[content that cannot be read]',
  ]);
  expect(attachments.map(({ kind }) => kind)).toEqual(['image', 'audio']);
});

test('rich text beyond the nesting limit is named as unreadable', () => {
  let text = 'deep';
  for (let depth = 0; depth < 20_000; depth++) text = { type: 'bold', text };
  const message = translateFields({ rich_message: { blocks: [{ type: 'paragraph', text }] } });
  expect(message.text).toBe('[content that cannot be read]');
});

test('an edit is reported with the id of its message', async () => {
  const events = await collectEvents((bot) => bot.edit(bot.say(501, 'helo'), 'hello'));
  expect(events[1]).toEqual({ type: 'edited', message: { ...events[0], text: 'hello' } });
});
