import { expect, test } from 'vitest';
import { describeError } from '../../../core/common/errors.ts';
import { createRateLimitError } from '../../../testing/discord/limits.ts';
import { DiscordErrorResponse } from '../../../testing/discord/wire.ts';
import { ANA, BEN, SEND, setUp, startFoyer } from './setup.ts';

const EDIT = 'PATCH /channels/:id/messages/:id';
const FIRST_PART = { key: 'k-0', index: 0 };

async function setUpChannel(botOptions?) {
  const fixture = await setUp(botOptions);
  const { bot, adapter } = fixture;
  const target = { chatId: bot.channelId, direct: false, userId: `discord:${ANA}`, replyTo: '1290000000000000501' };
  const send = (text, options?) => adapter.send(target, { text }, { ...FIRST_PART, ...options });
  return { ...fixture, target, send, posted: bot.messagesIn(bot.channelId) };
}

test('a send whose response was lost is not retried by the SDK, and is not duplicated when core retries it', async () => {
  const { bot, send, posted, target } = await setUpChannel();
  bot.fail(SEND, 'lose-answer');
  await expect(send('once')).rejects.toMatchObject({ code: 'discord_unreachable' });
  expect(bot.callsTo(SEND)).toHaveLength(1);
  await send('once');
  await send('more', { key: 'k-1', index: 1 });
  expect(posted.map(({ text, replyTo }) => [text, replyTo])).toEqual([
    ['once', target.replyTo],
    ['more', undefined],
  ]);
});

test.each([
  ['a 429', createRateLimitError(7), { kind: 'rate-limited', retryAfterMs: 7050, wholeAccount: false }],
  [
    'a global 429',
    createRateLimitError(7, true),
    expect.objectContaining({ kind: 'rate-limited', wholeAccount: true }),
  ],
  ['a 403', new DiscordErrorResponse(403, 50013, 'Missing Permissions'), { kind: 'refused' }],
  ['a 502', new DiscordErrorResponse(502, 0, 'Bad Gateway'), undefined],
])('%s is reported to core at once, without the text', async (_name, refusal, failure) => {
  const { bot, send } = await setUpChannel();
  bot.fail(SEND, refusal);
  const error = await send('CANARY').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(error.failure).toEqual(failure);
  expect(describeError(error) + JSON.stringify(error)).not.toContain('CANARY');
  expect(bot.calls).toHaveLength(1);
});

test('the declared channel rate matches the rate above which Discord returns 429', async () => {
  const { adapter, target, send } = await setUpChannel({ rateLimits: true });
  const { count } = adapter.rates(target).find(({ wholeAccount }) => !wholeAccount);
  for (let n = 0; n < count; n++) await send('fits', { key: `k-${n}` });
  await expect(send('too many', { key: 'last' })).rejects.toMatchObject({ failure: { kind: 'rate-limited' } });
});

test('a reply is delivered after a transient 401, in a channel whose history the bot cannot read', async () => {
  const { bot, send, posted } = await setUpChannel();
  bot.fail(SEND, new DiscordErrorResponse(401, 0, '401: Unauthorized'));
  await expect(send('hello')).rejects.toMatchObject({ code: 'discord_bad_token' });
  bot.fail(SEND, new DiscordErrorResponse(400, 160002, 'Cannot reply without permission to read message history'));
  await send('hello');
  expect(posted).toMatchObject([{ text: 'hello', replyTo: undefined }]);
});

test('a preview grows by edits and becomes the reply, and no version pings', async () => {
  const { adapter, target, send, posted } = await setUpChannel();
  const handle = await adapter.preview.update(target, '@everyone **a', { key: 'turn' });
  await adapter.preview.update(target, '@everyone **ab**', { key: 'turn', handle });
  await send('@everyone done', { replaces: handle });
  expect(posted).toMatchObject([{ text: '@everyone done', edits: 2, pings: false }]);
  posted.pop();
  await send('deleted meanwhile', { replaces: handle });
  expect(posted).toMatchObject([{ text: 'deleted meanwhile', edits: 0 }]);
});

test('a file is sent with its name and content', async () => {
  const { adapter, target, posted } = await setUpChannel();
  await adapter.sendFile(
    target,
    { name: '내보내기.json', mimeType: 'application/json', content: '{"이름":1}' },
    FIRST_PART,
  );
  expect(posted).toMatchObject([{ file: { name: '내보내기.json', content: '{"이름":1}' } }]);
});

test('a 429 on the typing route does not delay the reply', async () => {
  const { bot, foyer } = await startFoyer();
  const failure = bot.fail('POST /channels/:id/typing', createRateLimitError(600));
  foyer.model.respond = async () => {
    await expect.poll(() => failure.times).toBe(0);
    return 'done';
  };
  const chat = bot.say(ANA, 'hello').channel_id;
  await expect.poll(() => bot.textsIn(chat)).toEqual(['done']);
});

test('while edits are rate limited, the reply is a new message and the preview is deleted', async () => {
  const { bot, adapter, target, send, posted } = await setUpChannel();
  const handle = await adapter.preview.update(target, 'a', { key: 'turn' });
  bot.fail(EDIT, createRateLimitError(600));
  for (const text of ['ab', 'abc']) await adapter.preview.update(target, text, { key: 'turn', handle });
  await send('done', { replaces: handle });
  expect(posted).toMatchObject([{ text: 'done', edits: 0 }]);
  expect(bot.callsTo(EDIT)).toHaveLength(1);
});

test('a preview request that hangs does not block the reply', async () => {
  const { bot, adapter, target, send, posted } = await setUpChannel();
  const failure = bot.fail(SEND, 'hang');
  adapter.preview.update(target, 'a', { key: 'turn' }).catch(() => {});
  await expect.poll(() => failure.times).toBe(0);
  await send('done');
  expect(posted).toMatchObject([{ text: 'done' }]);
});

test('a mention notifies only its user, in the first part', async () => {
  const { adapter, target, posted } = await setUpChannel();
  const text = `@everyone \`<@${BEN}>\` ${'a'.repeat(2500)}`;
  const parts = await adapter.render({ text, format: 'markdown', reservedLength: 128 });
  const mention = { userId: `discord:${ANA}`, name: 'Ana' };
  for (const [index, part] of parts.entries())
    await adapter.send({ ...target, mention }, part, { key: `k-${index}`, index });
  expect(posted.map(({ notifiedUserIds }) => notifiedUserIds)).toEqual([[ANA], []]);
  expect(posted[0].text).toMatch(`<@${ANA}> @everyone`);
});
