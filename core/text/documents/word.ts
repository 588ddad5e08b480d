import mammoth from 'mammoth';
import { extractHtmlText } from './html.ts';

/** Goes through HTML because mammoth's plain text loses tables, list numbers and footnotes. */
export async function extractWordText(buffer: Buffer): Promise<string> {
  const { value } = await mammoth.convertToHtml(
    { buffer },
    { convertImage: mammoth.images.imgElement(async () => ({ src: '' })), includeEmbeddedStyleMap: false },
  );
  return extractHtmlText(value);
}
