import { findClosestMatch } from '../common/closest-match.ts';
import {
  buildNameIndex,
  type LookupResult,
  listAlpha2Codes,
  MAX_LOOKUP_LENGTH,
  NAME_LOCALES,
  normalizeName,
  toLookupResult,
} from './name-index.ts';

const namesByLocale = new Map<string, Intl.DisplayNames>();

/** The name in `locale` of the language `code`. Undefined if Intl does not know `code`. */
export function getLanguageName(code: string, locale: string): string | undefined {
  return namesByLocale
    .getOrInsertComputed(locale, () => new Intl.DisplayNames([locale, 'en'], { type: 'language', fallback: 'none' }))
    .of(code);
}

/** The ISO 639-1 part of a tag such as `pt-BR`. */
export function parseLanguageCode(tag: string | undefined): string | undefined {
  return /^([a-z]{2})(?:$|[-_])/i.exec(tag ?? '')?.[1]?.toLowerCase();
}

/** False for a withdrawn code, such as `iw` for `he`. */
const isCurrentCode = (code: string): boolean => (parseLanguageCode(new Intl.Locale(code).language) ?? code) === code;

let codesByName: Map<string, string[]> | undefined;

/** Indexes each language by its own name and by its names in `NAME_LOCALES`, on first use. */
function getCodesByName(): Map<string, string[]> {
  codesByName ??= buildNameIndex(
    listAlpha2Codes()
      .filter((code) => getLanguageName(code, 'en') && isCurrentCode(code))
      .flatMap((code) =>
        [code, ...NAME_LOCALES].map((locale): [string | undefined, string] => [getLanguageName(code, locale), code]),
      ),
  );
  return codesByName;
}

/** Resolves a tag (`pt-BR`, `kor`) or a name (`Korean`, `中文`, `Brazilian Portuguese`) to an ISO 639-1 code. */
export function lookUpLanguage(input: string): LookupResult {
  if (input.length > MAX_LOOKUP_LENGTH) return { candidates: [] };
  const code = parseLanguageCode(/^[a-z]{3}$/i.test(input) ? new Intl.Locale(input).language : input);
  if (code && getLanguageName(code, 'en')) return { value: code };
  // `cn` and `jp` are country codes: suggest the country's main language.
  const country = code === undefined ? undefined : new Intl.Locale(`und-${code}`);
  const countryLanguage = country?.getTimeZones()?.length ? parseLanguageCode(country.maximize().language) : undefined;
  if (countryLanguage) return { candidates: [countryLanguage] };

  const index = getCodesByName();
  const name = normalizeName(input);
  const words = [...new Intl.Segmenter('en', { granularity: 'word' }).segment(name)];
  const matches = index.get(name) ?? words.flatMap(({ segment }) => index.get(segment) ?? []);
  if (matches.length > 0) return toLookupResult(matches);
  return { candidates: index.get(findClosestMatch(name, [...index.keys()]) ?? '') ?? [] };
}
