import { expect, it } from 'vitest';
import { discordDialect } from '../../../adapters/discord/dialect.ts';
import { renderMarkup } from '../../../core/text/markdown/render.ts';

const renderText = (text, format = 'markdown') => renderMarkup({ text, format }, discordDialect, 2000);

it.each([
  ['# T\n_a_ ~~b~~ **테넌트(tenant)**가', '**T**\n\n*a* ~~b~~ **테넌트(tenant)**가'],
  ['> a\n> b', '> a\n> b'],
  ['``a`b`` `c_d`', '`` a`b `` `c_d`'],
  ['[a](https://a.test/x_(y)) <https://b.test>', '[a](https://a.test/x_%28y%29) <https://b.test>'],
  ['see https://a.test/_x_/~y?a=1&b_c=2.', 'see https://a.test/_x_/~y?a=1&b_c=2.'],
  ['my_var < 3 && **open', 'my\\_var \\< 3 && \\*\\*open'],
  ['~~~\n```\n~~~', '```\n`\u200b`\u200b`\n```'],
])('writes %j in Discord Markdown', async (markdown, expected) => {
  expect(await renderText(markdown)).toEqual([expected]);
});

it('keeps names in plain content as text', async () => {
  expect(await renderText('# <@&1> ||a|| [b](c)\n-# d', 'plain')).toEqual([
    '\\# \\<@&1> \\|\\|a\\|\\| \\[b\\](c)\n\\-# d',
  ]);
});

it('closes and reopens a long fence', async () => {
  const parts = await renderText(`\`\`\`js\n${'let a = 1\n'.repeat(900)}\`\`\``);
  expect(parts.join('').match(/let a = 1/g)).toHaveLength(900);
  for (const part of parts) {
    expect(part).toMatch(/^```js\n(let a = 1\n)+```$/);
    expect(part.length).toBeLessThanOrEqual(2000);
  }
});

it('writes out a URL too long for a link', async () => {
  const url = `https://a.test/${'x'.repeat(3000)}`;
  expect((await renderText(`[a](${url})`)).join('')).toContain(url);
});

it.each([
  ['/](', 5],
  ['[a](https://a.test)', 12],
])('splitting repeated %j renders each character at most %i times', async (unit, maxCount) => {
  const text = Array(4)
    .fill(unit.repeat(10_000 / unit.length))
    .join('\n\n');
  let escapedLength = 0;
  function escapeAndCount(piece) {
    escapedLength += piece.length;
    return discordDialect.escape(piece);
  }
  await renderMarkup({ text, format: 'markdown' }, { ...discordDialect, escape: escapeAndCount }, 2000);
  expect(escapedLength / text.replaceAll('[a](https://a.test)', 'a').length).toBeLessThanOrEqual(maxCount);
});
