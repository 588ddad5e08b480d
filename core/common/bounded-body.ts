import { FoyerError } from './errors.ts';

export class BodyTooLargeError extends FoyerError {
  constructor(maxBytes: number) {
    super('too_large', `larger than the limit of ${maxBytes} bytes`);
  }
}

/** Buffers `body`. Throws `BodyTooLargeError` as soon as it exceeds `maxBytes`. */
export async function readBoundedBody(
  body: AsyncIterable<Uint8Array>,
  maxBytes: number,
  inspectChunk?: (chunk: Uint8Array) => void,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) throw new BodyTooLargeError(maxBytes);
    inspectChunk?.(chunk);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}
