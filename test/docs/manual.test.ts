import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { platforms } from '../../adapters/platforms.ts';
import { loadConfig } from '../../core/config/config.ts';
import { accountShape, configFileSchema } from '../../core/config/schema.ts';
import { getWorkspaceSettings } from '../../core/config/settings.ts';
import { describeSettings } from '../../core/operations/settings.ts';

const root = join(import.meta.dirname, '../..');
const readText = (path) => readFileSync(join(root, path), 'utf8');
const PAGES = [
  'README.md',
  ...readdirSync(join(root, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const extractCodeBlocks = (page, language) =>
  [...readText(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);

/** Every variable is set, to a value of its own that any key accepts. */
function loadToml(toml) {
  const names = [...toml.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name);
  const shapes = {
    URL: () => 'postgres://db.example.com/foyer',
    AES: () => 'k'.repeat(43),
    APP_TOKEN: (n) => `xapp-${n}`,
    SLACK_BOT: (n) => `xoxb-${n}`,
  };
  const createSampleValue = (name, index) =>
    Object.entries(shapes).find(([part]) => name.includes(part))?.[1](index) ?? `${index + 1}:secret`;
  const env = Object.fromEntries(names.map((name, index) => [name, createSampleValue(name, index)]));
  return loadConfig(
    { directory: root, data: parse(toml), env: { DATABASE_URL: 'postgres://db.example.com/foyer', ...env } },
    platforms,
  );
}

/** Dotted keys, with `*` for a table's own name, and their defaults. */
function listSchemaKeys(schema, path = []) {
  if (schema.properties)
    return Object.entries(schema.properties).flatMap(([name, child]) => listSchemaKeys(child, [...path, name]));
  if (schema.additionalProperties?.properties) return listSchemaKeys(schema.additionalProperties, [...path, '*']);
  return [[path.join('.'), schema.default]];
}

test('the configuration page has every key of the schema and no other, with its real default', () => {
  const schema = z.toJSONSchema(configFileSchema.extend({ channels: z.record(z.string(), z.object(accountShape)) }), {
    io: 'input',
    unrepresentable: 'any',
  });
  const all = new Map(listSchemaKeys(schema));
  const keys = [...all.keys()].filter(
    (key) => !all.has(key.replace('workspaces.*.', '')) || !key.startsWith('workspaces.'),
  );
  const rows = [...readText('docs/configuration.md').matchAll(/^\| (`[a-z].*?) +\|(.*?)\|/gm)].flatMap(
    ([, names, value]) => [...names.matchAll(/`(.*?)`/g)].map(([, name]) => [name, value.trim()]),
  );
  expect(rows.map(([name]) => name).sort()).toEqual(keys.sort());

  const layered = describeSettings(
    getWorkspaceSettings(loadToml(''), { tenant: 't', id: 'w', origin: 'operator', settings: '{}' }),
  );
  for (const [name, value] of rows.filter(([, each]) => /^`("|\d|true|false)/.test(each))) {
    expect(JSON.parse(value.replaceAll('`', '')), name).toEqual(
      all.get(name) ?? layered[name.replace('workspaces.*.', '')],
    );
  }
});

test.each(PAGES.flatMap((page) => extractCodeBlocks(page, 'toml').map((toml, index) => [page, index + 1, toml])))(
  '%s: TOML block %i is a valid config',
  (_page, _index, toml) => {
    expect(() => loadToml(toml)).not.toThrow();
  },
);

test('the example config gives the defaults, and is valid with its examples switched on', () => {
  const example = readText('config.example.toml');
  const workspace = { tenant: 't', id: 'w', origin: 'operator', settings: '{}' };
  expect(getWorkspaceSettings(loadToml(example.replace(/^#.*/gm, '')), workspace)).toEqual(
    getWorkspaceSettings(loadToml(''), workspace),
  );
  expect(loadToml(example.replace(/^# (?=\[|\w+ = )/gm, '')).accounts).toHaveLength(2);
});

test.each(PAGES)('%s: every link leads to a file and a heading that exist', (page) => {
  const listAnchors = (path) =>
    [...readText(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = [
    ...readText(page)
      .replace(/^```.*?^```|`.*?`/gms, '')
      .matchAll(/\]\((?!https?:)([^)#]*)(?:#(.*?))?\)/g),
  ];
  const broken = links.filter(([, file, anchor]) => {
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(join(root, path)) || (anchor && !listAnchors(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
