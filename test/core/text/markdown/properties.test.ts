import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { discordDialect } from '../../../../adapters/discord/dialect.ts';
import { slackDialect } from '../../../../adapters/slack/dialect.ts';
import { renderMarkup, renderPlain, renderSpans } from '../../../../core/text/markdown/render.ts';

// Each § becomes a different Han character, which must appear in the output.
const FRAGMENTS = [
  ...[
    '§',
    '§§§§§§§§§§§§',
    ' ',
    ' § ',
    '. ',
    '\n',
    '\n\n',
    '\r\n',
    '\t',
    '🦊',
    '👨‍👩‍👧',
    '\ud83e',
    '&',
    '&amp;',
    '<!§>',
  ],
  ...[
    '*',
    '**',
    '_',
    '~~',
    '`',
    '``',
    '\\',
    '[',
    ']',
    '![',
    '|',
    '**§ *§* §**',
    '`§ §`',
    '~~§~~',
    '<https://a.test/§>',
  ],
  ...['](https://a.test/§)', '[§](https://a.test/?§&b "§")', '[§](tg://§)', '![§](§)', '\n\n[§]: § "§"\n'],
  ...['$', '$$', '\\(', '\\)', '\\[', '\\]', '<br>', '[a]', '\n\n[a]: https://a.test/§ "§"\n'],
  ...['\n# ', '\n> ', '\n- ', '\n  - ', '\n1. ', '\n- [x] ', '\n    ', '\n```\n', '\n```js\n', '\n~~~§ §\n', '\n---\n'],
  ...['\n\n|§|§|\n|-|-|\n', '|§|§|§|\n', '|§|\n', `\n${'> - '.repeat(15)}§`],
];
const contents = fc.record({
  text: fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 80, size: 'max' }).map((fragments) => {
    let next = 0x4e00;
    return fragments.join('').replaceAll('§', () => String.fromCharCode(next++));
  }),
  format: fc.constantFrom('markdown', 'markdown', 'markdown', 'plain'),
});

function assertRenderProperty(render) {
  const property = fc.property(contents, fc.integer({ min: 64, max: 300 }), async (content, max) => {
    const { texts, urls = [] } = await render(content, max);
    expect(texts.length > 0).toBe(content.text.trim() !== '');
    expect(texts.filter((text) => text.length > max || !text.trim() || !text.isWellFormed())).toEqual([]);
    const output = [...texts, ...urls].join('');
    expect((content.text.match(/\p{sc=Han}/gu) ?? []).filter((marker) => !output.includes(marker))).toEqual([]);
  });
  return fc.assert(property, { seed: 22, numRuns: 400 });
}

it('spanned parts fit, nest as Telegram allows and lose no text', () =>
  assertRenderProperty(async (content, max) => {
    const parts = await renderSpans(content, max);
    expect(await renderSpans(content, max)).toEqual(parts);
    for (const { text, spans } of parts) {
      spans.forEach((span, index) => {
        const end = span.offset + span.length;
        expect(span.length).toBeGreaterThan(0);
        expect(end).toBeLessThanOrEqual(text.length);
        expect(text.slice(span.offset, end).isWellFormed(), 'the span splits no surrogate pair').toBe(true);
        for (const outer of spans.slice(0, index).filter(({ offset, length }) => offset + length > span.offset)) {
          expect(end).toBeLessThanOrEqual(outer.offset + outer.length);
          expect(['code', 'pre', span.kind]).not.toContain(outer.kind);
          expect(['pre', 'quote']).not.toContain(span.kind);
          if (span.kind === 'code') expect(outer.kind).toBe('quote');
        }
      });
    }
    const urls = parts.flatMap(({ spans }) => spans.flatMap(({ url }) => url ?? []));
    expect(urls.filter((url) => !url.startsWith('https://'))).toEqual([]);
    return { texts: parts.map(({ text }) => text), urls };
  }));

it('plain parts fit in bytes and lose no text', () =>
  assertRenderProperty(async (content, max) => {
    const texts = await renderPlain(content, { max, unit: 'bytes' });
    expect(texts.filter((text) => Buffer.byteLength(text) > max)).toEqual([]);
    return { texts };
  }));

it('Discord parts fit, close all their markup and lose no text', () =>
  assertRenderProperty(async (content, max) => {
    // A bare URL is not escaped, so the markers in it cannot be counted.
    const text = content.text.replaceAll('https://', 'mailto:');
    const texts = await renderMarkup({ ...content, text }, discordDialect, max);
    for (const part of texts) {
      const bare = part.replace(
        /\\.|<mailto:[^>]*>|\]\(mailto:[^)]*\)|```\w*\n[\s\S]*?\n```|`` .*? ``|`[^`\n]+`/g,
        'x',
      );
      expect(bare).not.toMatch(/[`<_]/);
      for (const line of bare.split('\n')) {
        for (const marker of ['*', '~~'])
          expect(line.split(marker).length % 2, `unclosed ${marker} in ${line}`).toBe(1);
      }
    }
    return { texts: await renderMarkup(content, discordDialect, max) };
  }));

it('Slack parts fit, close their fences, hold no control sequence but links and lose no text', () =>
  assertRenderProperty(async (content, max) => {
    const texts = await renderMarkup(content, slackDialect, max);
    for (const part of texts) {
      expect(part.split('```').length % 2).toBe(1);
      expect(part.replace(/^> |<https:[^<>|]+\|[^<>]+>|&(amp|lt|gt);/gm, '')).not.toMatch(/[<>&]/);
    }
    return { texts };
  }));
