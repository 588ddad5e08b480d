import { IncompatibleStoreError } from '../engine.ts';
import type { StoredFormats } from './schemas.ts';

/**
 * The version of each kind of stored JSON that this build reads and writes. Version 1 has no `version` key, so its
 * text is the same in every release. A later version is an object with a `version` key.
 */
const FORMAT_VERSIONS: Readonly<Record<keyof StoredFormats, number>> = {
  'inbox payload': 1,
  journal: 1,
  'outbox payload': 1,
  'reminder origin': 1,
  'reservation terms': 1,
  history: 1,
  'profile layer': 1,
  settings: 1,
  'last refusal': 1,
  'API reply': 1,
  'sign-in origin': 1,
  'retention scan': 1,
  'backup manifest': 1,
  'Anthropic signature': 1,
  'OpenAI signature': 1,
  'AI SDK signature': 1,
};

/** `T` with every key required, so that a codec which omits an optional field does not compile. */
export type AllFields<T> = { [Key in keyof Required<T>]: T[Key] };

/**
 * Types `value` as the schema of `kind`. Throws `IncompatibleStoreError` if its version is unknown. Fields are not validated:
 * adapters written in JavaScript may have stored values outside their types, and those rows must stay readable.
 */
export function checkStoredVersion<Kind extends keyof StoredFormats>(
  kind: Kind,
  value: { version?: unknown },
): StoredFormats[Kind] {
  const { version = 1 } = value;
  const supportedVersion = FORMAT_VERSIONS[kind];
  if (version !== supportedVersion) {
    throw new IncompatibleStoreError(
      `The stored ${kind} has format version ${version}, but this build reads version ${supportedVersion}. Upgrade Foyer`,
    );
  }
  return value as StoredFormats[Kind];
}

/** Parses `json` and applies `checkStoredVersion`. */
export function parseStored<Kind extends keyof StoredFormats>(kind: Kind, json: string): StoredFormats[Kind] {
  return checkStoredVersion(kind, JSON.parse(json));
}
