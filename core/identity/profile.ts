import type { ProfileRow } from '../../store/unscoped/reports.ts';
import { formatIsoTime } from '../common/clock.ts';
import { DEFAULT_LOCALE } from '../config/settings.ts';
import type { Person } from '../contracts/inbound.ts';
import type { Role } from '../contracts/roles.ts';
import { parseLanguageCode } from '../i18n/languages.ts';
import { decodeProfileLayer } from './codecs.ts';

export interface Profile {
  display_name: string;
  language: string;
  timezone: string;
  preferences: Record<string, string>;
  /** Only the operator can set these. */
  metadata: Record<string, string>;
}

/** One source of a profile: the platform, the user's defaults, or the membership. */
export type ProfileLayer = Partial<Profile>;

/** A membership as commands print it. */
export interface MemberProfile extends Profile {
  user_id: string;
  workspace_id: string;
  role: Role | null;
  source: ProfileRow['source'];
  created_at: string | null;
  last_seen_at: string | null;
}

export const MAX_NAME_LENGTH = 64;

/** Removes line breaks, control and bidirectional characters, so that a name cannot imitate surrounding text. */
export function sanitizeDisplayName(name: string): string {
  const oneLine = name.replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, ' ').trim();
  return oneLine.slice(0, MAX_NAME_LENGTH).toWellFormed();
}

export function buildPlatformLayer(person: Person): ProfileLayer {
  return {
    display_name: sanitizeDisplayName(person.name ?? '') || undefined,
    language: parseLanguageCode(person.language),
    timezone: person.timezone,
  };
}

/** Later layers override earlier ones. */
export function mergeProfileLayers(...layers: ProfileLayer[]): ProfileLayer {
  const merged: ProfileLayer = {};
  for (const layer of layers) {
    merged.display_name = layer.display_name ?? merged.display_name;
    merged.language = layer.language ?? merged.language;
    merged.timezone = layer.timezone ?? merged.timezone;
    if (layer.preferences) merged.preferences = { ...merged.preferences, ...layer.preferences };
    if (layer.metadata) merged.metadata = { ...merged.metadata, ...layer.metadata };
  }
  return merged;
}

/** A workspace's values for a user who has none. */
type LocaleDefaults = Pick<Profile, 'language' | 'timezone'>;

/** The stored JSON of each layer. */
interface ProfileSources {
  seen?: string;
  defaults?: string;
  profile?: string;
}

/** The values that the user, their platform or the operator chose. */
export function mergeStoredLayers({ seen, defaults, profile }: ProfileSources): ProfileLayer {
  return mergeProfileLayers(decodeProfileLayer(seen), decodeProfileLayer(defaults), decodeProfileLayer(profile));
}

export function completeProfile(userId: string, merged: ProfileLayer, locale: LocaleDefaults): Profile {
  return {
    display_name: merged.display_name ?? userId,
    language: merged.language ?? locale.language,
    timezone: merged.timezone ?? locale.timezone,
    preferences: merged.preferences ?? {},
    metadata: merged.metadata ?? {},
  };
}

/** Pass `locale` if the result's `language` or `timezone` is used. */
export function buildProfile(
  userId: string,
  sources: ProfileSources,
  locale: LocaleDefaults = DEFAULT_LOCALE,
): Profile {
  return completeProfile(userId, mergeStoredLayers(sources), locale);
}

export function buildMemberProfile(
  workspaceId: string,
  locale: LocaleDefaults,
  row: Pick<ProfileRow, 'user_id' | 'role'> & Partial<ProfileRow>,
): MemberProfile {
  return {
    user_id: row.user_id,
    workspace_id: workspaceId,
    role: row.role,
    source: row.source ?? 'assigned',
    ...buildProfile(row.user_id, row, locale),
    created_at: formatIsoTime(row.created_at),
    last_seen_at: formatIsoTime(row.last_seen_at),
  };
}
