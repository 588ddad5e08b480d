/** The locales in which a language or a country can be named. */
export const NAME_LOCALES = ['en', 'ko', 'zh'] as const;

/** Longer input is no name, and is rejected without a search. */
export const MAX_LOOKUP_LENGTH = 64;

/** The outcome of a lookup. Without `value`, `candidates` has the values that the input may mean, if any. */
export type LookupResult = { value: string } | { value?: undefined; candidates: string[] };

/** Removes case, accents and separators, so that `sao_paulo` equals `São Paulo`. */
export function normalizeName(name: string): string {
  return name
    .normalize('NFKD')
    .replace(/\p{Diacritic}/gu, '')
    .normalize('NFC')
    .toLowerCase()
    .replace(/[\s_.-]+/g, ' ')
    .trim();
}

/** Every string of two lower-case letters, since Intl cannot list its languages or regions. */
export function listAlpha2Codes(): string[] {
  const letters = [...'abcdefghijklmnopqrstuvwxyz'];
  return letters.flatMap((first) => letters.map((second) => first + second));
}

/** Maps each normalised name to its distinct values. Entries without a name are skipped. */
export function buildNameIndex(entries: Array<[name: string | undefined, value: string]>): Map<string, string[]> {
  const index = new Map<string, string[]>();
  for (const [name, value] of entries) {
    const values = name ? index.getOrInsert(normalizeName(name), []) : undefined;
    if (values && !values.includes(value)) values.push(value);
  }
  return index;
}

/** Has a `value` only if `matches` has exactly one distinct element. */
export function toLookupResult(matches: readonly string[]): LookupResult {
  const candidates = [...new Set(matches)];
  const [value] = candidates;
  return value !== undefined && candidates.length === 1 ? { value } : { candidates };
}
