import { setImmediate } from 'node:timers/promises';
import type { MarkdownIt, Token } from 'markdown-it';
import { getDisplayWidth } from '../width.ts';
import { BlockWriter } from './blocks.ts';
import { Document } from './document.ts';
import type { CanLink } from './inline.ts';
import { createParser } from './parser.ts';

/** The maximum number of characters parsed in one iteration of the event loop. */
const MAX_SLICE_LENGTH = 16_384;
/** The parser pads short table rows with empty cells, so a short text can produce very many cells. */
const MAX_SLICE_CELLS = 8192;

/** Shared, since it holds no text and is expensive to create. */
let parser: MarkdownIt | undefined;

/** Parses Markdown a slice at a time, ending each slice between blocks where it can. */
export async function readMarkdown(markdown: string, canLink: CanLink): Promise<Document> {
  parser ??= createParser();
  const source = markdown.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const document = new Document();
  const writer = new BlockWriter(document, canLink, getDisplayWidth);
  let rest = source;
  for (let length = getSliceLength(rest); length < rest.length; length = getSliceLength(rest)) {
    rest = rest.slice(writeSlice(rest, length, parser, writer));
    await setImmediate();
  }
  writer.write(parser.parse(rest, {}));
  return document;
}

/** The length of the whole lines that fit in one slice: 0 if the first line is too long. */
function getSliceLength(rest: string): number {
  let length = 0;
  let columns = 0;
  let cells = 0;
  for (const line of rest.slice(0, MAX_SLICE_LENGTH + 1).split('\n')) {
    if (line === '') columns = 0;
    else if (line.includes('|')) columns = Math.max(columns, line.split('|').length);
    cells += columns;
    if (cells > MAX_SLICE_CELLS || length + line.length > MAX_SLICE_LENGTH) break;
    length += line.length + 1;
  }
  return length;
}

/** Writes one slice of `rest`, and returns the number of characters consumed. */
function writeSlice(rest: string, length: number, markdown: MarkdownIt, writer: BlockWriter): number {
  const slice = rest.slice(0, length);
  if (slice === '') {
    const [line = ''] = rest.split('\n', 1);
    writer.writeLiteral(line);
    return line.length;
  }
  const tokens = markdown.parse(slice, {});
  // The last block may continue past the slice, so it is parsed again with the next one.
  const last = tokens.findLastIndex(({ level, type, map }) => map && level === (type === 'list_item_open' ? 1 : 0));
  const line = tokens[last]?.map?.[0] ?? 0;
  if (line > 0) {
    writer.write(tokens.slice(0, last));
    return slice.split('\n', line).join('\n').length + 1;
  }
  if (tokens[0]?.type === 'fence') return writeLongFence(rest, tokens[0], writer);
  writer.write(tokens);
  return slice.length;
}

/** Code needs no parsing, so a fence of any length stays one block. */
function writeLongFence(rest: string, fence: Token, writer: BlockWriter): number {
  const start = rest.indexOf('\n') + 1;
  const closing = new RegExp(`(?<=\\n) {0,3}${fence.markup[0]}{${fence.markup.length},}[ \\t]*(?=\\n|$)`).exec(rest);
  writer.writeCode(rest.slice(start, closing?.index), fence.info);
  return closing ? closing.index + closing[0].length : rest.length;
}
