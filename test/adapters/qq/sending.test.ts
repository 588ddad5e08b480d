import { expect, test } from 'vitest';
import { resolveFileUrl } from '../../../adapters/qq/files.ts';
import { BodyTooLargeError } from '../../../core/common/bounded-body.ts';
import { createErrorResponse } from '../../../testing/qq/bot.ts';
import { QqServer } from '../../../testing/qq/server.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { ANA, GROUP, setUp, setUpConnected } from './setup.ts';

/** Creates an adapter that is not connected, and a factory of functions that reply to a new message. */
async function setUpReplies() {
  const fixture = await setUp();
  function createReplySender(group?) {
    const replyTo = fixture.bot.say(ANA, 'hello', { group }).d.id;
    const target = { chatId: group ? `group:${group}` : `user:${ANA}`, direct: !group, replyTo };
    return (text, sequence = 1) =>
      fixture.adapter.send(target, { text }, { key: `${replyTo}-${sequence}`, index: 0, sequence });
  }
  return { ...fixture, createReplySender };
}
const getSendOutcome = (sending) =>
  sending.then(
    () => 'sent',
    (error) => error.failure?.kind ?? 'retried',
  );

test('a retry of a send that was delivered succeeds without a duplicate', async () => {
  const { bot, createReplySender } = await setUpReplies();
  const send = createReplySender();
  bot.faults.push('lose-answer');
  expect(await getSendOutcome(send('once'))).toBe('retried');
  expect(await getSendOutcome(send('once'))).toBe('sent');
  expect(bot.textsTo(ANA)).toEqual(['once']);
});

test('an exhausted reply quota and an expired reply window are reported as allowance-over', async () => {
  const { clock, createReplySender } = await setUpReplies();
  const [direct, inGroup] = [createReplySender(), createReplySender(GROUP)];
  for (const sequence of [1, 2, 3, 4]) await direct('part', sequence);
  expect(await getSendOutcome(direct('part', 5))).toBe('allowance-over');
  await inGroup('in time');
  clock.advance(301_000);
  expect(await getSendOutcome(inGroup('late', 2))).toBe('allowance-over');
});

test('a rejected link is resent as a URL that a browser still opens', async () => {
  const { bot, createReplySender } = await setUpReplies();
  await createReplySender()('Pi is 3.14: https://docs.example.com/a.html?x=1');
  expect(bot.textsTo(ANA)).toEqual(['Pi is 3.14: https://docs。example。com/a.html?x=1']);
  expect(new URL(bot.sent[0].content.split(' ').at(-1)).href).toBe('https://docs.example.com/a.html?x=1');

  bot.links = /[.。]com/;
  await createReplySender()('https://example.com');
  expect(bot.sent[1].content).toBe('https：//example点com');
  bot.links = /example/;
  const error = await createReplySender()('CANARY example.com').catch((thrown) => thrown);
  expect(error.failure).toEqual({ kind: 'refused' });
  expect(error.message).not.toMatch(/CANARY|B7C1/);
});

test.each([
  ['before', ['lose-answer']],
  ['after', [undefined, 'reset']],
])('a connection lost %s a link refusal is not mistaken for a delivery', async (_, faults) => {
  const { bot, createReplySender } = await setUpReplies();
  const send = createReplySender();
  bot.faults.push(...faults);
  expect(await getSendOutcome(send('see example.com'))).toBe('retried');
  expect(await getSendOutcome(send('see example.com'))).toBe('sent');
  expect(bot.textsTo(ANA)).toEqual(['see example。com']);
});

test.each([
  [createErrorResponse(40054007, 'too long'), 'refused'],
  [createErrorResponse(40034128, 'spent', 200), 'allowance-over'],
  [createErrorResponse(11298, 'IP not allowed', 401), 'retried'],
  [{ status: 502, body: {} }, 'retried'],
  [{ status: 403, body: "a proxy's page" }, 'retried'],
  [{ status: 200, body: "a proxy's page" }, 'retried'],
  [{ status: 204, body: '' }, 'sent'],
  [{ status: 429, body: {} }, 'rate-limited'],
  [createErrorResponse(304023, 'in review', 202), 'sent'],
])('the answer %j means: %s', async (answer, kind) => {
  const { bot, createReplySender } = await setUpReplies();
  bot.faults.push(answer);
  expect(await getSendOutcome(createReplySender()('text'))).toBe(kind);
});

test('a send with a wrong app_secret fails with a retryable error', async () => {
  const { adapter } = await setUp({ app_secret: 'wrong' });
  const error = await adapter
    .send({ chatId: `user:${ANA}`, direct: true }, { text: 'x' }, { key: 'k', index: 0 })
    .catch((thrown) => thrown);
  expect(error.message).toContain('app_secret');
  expect(error.failure).toBeUndefined();
});

test('the token is shared, renewed before it ends, and replaced once when it is revoked', async () => {
  const { bot, clock, createReplySender } = await setUpReplies();
  const burst = () => Promise.all([1, 2, 3].map(() => createReplySender()('text')));
  await burst();
  clock.advance(7_150_000);
  await burst();
  await expect.poll(() => bot.tokens).toHaveLength(2);
  bot.revokeTokens();
  await burst();
  expect(bot.tokens).toHaveLength(3);
  expect(bot.sent).toHaveLength(9);
});

test('the reply quota follows the config', async () => {
  const { adapter } = await setUpConnected({ app_id: 100001, group_window_minutes: 60, direct_replies: 5 });
  expect([adapter.allowance(true), adapter.allowance(false)]).toMatchObject(
    Array(2).fill({ replies: 5, windowMs: 3_600_000 }),
  );
});

test('a command is formatted with a mention only in a group', async () => {
  const { adapter } = await setUpConnected();
  expect(adapter.spell('more', true)).toBe('/more');
  expect(adapter.spell('more', false)).toBe('@FoyerBot /more');
});

test('an image is downloaded without the token, within the limit, and never from another host', async () => {
  const { adapter, server, bot, host } = await setUpConnected();
  const other = await registerCleanup(QqServer.start());
  const urls = [server, other].map(({ url, files }) => url + files.add(Buffer.from('picture')));
  bot.say(ANA, '', {
    attachments: urls.map((url) => ({ url, content_type: 'image/png', filename: 'a.png', size: '7' })),
  });
  await expect.poll(() => host.messages).toHaveLength(1);
  const [own, foreign] = host.messages[0].attachments;
  const { signal } = new AbortController();
  expect(own).toMatchObject({ kind: 'image', mimeType: 'image/png', size: 7 });
  expect(String(await adapter.download(own, 7, signal))).toBe('picture');
  expect(server.files.requests[0].authorization).toBeUndefined();
  await expect(adapter.download(own, 6, signal)).rejects.toThrow(BodyTooLargeError);
  await expect(adapter.download({ ...own, ref: `${own.ref}x` }, 7, signal)).rejects.toThrow(/QQ: HTTP 404$/);
  await expect(adapter.download(foreign, 7, signal)).rejects.toThrow("Tencent's file hosts");
  expect(other.files.requests).toEqual([]);
});

test("only Tencent's file hosts pass, and always by HTTPS", () => {
  const own = 'http://127.0.0.1:1';
  for (const start of ['', '//', 'http://', 'https://']) {
    expect(resolveFileUrl(`${start}gchat.qpic.cn/a?b=1`, own)).toBe('https://gchat.qpic.cn/a?b=1');
  }
  expect(resolveFileUrl('https://multimedia.nt.qq.com.cn/download', own)).toContain('multimedia');
  for (const address of [
    '',
    'https://a.qpic.cn.example/',
    'https://a.qpic.cn@b.example/',
    'https://a.qpic.cn:8443/',
    'file:///a.png',
  ]) {
    expect(() => resolveFileUrl(address, own)).toThrow("Tencent's file hosts");
  }
});
