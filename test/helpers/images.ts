import sharp from 'sharp';

/** A plain image, to be encoded with `.png()` or `.jpeg()`. */
export const createImage = (width, height) => sharp({ create: { width, height, channels: 3, background: 'teal' } });

export const SMALL_PNG = await createImage(8, 8).png().toBuffer();
export const SMALL_JPEG = await createImage(8, 8).jpeg().toBuffer();

export async function getImageSize(dataUrl) {
  const { width, height } = await sharp(Buffer.from(dataUrl.split(',')[1], 'base64')).metadata();
  return [width, height];
}
