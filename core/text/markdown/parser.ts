import markdownIt, { type MarkdownIt, type StateBlock, type StateCore, type StateInline } from 'markdown-it';
import cjkFriendly from 'markdown-it-cjk-friendly';
import { parseFormulas } from './formulas.ts';
import { resolveReferenceLinks } from './references.ts';

/** A list takes two levels, a quote one. */
const MAX_BLOCK_LEVEL = 20;

/** A parser that keeps every piece of text which standard Markdown would drop or misread. */
export function createParser(): MarkdownIt {
  const parser = markdownIt({ maxNesting: MAX_BLOCK_LEVEL + 10 })
    .use(cjkFriendly)
    .use(parseFormulas)
    .use(resolveReferenceLinks);
  parser.normalizeLink = (url) => url;
  parser.normalizeLinkText = (text) => text;
  parser.block.ruler.before('table', 'too_deep', keepDeepLine);
  parser.core.ruler.after('block', 'surplus_cells', keepSurplusCells);
  parser.inline.ruler.before('emphasis', 'literal', keepLiteral);
  parser.inline.ruler.before('autolink', 'line_break_tag', parseLineBreakTag);
  return parser;
}

/** markdown-it discards whatever lies past its nesting limit, so nesting stops just short of it. */
function keepDeepLine(state: StateBlock, line: number): boolean {
  if (state.level < MAX_BLOCK_LEVEL) return false;
  state.push('paragraph_open', 'p', 1).hidden = true;
  const inline = state.push('inline', '', 0);
  inline.content = state.getLines(line, line + 1, state.blkIndent, false).trim();
  inline.children = [];
  state.push('paragraph_close', 'p', -1).hidden = true;
  state.line = line + 1;
  return true;
}

/** Cells beyond the header's count join the last cell. */
function keepSurplusCells(state: StateCore): void {
  let lines: string[] | undefined;
  let row = '';
  let columns = 0;
  state.tokens.forEach((token, index) => {
    if (token.type === 'tr_open' && token.map) {
      lines ??= state.src.split('\n');
      row = lines[token.map[0]] ?? '';
      columns = 0;
    } else if (token.type === 'td_open') {
      columns++;
    } else if (token.type === 'tr_close' && columns > 0) {
      const cells = row
        .replace(/^[\s>]*\|?/, '')
        .trimEnd()
        .split(/(?<!\\)\|/);
      if (cells.at(-1) === '') cells.pop();
      const surplus = cells.slice(columns - 1).join('|');
      const lastCell = state.tokens[index - 2];
      if (lastCell && cells.length > columns) lastCell.content = surplus.trim();
    }
  });
}

const LITERAL_PATTERN = new RegExp(
  [
    // The rest of a bare URL, whose path may have underscores and asterisks.
    /(?<=[Hh][Tt][Tt][Pp][Ss]?):\/\/[\w\-.~:/?#@!$&'()+,;=%]*[A-Za-z\d/]/,
    // An operator between digits or one-letter variables: `2*3*4` is not 234.
    /(?<=\d|\b[a-z])\*(?=\d|[a-z]\b)/,
    // An identifier such as `__init__`.
    /(?<!\w)__[a-z][a-z\d]*(?:_[a-z\d]+)*__(?!\w)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'y',
);

function keepLiteral(state: StateInline, silent: boolean): boolean {
  if (silent) return false;
  LITERAL_PATTERN.lastIndex = state.pos;
  const literal = LITERAL_PATTERN.exec(state.src)?.[0];
  if (!literal) return false;
  state.pending += literal;
  state.pos += literal.length;
  return true;
}

const LINE_BREAK_TAG_PATTERN = /<br ?\/?>[ \t]*\n?/iy;

/** `<br>` is the only way to break a line in a table cell. All other HTML stays text. */
function parseLineBreakTag(state: StateInline, silent: boolean): boolean {
  LINE_BREAK_TAG_PATTERN.lastIndex = state.pos;
  if (!LINE_BREAK_TAG_PATTERN.test(state.src)) return false;
  if (!silent) state.push('hardbreak', 'br', 0);
  state.pos = LINE_BREAK_TAG_PATTERN.lastIndex;
  return true;
}
