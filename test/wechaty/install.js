// Installs Wechaty and its mock puppet in this directory, to keep their 350 packages out of Foyer's installation.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const lock = join(import.meta.dirname, 'package-lock.json');
const installed = join(import.meta.dirname, 'node_modules', '.foyer-installed');

if (!existsSync(installed) || !readFileSync(installed).equals(readFileSync(lock))) {
  console.error('Installing Wechaty for the tests.');
  const command = 'npm ci --ignore-scripts --no-audit --no-fund --loglevel=error';
  const { status } = spawnSync(command, { cwd: import.meta.dirname, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
  copyFileSync(lock, installed);
}
