import { expect, it } from 'vitest';
import { slackDialect } from '../../../adapters/slack/dialect.ts';
import { renderMarkup } from '../../../core/text/markdown/render.ts';

const renderText = (text, format = 'markdown') => renderMarkup({ text, format }, slackDialect, 4000);

it.each([
  ['# T\n*a* ~~b~~ **c**.', '*T*\n\n_a_ ~b~ *c*.'],
  ['**테넌트(tenant)**가', '*테넌트(tenant)*\u200b가'],
  ['**a\nb**', '*a*\n*b*'],
  ['[a>](https://a.test/?b&c|d)', '<https://a.test/?b&amp;c%7Cd|a&gt;>'],
  ['https://a.test/_x_/~y?a&b', 'https://a.test/_x_/~y?a&amp;b'],
  ['my_var < 3 && **open 1~2개', 'my_var &lt; 3 &amp;&amp; **open 1~2개'],
  ['`<a>`\n```js\n<b> & c\n```', '`&lt;a&gt;`\n\n```\n&lt;b&gt; &amp; c\n```'],
])('writes %j in mrkdwn', async (markdown, expected) => {
  expect(await renderText(markdown)).toEqual([expected]);
});

it.each(['markdown', 'plain'])('disarms mentions in %s content', async (format) => {
  expect(await renderText('<!channel> <!subteam^S0OPS>', format)).toEqual(['&lt;!channel&gt; &lt;!subteam^S0OPS&gt;']);
});

it('keeps an escaped marker from closing a style', async () => {
  expect(await renderText('\\*bob\\*')).toEqual(['*bob\u00ad*\u00ad']);
});

it('applies the limit after escaping', async () => {
  const parts = await renderText('&'.repeat(5000));
  expect(parts).toEqual([...Array(6).fill('&amp;'.repeat(800)), '&amp;'.repeat(200)]);
});
