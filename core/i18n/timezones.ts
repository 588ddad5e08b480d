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

const OFFSET_PATTERN = /^(?:utc|gmt)?\s*([+−-])\s*(\d{1,2})(?::?([0-5]\d))?$/i;
const MAX_OFFSET_HOURS = 14;
/** IANA has some of these with unexpected meanings: EST has no DST, and Intl takes BST for Bangladesh. */
const ABBREVIATION_PATTERN = /^(?!utc|gmt)[a-z]{3}$/i;

interface TimezoneIndex {
  /** The parts of zone ids before the city, such as `Asia/`. */
  areas: string[];
  zonesByCity: Map<string, string[]>;
  regionsByName: Map<string, string[]>;
}

let timezoneIndex: TimezoneIndex | undefined;

const listRegionZones = (region: string): string[] => new Intl.Locale(`und-${region}`).getTimeZones() ?? [];

function buildTimezoneIndex(): TimezoneIndex {
  const zones = Intl.supportedValuesOf('timeZone');
  const getArea = (zone: string): string => zone.slice(0, zone.lastIndexOf('/') + 1);
  const regions = listAlpha2Codes().map((code) => code.toUpperCase());
  const regionNames = NAME_LOCALES.flatMap((locale) =>
    (['long', 'short'] as const).map(
      (style) => new Intl.DisplayNames(locale, { type: 'region', style, fallback: 'none' }),
    ),
  );
  return {
    areas: [...new Set(zones.map(getArea))],
    zonesByCity: buildNameIndex(zones.map((zone) => [zone.slice(getArea(zone).length), zone])),
    regionsByName: buildNameIndex(
      regionNames.flatMap((names) => regions.map((region): [string | undefined, string] => [names.of(region), region])),
    ),
  };
}

/** `name` with IANA's capitalisation, if it is a zone id. Unlike Intl, Temporal does not turn Kolkata into Calcutta. */
function findZoneId(name: string): string | undefined {
  // Temporal would also extract a zone from a date-time string.
  if (!/^[a-z][\w/+-]*$/i.test(name)) return undefined;
  try {
    return new Temporal.ZonedDateTime(0n, name).timeZoneId;
  } catch {
    return undefined;
  }
}

/** Keeps one of the zones that have the same offsets in this year's January and July. */
function removeEquivalentZones(zones: string[]): string[] {
  const { year } = Temporal.Now.plainDateISO('UTC');
  const groups = Map.groupBy(
    zones.toSorted((a, b) => a.split('/').length - b.split('/').length),
    (timeZone) => [1, 7].map((month) => Temporal.ZonedDateTime.from({ timeZone, year, month, day: 1 }).offset).join(),
  );
  return [...groups.values()].flatMap((group) => group.slice(0, 1));
}

function lookUpLocation(name: string): LookupResult {
  timezoneIndex ??= buildTimezoneIndex();
  const { areas, zonesByCity, regionsByName } = timezoneIndex;
  const listCountryZones = (country: string): string[] =>
    removeEquivalentZones((regionsByName.get(country) ?? []).flatMap(listRegionZones));
  const zones = zonesByCity.get(name) ?? listCountryZones(name);
  if (zones.length > 0) return toLookupResult(zones);
  // Intl lists a renamed city only under its old name.
  const unlistedZones = areas.flatMap((area) => findZoneId(area + name.replaceAll(' ', '_')) ?? []);
  if (unlistedZones.length > 0) return toLookupResult(removeEquivalentZones(unlistedZones));
  const countries = [...regionsByName.keys()].filter((country) => country.split(' ').includes(name));
  if (countries.length > 0) return { candidates: [...new Set(countries.flatMap(listCountryZones))] };
  const city = findClosestMatch(name.slice(name.lastIndexOf('/') + 1), [...zonesByCity.keys()]);
  return { candidates: zonesByCity.get(city ?? '') ?? [] };
}

/**
 * Resolves a zone id, a zone's city, a country or an offset from UTC. The value is an IANA id, or an offset such as
 * `+09:00`.
 */
export function lookUpTimezone(input: string): LookupResult {
  if (input.length > MAX_LOOKUP_LENGTH) return { candidates: [] };
  const [, sign, hours, minutes = '00'] = OFFSET_PATTERN.exec(input.normalize('NFKC')) ?? [];
  if (hours !== undefined) {
    if (Number(hours) > MAX_OFFSET_HOURS) return { candidates: [] };
    const offset = `${hours.padStart(2, '0')}:${minutes}`;
    return { value: offset === '00:00' ? 'UTC' : `${sign === '+' ? '+' : '-'}${offset}` };
  }
  if (ABBREVIATION_PATTERN.test(input)) return { candidates: [] };
  const value = findZoneId(input.replaceAll(' ', '_'));
  return value ? { value } : lookUpLocation(normalizeName(input));
}
