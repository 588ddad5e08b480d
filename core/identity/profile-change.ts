import { z } from 'zod';
import { findClosestMatch } from '../common/closest-match.ts';
import { createEnumSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { lookUpLanguage } from '../i18n/languages.ts';
import { composeText, type LocalizedText } from '../i18n/localized-text.ts';
import type { LookupResult } from '../i18n/name-index.ts';
import {
  CUSTOM_KEY_RULE_TEXT,
  describeLanguageProblem,
  describeLengthRule,
  describeMisspelledKey,
  describeTimezoneProblem,
  PROFILE_FIELD_LABELS,
  READ_ONLY_RULE_TEXT,
  ROLE_RULE_TEXT,
  VERBOSITY_RULE_TEXT,
} from '../i18n/profile.ts';
import { lookUpTimezone } from '../i18n/timezones.ts';
import { MAX_NAME_LENGTH, type ProfileLayer, sanitizeDisplayName } from './profile.ts';

const MAX_VALUE_LENGTH = 1000;

const displayNameSchema = nonEmptyStringSchema.max(MAX_NAME_LENGTH).transform(sanitizeDisplayName).refine(Boolean);

const CUSTOM_KEY_PATTERN = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_. -]{0,63}$/u;
const customValueSchema = nonEmptyStringSchema.max(MAX_VALUE_LENGTH).transform((value) => value.toWellFormed());

type ProfileChangeResult = { ok: true; value: ProfileLayer } | { ok: false; problem: LocalizedText };

type FieldParser = (value: string) => ProfileChangeResult;

/** `rule` is the problem for any value that `schema` rejects. */
const createSchemaParser =
  (schema: z.ZodType<ProfileLayer>, rule: LocalizedText): FieldParser =>
  (value) => {
    const layer = schema.safeParse(value).data;
    return layer ? { ok: true, value: layer } : { ok: false, problem: rule };
  };

const createLookupParser =
  (
    fieldName: 'language' | 'timezone',
    lookUp: (input: string) => LookupResult,
    describeProblem: (candidates: readonly string[]) => LocalizedText,
  ): FieldParser =>
  (value) => {
    const result = lookUp(value.trim());
    if (result.value === undefined) return { ok: false, problem: describeProblem(result.candidates) };
    return { ok: true, value: { [fieldName]: result.value } };
  };

const parseReadOnlyField = createSchemaParser(z.never(), READ_ONLY_RULE_TEXT);

const FIELD_PARSERS: ReadonlyMap<string, FieldParser> = new Map(
  Object.entries({
    display_name: createSchemaParser(
      displayNameSchema.transform((display_name) => ({ display_name })),
      describeLengthRule(MAX_NAME_LENGTH),
    ),
    language: createLookupParser('language', lookUpLanguage, describeLanguageProblem),
    timezone: createLookupParser('timezone', lookUpTimezone, describeTimezoneProblem),
    verbosity: createSchemaParser(
      createEnumSchema(['brief', 'normal', 'detailed']).transform((verbosity) => ({ preferences: { verbosity } })),
      VERBOSITY_RULE_TEXT,
    ),
    model: createSchemaParser(
      customValueSchema.transform((model) => ({ preferences: { model } })),
      describeLengthRule(MAX_VALUE_LENGTH),
    ),
    role: createSchemaParser(z.never(), ROLE_RULE_TEXT),
    user_id: parseReadOnlyField,
    created_at: parseReadOnlyField,
    last_seen_at: parseReadOnlyField,
  }),
);
const FIELD_ALIASES: ReadonlyMap<string, string> = new Map([
  ...Object.entries({ lang: 'language', tz: 'timezone', time_zone: 'timezone' }),
  ...Object.entries(PROFILE_FIELD_LABELS).flatMap(([fieldName, labels]) =>
    Object.values(labels).map((label): [string, string] => [label.toLowerCase(), fieldName]),
  ),
]);
/** The fields that reject most values, so that a valid value confirms which key was meant. */
const CONSTRAINED_FIELDS = ['language', 'timezone', 'verbosity'];
/** A shorter part of a field's name, such as `zone`, is a plausible custom key. */
const MAX_MISSING_CHARACTERS = 2;

/** The profile field that the user-supplied `key` refers to, if any. */
export function resolveProfileField(key: string): string | undefined {
  const normalizedKey = key
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');
  const field = FIELD_ALIASES.get(normalizedKey) ?? normalizedKey;
  return FIELD_PARSERS.has(field) ? field : undefined;
}

/** The key of a settable field that the custom `key` resembles, if any. */
export const suggestProfileKey = (key: string): string | undefined =>
  findClosestMatch(key.trim(), [...CONSTRAINED_FIELDS, 'name', 'display_name', 'model']);

const prefixSubject = (subject: string, rule: LocalizedText): LocalizedText =>
  composeText((localize) => `${subject}: ${localize(rule)}`);

const createFailure = (subject: string, rule: LocalizedText): ProfileChangeResult => ({
  ok: false,
  problem: prefixSubject(subject, rule),
});

/** Parses `key = value` into a profile layer. A `key` that is not a profile field goes into `customKeyTarget`. */
export function parseProfileChange(
  key: string,
  value: string,
  customKeyTarget: 'preferences' | 'metadata',
): ProfileChangeResult {
  const fieldName = resolveProfileField(key) ?? '';
  const result = FIELD_PARSERS.get(fieldName)?.(value);
  if (result) return result.ok ? result : createFailure(fieldName, result.problem);
  if (!CUSTOM_KEY_PATTERN.test(key.trim())) return createFailure('key', CUSTOM_KEY_RULE_TEXT);
  const entry = customValueSchema.safeParse(value).data;
  return entry
    ? { ok: true, value: { [customKeyTarget]: { [key.trim()]: entry } } }
    : createFailure('value', describeLengthRule(MAX_VALUE_LENGTH));
}

/** The problem to report if `key` misspells a field for which `value` is valid. */
export function findMisspelledKeyProblem(key: string, value: string): LocalizedText | undefined {
  const fieldName = resolveProfileField(key) ? undefined : findClosestMatch(key, CONSTRAINED_FIELDS);
  if (!fieldName || key.length < fieldName.length - MAX_MISSING_CHARACTERS) return undefined;
  return FIELD_PARSERS.get(fieldName)?.(value).ok ? prefixSubject(key, describeMisspelledKey(fieldName)) : undefined;
}
