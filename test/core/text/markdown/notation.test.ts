import { describe, expect, it } from 'vitest';
import { discordDialect } from '../../../../adapters/discord/dialect.ts';
import { slackDialect } from '../../../../adapters/slack/dialect.ts';
import { renderMarkup, renderPlain, renderSpans } from '../../../../core/text/markdown/render.ts';

const toContent = (text) => ({ text, format: 'markdown' });
const renderPlainText = async (text) => (await renderPlain(toContent(text), { max: 4096, unit: 'utf16' })).join('');

describe.each([
  String.raw`\(\int x\,dx\)`,
  String.raw`$\hat{p}_{1} + \hat{q}_{2}$`,
  String.raw`$$a_{1} * b_{2} * c\;$$`,
  String.raw`\[ \{a\}^2 \]`,
  '$x^2$',
])('the inline formula %s', (formula) => {
  const content = toContent(`So ${formula} holds`);

  it('is unchanged in plain text', async () => {
    expect(await renderPlainText(content.text)).toBe(content.text);
  });

  it('is one code span', async () => {
    expect(await renderSpans(content, 4096)).toEqual([
      { text: content.text, spans: [{ kind: 'code', isFormula: true, offset: 3, length: formula.length }] },
    ]);
  });

  it('is inline code in Discord and Slack', async () => {
    for (const dialect of [discordDialect, slackDialect])
      expect(await renderMarkup(content, dialect, 2000)).toEqual([`So \`${formula}\` holds`]);
  });
});

it.each(['$$\na \\\\\n- b\n=\nc\n$$', '\\[\na_1 \\\\\n+ b_1\n\\]', String.raw`$$\frac{a}{b}\,$$`])(
  'renders the display formula %j as a code block',
  async (text) => {
    expect(await renderSpans(toContent(text), 4096)).toEqual([
      { text, spans: [{ kind: 'pre', language: 'latex', isFormula: true, offset: 0, length: text.length }] },
    ]);
  },
);

it.each([
  '$5 or $8',
  '$5-$8, US$3 and 4$ or 5$',
  'rated $$ or $$$',
  '$HOME/$USER',
  '__init__.py',
  'pkg/__main__.py calls obj.__get_state__() if __name__ is set',
  'x*y*z',
  '[Alice]: hello\n[Bob]: hi, [Alice]',
  '[text][undefined]',
])('adds no formatting to %j', async (text) => {
  expect(await renderSpans(toContent(text), 4096)).toEqual([{ text, spans: [] }]);
});

it.each([
  ['**$5** or **$8**', '$5 or $8'],
  ['__Two words__', 'Two words'],
  [String.raw`see \[1\]`, 'see [1]'],
  ['a<br>b<BR/>c<br />\nd', 'a\nb\nc\nd'],
  ['`<br>`', '<br>'],
  ['|k|v|\n|-|-|\n|1|a<br>b|', 'k: 1\nv: a\nb'],
  ['[the docs][1]\n\n[1]: https://a.test', 'the docs (https://a.test)'],
  ['[docs]\n\n[docs]: https://a.test\n[docs]: https://b.test', 'docs (https://a.test)\n\n[docs]: https://b.test'],
])('renders %j as the plain text %j', async (markdown, expected) => {
  expect(await renderPlainText(markdown)).toBe(expected);
});

it('renders a reference link in the syntax of each dialect', async () => {
  const content = toContent('[docs][1]\n\n[1]: https://a.test');
  expect(await renderMarkup(content, discordDialect, 2000)).toEqual(['[docs](https://a.test)']);
  expect(await renderMarkup(content, slackDialect, 2000)).toEqual(['<https://a.test|docs>']);
});
