import type { Span, SpannedPart, SpannedTable, SpannedText } from '../../core/text/markdown/render.ts';

/** Telegram's limits for a rich message. A table row counts as a block. */
const MAX_TABLE_COLUMNS = 20;
const MAX_BLOCKS = 500;
const BLOCK_TAG = /<(?:p|pre|blockquote|table|tr|tg-math-block)[ >]/g;
const STYLE_TAGS = { bold: 'b', italic: 'i', strike: 's' } as const;
const DELIMITED_FORMULA = /^(?:\$\$(.+)\$\$|\$(.+)\$|\\[([](.+)\\[)\]])$/s;
/** Captures a URL without the punctuation that follows it. */
const BARE_URL = /(https?:\/\/[\w\-.~:/?#@!$&+,;=%]*[\w/])/i;
const HTML_ESCAPES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

type TableSpan = SpannedTable & { kind: 'table' };
/** Text, or a span with the nodes inside it. */
type Node = string | { span: Span | TableSpan; children: Node[] };

export function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => HTML_ESCAPES[character] ?? character);
}

/**
 * Returns `part` as Rich HTML if it has a table or a formula. All text is escaped and every tag is written here, so
 * that a reply cannot add media, buttons or mentions.
 */
export function renderRichHtml({ text, spans, tables = [] }: SpannedPart): string | undefined {
  const tableSpans = tables
    .filter(({ rows }) => rows.every((row) => row.length <= MAX_TABLE_COLUMNS))
    .map((table): TableSpan => ({ ...table, kind: 'table' }));
  if (tableSpans.length === 0 && !spans.some((span) => 'isFormula' in span)) return undefined;
  const html = writeBlocks(buildTree(text, replaceTableSpans(spans, tableSpans)));
  // One block is left for a mention.
  return (html.match(BLOCK_TAG)?.length ?? 0) < MAX_BLOCKS ? html : undefined;
}

/** Replaces the spans of each table's text rendering with the table, and keeps the order of `SpannedText.spans`. */
function replaceTableSpans(spans: Span[], tables: TableSpan[]): (Span | TableSpan)[] {
  const isInsideTable = ({ offset, length }: Span): boolean =>
    tables.some((table) => offset >= table.offset && offset + length <= table.offset + table.length);
  return [...spans.filter((span) => !isInsideTable(span)), ...tables].sort(
    (left, right) => left.offset - right.offset || right.length - left.length,
  );
}

function buildTree(text: string, spans: readonly (Span | TableSpan)[]): Node[] {
  let spanIndex = 0;
  let offset = 0;
  const readNodes = (end: number): Node[] => {
    const nodes: Node[] = [];
    for (let span = spans[spanIndex]; span && span.offset < end; span = spans[spanIndex]) {
      spanIndex++;
      nodes.push(text.slice(offset, span.offset));
      offset = Math.max(offset, span.offset);
      nodes.push({ span, children: readNodes(span.offset + span.length) });
    }
    nodes.push(text.slice(offset, end));
    offset = Math.max(offset, end);
    return nodes;
  };
  return readNodes(text.length);
}

function writeBlocks(nodes: Node[]): string {
  let html = '';
  let paragraph = '';
  const endParagraph = (): void => {
    const content = paragraph.replace(/^(?:<br>)+|(?<!<br>)(?:<br>)+$/g, '');
    if (content.trim()) html += `<p>${content}</p>`;
    paragraph = '';
  };
  for (const node of nodes) {
    if (typeof node === 'string') {
      for (const [index, text] of node.split('\n\n').entries()) {
        if (index > 0) endParagraph();
        paragraph += writeText(text, false);
      }
      continue;
    }
    const block = writeBlock(node.span, node.children);
    if (block === undefined) paragraph += writeInline([node]);
    else {
      endParagraph();
      html += block;
    }
  }
  endParagraph();
  return html;
}

/** Returns undefined for an inline span. */
function writeBlock(span: Span | TableSpan, children: Node[]): string | undefined {
  if (span.kind === 'table') return writeTable(span);
  if (span.kind === 'quote') return `<blockquote>${writeBlocks(children)}</blockquote>`;
  if (span.kind !== 'pre') return undefined;
  const code = children.join('');
  const formula = span.isFormula && writeFormula('tg-math-block', code);
  if (formula) return formula;
  if (!span.language) return `<pre>${escapeHtml(code)}</pre>`;
  return `<pre><code class="language-${escapeHtml(span.language)}">${escapeHtml(code)}</code></pre>`;
}

function writeTable({ rows }: SpannedTable): string {
  const writeCell = (tag: string, { text, spans, alignRight }: SpannedText & { alignRight: boolean }): string =>
    `<${tag}${alignRight ? ' align="right"' : ''}>${writeInline(
      buildTree(
        text,
        spans.filter(({ kind }) => kind !== 'quote'),
      ),
    )}</${tag}>`;
  const rowsHtml = rows.map(
    (row, index) => `<tr>${row.map((cell) => writeCell(index === 0 ? 'th' : 'td', cell)).join('')}</tr>`,
  );
  return `<table bordered>${rowsHtml.join('')}</table>`;
}

function writeInline(nodes: Node[], isInsideLink = false): string {
  const writeNode = (node: Node): string => {
    if (typeof node === 'string') return writeText(node, isInsideLink);
    const { span, children } = node;
    if (span.kind === 'code') {
      const code = children.join('');
      return (span.isFormula && writeFormula('tg-math', code)) || `<code>${escapeHtml(code)}</code>`;
    }
    if (span.kind === 'link') return `<a href="${escapeHtml(span.url)}">${writeInline(children, true)}</a>`;
    const content = writeInline(children, isInsideLink);
    if (span.kind !== 'bold' && span.kind !== 'italic' && span.kind !== 'strike') return content;
    return `<${STYLE_TAGS[span.kind]}>${content}</${STYLE_TAGS[span.kind]}>`;
  };
  return nodes.map(writeNode).join('');
}

/** Returns undefined if `code` lacks a delimiter, because the formula was split between two parts. */
function writeFormula(tag: string, code: string): string | undefined {
  const source = DELIMITED_FORMULA.exec(code)?.slice(1).join('').trim();
  return source ? `<${tag}>${escapeHtml(source)}</${tag}>` : undefined;
}

/** Links bare URLs, because Telegram's entity detection is turned off to suppress mentions. */
function writeText(text: string, isInsideLink: boolean): string {
  const pieces = text.split(BARE_URL).map(escapeHtml);
  return (
    pieces
      .map((piece, index) => (index % 2 === 1 && !isInsideLink ? `<a href="${piece}">${piece}</a>` : piece))
      .join('')
      // HTML collapses the indent of a nested list.
      .replace(/\n( *)/g, (_match, indent: string) => `<br>${'\u00a0'.repeat(indent.length)}`)
  );
}
