import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/**
 * Resolves `path` against the root of Foyer's package, whether the sources, the library build or the bundle is running.
 */
export function resolvePackagePath(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('foyer/package.json')), path);
}
