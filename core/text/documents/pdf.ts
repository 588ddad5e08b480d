import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { getDocument } from 'pdfjs-dist/legacy/build/pdf.mjs';
import { createEncryptedError } from './errors.ts';
import 'pdfjs-dist/legacy/build/pdf.worker.mjs';

/** Stops after the first page that takes the text past `maxChars`. */
export async function extractPdfText(bytes: Buffer, maxChars: number): Promise<string> {
  const libraryDirectory = dirname(createRequire(import.meta.url).resolve('pdfjs-dist/package.json'));
  const pdf = await getDocument({
    data: new Uint8Array(bytes),
    // Without these maps, the text of many Korean and Chinese fonts is silently left out.
    cMapUrl: `${libraryDirectory}/cmaps/`,
    standardFontDataUrl: `${libraryDirectory}/standard_fonts/`,
  }).promise.catch((error: Error) => {
    throw error.name === 'PasswordException' ? createEncryptedError() : error;
  });
  let text = '';
  for (let pageNumber = 1; pageNumber <= pdf.numPages && text.length <= maxChars; pageNumber++) {
    const page = await pdf.getPage(pageNumber);
    const { items } = await page.getTextContent();
    page.cleanup();
    const pieces = items.map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : ''));
    const pageText = normalizeCjk(pieces.join('').trim());
    if (pageText) text += text ? `\n\n${pageText}` : pageText;
  }
  return text;
}

/**
 * Fonts often map a Chinese character to a look-alike radical, or a Hangul syllable to its jamo, which no search would
 * match.
 */
function normalizeCjk(text: string): string {
  return text.replace(/[\u2f00-\u2fdf]/g, (radical) => radical.normalize('NFKC')).normalize();
}
