import { expect, test } from 'vitest';
import { getAttachments } from '../../../adapters/discord/files.ts';
import { interactionSchema, messageSchema } from '../../../adapters/discord/payloads.ts';
import { parseSegments } from '../../../adapters/onebot/segments.ts';
import { parseSetting } from '../../../core/config/stored-settings.ts';
import { ReplyStreamer } from '../../../core/delivery/reply-streamer.ts';
import { parseMemberCsv } from '../../../core/operations/member-csv.ts';
import { ManualClock } from '../../../testing/index.ts';

const UNCONVERTIBLE_OBJECT = { toString: 1, valueOf: 1 };

test('a Discord attachment whose URL has a lone surrogate is translated', () => {
  const attachments = [{ id: '3', url: 'a\ud83d' }];
  const message = messageSchema.parse({ id: '2', channel_id: '1', author: { id: '4' }, attachments });
  expect(getAttachments(message)).toMatchObject([{ ref: '1 2 3 a%EF%BF%BD' }]);
});

test('a Discord option whose value is an object fails validation', () => {
  const fields = { id: '1', application_id: '1', token: 'a', type: 2, channel: { id: '1', type: 1 } };
  const isValid = (value) => interactionSchema.safeParse({ ...fields, data: { options: [{ value }] } }).success;
  expect(isValid('text')).toBe(true);
  expect(isValid(UNCONVERTIBLE_OBJECT)).toBe(false);
});

test('a OneBot file whose size is an object has no size', () => {
  const { attachments } = parseSegments([{ type: 'file', data: { file_size: UNCONVERTIBLE_OBJECT } }], '20009');
  expect(attachments).toMatchObject([{ kind: 'document', size: undefined }]);
});

test('a list setting with a million spaces in an item is parsed', () => {
  const item = `a${' '.repeat(1_000_000)}b`;
  expect(parseSetting('allowed_models', `${item} , c`).value).toEqual([item, 'c']);
});

test('a member file with more than 200 headings is refused', () => {
  const headings = Array.from({ length: 199 }, (_, index) => `key${index}`);
  expect(parseMemberCsv(`user_id,role,${headings}\ntelegram:1,member`, 'acme').problems).toEqual([
    'row 1: has more than the limit of 200 headings',
  ]);
});

test('a preview is not updated again after 32,768 characters', async () => {
  const clock = new ManualClock();
  const previewLengths = [];
  const preview = { intervalMs: () => 1, update: async (_target, text) => void previewLengths.push(text.length) };
  const account = {
    settings: { streaming: true },
    adapter: { preview },
    dispatcher: { tryAcquireSendSlot: () => true },
  };
  const streamer = new ReplyStreamer({ clock }, account, { isEnabled: true });
  for (const length of [30_000, 40_000, 50_000]) {
    streamer.onText(() => 'a'.repeat(length));
    clock.advance(1);
    await new Promise(setImmediate);
  }
  expect(previewLengths).toEqual([30_000, 32_768]);
});
