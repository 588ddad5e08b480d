import { isDeepStrictEqual } from 'node:util';

const INVISIBLE_CHARACTER = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** A `JSON.stringify` replacer. It throws for a value whose JSON form would hide its content. */
function toDisplayValue(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Set || value instanceof Map) return [...value];
  const isInstance =
    typeof value === 'object' &&
    value !== null &&
    ![Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value));
  if (isInstance || typeof value === 'function' || typeof value === 'symbol') throw new TypeError('No JSON form');
  return value;
}

/**
 * The text that an approver reads: `parsed`, with defaults and transforms applied, as JSON with invisible characters
 * escaped. If a transform produced a value without a JSON form, it is `raw`, the input of that transform.
 */
export function formatArguments(parsed: unknown, raw: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(parsed, toDisplayValue);
  } catch {
    json = undefined;
  }
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return (json ?? JSON.stringify(raw)).replace(INVISIBLE_CHARACTER, (hidden) =>
    hidden.split('').map(escapeUnit).join(''),
  );
}

/**
 * The arguments that match the `displayed` text, given a second parse of the same input. A generated default, such
 * as a random id, differs between parses, so the displayed value is used. Undefined if it cannot be restored.
 */
export function restoreArguments(displayed: string, parsed: unknown, raw: unknown): { value: unknown } | undefined {
  const current = formatArguments(parsed, raw);
  if (current === displayed) return { value: parsed };
  const value: unknown = JSON.parse(displayed);
  const isPlainJson = isDeepStrictEqual(JSON.parse(current), parsed);
  return isPlainJson && isDeepStrictEqual(Object.keys(value ?? {}), Object.keys(parsed ?? {})) ? { value } : undefined;
}
