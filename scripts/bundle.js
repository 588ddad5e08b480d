// Bundles the `foyer` command into dist/bin, through each package's public entry points. Unbundled, it starts slowly.
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const outdir = join(root, 'dist/bin');
const readManifest = (directory) => JSON.parse(readFileSync(join(root, directory, 'package.json'), 'utf8'));

/** What nearly every start loads. The rest is loaded on demand from node_modules, where it can find its own files. */
const BUNDLED = [
  'commander',
  'csv-parse',
  'eventsource-parser',
  'fastest-levenshtein',
  'kysely',
  'lru-cache',
  'p-limit',
  'pino',
  'smol-toml',
  'stemmer',
  'undici',
  'zod',
  'hono',
  '@hono/node-server',
  'prom-client',
  '@opentelemetry/api',
  '@pydantic/genai-prices',
  'csv-stringify',
  'markdown-it',
  'markdown-it-cjk-friendly',
  '@mdit/plugin-tex',
];
const { dependencies, peerDependencies } = readManifest('.');

rmSync(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: {
    command: 'app/main.ts',
    'parser-process': 'core/text/documents/parser-process.ts',
    'snapshot-worker': 'store/sqlite/snapshot-worker.ts',
  },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !BUNDLED.includes(name)),
  // Bundled CommonJS packages call `require` for Node's built-in modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  minifySyntax: true,
  minifyWhitespace: true,
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
});

const executable = join(outdir, 'foyer.cjs');
copyFileSync(join(root, 'scripts/foyer.cjs'), executable);
chmodSync(executable, 0o755);

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...packages].sort().map((directory) => {
  const { name, version, license } = readManifest(directory);
  const file = readdirSync(join(root, directory)).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(join(root, directory, file), 'utf8') : ''}`;
});
writeFileSync(join(outdir, 'LICENSES.txt'), notices.join('\n\n'));
