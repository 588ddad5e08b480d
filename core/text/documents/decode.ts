import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { TextDecoder } from 'node:util';

export const DECODE_SLICE_BYTES = 128 * 1024;

/**
 * Decodes `bytes` and converts line endings to `\n`, yielding to the event loop between slices. Stops after the slice
 * that takes the text past `maxChars`.
 */
export async function decodeText(bytes: Uint8Array, decoder: TextDecoder, maxChars = Infinity): Promise<string> {
  let text = '';
  let followsCarriageReturn = false;
  for (let offset = 0; offset < bytes.length && text.length <= maxChars; offset += DECODE_SLICE_BYTES) {
    if (offset > 0) await yieldToEventLoop();
    const end = offset + DECODE_SLICE_BYTES;
    const slice = decoder.decode(bytes.subarray(offset, end), { stream: end < bytes.length });
    text += slice.slice(followsCarriageReturn && slice.startsWith('\n') ? 1 : 0).replace(/\r\n?/g, '\n');
    followsCarriageReturn = slice.endsWith('\r');
  }
  return text;
}
