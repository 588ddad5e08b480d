import { findClosestMatch } from '../common/closest-match.ts';
import type { TemplateValues } from '../contracts/identity-context.ts';

const VARIABLE_PATTERN = /\{\{\s*identity\.([^\s{}]*)\s*\}\}/g;
const MAP_ENTRY_PATTERN = /^(metadata|preferences)\.(.+)$/;
const FIELDS = [
  'user_id',
  'display_name',
  'workspace_id',
  'session_id',
  'role',
  'channel',
  'language',
  'timezone',
  'audience',
  'request_id',
  'metadata',
  'preferences',
] as const satisfies ReadonlyArray<keyof TemplateValues>;

const isField = (name: string): name is (typeof FIELDS)[number] => (FIELDS as readonly string[]).includes(name);

export function findTemplateProblem(template: string): string | undefined {
  const unknown = [...template.matchAll(VARIABLE_PATTERN)]
    .map(([, name = '']) => name)
    .find((name) => !isField(name) && !MAP_ENTRY_PATTERN.test(name));
  if (unknown === undefined) return undefined;
  const suggestion = findClosestMatch(unknown, FIELDS);
  const hint = suggestion ? `did you mean identity.${suggestion}?` : `identity has ${FIELDS.join(', ')}`;
  return `unknown variable identity.${unknown}: ${hint}`;
}

/** Substitutes in one pass, so a value that looks like a variable is not expanded. */
export function fillTemplate(template: string, values: TemplateValues): string {
  return template.replace(VARIABLE_PATTERN, (_, name: string) => {
    if (isField(name)) return typeof values[name] === 'string' ? values[name] : JSON.stringify(values[name]);
    const [, map, key = ''] = MAP_ENTRY_PATTERN.exec(name) ?? [];
    const entries = map === 'metadata' ? values.metadata : values.preferences;
    return Object.hasOwn(entries, key) ? (entries[key] ?? '') : '';
  });
}
