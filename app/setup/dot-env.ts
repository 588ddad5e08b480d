import { appendFileSync, chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { FoyerError } from '../../core/common/errors.ts';
import { parseDotEnv } from '../../core/config/dot-env.ts';
import { readDotEnv, readUtf8File } from '../../core/config/source.ts';

/** The format has no escapes, so this picks the first quote style in which `value` parses back unchanged. */
function formatAssignment(name: string, value: string): string {
  const line = ["'", '"', '`', '']
    .map((quote) => `${name}=${quote}${value}${quote}\n`)
    .find((candidate) => parseDotEnv(candidate)[name] === value);
  if (line && !/[\r\n]/.test(value)) return line;
  throw new FoyerError('init_dot_env', `${name} cannot be stored in .env. Check it for line breaks and stray quotes.`);
}

/** Appends the `variables` that are missing or different in the `.env` of `directory`. The last assignment wins. */
export function addToDotEnv(directory: string, variables: Record<string, string>): string {
  const path = join(directory, '.env');
  const listDifferingVariables = (): [string, string][] => {
    const currentValues = readDotEnv(directory);
    return Object.entries(variables).filter(([name, value]) => currentValues[name] !== value);
  };
  const lines = listDifferingVariables().map(([name, value]) => formatAssignment(name, value));
  const existingText = existsSync(path) ? readUtf8File(path) : undefined;
  if (existingText !== undefined) chmodSync(path, 0o600);
  const lacksFinalNewline = existingText && !existingText.endsWith('\n');
  if (lines.length > 0)
    appendFileSync(path, (lacksFinalNewline ? '\n' : '') + lines.join(''), { mode: 0o600, flush: true });
  const [mismatch] = listDifferingVariables();
  if (mismatch)
    throw new FoyerError('init_dot_env', `${mismatch[0]} does not read back from ${path}. Look for an unclosed quote.`);
  return path;
}
