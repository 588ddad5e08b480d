import { randomBytes } from 'node:crypto';
import sharp from 'sharp';
import type { SayOptions, TelegramBot } from '../../testing/telegram/bot.ts';

/** A message with no reply after this time counts as lost. */
export const REPLY_TIMEOUT_MS = 60_000;

export interface UploadedFile {
  name: string;
  mimeType: string;
  bytes: Uint8Array;
}

/** Hosts `file` on the mock platform, and returns the options of a message that carries it. */
export function attachFile(bot: TelegramBot, { name, mimeType, bytes }: UploadedFile, caption: string): SayOptions {
  bot.files.set(name, bytes);
  const document = {
    file_id: name,
    file_unique_id: name,
    file_name: name,
    mime_type: mimeType,
    file_size: bytes.length,
  };
  return { fields: { caption, document } };
}

export function createHtmlFile(byteCount: number): UploadedFile {
  const paragraph = '<p>Paragraph with <b>some</b> text.</p>';
  const html = `<!doctype html><html><body>${paragraph.repeat(byteCount / paragraph.length)}</body></html>`;
  return { name: `page-${byteCount}.html`, mimeType: 'text/html', bytes: Buffer.from(html) };
}

/** Random pixels do not compress, so the PNG has about `byteCount` bytes. */
export async function createNoiseImage(byteCount: number): Promise<UploadedFile> {
  const edge = Math.floor(Math.sqrt(byteCount / 3));
  const image = sharp(randomBytes(edge * edge * 3), { raw: { width: edge, height: edge, channels: 3 } });
  const bytes = await image.png({ compressionLevel: 0 }).toBuffer();
  return { name: `image-${byteCount}.png`, mimeType: 'image/png', bytes };
}

/** Random characters from a block of 3,500, so that nearly every bigram is a distinct index term. */
export function generateChineseText(characterCount: number): string {
  const codeUnits = new Uint16Array(characterCount).map(() => 0x4e00 + Math.random() * 3500);
  return Buffer.from(codeUnits.buffer).toString('utf16le');
}
