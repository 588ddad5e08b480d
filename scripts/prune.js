// Removes what the compiler wrote and no export reaches. Internal declarations name packages that a user does not have.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const readJson = (name) => JSON.parse(readFileSync(join(root, name), 'utf8'));
const exported = Object.values(readJson('package.json').exports).filter((path) => path.endsWith('.js'));

const { metafile } = await build({
  absWorkingDir: root,
  // No module imports a worker thread's entry point.
  entryPoints: [...exported, 'dist/store/sqlite/snapshot-worker.js'],
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  outdir: 'unwritten',
  write: false,
  metafile: true,
  logLevel: 'warning',
});
const declarations = execFileSync(
  process.execPath,
  [
    'node_modules/typescript/bin/tsc',
    ...['--ignoreConfig', '--listFilesOnly', '--module', 'nodenext'],
    ...exported.map((path) => path.replace(/\.js$/, '.d.ts')),
  ],
  { cwd: root, encoding: 'utf8' },
).split(/\r?\n/);

const reached = new Set([...Object.keys(metafile.inputs), ...declarations].map((path) => resolve(root, path)));
for (const directory of readJson('tsconfig.json').include) {
  for (const entry of readdirSync(join(root, 'dist', directory), { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile() && !reached.has(path)) rmSync(path);
  }
}
