import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempDisposableSync, readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { resolvePackagePath } from '../../core/common/package-path.ts';

/** The directories of `core/`, lowest level first. */
const LEVELS = [
  ['common'],
  ['i18n'],
  ['contracts'],
  ['config', 'text', 'telemetry', 'audit'],
  ['secrets', 'models'],
  ['accounts'],
  ['identity'],
  ['memory', 'budget', 'queue'],
  ['tools', 'delivery'],
  ['agent', 'handoff'],
  ['operations'],
  ['commands', 'turn'],
  ['pipeline'],
  ['runtime'],
];
const RESOLVER = 'core/identity/resolver.ts';
const CONTEXT_MODULE = 'core/contracts/identity-context.ts';
const CONTEXT_FACTORY = 'core/contracts/identity-context-factory.ts';
const SCOPED_DIRECTORIES = ['agent', 'tools', 'memory', 'models'];
const SCOPE_EXEMPTIONS = [
  'core/memory/memory-location.ts',
  'core/memory/tenant-databases.ts',
  'core/tools/approval-target.ts',
  'core/tools/scoped-resources.ts',
];

const getLevel = (file) => LEVELS.findIndex((level) => level.includes(file.split('/')[1]));
const isScoped = (file) => SCOPED_DIRECTORIES.includes(file.split('/')[1]) && !SCOPE_EXEMPTIONS.includes(file);

// Biome replaces a rule's options in each override, so every rule is checked in a file of every override.
const CORE_FILES = [
  ...LEVELS.flat().flatMap((directory) => [`core/${directory}/a.ts`, `core/${directory}/nested/a.ts`]),
  ...SCOPE_EXEMPTIONS,
  CONTEXT_MODULE,
  RESOLVER,
];
const LAYERS = ['store', 'core', 'adapters', 'app', 'testing', 'test'];
const SOURCE_FILES = ['store/a.ts', ...CORE_FILES, 'adapters/a.ts', 'app/a.ts', 'testing/a.ts'];

/** Each import to plant: `file` imports `clause` from `target`, and `expected` matches the diagnostic, if any. */
const IMPORTS_BY_RULE = {
  'a layer imports no higher layer, and no source imports a test': SOURCE_FILES.flatMap((file) =>
    LAYERS.slice(LAYERS.indexOf(file.split('/')[0]) + 1).map((layer) => ({
      file,
      target: `${layer}/b.ts`,
      expected: 'Imports go app → adapters → core → store',
    })),
  ),
  'a directory of core imports only lower levels, types included': CORE_FILES.flatMap((file) =>
    LEVELS.flat().map((directory) => {
      const target = `core/${directory}/b.ts`;
      const isAllowed = file.startsWith(`core/${directory}/`) || getLevel(target) < getLevel(file);
      return { file, target, clause: 'type { B }', expected: isAllowed ? undefined : 'imports only lower levels' };
    }),
  ),
  'the agent, tools, memory and models import only scoped handles from the store': CORE_FILES.flatMap((file) => [
    { file, target: 'store/scoped/b.ts' },
    ...['store/store.ts', 'store/unscoped/b.ts', 'store/postgres/b.ts'].map((target) => ({
      file,
      target,
      expected: isScoped(file) ? 'scoped handles only' : undefined,
    })),
  ]),
  'the agent, tools and adapters do not import the resolver': [
    'core/agent/a.ts',
    'core/tools/a.ts',
    'adapters/a.ts',
  ].map((file) => ({ file, target: RESOLVER, expected: /scoped handles only|Adapters translate/ })),
  'an adapter does not import the store': [
    { file: 'adapters/a.ts', target: 'store/scoped/b.ts', expected: 'Adapters translate' },
  ],
  'only the resolver imports createIdentityContext': SOURCE_FILES.flatMap((file) =>
    ['{ createIdentityContext }', '{ createIdentityContext as create }', '* as factory'].map((clause) => ({
      file,
      target: CONTEXT_FACTORY,
      clause,
      expected: file === RESOLVER ? undefined : /Only the resolver|imports only lower levels|Imports go/,
    })),
  ),
};

/** The diagnostic of each planted import that has one. */
const diagnostics = new Map();

beforeAll(() => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'foyer-lint-'));
  copyFileSync(resolvePackagePath('biome.json'), join(directory.path, 'biome.json'));
  const importsByFile = Object.groupBy(Object.values(IMPORTS_BY_RULE).flat(), ({ file }) => file);
  for (const [file, imports] of Object.entries(importsByFile)) {
    const lines = imports.map(({ target, clause = '{ b }' }) => {
      const specifier = relative(dirname(file), target).replace(/^(?!\.)/, './');
      return `import ${clause} from '${specifier}';`;
    });
    mkdirSync(join(directory.path, dirname(file)), { recursive: true });
    writeFileSync(join(directory.path, file), lines.join('\n'));
  }
  const { stdout, stderr } = spawnSync(
    resolvePackagePath('node_modules/.bin/biome'),
    ['lint', '--only=style/noRestrictedImports', '--vcs-enabled=false', '--reporter=json', '--max-diagnostics=none'],
    { cwd: directory.path, encoding: 'utf8', maxBuffer: Infinity },
  );
  expect(stdout, stderr).not.toBe('');
  for (const { severity, message, location } of JSON.parse(stdout).diagnostics)
    if (severity === 'error') diagnostics.set(importsByFile[location.path][location.start.line - 1], message);
});

test.each(Object.entries(IMPORTS_BY_RULE))('%s', (_rule, imports) => {
  for (const planted of imports) {
    const { file, target, clause = '', expected = /^$/ } = planted;
    expect(diagnostics.get(planted) ?? '', `${file} imports ${target} ${clause}`).toMatch(expected);
  }
});

test('every directory of core has a level', () => {
  expect(readdirSync(resolvePackagePath('core')).filter((name) => !LEVELS.flat().includes(name))).toEqual([]);
});
