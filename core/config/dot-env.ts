import { parseEnv } from 'node:util';

const SPACE = String.raw`[^\S\n]`;
const NAME = String.raw`^${SPACE}*(?:export${SPACE}+)?([\w.-]+)(?:${SPACE}*=|:${SPACE})${SPACE}*`;
const QUOTED_VALUE = String.raw`(["'\x60])((?:\\\2|(?!\2)[^])*|.*?)\2(?=${SPACE}*(?:#|$))`;
const ASSIGNMENT = new RegExp(`${NAME}(?:${QUOTED_VALUE}|(.*))`, 'gm');

/**
 * Parses the text of a `.env` file. Each assignment is normalized first, because `util.parseEnv` misreads forms that
 * editors save: it takes the line after `NAME= ` as the value, keeps non-ASCII spaces, skips `NAME: value`, and
 * truncates a value at an inner quote.
 */
export function parseDotEnv(text: string): NodeJS.Dict<string> {
  const assignments = text
    .replace(/\r\n?/g, '\n')
    .matchAll(ASSIGNMENT)
    .map(([, name, quote = '', quoted = '', unquoted]) => {
      const delimiter = [quote, '`', "'", '"'].find((candidate) => !quoted.includes(candidate)) ?? quote;
      return parseEnv(`${name}=${unquoted?.trim() ?? delimiter + quoted + delimiter}`);
    });
  return Object.assign({}, ...assignments);
}
