import { tex } from '@mdit/plugin-tex';
import type { MarkdownIt, StateInline } from 'markdown-it';

/** `$$…$$` or `\[…\]` inside a paragraph. Without an operator or a command, `\[1\]` is a pair of escaped brackets. */
const INLINE_DISPLAY_PATTERN =
  /\$\$(?<dollars>[^$\s](?:[^$]*[^$\s])?| [^$]+ )\$\$(?![\w$])|\\\[(?<brackets>(?:[^\\]|\\[^[\]])+)\\\]/y;
const UNCLOSED_DELIMITER_PATTERN = /\\\((?!(?:[^\\]|\\[^()])*\\\))/y;
const OPERATOR_PATTERN = /[\^={]|\\[a-z]/i;

/** Adds the tokens `math_inline` and `math_block`. `content` is the TeX source, and `markup` the opening delimiter. */
export function parseFormulas(parser: MarkdownIt): void {
  parser.inline.ruler.before('escape', 'math_unclosed', skipUnclosedDelimiter);
  // `render` is required, but serves only markdown-it's HTML renderer.
  parser.use(tex, { delimiters: 'all', render: parser.utils.escapeHtml });
  parser.inline.ruler.before('escape', 'math_inline_display', parseInlineDisplayFormula);
}

function parseInlineDisplayFormula(state: StateInline, silent: boolean): boolean {
  if (silent || state.src[state.pos - 1] === '$') return false;
  INLINE_DISPLAY_PATTERN.lastIndex = state.pos;
  const { dollars, brackets = '' } = INLINE_DISPLAY_PATTERN.exec(state.src)?.groups ?? {};
  const content = dollars ?? (OPERATOR_PATTERN.test(brackets) ? brackets : undefined);
  if (content === undefined || INLINE_DISPLAY_PATTERN.lastIndex > state.posMax) return false;
  Object.assign(state.push('math_inline', 'math', 0), { content, markup: dollars ? '$$' : '\\[' });
  state.pos = INLINE_DISPLAY_PATTERN.lastIndex;
  return true;
}

/** Treats `\(` as an escape unless `\)` is the next delimiter. Otherwise each one would scan the rest of the text. */
function skipUnclosedDelimiter(state: StateInline, silent: boolean): boolean {
  UNCLOSED_DELIMITER_PATTERN.lastIndex = state.pos;
  if (silent || !UNCLOSED_DELIMITER_PATTERN.test(state.src)) return false;
  state.pending += '(';
  state.pos += 2;
  return true;
}
