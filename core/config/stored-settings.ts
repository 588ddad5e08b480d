import { parse } from 'smol-toml';
import type { StoredSettingsLayers } from '../../store/formats/schemas.ts';
import { type AllFields, parseStored } from '../../store/formats/versions.ts';
import { type ValidationResult, validateInput } from '../common/schemas.ts';
import { isLocaleKey } from './locale-schemas.ts';
import { type Overlay, overlaySchema } from './overlay.ts';

/** Unvalidated values by dotted key. */
export type SettingsLayer = Record<string, unknown>;

/** The values set by `workspace config`. The layers are separate, so that the operator's always bounds the tenant's. */
export interface SettingsLayers {
  operator: SettingsLayer;
  tenant: SettingsLayer;
}

export function encodeSettingsLayers(layers: SettingsLayers): string {
  return JSON.stringify({ operator: layers.operator, tenant: layers.tenant } satisfies AllFields<StoredSettingsLayers>);
}

export function decodeSettingsLayers(json: string): SettingsLayers {
  const stored = parseStored('settings', json);
  return { operator: stored.operator ?? {}, tenant: stored.tenant ?? {} };
}

function expandDottedKeys(layer: SettingsLayer): SettingsLayer {
  const root: SettingsLayer = Object.create(null);
  for (const [key, value] of Object.entries(layer)) {
    const path = key.split('.');
    const leaf = path.pop() ?? key;
    let table = root;
    for (const name of path) {
      table[name] ??= Object.create(null);
      table = table[name] as SettingsLayer;
    }
    table[leaf] = value;
  }
  return root;
}

export function toOverlay(layer: SettingsLayer): Overlay {
  return overlaySchema.parse(expandDottedKeys(layer));
}

function parseTomlValue(input: string): unknown {
  try {
    // Inside an array, a trailing comment or second line is a syntax error, so such input stays plain text.
    const [value, surplus] = parse(`values = [${input}]`).values as unknown[];
    return value === undefined || surplus !== undefined ? input : value;
  } catch {
    return input;
  }
}

/**
 * Parses `input` as the type that `key` accepts: text, a TOML value, or a comma-separated list. `${VAR}` is not
 * expanded, since only the config file may read the environment.
 */
export function parseSetting(key: string, input: string): ValidationResult<unknown> {
  const toml = parseTomlValue(input);
  // A table value would bypass the per-key permission check.
  const scalar = typeof toml === 'object' && !Array.isArray(toml) ? input : toml;
  const listItems = input.split(',').map((item) => item.trim());
  const candidates = [...(typeof scalar === 'string' ? [scalar] : [input, scalar]), listItems];
  const validateValue = (value: unknown): ValidationResult<Overlay> =>
    validateInput(overlaySchema, expandDottedKeys({ [key]: value }));
  const value = candidates.find((candidate) => validateValue(candidate).ok) ?? scalar;
  const result = validateValue(value);
  // The resolved value is stored, since a name may resolve differently with later locale data.
  return result.ok ? { ok: true, value: isLocaleKey(key) ? result.value[key] : value } : result;
}
