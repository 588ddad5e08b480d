import { crc32, deflateRawSync } from 'node:zlib';

const buildStream = (data: string, extraEntries = '') =>
  `<< /Length ${data.length} ${extraEntries} >>\nstream\n${data}\nendstream`;
export const encodeUtf16Hex = (text: string) => Buffer.from(text, 'utf16le').swap16().toString('hex');

const HELVETICA = '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>';

/** `pages` are content streams. `extra` becomes object 4, for the font to point at. */
export function buildPdf(pages: string[], { font = HELVETICA, extra = 'null', trailer = '', filter = '' } = {}) {
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, i) => `${5 + 2 * i} 0 R`).join(' ')}] >>`,
    font,
    extra,
    ...pages.flatMap((content, i) => [
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F 3 0 R >> >> /Contents ${6 + 2 * i} 0 R >>`,
      buildStream(content, filter),
    ]),
  ];
  let file = '%PDF-1.7\n';
  let index = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  objects.forEach((object, i) => {
    index += `${String(file.length).padStart(10, '0')} 00000 n \n`;
    file += `${i + 1} 0 obj\n${object}\nendobj\n`;
  });
  const end = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${file.length}\n%%EOF`;
  return Buffer.from(file + index + end, 'latin1');
}

/** Each line is a PDF string: `(Latin)` or `<hex>`. */
export const buildPage = (...lines: string[]) => `BT /F 12 Tf 14 TL 50 700 Td ${lines.join(' Tj T* ')} Tj ET`;

export const buildCjkFont = (encoding: string, ordering: string, extraEntries = '') =>
  `<< /Type /Font /Subtype /Type0 /BaseFont /Sample /Encoding /${encoding} ${extraEntries} /DescendantFonts [<< /Type /Font
  /Subtype /CIDFontType0 /BaseFont /Sample /CIDSystemInfo << /Registry (Adobe) /Ordering (${ordering}) /Supplement 1 >>
  /FontDescriptor << /Type /FontDescriptor /FontName /Sample /Flags 6 >> >>] >>`;

/** As word processors write it: glyph numbers, and a table from those to Unicode. */
export function buildPdfWithUnicodeTable(text: string) {
  const glyphs = [...text].map((_, i) => (i + 1).toString(16).padStart(4, '0'));
  const pairs = [...text].map((character, i) => `<${glyphs[i]}> <${encodeUtf16Hex(character)}>`).join('\n');
  const table = `begincmap 1 begincodespacerange <0000> <ffff> endcodespacerange
    ${glyphs.length} beginbfchar ${pairs} endbfchar endcmap`;
  const font = buildCjkFont('Identity-H', 'Identity', '/ToUnicode 4 0 R');
  return buildPdf([buildPage(`<${glyphs.join('')}>`)], { font, extra: buildStream(table) });
}

function encodeLittleEndian(...fields: [bytes: number, value: number][]) {
  return Buffer.concat(
    fields.map(([bytes, value]) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer, 0, bytes)),
  );
}

export function buildZip(files: Record<string, string>) {
  let body = Buffer.alloc(0);
  let directory = Buffer.alloc(0);
  for (const [path, content] of Object.entries(files)) {
    const name = Buffer.from(path);
    const compressed = deflateRawSync(content);
    const sizes = encodeLittleEndian([4, crc32(content)], [4, compressed.length], [4, Buffer.byteLength(content)]);
    const header = [encodeLittleEndian([4, 20], [2, 8], [4, 0]), sizes, encodeLittleEndian([4, name.length])];
    const offsetFields = encodeLittleEndian([6, 0], [4, 0], [4, body.length]);
    directory = Buffer.concat([directory, Buffer.from('PK\x01\x02\x14\0'), ...header, offsetFields, name]);
    body = Buffer.concat([body, Buffer.from('PK\x03\x04'), ...header, name, compressed]);
  }
  const count = Object.keys(files).length;
  const end = encodeLittleEndian([4, 0], [2, count], [2, count], [4, directory.length], [4, body.length], [2, 0]);
  return Buffer.concat([body, directory, Buffer.from('PK\x05\x06'), end]);
}

export const buildParagraph = (text: string) => `<w:p><w:r><w:t>${text}</w:t></w:r></w:p>`;

export const buildDocx = (body: string) =>
  buildZip({
    'word/document.xml': `<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>${body}</w:body></w:document>`,
  });
