// Installs and builds whatever is missing or stale, so `npm start` and `npm test` work on a fresh clone.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

if (Number.parseInt(process.versions.node, 10) < 26) {
  console.error(`Foyer needs Node.js 26 or later, and this is ${process.version}.`);
  process.exit(1);
}

const root = join(import.meta.dirname, '..');
const readText = (path) => readFileSync(join(root, path), 'utf8');

function hashFiles(paths) {
  const hash = createHash('sha256');
  for (const path of paths) hash.update(path).update(readText(path));
  return hash.digest('hex');
}

function runIfChanged(stampPath, fingerprint, step) {
  if (existsSync(join(root, stampPath)) && readText(stampPath) === fingerprint) return;
  step();
  writeFileSync(join(root, stampPath), fingerprint);
}

function runCommand(command) {
  // Standard input and output stay free for the chat that follows.
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

function installDependencies() {
  console.error('Installing dependencies.');
  runCommand('npm install --include=dev --ignore-scripts --no-save --no-audit --no-fund');
}

// npm passes this flag after an install of its own, and before `npx foyer`.
if (!process.argv.includes('--installed')) {
  runIfChanged('node_modules/.foyer-installed', hashFiles(['package-lock.json']), installDependencies);
}

const sources = [...JSON.parse(readText('tsconfig.json')).include, 'console', 'scripts'].flatMap((directory) =>
  readdirSync(join(root, directory), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(root.length)),
);
runIfChanged('dist/.built', hashFiles(['package-lock.json', 'tsconfig.json', ...sources]), () => {
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  runCommand('npm run --silent build');
});
