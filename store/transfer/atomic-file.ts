import { closeSync, fsyncSync, mkdtempSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

function syncToDisk(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Passes `work` an empty file with mode 0600 on the same file system as `path`, and deletes it afterwards. */
export async function withTempFile<T>(path: string, work: (tempPath: string) => Promise<T>): Promise<T> {
  const directory = mkdtempSync(`${path}.partial-`);
  try {
    const tempPath = join(directory, 'draft');
    writeFileSync(tempPath, '', { mode: 0o600 });
    return await work(tempPath);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** After a power failure, `path` is either the old file or the complete new one. */
export function renameAtomically(tempPath: string, path: string): void {
  syncToDisk(tempPath);
  renameSync(tempPath, path);
  syncToDisk(dirname(path));
}
