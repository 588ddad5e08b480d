import { breakFences, type Dialect, ZERO_WIDTH_SPACE } from '../../core/text/markdown/dialect.ts';

const SOFT_HYPHEN = '\u00ad';
/**
 * Matches a bare URL, which is not escaped, or a marker that could close a style. `my_var` and `**open` do not match.
 */
const CLOSING_MARKER = /(https?:\/\/[^\s<>`]+)|`|(?<=\S)([*_~])(?!\2|[\p{L}\p{N}])/gu;

/** Escapes the characters of mention and link syntax. Slack unescapes them for display. */
export function escapeControls(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/**
 * mrkdwn has no escape syntax, but parses markers only at word boundaries, so soft hyphens are inserted around them.
 */
function escapeText(text: string): string {
  return escapeControls(
    text.replace(CLOSING_MARKER, (match, url) => (url ? match : SOFT_HYPHEN + match + SOFT_HYPHEN)),
  );
}

/** Slack's mrkdwn. `&`, `<` and `>` are escaped everywhere, code included, so no text can become a mention. */
export const slackDialect: Dialect = {
  escape: escapeText,
  bold: '*',
  italic: '_',
  strike: '~',
  quote: '> ',
  // Inline code cannot hold a backtick.
  code: (code) => (code.includes('`') ? escapeText(code) : `\`${escapeControls(code)}\``),
  pre: (code) => `\`\`\`\n${escapeControls(breakFences(code))}\n\`\`\``,
  link: (label, url) => `<${escapeControls(url.replaceAll('|', '%7C'))}|${label}>`,
  getSeparator(before, after) {
    const closesInWord = /[*_~`]/.test(before.slice(-1)) && /^[^\s.,:;!?)]/.test(after);
    const opensInWord = /^[*_~`]/.test(after) && /[^\s(]/.test(before.slice(-1));
    return closesInWord || opensInWord ? ZERO_WIDTH_SPACE : '';
  },
};
