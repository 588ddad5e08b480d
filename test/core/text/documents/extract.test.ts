import { deflateSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { extractText, mayBeReadable, UnreadableDocumentError } from '../../../../core/text/documents/extract.ts';
import { extractHtmlText } from '../../../../core/text/documents/html.ts';
import { extractPdfText } from '../../../../core/text/documents/pdf.ts';
import { parseInSubprocess } from '../../../../core/text/documents/subprocess.ts';
import {
  buildCjkFont,
  buildDocx,
  buildPage,
  buildParagraph,
  buildPdf,
  buildPdfWithUnicodeTable,
  buildZip,
  encodeUtf16Hex,
} from './sample-files.ts';

const extractFile = (content: Buffer | string, name?: string, maxChars = 1000) =>
  extractText({ bytes: Buffer.from(content), name }, { maxChars });

describe('text files', () => {
  test('a BOM is removed and line endings are normalised', async () => {
    expect(await extractFile('\ufeff이름,값\r\na,1\rb,2\n', 'A.CSV')).toEqual({
      text: '이름,값\na,1\nb,2\n',
      truncated: false,
    });
  });

  test('truncation keeps characters whole, and is reported only when text is omitted', async () => {
    expect(await extractFile('ab😀', 'a.txt', 3)).toEqual({ text: 'ab', truncated: true });
    expect(await extractFile('a\r\n\r\n', 'a.txt', 3)).toEqual({ text: 'a\n\n', truncated: false });
    expect(await extractFile('\r\n\r\n\r\na', 'a.txt', 3)).toEqual({ text: '\n\n\n', truncated: true });
  });
});

test.each([
  ['a.zip', 'application/octet-stream', false],
  ['setup.EXE', undefined, false],
  [undefined, 'video/mp4', false],
  ['main.ts', 'video/mp2t', true],
  ['sales.csv', 'application/vnd.ms-excel', true],
  ['Makefile', 'application/octet-stream', true],
  [undefined, 'Application/LD+JSON; charset=utf-8', true],
])('%s of type %s is worth downloading: %s', (name, mimeType, expected) => {
  expect(mayBeReadable({ name, mimeType })).toBe(expected);
});

describe.concurrent('documents', () => {
  test('a PDF is detected by its content, keeps lines and pages, and leaves the bytes usable', async () => {
    const bytes = buildPdf([buildPage('(One)', '(Two)'), buildPage('(Three)')]);
    const copy = Buffer.from(bytes);
    expect(await extractText({ bytes }, { maxChars: 100 })).toEqual({ text: 'One\nTwo\n\nThree', truncated: false });
    expect(bytes).toEqual(copy);
  });

  test('a long PDF is truncated, even where a page ends exactly at the limit', async () => {
    expect(await extractFile(buildPdf([buildPage('(One)'), buildPage('(Two)')]), 'a.pdf', 3)).toEqual({
      text: 'One',
      truncated: true,
    });
  });

  test('CJK radicals are normalised, and full-width punctuation is kept', async () => {
    expect(await extractPdfText(buildPdfWithUnicodeTable('회의록，会议\u2f47期'), 100)).toBe('회의록，会议日期');
  });

  test.for([
    ['UniKS-UCS2-H', 'Korea1', encodeUtf16Hex('회의록'), '회의록'],
    ['GBK-EUC-H', 'GB1', 'd6d0cec4', '中文'],
  ] as const)('a font with the predefined encoding %s is read', async ([encoding, ordering, hex, text]) => {
    expect(
      (await extractFile(buildPdf([buildPage(`<${hex}>`)], { font: buildCjkFont(encoding, ordering) }))).text,
    ).toBe(text);
  });

  test('a Word table keeps each value in its row and column', async () => {
    const buildCell = (text: string, merge = '') => `<w:tc><w:tcPr>${merge}</w:tcPr>${buildParagraph(text)}</w:tc>`;
    const rows = [
      buildCell('지역') + buildCell('Total'),
      buildCell('서울', '<w:vMerge w:val="restart"/>') + buildCell('1 &lt; 2'),
      buildCell('', '<w:vMerge/>') + buildCell('3'),
    ];
    const table = `<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join('')}</w:tbl>`;
    expect((await extractFile(buildDocx(buildParagraph('Sales') + table + buildParagraph('End')), 'a.docx')).text).toBe(
      'Sales\n\n| 지역 | Total |\n| 서울 | 1 < 2 |\n| 서울 | 3 |\n\nEnd',
    );
  });

  const compoundFileHeader = Buffer.from('d0cf11e0a1b11ae1', 'hex');
  const password = `/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <${'1'.repeat(64)}> /U <${'2'.repeat(64)}> >> /ID [<01> <01>]`;
  test.for([
    ['euc-kr.csv', Buffer.from('c7d1b1db', 'hex'), 'not_utf8', /CSV UTF-8/],
    ['utf-16.txt', Buffer.from('plain', 'utf16le'), 'not_utf8', /UTF-8/],
    ['empty.pdf', Buffer.alloc(0), 'no_text', /empty/],
    ['old.doc', compoundFileHeader, 'unsupported', /Save it as \.docx/],
    ['sheet.xlsx', buildZip({ 'xl/workbook.xml': '<a/>' }), 'unsupported', /CSV/],
    [
      'locked.docx',
      Buffer.concat([compoundFileHeader, Buffer.from('EncryptedPackage', 'utf16le')]),
      'encrypted',
      /password/,
    ],
    ['locked.pdf', buildPdf([buildPage('(One)')], { trailer: password }), 'encrypted', /password/],
    ['scan.pdf', buildPdf(['0 0 100 100 re f']), 'no_text', /scan/],
    ['half.docx', buildDocx(buildParagraph('One')).subarray(0, 90), 'damaged', /damaged/],
  ] as const)('%s is refused with its cause', async ([name, bytes, reason, message]) => {
    const error = await extractFile(bytes, name).catch((error) => error);
    expect(error).toBeInstanceOf(UnreadableDocumentError);
    expect(error).toMatchObject({ reason, message: expect.stringMatching(message) });
  });
});

test('HTML inside a table is kept: captions, nested tables and spanned columns', () => {
  const html = '<table><caption>Q1</caption><tr><td colspan=2>a<td>b<tr><td>c<td><table><tr><td>d</table><td>e</table>';
  expect(extractHtmlText(html)).toBe('Q1\n| a |  | b |\n| c | | d | | e |');
});

describe('hostile files', () => {
  const buildJob = (bytes: Buffer) => ({ format: 'pdf', bytes, maxChars: 100 }) as const;
  const compress = (content: Buffer) => deflateSync(content, { level: 1 }).toString('latin1');
  const buildSlowPdf = () =>
    buildPdf(Array(200).fill(compress(Buffer.alloc(4_000_000, 'q Q '))), { filter: '/Filter /FlateDecode' });

  test('a decompression bomb is refused at a memory limit that a valid file fits', async () => {
    const limits = { memoryMib: 256, deadlineMs: 600_000 };
    const doubleCompressed = compress(deflateSync(Buffer.alloc(300 * 2 ** 20), { level: 1 }));
    const bomb = buildPdf([doubleCompressed], { filter: '/Filter [/FlateDecode /FlateDecode]' });
    await expect(parseInSubprocess(buildJob(bomb), undefined, limits)).rejects.toMatchObject({ reason: 'too_complex' });
    expect(await parseInSubprocess(buildJob(buildPdf([buildPage('(One)')])), undefined, limits)).toBe('One');
  });

  test('a file that exceeds deadlineMs is refused', async () => {
    const parsing = parseInSubprocess(buildJob(buildSlowPdf()), undefined, { memoryMib: 4096, deadlineMs: 300 });
    await expect(parsing).rejects.toMatchObject({ reason: 'too_complex' });
  });

  test('two workspaces parse one file each at a time, and an abort rejects both running and queued jobs', async () => {
    const countChildProcesses = () => process.getActiveResourcesInfo().filter((kind) => kind === 'ProcessWrap').length;
    await expect.poll(countChildProcesses).toBe(0);
    const bytes = buildSlowPdf();
    const controller = new AbortController();
    const results = Array.from({ length: 7 }, (_, index) =>
      parseInSubprocess(buildJob(bytes), {
        tenant: index < 5 ? 'acme' : `other-${index}`,
        signal: controller.signal,
      }).catch((error) => error),
    );
    await expect.poll(countChildProcesses).toBe(2);
    controller.abort('stopped');
    expect(await Promise.all(results)).toEqual(Array(7).fill('stopped'));
    await expect.poll(countChildProcesses).toBe(0);
    expect((await extractFile(buildDocx(buildParagraph('Next')))).text).toBe('Next');
  });
});
