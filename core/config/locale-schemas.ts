import { z } from 'zod';
import { lookUpLanguage } from '../i18n/languages.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import type { LookupResult } from '../i18n/name-index.ts';
import { describeLanguageProblem, describeTimezoneProblem } from '../i18n/profile.ts';
import { lookUpTimezone } from '../i18n/timezones.ts';

function createLookupSchema(
  lookUp: (input: string) => LookupResult,
  describeProblem: (candidates: readonly string[]) => LocalizedText,
): z.ZodType<string, string> {
  return z
    .string()
    .trim()
    .transform((input, context) => {
      const result = lookUp(input);
      if (result.value !== undefined) return result.value;
      context.addIssue({ code: 'custom', message: describeProblem(result.candidates).en });
      return z.NEVER;
    });
}

export const languageSchema = createLookupSchema(lookUpLanguage, describeLanguageProblem);
export const timezoneSchema = createLookupSchema(lookUpTimezone, describeTimezoneProblem);

/** Whether the setting `key` accepts several spellings of one value. */
export const isLocaleKey = (key: string): key is 'language' | 'timezone' => key === 'language' || key === 'timezone';
