import { expect, test } from 'vitest';
import { resolveFileUrl } from '../../../adapters/qq/files.ts';
import { QqTranslator } from '../../../adapters/qq/translator.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { ANA } from './setup.ts';

const translateMessage = (fields) =>
  new QqTranslator({ clock: new ManualClock() }).translate({
    op: 0,
    t: 'C2C_MESSAGE_CREATE',
    d: { id: 'm1', author: { user_openid: ANA }, ...fields },
  });

test('a quote is read with its files', () => {
  const attachments = [{ url: 'https://gchat.qpic.cn/a', content_type: 'image/png' }];
  expect(
    translateMessage({
      content: 'translate this',
      message_type: 103,
      msg_elements: [{ content: '你好', attachments }],
    }),
  ).toMatchObject({ text: 'translate this', quote: { text: '你好', attachments: [{ kind: 'image' }] } });
});

test('a forwarded chat history is marked as forwarded', () => {
  expect(translateMessage({ content: '/erase', message_type: 102 })).toMatchObject({ text: '/erase', forward: {} });
});

test("a voice message has QQ's transcript and the WAV file", () => {
  const file = { url: 'silk', content_type: 'voice', voice_wav_url: 'wav', asr_refer_text: '几点开门' };
  expect(translateMessage({ attachments: [file] }).attachments).toMatchObject([
    { kind: 'audio', ref: 'wav', transcript: '几点开门' },
  ]);
});

test.each([
  [{ message_type: 3, ark_data: { prompt: '[分享]', fields: { title: 'Menu' } } }, 'a card: [分享], Menu'],
  [{ message_type: 999, msg_elements: ['malformed'] }, 'a message of type 999, which cannot be read'],
])('a message without text is described: %j', (fields, expectedDescription) => {
  expect(translateMessage(fields).descriptions).toEqual([expectedDescription]);
});

test('the host of direct-chat files is allowed, and a look-alike is not', () => {
  const url = 'https://grouptalk.c2c.qq.com/asn.com/qqdownloadftnv5?ver=2';
  expect(resolveFileUrl(url, 'http://127.0.0.1')).toBe(url);
  expect(() => resolveFileUrl('https://grouptalk.c2c.qq.com.example/a', 'http://127.0.0.1')).toThrow('file hosts');
});
