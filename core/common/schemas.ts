import { z } from 'zod';
import { findClosestMatch } from './closest-match.ts';

/**
 * A value that logs and errors must never show. The config loader finds these by key name and registers them for
 * redaction.
 */
export const secretSchema = z.string().trim().min(1, 'must not be empty');

/** An HTTP or HTTPS URL. Trailing slashes are removed. */
export const httpUrlSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http:// or https:// address' })
  .transform((url) => url.replace(/\/+$/, ''));

export const postgresUrlSchema = z.url({
  protocol: /^postgres(ql)?$/,
  error: 'must be like postgres://user:password@host/database',
});

/** Accepts one of `values`, ignoring case and surrounding whitespace. */
export function createEnumSchema<const T extends readonly [string, ...string[]]>(
  values: T,
): z.ZodType<T[number], string> {
  return z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(values, { error: `must be one of: ${values.join(', ')}` }));
}

const MAX_REPORTED_PROBLEMS = 20;
const MAX_REPORTED_KEY_LENGTH = 200;

const truncateKey = (key: string): string =>
  key.length > MAX_REPORTED_KEY_LENGTH ? `${key.slice(0, MAX_REPORTED_KEY_LENGTH).toWellFormed()}…` : key;

function describeUnknownKeys(unknownKeys: readonly string[], known: readonly string[]): string {
  const keys = unknownKeys.slice(0, MAX_REPORTED_PROBLEMS).map(truncateKey);
  const suggestions = keys.map((key) => findClosestMatch(key, known));
  const problems = keys.map((key, index) =>
    suggestions[index] ? `unknown key "${key}": did you mean "${suggestions[index]}"?` : `unknown key "${key}".`,
  );
  if (unknownKeys.length > keys.length) problems.push(`${unknownKeys.length - keys.length} more keys are unknown.`);
  if (known.length > 0 && suggestions.includes(undefined)) problems.push(`The keys here are: ${known.join(', ')}`);
  return problems.join(' ');
}

/**
 * A strict object, such as a TOML table. The error for an unknown key suggests the closest key, or else lists all keys.
 */
export function createStrictObjectSchema<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? describeUnknownKeys(issue.keys, Object.keys(shape)) : undefined,
  });
}

/** For a quoted number such as `"100"`, the error names the quotes, which are easy to overlook. */
const createNumberErrorMap =
  (message: string) =>
  ({ input }: { input?: unknown }): string =>
    typeof input === 'string' && /^\d[\d_.]*$/.test(input) ? 'must be a number, without quotes' : message;

export function createIntegerSchema(min: number): z.ZodInt {
  const error = createNumberErrorMap(`must be a whole number, at least ${min}`);
  return z.int({ error }).min(min, { error });
}

/** Also accepts `"unlimited"`, which becomes `Infinity`, so that callers need only compare. */
export function allowUnlimited(amount: z.ZodType<number, number>): z.ZodType<number, number | string> {
  const unlimited = createEnumSchema(['unlimited']).transform(() => Number.POSITIVE_INFINITY);
  return z.union([amount, unlimited], { error: createNumberErrorMap('must be a number or "unlimited"') });
}

/** Rejects `url` without `backend`. The URL would otherwise be ignored, and the data stored elsewhere. */
export const urlRequiresBackendCheck = z.refine<{ backend?: string; url?: string }>(
  ({ backend, url }) => url === undefined || backend !== undefined,
  { path: ['url'], error: 'has no effect alone: add backend = "postgres"' },
);

export const nonEmptyStringSchema = z.string().trim().min(1, 'must not be empty');

function describeTypeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code === 'unrecognized_keys') return describeUnknownKeys(issue.keys, []);
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'is required';
  if (issue.expected === 'string' && ['number', 'bigint'].includes(typeof issue.input)) {
    return 'must be text: put it in quotes, since a long id loses digits as a number';
  }
  const names: Record<string, string> = {
    string: 'text in quotes',
    boolean: 'true or false, without quotes',
    object: 'a table',
    record: 'a table',
    array: 'a list',
  };
  return `must be ${names[issue.expected] ?? `a ${issue.expected}`}`;
}

export type ValidationResult<T> = { ok: true; value: T } | { ok: false; problems: string[] };

/**
 * Each problem names its key, after `pathPrefix`, and never contains the value, which may be a secret. Problems past
 * `MAX_REPORTED_PROBLEMS` are only counted.
 */
export function validateInput<T>(
  schema: z.ZodType<T>,
  input: unknown,
  pathPrefix: readonly string[] = [],
): ValidationResult<T> {
  // These schemas run too rarely to amortise zod's code generation.
  const result = schema.safeParse(input, { error: describeTypeIssue, jitless: true });
  if (result.success) return { ok: true, value: result.data };
  const { issues } = result.error;
  const problems = issues.slice(0, MAX_REPORTED_PROBLEMS).map((issue) => {
    const path = z.core.toDotPath([...pathPrefix, ...issue.path]).replace(/\["([\w-]+)"\]/g, '.$1');
    return path ? `${truncateKey(path)}: ${issue.message}` : issue.message;
  });
  if (issues.length > problems.length) problems.push(`and ${issues.length - problems.length} more problems`);
  return { ok: false, problems };
}
