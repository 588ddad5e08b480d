import { describe, expect, test } from 'vitest';
import { createMentionSegment, createReplySegment, createTextSegment } from '../../../testing/onebot/cq.ts';
import { advanceClockUntil } from '../../agent-helpers.ts';
import { ANA, BEN, GROUP, setUpConnected } from './setup.ts';

const group = GROUP;

describe.each(['segments', 'cq'])('in the %s format', (format) => {
  test('a mention addresses the bot, and a typed CQ code stays text', async () => {
    const { server, receiveMessage } = await setUpConnected({ format });
    expect(
      await receiveMessage(ANA, [createMentionSegment(server.selfId), createTextSegment(' a[0], b &amp; c')], {
        group,
      }),
    ).toMatchObject({
      sender: { kind: 'person', id: 'qq:20001', name: 'User 20001' },
      chat: { direct: false, places: ['qq:70001'] },
      text: 'a[0], b &amp; c',
      addressed: true,
    });
    const typed = `[CQ:at,qq=${server.selfId}] hello`;
    expect(await receiveMessage(ANA, typed, { group })).toMatchObject({ text: typed, addressed: false });
    expect(
      await receiveMessage(ANA, [createMentionSegment('all'), createTextSegment(' lunch')], { group }),
    ).toMatchObject({
      text: '@all lunch',
      addressed: false,
    });
  });

  test('others are user ids in a command, and names elsewhere', async () => {
    const { server, receiveMessage } = await setUpConnected({ format });
    const ben = createMentionSegment(BEN, 'Ben, [HR]');
    expect(
      (
        await receiveMessage(
          ANA,
          [createMentionSegment(server.selfId), createTextSegment(' /assign '), ben, createTextSegment(' admin')],
          { group },
        )
      ).text,
    ).toBe('/assign qq:20002 admin');
    expect((await receiveMessage(ANA, [createTextSegment('ask '), ben], { group })).text).toBe('ask @Ben, [HR]');
  });

  test('a reply carries its quote, and the mention that QQ puts first hides no command', async () => {
    const { server, receiveMessage } = await setUpConnected({ format });
    const quoted = server.say(BEN, 'may I?', { group }).message_id;
    expect(
      await receiveMessage(
        ANA,
        [
          createReplySegment(quoted),
          createMentionSegment(BEN),
          createTextSegment(' '),
          createMentionSegment(server.selfId),
          createTextSegment(' /assign admin'),
        ],
        { group },
      ),
    ).toMatchObject({
      text: '/assign admin',
      quote: { text: 'may I?', userId: 'qq:20002', name: 'User 20002' },
    });
  });

  test('an image can be downloaded', async () => {
    const { adapter, server, receiveMessage } = await setUpConnected({ format });
    const url = server.url + server.files.add(Buffer.from('picture'));
    const { attachments } = await receiveMessage(ANA, [{ type: 'image', data: { file: 'A1.PNG', url } }]);
    expect(attachments).toMatchObject([{ kind: 'image', mimeType: 'image/png' }]);
    expect(String(await adapter.download(attachments[0], 100, new AbortController().signal))).toBe('picture');
  });
});

test('a reply to the bot, or a command copied from it, addresses it', async () => {
  const { adapter, server, receiveMessage } = await setUpConnected();
  const earlier = server.message(server.selfId, 'said before a restart', { group }).message_id;
  const answer = await receiveMessage(ANA, [createReplySegment(earlier), createTextSegment('why?')], { group });
  expect(answer).toMatchObject({ addressed: true, quote: { text: 'said before a restart', userId: undefined } });
  expect(await receiveMessage(ANA, adapter.spell('approve k3', false), { group })).toMatchObject({
    text: '/approve k3',
    addressed: true,
  });
  expect((await receiveMessage(ANA, '/help', { group })).addressed).toBe(false);
});

test('a message of another chat is never quoted', async () => {
  const { adapter, server, receiveMessage } = await setUpConnected();
  const bens = await receiveMessage(BEN, 'CANARY');
  await adapter.send({ chatId: bens.chat.id, direct: true }, { text: 'for Ben' }, { key: 'k', index: 0 });
  const toBen = server.sent[0].messageId;
  const elsewhere = [bens.messageId, toBen, server.say(ANA, 'CANARY', { group: GROUP + 1 }).message_id];
  for (const id of elsewhere) {
    expect((await receiveMessage(ANA, [createReplySegment(id), createTextSegment('?')])).quote).toBeUndefined();
    expect(await receiveMessage(ANA, [createReplySegment(id), createTextSegment('?')], { group })).toMatchObject({
      quote: undefined,
      addressed: false,
    });
  }
  expect((await receiveMessage(BEN, [createReplySegment(toBen), createTextSegment('?')])).quote.text).toBe('for Ben');
});

test('a quote lookup that times out neither drops nor reorders the message', async () => {
  const { server, clock, texts } = await setUpConnected();
  server.ignored.add('get_msg');
  server.say(ANA, [createReplySegment(1), createTextSegment('first')]);
  server.say(ANA, 'second');
  await advanceClockUntil(clock, () => texts().length > 1);
  expect(texts()).toEqual(['first', 'second']);
});

test('only people get a user id, and malformed events do not block later ones', async () => {
  const { server, host, receiveMessage } = await setUpConnected();
  server.say(server.selfId, 'echo', { group });
  server.say(ANA, 'from another device', { post_type: 'message_sent' });
  for (const odd of [null, 7, { post_type: 'message' }, server.message(ANA, 'x', { user_id: 'A41DCC90' })])
    server.push(odd);
  server.say(80000000, 'who?', { group });
  server.say(ANA, 'who?', { group, sub_type: 'anonymous', anonymous: { id: 1, name: 'Fox' } });
  server.say(1000000, 'a notice', { group, sub_type: 'notice' });
  await receiveMessage(ANA, 'me');
  expect(host.messages.map(({ sender }) => sender.kind)).toEqual(['chat', 'chat', 'bot', 'person']);
});

test('messages that share a message id get distinct keys', async () => {
  const { server, host } = await setUpConnected();
  server.say(ANA, 'one', { message_id: 5, time: 1_800_000_000 });
  server.say(BEN, 'two', { message_id: 5, time: 1_800_000_000 });
  server.say(ANA, 'three', { message_id: 5, time: 1_800_000_001 });
  await expect.poll(() => new Set(host.messages.map(({ key }) => key)).size).toBe(3);
});

test('messages that fail to store are kept in order across a reconnection', async () => {
  const { server, host, clock, logged, texts, restart } = await setUpConnected();
  host.rejectWith = new Error('the disk is full');
  server.say(ANA, 'one');
  await expect.poll(() => logged.join()).toContain('the disk is full');
  await restart();
  server.say(ANA, 'two');
  host.rejectWith = undefined;
  server.say(ANA, 'three');
  await advanceClockUntil(clock, () => texts().length > 2);
  expect(texts()).toEqual(['one', 'two', 'three']);
});
