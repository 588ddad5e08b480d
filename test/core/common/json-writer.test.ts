import { expect, test } from 'vitest';
import { JsonWriter } from '../../../core/common/json-writer.ts';

test.each([0, 2])('the text equals that of JSON.stringify with an indent of %i', async (indentWidth) => {
  const header = { 'a "key"': 'line\nbreak', nested: { list: [1, { b: null }] }, omitted: undefined };
  const rows = Array.from({ length: 3000 }, (_, index) => ({ index, text: '한글\n'.repeat(10), list: [] }));
  const chunks = [];
  const writer = new JsonWriter(async (chunk) => void chunks.push(chunk), indentWidth);
  writer.openContainer('{');
  writer.writeFields(header);
  writer.openContainer('[', 'empty');
  writer.closeContainer();
  writer.openContainer('[', 'rows');
  await writer.writeItems(rows);
  writer.closeContainer();
  writer.closeContainer();
  await writer.flushBuffer();
  expect(chunks.length).toBeGreaterThan(1);
  expect(chunks.join('')).toBe(JSON.stringify({ ...header, empty: [], rows }, null, indentWidth));
});
