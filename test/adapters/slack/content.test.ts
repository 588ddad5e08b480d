import { describe, expect, test } from 'vitest';
import { ANA, DEV, receiveMessage, setUpConnected, waitForAcknowledgements } from './setup.ts';

const createRichText = (...elements) => ({ type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] });
const TABLE = {
  type: 'table',
  rows: [
    [
      { type: 'raw_text', text: 'Who' },
      { type: 'raw_text', text: '' },
      { type: 'raw_text', text: 'a|b <c>' },
    ],
    [createRichText({ type: 'user', user_id: 'U0BEN' }), null, { type: 'raw_number', value: 1200, text: '1,200' }],
  ],
};
const TABLE_DESCRIPTION = 'a table:\n| Who |  | a\\|b <c> |\n| @ben |  | 1,200 |';
const PHOTO = { id: 'F1', name: 'a.png', mimetype: 'image/png' };

test.each([
  ['a pasted table', { attachments: [{ fallback: '[no preview available]', blocks: [TABLE] }] }, TABLE_DESCRIPTION],
  ['a table block', { blocks: [createRichText({ type: 'text', text: 'look' }), TABLE] }, TABLE_DESCRIPTION],
  [
    'a link preview',
    { attachments: [{ from_url: 'https://a.test/', title: 'A &amp; B', text: 'News', image_url: 'https://a.test/i' }] },
    'a link preview: A & B (https://a.test/)\nNews\n[an image, which cannot be read]',
  ],
  ['attachment fields', { attachments: [{ fields: [{ title: 'CPU', value: '97%' }] }] }, 'an attachment: CPU: 97%'],
  ['an attachment with only a fallback', { attachments: [{ fallback: 'Deployed' }] }, 'an attachment: Deployed'],
  [
    'a section with a button',
    {
      blocks: [
        {
          type: 'section',
          text: { type: 'mrkdwn', text: '<https://a.test/1|PR>' },
          accessory: { type: 'button', text: { type: 'plain_text', text: 'Merge' }, value: 'hidden' },
        },
      ],
    },
    'a block: PR (https://a.test/1)\n[button: Merge]',
  ],
  [
    'an unknown block',
    { blocks: [{ type: 'call', call_id: 'R1' }] },
    'a block: [an element of type call, which cannot be read]',
  ],
  ['a canvas', { files: [{ id: 'F1', mode: 'quip', title: 'Plan' }] }, 'a canvas, which cannot be read: Plan'],
  [
    'an external file',
    { files: [{ id: 'F1', mode: 'external', name: 'Q3', external_url: 'https://a.test/q3' }] },
    'a file that is stored outside Slack, which cannot be read: Q3 (https://a.test/q3)',
  ],
  ['a deleted file', { files: [{ id: 'F1', mode: 'tombstone' }] }, 'a deleted file, which cannot be read'],
  [
    'a message of an unknown kind',
    { text: '', subtype: 'hologram' },
    'a message of an unknown kind, which cannot be read',
  ],
])('%s is described', async (_name, event, expected) => {
  const message = await receiveMessage('look', { event });
  expect(message.descriptions).toEqual([expected]);
  expect(message.attachments).toBeUndefined();
});

test('rich text is read when the message has no text', async () => {
  const item = {
    type: 'rich_text_section',
    elements: [
      { type: 'link', url: 'https://a.test', text: 'docs' },
      { type: 'emoji', name: 'tada' },
    ],
  };
  const blocks = [{ type: 'rich_text', elements: [{ type: 'rich_text_list', style: 'ordered', elements: [item] }] }];
  expect((await receiveMessage('', { event: { blocks } })).text).toBe('1. docs (https://a.test):tada:');
});

test('deeply nested blocks are reported as unreadable', async () => {
  let block = { type: 'plain_text', text: 'deep' };
  for (let depth = 0; depth < 10; depth++) block = { type: 'context', elements: [block] };
  expect((await receiveMessage('look', { event: { blocks: [block] } })).descriptions[0]).toContain('cannot be read');
});

test.each([
  ['a public channel', {}, {}, '#general'],
  ['a private channel', { is_private: true }, {}, '#(a private channel)'],
  ['a public channel, for an external user', {}, { team_id: 'T0PARTNER' }, '#(a private channel)'],
])('a mention of %s is resolved', async (_name, channel, user, expected) => {
  const message = await receiveMessage('', { event: { text: '<#C123> <#C123|>' } }, (app) => {
    app.channels.set('C123', { name: 'general', ...channel });
    app.users.set(ANA, user);
  });
  expect(message.text).toBe(`${expected} ${expected}`);
});

test('a text near the length limit may continue', async () => {
  expect((await receiveMessage('a'.repeat(3990))).mayContinue).toBe(true);
});

describe('shared messages', () => {
  const shared = {
    is_share: true,
    author_id: 'U0BEN',
    text: 'I am allergic to walnuts',
    files: [PHOTO],
    message_blocks: [
      { message: { blocks: [createRichText({ type: 'text', text: 'I am allergic to walnuts' }), TABLE] } },
    ],
  };
  const expected = {
    text: shared.text,
    descriptions: [TABLE_DESCRIPTION],
    attachments: [{ kind: 'image', ref: 'F1' }],
  };

  test('without a comment, it is a forward', async () => {
    const message = await receiveMessage('', { event: { attachments: [shared] } });
    expect(message).toMatchObject({ ...expected, forward: { origin: 'ben' } });
    expect(message.quote).toBeUndefined();
  });

  test('with a comment, it is a quote with its table and files', async () => {
    const message = await receiveMessage('true?', { event: { attachments: [shared] } });
    expect(message).toMatchObject({ text: 'true?', quote: expected });
    expect(message.forward).toBeUndefined();
  });

  test('a second shared message is described', async () => {
    const attachments = [shared, { is_msg_unfurl: true, author_name: 'Eve', text: 'me too' }];
    const { descriptions } = await receiveMessage('compare', { event: { attachments } });
    expect(descriptions).toEqual(['a shared message from Eve: me too']);
  });

  test("an app's alert is quoted as the parent of a thread", async () => {
    const { app, host } = await setUpConnected();
    const event = { bot_id: 'B1', username: 'Monitor', attachments: [{ title: 'Disk full' }], files: [PHOTO] };
    const thread = app.message('U0APP', '', { channel: DEV, event }).ts;
    await app.say(ANA, 'why?', { channel: DEV, thread, mention: true });
    await waitForAcknowledgements(app);
    expect(host.messages[0].quote).toMatchObject({
      name: 'Monitor',
      userId: undefined,
      descriptions: ['an attachment: Disk full'],
      attachments: [{ ref: 'F1' }],
    });
  });
});

describe('voice clips', () => {
  async function receiveClip(transcription) {
    const clip = { id: 'F1', subtype: 'slack_audio', mimetype: 'video/mp4', duration_ms: 4500, transcription };
    const message = await receiveMessage('', { event: { subtype: 'file_share', files: [clip] } }, (app, server) => {
      const vtt = 'WEBVTT\n\n1\n00:00.000 --> 00:02.000\n<v Ana>Book the\nferry\n\n00:02.000 --> 00:04.500\nfor nine\n';
      app.files.set('VTT', { name: 'a.vtt', mimetype: 'text/vtt', content: Buffer.from(vtt) });
      clip.vtt = new URL('/files/VTT', server.url).href;
    });
    return message.attachments[0];
  }

  test("a clip is audio, with its duration and Slack's transcript", async () => {
    const attachment = await receiveClip({ status: 'complete', preview: { content: 'Hello', has_more: false } });
    expect(attachment).toEqual({
      kind: 'audio',
      ref: 'F1',
      mimeType: 'audio/mp4',
      durationSeconds: 4.5,
      transcript: 'Hello',
    });
  });

  test('a truncated transcript is completed from the WebVTT file', async () => {
    const { transcript } = await receiveClip({ status: 'complete', preview: { content: 'Book', has_more: true } });
    expect(transcript).toBe('Book the ferry for nine');
  });

  test('an unfinished transcript is not used', async () => {
    expect((await receiveClip({ status: 'processing', preview: { content: 'Book' } })).transcript).toBeUndefined();
  });
});

describe('edits', () => {
  test('an edit carries the new text under the id of the original', async () => {
    const { app, host } = await setUpConnected();
    await app.edit(await app.say(ANA, 'teh'), { text: 'the' });
    await waitForAcknowledgements(app);
    expect(host.events[1]).toEqual({ type: 'edited', message: { ...host.messages[0], text: 'the' } });
  });

  test("an edit of an unaddressed message or of a bot's is ignored", async () => {
    const { app, host } = await setUpConnected();
    await app.edit(app.message(ANA, 'teh', { channel: DEV }), { text: 'the' });
    await app.edit(app.message(app.botId, 'a', { event: { bot_id: 'B0BOT' } }), { text: 'a b' });
    await waitForAcknowledgements(app);
    expect(host.events).toEqual([]);
  });
});
