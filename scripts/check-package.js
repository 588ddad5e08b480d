// Installs Foyer outside the checkout, as a user would, and tries it there.
// It installs the tarball of `npm pack` or, with --git, the last commit from a git+file:// URL.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { buildPage, buildPdf } from '../test/core/text/documents/sample-files.ts';

const { git } = parseArgs({ options: { git: { type: 'boolean' } } }).values;
const root = join(import.meta.dirname, '..');
const project = mkdtempSync(join(tmpdir(), 'foyer-user-'));

const readManifest = (...directory) => JSON.parse(readFileSync(join(...directory, 'package.json'), 'utf8'));
const runCommand = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, stdio: ['ignore', 'inherit', 'inherit'] });
const formatMegabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

function describeDirectorySize(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const bytes = files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
  return `${formatMegabytes(bytes)} in ${files.length} files`;
}

function installPackages(...args) {
  const types = `@types/node@${readManifest(root).devDependencies['@types/node']}`;
  runCommand(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', types, ...args);
}

function installTarball() {
  runCommand(root, process.execPath, 'scripts/prepare.js');
  runCommand(root, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', project);
  const tarball = join(project, `foyer-${readManifest(root).version}.tgz`);
  console.log(`The tarball is ${formatMegabytes(statSync(tarball).size)}.`);
  installPackages(tarball);
}

try {
  writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
  if (git) installPackages(`git+${pathToFileURL(root)}`);
  else installTarball();

  const modules = join(project, 'node_modules');
  console.log(
    `Installed, Foyer is ${describeDirectorySize(join(modules, 'foyer'))}; with its dependencies, ${describeDirectorySize(modules)}.`,
  );
  for (const name of ['wechaty', 'vitest', 'typescript', 'ai', 'openai'])
    assert.ok(!existsSync(join(modules, name)), `${name} was installed too`);

  writeFileSync(join(project, 'hours.pdf'), buildPdf([buildPage('(The shop opens at nine)')]));
  cpSync(join(root, 'examples'), project, { recursive: true });
  cpSync(join(root, 'test/package/installed.ts'), join(project, 'installed.ts'));
  cpSync(join(root, 'test/package/tsconfig.user.json'), join(project, 'tsconfig.json'));
  runCommand(project, process.execPath, join(root, 'node_modules/typescript/bin/tsc'));
  runCommand(project, process.execPath, '--test-reporter=spec', 'installed.js');
} finally {
  rmSync(project, { recursive: true, force: true });
}
