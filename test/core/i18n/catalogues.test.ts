import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '../../..');
/** A `ko` or `zh` property whose value is a string literal. Code that copies a translation does not match. */
const TRANSLATION_PATTERN = /\b(?:ko|zh)['"]?\s*:\s*['"`]/;

const definesTranslation = (path) => TRANSLATION_PATTERN.test(readFileSync(join(ROOT, path), 'utf8'));

test('localized text is defined in core/i18n only', () => {
  const paths = globSync('{adapters,app,core,store}/**/*.ts', { cwd: ROOT }).filter(definesTranslation);
  const catalogueDirectory = join('core', 'i18n');
  expect(paths, 'the pattern must match a catalogue').toContain(join(catalogueDirectory, 'conversation.ts'));
  expect(paths.filter((path) => !path.startsWith(catalogueDirectory))).toEqual([]);
});
