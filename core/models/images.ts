import type { Metadata } from 'sharp';
import { DECODER_MIB_PER_WORKSPACE, decoderMemory } from '../common/decoder-memory.ts';
import { FoyerError } from '../common/errors.ts';
import type { Image } from '../contracts/model.ts';

/** `getMaxImageTokens` in `budget/estimate.ts` holds only for images within this width and height. */
const MAX_EDGE_PIXELS = 1568;
/** Anthropic refuses an image over 5 MB in base64. */
export const MAX_IMAGE_BYTES = 3_500_000;
/** Bounds the decoder's memory. */
export const MAX_INPUT_MEGAPIXELS = 70;
const DECODE_TIMEOUT_SECONDS = 20;
/** Covers resizing and encoding, and keeps one workspace to two of libuv's four threads. */
const PIPELINE_MIB = 110;

/**
 * Magic numbers of the formats that models accept. Platforms omit or misreport the MIME type, and Anthropic rejects a
 * mismatch.
 */
export const IMAGE_SIGNATURES = Object.entries({
  'image/jpeg': /^\xff\xd8/,
  'image/png': /^\x89PNG/,
  'image/gif': /^GIF8/,
  'image/webp': /^RIFF.{4}WEBP/s,
});

export class UnreadableImageError extends FoyerError {
  constructor() {
    super(
      'unreadable_image',
      `Expected an undamaged JPEG, PNG, GIF or WebP image of at most ${MAX_INPUT_MEGAPIXELS} megapixels`,
    );
  }
}

/** Baseline JPEG and non-interlaced PNG are decoded a few rows at a time. Other images are decoded whole. */
function estimateDecoderMib({
  format,
  isProgressive,
  width,
  height,
  channels,
  depth,
  chromaSubsampling,
}: Metadata): number {
  let bytesPerPixel = 4;
  // A progressive JPEG keeps a 16-bit coefficient for each sample.
  if (format === 'jpeg') bytesPerPixel = isProgressive ? (chromaSubsampling === '4:2:0' ? 3 : 2 * channels) : 0;
  if (format === 'png') bytesPerPixel = isProgressive ? channels * (depth === 'ushort' ? 2 : 1) : 0;
  return Math.ceil((width * height * bytesPerPixel) / 2 ** 20);
}

/**
 * Returns the image upright, as one frame, and within `MAX_EDGE_PIXELS` and `MAX_IMAGE_BYTES`: unchanged if it already
 * is, otherwise as a JPEG. Waits for `tenant`'s share of the decoder memory. Throws `UnreadableImageError`.
 */
export async function prepareImage(bytes: Uint8Array, tenant: string, signal: AbortSignal): Promise<Image> {
  const input = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const header = input.toString('latin1', 0, 12);
  // Checked first, so that untrusted bytes never reach sharp's other decoders, such as SVG and TIFF.
  const mimeType = IMAGE_SIGNATURES.find(([, signature]) => signature.test(header))?.[0];
  if (!mimeType) throw new UnreadableImageError();
  const { default: sharp } = await import('sharp');
  const rejectImage = (): never => {
    throw new UnreadableImageError();
  };
  const image = sharp(input, { autoOrient: true, failOn: 'error', limitInputPixels: MAX_INPUT_MEGAPIXELS * 1e6 });
  const metadata = await image.metadata().catch(rejectImage);
  const decoderMib = estimateDecoderMib(metadata);
  if (decoderMib > DECODER_MIB_PER_WORKSPACE) rejectImage();
  using _permit = await decoderMemory.acquire(tenant, decoderMib + PIPELINE_MIB, signal);
  // Also for an image that is sent unchanged: only decoding detects damage.
  const jpeg = await image
    .timeout({ seconds: DECODE_TIMEOUT_SECONDS })
    .resize(MAX_EDGE_PIXELS, MAX_EDGE_PIXELS, { fit: 'inside', withoutEnlargement: true })
    .flatten({ background: 'white' })
    .jpeg({ quality: 85 })
    .toBuffer()
    .catch(rejectImage);
  const { width, height, orientation = 1, pages = 1 } = metadata;
  const isWithinLimits = Math.max(width, height) <= MAX_EDGE_PIXELS && input.length <= MAX_IMAGE_BYTES;
  return isWithinLimits && orientation === 1 && pages === 1
    ? { mimeType, base64: input.toString('base64') }
    : { mimeType: 'image/jpeg', base64: jpeg.toString('base64') };
}
