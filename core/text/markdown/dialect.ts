import type { MarkupNode } from './document.ts';

/** A platform's markup syntax. */
export interface Dialect {
  /** Escapes `text`, so that the platform displays it literally. */
  escape(text: string): string;
  /** Written on both sides of styled text, one line at a time. */
  bold: string;
  italic: string;
  strike: string;
  /** Written at the start of each quoted line. */
  quote: string;
  /** `code` is not yet escaped. */
  code(code: string): string;
  /** `code` is not yet escaped. */
  pre(code: string, language?: string): string;
  /** `label` is already rendered; `url` is not escaped. */
  link(label: string, url: string): string;
  /** The separator that keeps two adjacent rendered pieces, at least one of them formatted, from being misparsed. */
  getSeparator(before: string, after: string): string;
}

/** Separates adjacent markers invisibly. */
export const ZERO_WIDTH_SPACE = '\u200b';

/** For platforms whose only fence is three backticks: keeps `code` from closing it. */
export function breakFences(code: string): string {
  return code.replace(/`{3,}/g, (run) => [...run].join(ZERO_WIDTH_SPACE));
}

export function writeMarkup(nodes: readonly MarkupNode[], dialect: Dialect): string {
  const pieces = nodes.map((node) => writeNode(node, dialect));
  return pieces
    .map((piece, index) => (index > 0 ? dialect.getSeparator(pieces[index - 1] ?? '', piece) : '') + piece)
    .join('');
}

function writeNode(node: MarkupNode, dialect: Dialect): string {
  if (typeof node === 'string') return dialect.escape(node);
  const { mark, children } = node;
  // Code holds nothing but text.
  if (mark.kind === 'pre') return dialect.pre(children.join(''), mark.language);
  if (mark.kind === 'code') return wrapLines(children.join(''), (line) => dialect.code(line));
  const inner = writeMarkup(children, dialect);
  if (mark.kind === 'link') return wrapLines(inner, (line) => dialect.link(line, mark.url));
  if (mark.kind === 'quote') return dialect.quote + inner.replaceAll('\n', `\n${dialect.quote}`);
  const marker = dialect[mark.kind];
  return wrapLines(inner, (line) => marker + line + marker);
}

/** Wraps each line without its outer whitespace, since markers must touch the text and close on the same line. */
function wrapLines(text: string, wrap: (line: string) => string): string {
  return text.replace(/\S(?:[^\n]*\S)?/g, wrap);
}
