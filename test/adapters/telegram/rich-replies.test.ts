import { expect, test } from 'vitest';
import { renderContent } from '../../../adapters/telegram/render.ts';
import { MENTION_RESERVED_LENGTH } from '../../../core/contracts/outbound.ts';
import { checkRichHtml } from '../../../testing/telegram/limits.ts';
import { GROUP, setUp } from './setup.ts';

const group = { chatId: String(GROUP), threadId: '77', direct: false, replyTo: '5' };
const reminderTarget = { ...group, mention: { userId: 'telegram:501', name: '🦊 <@mina>' } };
const TABLE = '| Item | Price |\n|---|--:|\n| **Tea** | 4 |';
const TABLE_HTML =
  '<table bordered><tr><th>Item</th><th align="right">Price</th></tr>' +
  '<tr><td><b>Tea</b></td><td align="right">4</td></tr></table>';
const TABLE_TEXT = 'Item | Price\n-----+------\nTea  |     4';

const renderMarkdown = (text, reservedLength) => renderContent({ text, format: 'markdown', reservedLength });

async function sendMarkdown(adapter, target, text, replaces) {
  const parts = await renderMarkdown(text, target.mention && MENTION_RESERVED_LENGTH);
  for (const [index, part] of parts.entries()) await adapter.send(target, part, { key: 'k', index, replaces });
}

test.each([
  [`Prices:\n\n${TABLE}\n\n- a\n  - b`, `<p>Prices:</p>${TABLE_HTML}<p>• a<br>\u00a0\u00a0\u00a0◦ b</p>`],
  ['So \\(a<b\\), for $5 or $8', '<p>So <tg-math>a&lt;b</tg-math>, for $5 or $8</p>'],
  [
    '$$\nE = mc^2\n$$\n\n```js\n<b>\n```',
    '<tg-math-block>E = mc^2</tg-math-block><pre><code class="language-js">&lt;b&gt;</code></pre>',
  ],
  [
    '> $x^2$ https://a.test/b.',
    '<blockquote><p><tg-math>x^2</tg-math> <a href="https://a.test/b">https://a.test/b</a>.</p></blockquote>',
  ],
  [
    '| a |\n|---|\n| [b](https://a.test)<br>c |',
    '<table bordered><tr><th>a</th></tr><tr><td><a href="https://a.test">b</a><br>c</td></tr></table>',
  ],
  ['**No** table, and `$x^2$`', undefined],
  [`|${'a|'.repeat(21)}\n|${'-|'.repeat(21)}\n|${'b|'.repeat(21)}`, undefined],
  [`|a|\n|-|\n${'|b|\n'.repeat(500)}`, undefined],
])('renders %j as rich HTML only where it is needed and within the limits', async (markdown, html) => {
  expect((await renderMarkdown(markdown)).map((part) => part.html)).toEqual([html]);
});

test('a rich reply cannot contain media, buttons or mentions', async () => {
  const { adapter, bot } = await setUp();
  const markup = '<img src="https://a.test/x"> ![x](https://a.test/y) [boss](tg://user?id=7) <tg-button>@mina_k';
  await sendMarkdown(adapter, group, `$x^2$ ${markup}`);
  const [{ rich_message }] = bot.callsTo('sendRichMessage');
  expect(rich_message.skip_entity_detection).toBe(true);
  expect(rich_message.html).not.toMatch(/<img|<tg-button|href="tg:/);
  expect(bot.sent).toMatchObject([{ html: rich_message.html, threadId: 77, replyTo: 5 }]);
});

test('every word of a split reply is in the valid HTML of one part', async () => {
  const createBlock = (index) =>
    [
      `| w${index}a | w${index}b |\n|-|-|\n| w${index}c | ~~w${index}d~~ |\n| w${index}e | w${index}f |`,
      `> w${index}a\n>\n> | w${index}b |\n> |-|\n> | w${index}c |`,
      `- | w${index}a |\n  |-|\n  | w${index}b |\n- **w${index}c \\(w${index}d\\)**`,
    ][index % 3];
  const markdown = Array.from({ length: 300 }, (_, index) => createBlock(index)).join('\n\n');
  const parts = await renderMarkdown(markdown);
  const listWords = (text) => new Set(text.match(/w\d+[a-f]/g));
  expect(parts.length).toBeGreaterThan(2);
  for (const { text, html } of parts) {
    checkRichHtml(html);
    expect(listWords(html)).toEqual(listWords(text));
  }
});

test('a server without rich messages gets the text rendering, and is asked once', async () => {
  const { adapter, bot } = await setUp({ botOptions: { richMessages: false } });
  await sendMarkdown(adapter, group, TABLE);
  await sendMarkdown(adapter, group, TABLE);
  expect(bot.textsIn(GROUP)).toEqual([TABLE_TEXT, TABLE_TEXT]);
  expect(bot.callsTo('sendRichMessage')).toHaveLength(1);
});

test('a refused rich message does not affect the next one', async () => {
  const { adapter, bot } = await setUp();
  bot.fail('sendRichMessage', { status: 400 });
  await sendMarkdown(adapter, group, TABLE);
  await sendMarkdown(adapter, group, TABLE);
  expect(bot.sent).toMatchObject([{ text: TABLE_TEXT }, { html: TABLE_HTML }]);
});

test.each([{ status: 429, retryAfter: 3 }, 'lose-answer'])(
  'a rich message that fails with %j is not resent',
  async (failure) => {
    const { adapter, bot } = await setUp();
    bot.fail('sendRichMessage', failure);
    await expect(sendMarkdown(adapter, group, TABLE)).rejects.toThrow('sendRichMessage');
    expect(bot.calls).toHaveLength(1);
  },
);

test.each([
  [true, { html: TABLE_HTML }],
  [false, { text: TABLE_TEXT }],
])('a table replaces its preview, also on a retry (richMessages: %s)', async (richMessages, expected) => {
  const { adapter, bot } = await setUp({ botOptions: { richMessages } });
  const handle = await adapter.preview.update(group, '| Item', { key: 'a' });
  await sendMarkdown(adapter, group, TABLE, handle);
  await sendMarkdown(adapter, group, TABLE, handle);
  expect(bot.sent).toMatchObject([{ ...expected, edits: 1 }]);
});

test("only the first part mentions the reminder's owner, and nobody else is mentioned", async () => {
  const { adapter, bot } = await setUp();
  await sendMarkdown(adapter, reminderTarget, `@joon_l ${'a'.repeat(4088)}`);
  expect(bot.sent[0].text).toMatch(/^🦊 <＠mina>\n@joon_l/);
  expect(bot.sent.flatMap(({ entities }) => entities)).toMatchObject([
    { type: 'text_mention', offset: 0, length: 10, user: { id: 501 } },
    { type: 'code', offset: 11, length: 7 },
  ]);
});

test('a rich reminder mentions its owner', async () => {
  const { adapter, bot } = await setUp();
  await sendMarkdown(adapter, reminderTarget, TABLE);
  expect(bot.sent[0].html).toBe(`<p><a href="tg://user?id=501">🦊 &lt;＠mina&gt;</a></p>${TABLE_HTML}`);
});

test.each([
  [1, ['text_mention']],
  [2, []],
])('a reminder whose entities are refused %i times is sent with %j', async (times, entityTypes) => {
  const { adapter, bot } = await setUp();
  bot.fail('sendMessage', { status: 400, description: "Bad Request: can't parse entities" }, { times });
  await sendMarkdown(adapter, reminderTarget, '**Tea** @joon_l');
  expect(bot.textsIn(GROUP)).toEqual(['🦊 <＠mina>\nTea ＠joon_l']);
  expect(bot.sent[0].entities.map(({ type }) => type)).toEqual(entityTypes);
});
