import { expect, test, vi } from 'vitest';
import { createMentionSegment, createReplySegment, createTextSegment } from '../../../testing/onebot/cq.ts';
import { ANA, BEN, GROUP, setUpConnected } from './setup.ts';

const FORWARD_SEGMENT = { type: 'forward', data: { id: 'f1' } };
const content = [createTextSegment('I am allergic to walnuts')];

test.each([
  [{ type: 'location', data: { title: 'Gate 3', lat: 31.2, lon: 121.5 } }, 'a location: Gate 3, 31.2, 121.5'],
  [{ type: 'json', data: { data: '{"meta":{"news":{"title":"Menu","appid":1}}}' } }, 'a card: Menu'],
  [{ type: 'future', data: {} }, 'content of type future, which cannot be read'],
  [FORWARD_SEGMENT, 'forwarded messages, which cannot be read'],
])('a segment without text is described: %j', async (segment, expectedDescription) => {
  const { receiveMessage } = await setUpConnected();
  expect((await receiveMessage(ANA, [segment])).descriptions).toEqual([expectedDescription]);
});

test.each([
  ['messages', { messages: [{ sender: { nickname: 'Ben' }, message: content }] }],
  ['node segments', { message: [{ type: 'node', data: { nickname: 'Ben', content } }] }],
])('a merged forward is read from %s, and marked as forwarded', async (_format, response) => {
  const { server, receiveMessage } = await setUpConnected();
  server.forwards.set('f1', response);
  expect(await receiveMessage(ANA, [FORWARD_SEGMENT])).toMatchObject({
    text: 'Ben: I am allergic to walnuts',
    forward: {},
  });
});

test('an unaddressed group message causes no lookup', async () => {
  const { server, receiveMessage } = await setUpConnected();
  const getForward = vi.spyOn(server.forwards, 'get');
  const { messageId } = await receiveMessage(BEN, [FORWARD_SEGMENT], { group: GROUP });
  const reply = await receiveMessage(
    ANA,
    [createReplySegment(Number(messageId)), createMentionSegment(BEN), ...content],
    { group: GROUP },
  );
  expect(reply).toMatchObject({ addressed: false, quote: undefined });
  expect(getForward).not.toHaveBeenCalled();
});

test('only the first part of a message has its mention', async () => {
  const { server, adapter, receiveMessage } = await setUpConnected();
  const { chat } = await receiveMessage(ANA, 'hi', { group: GROUP });
  const target = { chatId: chat.id, direct: false, mention: { userId: `qq:${ANA}`, name: 'Ana' } };
  for (const index of [0, 1]) await adapter.send(target, { text: 'Stand up' }, { key: `k${index}`, index });
  expect(server.sent.map(({ active }) => active)).toEqual([true, false]);
});
