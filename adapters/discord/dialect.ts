import { breakFences, type Dialect, ZERO_WIDTH_SPACE } from '../../core/text/markdown/dialect.ts';

/** Matches a bare URL first and leaves it unescaped: Discord would treat a backslash as part of the URL. */
const SPECIAL_CHARACTER_PATTERN =
  /(https?:\/\/[^\s<]*[^\s<.,:;"')\]\\])|[\\*_~`|[\]<]|[>#+-](?<=^ *.)|\.(?= )(?<=^ *\d+\.)/gm;

/** Discord's Markdown dialect. `@everyone` is disabled by `allowed_mentions`, not by escaping. */
export const discordDialect: Dialect = {
  escape: (text) => text.replace(SPECIAL_CHARACTER_PATTERN, (match, url) => (url ? match : `\\${match}`)),
  bold: '**',
  // Underscores do not work inside a word, or before a Korean particle.
  italic: '*',
  strike: '~~',
  quote: '> ',
  code: (code) =>
    code.includes('`') ? `\`\` ${code.replace(/`(?=`)/g, `\`${ZERO_WIDTH_SPACE}`)} \`\`` : `\`${code}\``,
  pre: (code, language = '') => `\`\`\`${language}\n${breakFences(code)}\n\`\`\``,
  link(label, url) {
    const target = url.replace(/[()<>\\]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
    if (label === url) return `<${target}>`;
    // Discord does not render a masked link whose label is a URL.
    return label.includes('://') ? `${label} (<${target}>)` : `[${label}](${target})`;
  },
  getSeparator: (before, after) => (/^[*~`]/.test(after) && before.at(-1) === after[0] ? ZERO_WIDTH_SPACE : ''),
};
