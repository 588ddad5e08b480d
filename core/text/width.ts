import { createRequire } from 'node:module';
import type StringWidth from 'string-width';

let stringWidth: typeof StringWidth | undefined;

/**
 * The number of columns that `text` occupies in a monospace font. `string-width` is loaded on the first call, since
 * loading it takes about 50 ms and 10 MB. Not for the console, since browsers have no `createRequire`.
 */
export function getDisplayWidth(text: string): number {
  stringWidth ??= createRequire(import.meta.url)('string-width').default as typeof StringWidth;
  return stringWidth(text);
}
