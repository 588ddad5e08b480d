import { unescape as percentDecode } from 'node:querystring';
import type { Environment } from './source.ts';

const REFERENCE_PATTERN = /\$(\$?)\{([A-Za-z_]\w*)\}/g;
/**
 * A variable reference in another syntax, such as `$NAME` or `%NAME%`. Left as it is, it would be sent as the secret.
 */
const MALFORMED_REFERENCE_PATTERN = /^(\$[A-Z][A-Z\d]*_\w+|%\w+%|\$\{(?![A-Za-z_]\w*\}).*)$/;
/** The name of a key or variable whose value must never be shown. */
export const SECRET_NAME_PATTERN = /(token|secret|(^|[\W_]|api)key|password)$/i;

interface Expansion {
  data: unknown;
  problems: string[];
  /** Values that must never be shown. */
  secrets: string[];
}

const isTable = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && [null, Object.prototype].includes(Object.getPrototypeOf(value));

/** The password in `url`, both as written and percent-decoded. */
export function extractUrlPasswords(url: string): string[] {
  const encoded = /^\w+:\/\/[^/:]*:([^/]+)@/.exec(url)?.[1];
  return encoded ? [encoded, percentDecode(encoded)] : [];
}

/** Removes the scheme from an authorisation header's value, since a server may echo the credential alone. */
export const stripAuthScheme = (value: string): string => value.replace(/^(bearer|basic|token)\s+/i, '');

/** Replaces `${VAR}` in every string; `$${VAR}` yields a literal `${VAR}`. A variable's value is not expanded again. */
export function expandVariables(data: unknown, env: Environment): Expansion {
  const problems: string[] = [];
  const secrets: string[] = [];

  function expandValue(value: unknown, path: string): unknown {
    if (Array.isArray(value)) return value.map((item, index) => expandValue(item, `${path}[${index}]`));
    if (isTable(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, expandValue(item, path ? `${path}.${key}` : key)]),
      );
    }
    if (typeof value !== 'string') return value;
    if (SECRET_NAME_PATTERN.test(path) && MALFORMED_REFERENCE_PATTERN.test(value.trim())) {
      problems.push(`${path}: write a variable as \${NAME}, with only letters, digits and _ between the braces`);
    }
    const expanded = value.replace(REFERENCE_PATTERN, (reference, escaped: string, name: string) => {
      if (escaped) return reference.slice(1);
      const found = env[name];
      if (!found) problems.push(`${path}: the variable ${name} is not set. Set it in the environment or in .env`);
      else if (SECRET_NAME_PATTERN.test(name)) secrets.push(found.trim());
      return found ?? '';
    });
    if (SECRET_NAME_PATTERN.test(path)) secrets.push(expanded.trim());
    secrets.push(...extractUrlPasswords(expanded));
    return expanded;
  }

  return { data: expandValue(data, ''), problems, secrets };
}
