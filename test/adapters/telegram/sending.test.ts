import { expect, onTestFinished, test } from 'vitest';
import { SendError } from '../../../core/contracts/outbound.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { createAdapter, GROUP, setUp } from './setup.ts';

const direct = { chatId: '501', direct: true, replyTo: '5', userId: 'telegram:501' };
const group = { chatId: String(GROUP), threadId: '77', direct: false, replyTo: '5', userId: 'telegram:501' };
const first = { key: 'k', index: 0 };

async function sendReply(adapter, target, text, format = 'markdown') {
  const parts = await adapter.render({ text, format });
  for (const [index, part] of parts.entries()) await adapter.send(target, part, { key: 'k', index });
}

const listEntities = ({ text, entities }) => entities.map((e) => [e.type, text.slice(e.offset, e.offset + e.length)]);

test('sends Markdown as entities, with no parse mode and no link preview', async () => {
  const { adapter, bot } = await setUp();
  await sendReply(adapter, direct, '🦊 **a** *b* ~~c~~ `d` [e](https://example.com)\n\n> f\n\n```js\ng\n```');
  expect(listEntities(bot.sent[0])).toEqual([
    ['bold', 'a'],
    ['italic', 'b'],
    ['strikethrough', 'c'],
    ['code', 'd'],
    ['text_link', 'e'],
    ['blockquote', 'f'],
    ['pre', 'g'],
  ]);
  const [{ text, entities, ...rest }] = bot.callsTo('sendMessage');
  expect(rest).toEqual({ chat_id: '501', link_preview_options: { is_disabled: true } });
});

test.each([
  ['a long fence', `\`\`\`\n${'x'.repeat(9000)}\n\`\`\``, 'x'.repeat(9000)],
  ['an emoji on the boundary', `${'가'.repeat(4095)}🦊`],
  ['unfinished markup', 'my_var < 3 && **open'],
  ['ampersands', '&'.repeat(5000)],
])('%s arrives whole', async (_name, markdown, expected = markdown) => {
  const { adapter, bot } = await setUp();
  await sendReply(adapter, direct, markdown);
  expect(bot.textsIn(501).join('')).toBe(expected);
});

test('only the part whose entities are refused is resent plain, and it still pings nobody', async () => {
  const { adapter, bot } = await setUp();
  const refusal = { status: 400, description: "Bad Request: can't parse entities" };
  bot.fail('sendMessage', refusal, { when: ({ text }) => text.includes('@mina_k') });
  await sendReply(adapter, direct, `**${'a'.repeat(4000)}**\n\n**${'b'.repeat(200)}** @mina_k`);
  expect(bot.sent.map(({ text, entities }) => [text, entities.length])).toEqual([
    ['a'.repeat(4000), 1],
    [`${'b'.repeat(200)} ＠mina_k`, 0],
  ]);
});

test.each(['markdown', 'plain'])('handles in %s text are code; commands and addresses are not', async (format) => {
  const { adapter, bot } = await setUp();
  await sendReply(
    adapter,
    group,
    '@everyone (@mina_k) /join@foyer_bot me@example.com https://example.com/@joon',
    format,
  );
  expect(listEntities(bot.sent[0]).filter(([type]) => type === 'code')).toEqual([
    ['code', '@everyone'],
    ['code', '@mina_k'],
  ]);
});

test('a tg:// link is no link, and code is not marked twice', async () => {
  const { adapter, bot } = await setUp();
  await sendReply(adapter, group, '[boss](tg://user?id=501) `@decorator`');
  expect(listEntities(bot.sent[0])).toEqual([['code', '@decorator']]);
});

test("handles beyond Telegram's limit of 100 entities are escaped in the text", async () => {
  const { adapter, bot } = await setUp();
  await sendReply(adapter, group, Array.from({ length: 130 }, (_, n) => `@user_${n}`).join(' '), 'plain');
  expect(bot.sent[0].text.match(/@/g)).toHaveLength(100);
  expect(bot.sent[0].text.match(/＠/g)).toHaveLength(30);
});

test('in a group the first part replies to the question, in its topic; buttons carry their commands', async () => {
  const { adapter, bot } = await setUp();
  await adapter.send(group, { text: 'one' }, first);
  await adapter.send(
    group,
    { text: 'two' },
    { key: 'k', index: 1, buttons: [{ label: 'Yes', command: '/confirm a' }] },
  );
  expect(bot.sent).toMatchObject([
    { threadId: 77, replyTo: 5, buttons: [] },
    { threadId: 77, replyTo: undefined, buttons: [{ label: 'Yes', data: '/confirm a' }] },
  ]);
  expect(bot.callsTo('sendMessage')[0].reply_parameters.allow_sending_without_reply).toBe(true);
});

const move = {
  type: 'moved',
  from: { chatId: String(GROUP), place: `telegram:${GROUP}` },
  to: { chatId: '-1004550009', place: 'telegram:-1004550009' },
};

test.each([
  ['a 429 reports its retry delay', { status: 429, retryAfter: 21 }, { kind: 'rate-limited', retryAfterMs: 21_000 }],
  ['a moved group gives its new id', { status: 400, migrateTo: -1004550009 }, { kind: 'moved', move }],
  ['a block is permanent', { status: 403 }, { kind: 'refused' }],
  ['a missing chat is permanent', { status: 400, description: 'Bad Request: chat not found' }, { kind: 'refused' }],
  ['an outage is retryable', { status: 502 }, undefined],
  ['a revoked token is retryable', { status: 401 }, undefined],
  ['a lost response is retryable', 'lose-answer', undefined],
])('%s, and the adapter does not retry', async (_name, scripted, failure) => {
  const { adapter, bot } = await setUp();
  bot.fail('sendMessage', scripted);
  const error = await sendReply(adapter, group, '**hello**').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(error.failure).toEqual(failure);
  expect(bot.calls).toHaveLength(1);
});

test('a 403 page from a proxy is not reported as a permanent failure', async () => {
  const proxy = await listenOnLoopback((_request, response) => void response.writeHead(403).end('<h1>PLUM</h1>'));
  onTestFinished(() => proxy.close());
  const error = await sendReply((await createAdapter(proxy.url)).adapter, direct, 'hello').catch((thrown) => thrown);
  expect(error).not.toBeInstanceOf(SendError);
  expect(error.message).toBe('Telegram did not answer sendMessage: HTTP 403 without a Bot API answer');
});

test('an error drops the text that Telegram quotes', async () => {
  const { adapter, bot } = await setUp();
  bot.fail('sendMessage', { status: 400, description: "Bad Request: entity URL 'http://PLUM' is invalid" });
  await expect(adapter.send(direct, { text: 'hello' }, first)).rejects.toThrow(/\(400 Bad Request: entity URL\)$/);
});

test('declares the published rates, which the server enforces when asked', async () => {
  const { adapter } = await setUp({ botOptions: { floodLimits: true } });
  const limits = (target) => adapter.rates(target).map(({ count, perMs }) => `${count}/${perMs}`);
  expect(limits(direct)).toEqual(['30/1000', '1/1000']);
  expect(limits(group)).toEqual(['30/1000', '1/1000', '20/60000']);
  const burst = Array.from({ length: 10 }, () => adapter.send(direct, { text: 'hi' }, first).catch((e) => e.failure));
  expect(await Promise.all(burst)).toContainEqual({ kind: 'rate-limited', retryAfterMs: 1000 });
});

test('a direct chat previews with one draft for each reply, and leaves no message', async () => {
  const { adapter, bot } = await setUp();
  for (const [key, text] of [
    ['a', 'One'],
    ['a', 'One two'],
    ['b', 'Other'],
  ]) {
    expect(await adapter.preview.update(direct, text, { key })).toBeUndefined();
  }
  const [one, two, other] = bot.callsTo('sendMessageDraft').map((draft) => draft.draft_id);
  expect(two).toBe(one);
  expect(other).not.toBe(one);
  expect(bot.sent).toEqual([]);
});

test.each([
  ['a group', group, {}, 0],
  ['a server without drafts', direct, { drafts: false }, 1],
])('%s previews in one message, which the reply replaces', async (_name, target, botOptions, drafts) => {
  const { adapter, bot } = await setUp({ botOptions });
  const handle = await adapter.preview.update(target, 'One', { key: 'a' });
  for (const text of ['One', 'One two']) {
    expect(await adapter.preview.update(target, text, { key: 'a', handle })).toBe(handle);
  }
  expect(bot.sent).toMatchObject([{ text: 'One two' }]);
  // The second is a retry, to which Telegram says "not modified".
  await adapter.send(target, { text: 'One two three' }, { ...first, replaces: handle });
  await adapter.send(target, { text: 'One two three' }, { ...first, replaces: handle });
  expect(bot.sent).toMatchObject([{ text: 'One two three' }]);
  await adapter.preview.update(target, 'Next', { key: 'b' });
  expect(bot.callsTo('sendMessageDraft')).toHaveLength(drafts);
});

test('the reply is sent anew when its preview was deleted, or its group has moved', async () => {
  const { adapter, bot } = await setUp();
  const replaces = await adapter.preview.update(group, 'One', { key: 'a' });
  await adapter.send({ ...group, chatId: '-1004550009' }, { text: 'moved' }, { ...first, replaces });
  expect(bot.callsTo('editMessageText')).toEqual([]);
  bot.delete(bot.sent[0]);
  await adapter.send(group, { text: 'deleted' }, { ...first, replaces });
  expect(bot.textsIn(-1004550009)).toEqual(['moved']);
  expect(bot.textsIn(GROUP)).toEqual(['deleted']);
});

test('sends a file under a name that cannot break out of its header', async () => {
  const { adapter, bot } = await setUp();
  const file = { name: '내보내기";\r\n.json', mimeType: 'application/json', content: '{"a":"🦊"}' };
  await adapter.sendFile(group, file, first);
  expect(bot.sent).toMatchObject([{ threadId: 77, file: { name: '내보내기____.json', content: file.content } }]);
});

test('shows typing in the topic', async () => {
  const { adapter, bot } = await setUp();
  await adapter.typing.show(group);
  expect(bot.callsTo('sendChatAction')).toEqual([{ chat_id: group.chatId, message_thread_id: 77, action: 'typing' }]);
});

test('the private target of a group message is the direct chat', async () => {
  const { adapter } = await setUp();
  expect(adapter.privately(group)).toEqual({ chatId: '501', direct: true, userId: 'telegram:501' });
});

test('asks Telegram who administers a chat, and does not guess in an outage', async () => {
  const { adapter, bot } = await setUp();
  const administers = (id) => adapter.administers(`telegram:${id}`, { id: group.chatId });
  bot.admins.set(GROUP, [501]);
  expect(await administers(501)).toBe(true);
  expect(await administers(502)).toBe(false);
  bot.fail('getChatMember', { status: 400 });
  expect(await administers(501)).toBe(false);
  bot.fail('getChatMember', { status: 502 });
  await expect(administers(501)).rejects.toThrow('502');
});

test('formats commands and invite links with its username', async () => {
  const { adapter, host } = await setUp();
  await adapter.start(host);
  expect(adapter.spell('join', true)).toBe('/join');
  expect(adapter.spell('workspace switch', false)).toBe('/workspace@foyer_bot switch');
  expect(adapter.inviteLink('k3-v9')).toBe('https://t.me/foyer_bot?start=k3-v9');
  expect(adapter.inviteLink('a b')).toBeUndefined();
});

test('removes a preview message', async () => {
  const { adapter, bot } = await setUp();
  await adapter.preview.remove(group, await adapter.preview.update(group, 'One', { key: 'a' }));
  expect(bot.sent).toHaveLength(1);
  expect(bot.textsIn(GROUP)).toEqual([]);
});
