import type { Token } from 'markdown-it';
import { joinRunText, type Mark, type Run } from './document.ts';

/** Whether the platform can render `url` as a labelled link. If not, the URL is written after the label. */
export type CanLink = (url: string) => boolean;

const STYLES: Record<string, 'bold' | 'italic' | 'strike'> = { strong: 'bold', em: 'italic', s: 'strike' };

/** Adds a mark unless one of its kind is already there: no platform nests a style in itself. */
export function withMark(marks: readonly Mark[], mark: Mark): readonly Mark[] {
  return marks.some(({ kind }) => kind === mark.kind) ? marks : [...marks, mark];
}

const CLOSING_DELIMITERS: Record<string, string> = { '\\(': '\\)', '\\[': '\\]' };

/** A formula's source between its delimiters, so that text which only resembles a formula loses no character. */
export function delimitFormula({ markup, content, block }: Token): string {
  const closing = CLOSING_DELIMITERS[markup] ?? markup;
  const source = block ? content.trim() : content;
  return [markup, source, closing].join(block && source.includes('\n') ? '\n' : '');
}

/** Flattens the children of an inline token. */
export function buildInlineRuns(tokens: readonly Token[], outer: readonly Mark[], canLink: CanLink): Run[] {
  const runs: Run[] = [];
  const enclosing: (readonly Mark[])[] = [];
  let marks = outer;
  for (let index = 0; index < tokens.length; index++) {
    const token = tokens[index] as Token;
    const style = STYLES[token.tag];
    if (style && token.nesting === 1) {
      enclosing.push(marks);
      marks = withMark(marks, { kind: style });
    } else if (style) {
      marks = enclosing.pop() ?? outer;
    } else if (token.type === 'link_open') {
      const close = findLinkCloseIndex(tokens, index);
      runs.push(...buildLinkRuns(token, tokens.slice(index + 1, close), marks, canLink));
      index = close;
    } else if (token.type === 'image') {
      runs.push(...buildLinkRuns(token, token.children ?? [], marks, canLink));
    } else if (token.type === 'code_inline') {
      runs.push({ text: token.content, marks: getCodeMarks(marks) });
    } else if (token.type === 'math_inline') {
      runs.push({ text: delimitFormula(token), marks: getCodeMarks(marks, { kind: 'code', isFormula: true }) });
    } else {
      runs.push({ text: token.tag === 'br' ? '\n' : token.content, marks });
    }
  }
  return runs;
}

function findLinkCloseIndex(tokens: readonly Token[], open: number): number {
  let close = open + 1;
  for (let depth = 1; close < tokens.length; close++) {
    if (tokens[close]?.tag === 'a') depth += tokens[close]?.nesting ?? 0;
    if (depth === 0) break;
  }
  return close;
}

/** Telegram allows code to nest only in a quote. Inside a link, the link takes precedence. */
function getCodeMarks(marks: readonly Mark[], codeMark: Mark = { kind: 'code' }): readonly Mark[] {
  if (marks.some(({ kind }) => kind === 'link')) return marks;
  return [...marks.filter(({ kind }) => kind === 'quote'), codeMark];
}

function buildLinkRuns(token: Token, label: readonly Token[], marks: readonly Mark[], canLink: CanLink): Run[] {
  const url = String(token.attrGet('href') ?? token.attrGet('src') ?? '');
  const isSafe = /^(?:https?:\/\/|mailto:)[^\s\p{Cc}]+$/iu.test(url) && URL.canParse(url);
  const labelMarks = isSafe && canLink(url) ? withMark(marks, { kind: 'link', url }) : marks;
  const runs = buildInlineRuns(label, labelMarks, canLink);
  const labelText = joinRunText(runs);
  if (labelText.trim() === '') runs.push({ text: url, marks: labelMarks });
  else if (labelMarks === marks && ![labelText, `mailto:${labelText}`, ''].includes(url))
    runs.push({ text: ` (${url})`, marks });
  const title = token.attrGet('title');
  if (title) runs.push({ text: ` (${title})`, marks });
  return runs;
}
