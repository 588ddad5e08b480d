import { describe, expect, it, vi } from 'vitest';
import { renderPlain, renderSpans } from '../../../../core/text/markdown/render.ts';

const renderSpanParts = (text, max = 4096) => renderSpans({ text, format: 'markdown' }, max);
const renderPlainParts = (text, max = 4096) => renderPlain({ text, format: 'markdown' }, { max, unit: 'utf16' });
async function listStyledRanges(markdown) {
  const [part] = await renderSpanParts(markdown);
  return part.spans.map(({ kind, offset, length }) => `${kind}:${part.text.slice(offset, offset + length)}`);
}

describe('layout', () => {
  it.each([
    ['# Title\ntext', 'Title\n\ntext'],
    ['- a\n  - b\n    more\n- c\n\nend', '• a\n   ◦ b\n      more\n• c\n\nend'],
    ['1. a\n1. b\n1. c', '1. a\n2. b\n3. c'],
    ['2019. a\n2024. b', '2019. a\n2024. b'],
    ['- [ ] a\n- [x] b', '☐ a\n☑ b'],
    ['a\r\n\r\n> b\r\n> c', 'a\n\n> b\n> c'],
    ['```py\nif a:\n    *b*\n```', 'if a:\n    *b*'],
    ['```js title=a.js\nx\n```', 'js title=a.js\nx'],
    [
      '[a](https://a.test/한 "t") ![b](https://b.test) <c@d.test>',
      'a (https://a.test/한) (t) b (https://b.test) c@d.test',
    ],
    ['|이름|n|\n|-|-:|\n|a|100|', '이름 |   n\n-----+----\na    | 100'],
    ['|a|b|\n|-|-|\n|1|2|3|', 'a | b\n--+----\n1 | 2|3'],
    [`|k|v|\n|-|-|\n|1|${'x'.repeat(70)}|\n|2|y|`, `k: 1\nv: ${'x'.repeat(70)}\n\nk: 2\nv: y`],
    [`${'>'.repeat(25)} deep`, '> >>>>> deep'],
  ])('writes %j as plain text', async (markdown, expected) => {
    expect(await renderPlainParts(markdown)).toEqual([expected]);
  });

  it.each([
    'my_var < 3 && **open',
    '1~2개, 3~4개 *',
    '<b onclick="x">hi</b>',
    'one_\ntwo',
    '[unused]: https://a.test',
    'https://a.test/__init__.py',
    '2*3*4',
    '#',
    '```',
  ])('leaves %j as written', async (text) => {
    expect(await renderSpanParts(text)).toEqual([{ text, spans: [] }]);
  });

  it('gives no parts for blank input', async () => {
    expect(await renderSpanParts(' \n\t\n')).toEqual([]);
    expect(await renderPlainParts('')).toEqual([]);
  });

  it('never interprets plain content', async () => {
    const text = '# **bob** [x](https://a.test) &amp;';
    expect(await renderSpans({ text, format: 'plain' }, 99)).toEqual([{ text, spans: [] }]);
  });

  it('loads the parser only for text that may be Markdown', async () => {
    vi.resetModules();
    vi.doMock('markdown-it', () => {
      throw new Error('loaded');
    });
    const reloaded = await import('../../../../core/text/markdown/render.ts');
    const text = "Well-known (and true): it's 3.5% - Q&A #1, ok?\n\nYes!";
    expect(await reloaded.renderSpans({ text, format: 'markdown' }, 99)).toEqual([{ text, spans: [] }]);
    await expect(reloaded.renderSpans({ text: '*a*', format: 'markdown' }, 99)).rejects.toThrow();
    vi.doUnmock('markdown-it');
    vi.resetModules();
  });
});

describe('spans', () => {
  it.each([
    ['🦊 **테넌트(tenant)**가', ['bold:테넌트(tenant)']],
    ['**a `b` c**', ['bold:a ', 'code:b', 'bold: c']],
    ['> a\n> > ~~b~~', ['quote:a\n\nb', 'strike:b']],
    ['[`a`](https://a.test) [b](tg://user?id=1) [c](javascript:x)', ['link:a']],
    ['|a|\n|-|\n|[b](https://b.test)|', ['link:b']],
  ])('styles %j', async (markdown, expected) => {
    expect(await listStyledRanges(markdown)).toEqual(expected);
  });

  it('starts a new part after 90 spans', async () => {
    expect((await renderSpanParts('**a** '.repeat(100))).map((part) => part.spans.length)).toEqual([90, 10]);
  });
});

describe('splitting', () => {
  it.each([
    ['aaaa bbbb cc\n\ndd\nee ff gg hh', 'aaaa bbbb cc'],
    ['aaaa bbbb cc\ndd. ee ff gg hh', 'aaaa bbbb cc'],
    ['aaaa bbbb cc. dd ee ff gg hh', 'aaaa bbbb cc.'],
    ['aaaa bbbb cccc ddddddddd', 'aaaa bbbb cccc'],
    [`${'a'.repeat(15)}👨‍👩‍👧`, 'a'.repeat(15)],
  ])('splits %j at its best boundary', async (text, first) => {
    expect((await renderSpanParts(text, 20))[0].text).toBe(first);
  });

  it('keeps a surrogate pair whole', async () => {
    expect(await renderPlainParts(`${'가'.repeat(4095)}🦊`)).toEqual(['가'.repeat(4095), '🦊']);
  });

  it.each([9000, 50_000])('keeps a fence of %i characters as code', async (length) => {
    const code = Array(length / 10)
      .fill('  *a* = 1')
      .join('\n');
    const parts = await renderSpanParts(`\`\`\`js\n${code}\n\`\`\``);
    expect(parts.map(({ text }) => text).join('\n')).toBe(code);
    for (const part of parts) {
      expect(part.spans).toEqual([{ kind: 'pre', language: 'js', offset: 0, length: part.text.length }]);
    }
  });

  it('reads blocks that straddle a parser slice as if there were no slices', async () => {
    const section = '# h\n\n1. a\n   - **b**\n2. c\n\n```\nx\n\n*y*\n```\n\n> q';
    const [one] = await renderPlainParts(section);
    expect(await renderPlainParts(Array(1500).fill(section).join('\n\n'), 1e6)).toEqual([
      Array(1500).fill(one).join('\n\n'),
    ]);
  });

  it('packs plain parts nearly full', async () => {
    const text = `${'가나 '.repeat(170)}\n\n`.repeat(10);
    const parts = await renderPlain({ text, format: 'markdown' }, { max: 2048, unit: 'bytes' });
    expect(Math.min(...parts.slice(0, -1).map((part) => Buffer.byteLength(part)))).toBeGreaterThan(1800);
  });

  it('yields inside a short table that expands to very many cells', async () => {
    await renderPlainParts('*loads the parser*');
    let yielded = false;
    setImmediate(() => {
      yielded = true;
    });
    const [part] = await renderPlainParts(`${'|a'.repeat(250)}|\n${'|-'.repeat(250)}|\n${'x\n'.repeat(250)}`);
    expect(yielded).toBe(true);
    expect(part.match(/x/g)).toHaveLength(250);
  });

  it('refuses a limit too small for one character', async () => {
    await expect(renderPlainParts('🦊', 1)).rejects.toThrow('no room');
  });

  it.each([
    ['prose', 'some **bold** words\n\n', 1e6],
    ['one line', '*a', 1e6],
    ['nested quotes', `${'>'.repeat(500)} a\n`, 2e5],
    ['nested lists', `${'- '.repeat(500)}a\n`, 2e5],
    ['open brackets', `${'!['.repeat(500)}a\n`, 1e5],
  ])('yields to the event loop while it renders %s', async (_name, unit, size) => {
    await renderPlainParts('*loads the parser*');
    const text = unit.repeat(size / unit.length);
    let tickCount = 0;
    let next = setImmediate(function count() {
      tickCount++;
      next = setImmediate(count);
    });
    // With a single part, only the parser can have yielded.
    const parts = await renderPlainParts(text, unit.includes('\n') ? 1e7 : 4096);
    clearImmediate(next);
    expect(tickCount).toBeGreaterThanOrEqual(size / 20_000);
    expect(parts.join('').match(/[aw]/g).length).toBe(text.match(/[aw]/g).length);
  });
});
