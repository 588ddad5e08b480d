import { expect, test } from 'vitest';
import { DECODE_SLICE_BYTES, decodeText } from '../../../../core/text/documents/decode.ts';

test.each([
  ['\r\n', '\n'],
  ['한', '한'],
])('%j is decoded across a slice boundary', async (suffix, expectedSuffix) => {
  const text = await decodeText(Buffer.from('x'.repeat(DECODE_SLICE_BYTES - 1) + suffix), new TextDecoder());
  expect(text.slice(DECODE_SLICE_BYTES - 1)).toBe(expectedSuffix);
});

test('decoding stops after the slice that exceeds maxChars', async () => {
  expect(await decodeText(Buffer.alloc(3 * DECODE_SLICE_BYTES, 'x'), new TextDecoder(), 10)).toHaveLength(
    DECODE_SLICE_BYTES,
  );
});
