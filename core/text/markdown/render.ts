import type { Content } from '../../contracts/outbound.ts';
import { type Dialect, writeMarkup } from './dialect.ts';
import { buildMarkupTree, Document, type Mark, type MarkupNode, type Run } from './document.ts';
import type { CanLink } from './inline.ts';
import { splitDocument } from './split.ts';

const MARKDOWN_SYNTAX_PATTERN =
  /[*_`[\\|<\r\0\ufeff]|~~|\$[^$]*\$|&#?\w{1,32};|^[ \t\-+=>#]|^\d{1,9}[.)]\s|[ \t]$|\n\n\n/m;

/** Parses content into a document. The Markdown parser is loaded on first use. */
async function readContent({ text, format }: Content, canLink: CanLink): Promise<Document> {
  const source = text.toWellFormed();
  if (format === 'markdown' && MARKDOWN_SYNTAX_PATTERN.test(source)) {
    const { readMarkdown } = await import('./read-markdown.ts');
    const document = await readMarkdown(source, canLink);
    // A reply that is all syntax, such as `#`, is sent as written.
    if (/\S/.test(document.text)) return document;
  }
  return new Document().append(source);
}

export type { Dialect };

/** Renders content in a platform's markup, in parts of at most `maxLength` UTF-16 units and `maxBytes` UTF-8 bytes. */
export async function renderMarkup(
  content: Content,
  dialect: Dialect,
  maxLength: number,
  maxBytes = Number.POSITIVE_INFINITY,
): Promise<string[]> {
  const document = await readContent(content, (url) => dialect.link('', url).length <= maxLength / 2);
  return splitDocument(document, {
    maxLength,
    minFill: 0.5,
    write: (runs) => writeMarkup(buildMarkupTree(runs), dialect),
    fits: (part) => part.length <= maxLength && Buffer.byteLength(part) <= maxBytes,
  });
}

const keepText = (text: string): string => text;

const plainDialect: Dialect = {
  escape: keepText,
  bold: '',
  italic: '',
  // Without a marker, struck text would read as normal text.
  strike: '~~',
  quote: '> ',
  code: keepText,
  pre: keepText,
  link: keepText,
  getSeparator: () => '',
};

/** Renders `content` without formatting, filling each part as far as possible. The unit `bytes` counts UTF-8. */
export async function renderPlain(
  content: Content,
  limit: { max: number; unit: 'utf16' | 'bytes' },
): Promise<string[]> {
  return splitDocument(await readContent(content, () => false), {
    maxLength: limit.max,
    minFill: 0.9,
    write: (runs) => writeMarkup(buildMarkupTree(runs), plainDialect),
    fits: (part) => (limit.unit === 'bytes' ? Buffer.byteLength(part) : part.length) <= limit.max,
  });
}

/** Formatting over a range of UTF-16 units. */
export type Span = { offset: number; length: number } & Mark;

/** Spans are in order, outermost first, and never overlap in part. */
export interface SpannedText {
  text: string;
  spans: Span[];
}

/** A table that lies wholly in one part. The range is that of its rendering as text. */
export interface SpannedTable {
  offset: number;
  length: number;
  rows: (SpannedText & { alignRight: boolean })[][];
}

export interface SpannedPart extends SpannedText {
  tables?: SpannedTable[];
}

/** Telegram ignores formatting past 100 entities, and adds some of its own. */
const MAX_SPANS = 90;
const MAX_URL_LENGTH = 2048;

/** Renders `content` as text with formatting spans, in parts of at most `maxLength` UTF-16 units. */
export async function renderSpans(content: Content, maxLength: number): Promise<SpannedPart[]> {
  const document = await readContent(content, (url) => url.length <= MAX_URL_LENGTH);
  const parts = await splitDocument(document, {
    maxLength,
    minFill: 0.5,
    write: (runs, start) => ({ ...writeSpans(runs), start }),
    fits: ({ spans }) => spans.length <= MAX_SPANS,
  });
  return parts.map(({ text, spans, start }) => {
    const tables = listTables(document, start, text.length);
    return tables.length > 0 ? { text, spans, tables } : { text, spans };
  });
}

function listTables({ tables }: Document, partStart: number, partLength: number): SpannedTable[] {
  return tables
    .filter(({ start, end }) => start >= partStart && end <= partStart + partLength)
    .map(({ start, end, rows }) => ({
      offset: start - partStart,
      length: end - start,
      rows: rows.map((row) => row.map(({ runs, alignRight }) => ({ ...writeSpans(runs), alignRight }))),
    }));
}

function writeSpans(runs: Run[]): SpannedText {
  const part: SpannedText = { text: '', spans: [] };
  const visitNode = (node: MarkupNode): void => {
    if (typeof node === 'string') {
      part.text += node;
      return;
    }
    const span = { offset: part.text.length, length: 0, ...node.mark };
    part.spans.push(span);
    node.children.forEach(visitNode);
    span.length = part.text.length - span.offset;
  };
  buildMarkupTree(runs).forEach(visitNode);
  return part;
}
