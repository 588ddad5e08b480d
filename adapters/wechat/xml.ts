import { XMLParser } from 'fast-xml-parser';

/** Values are kept as strings: `MsgId` has 64 bits, and "007" must not become 7. */
const parser = new XMLParser({ processEntities: false, parseTagValue: false, trimValues: false });

/** Parsing precedes the signature check in safe mode, so its cost must be small. WeChat sends a few kilobytes. */
const MAX_SOURCE_LENGTH = 128 * 1024;
const MAX_TAG_COUNT = 2000;

const CDATA = /<!\[CDATA\[.*?(?:\]\]>|$)/gs;
const NOT_ALLOWED_IN_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** Returns the children of `<xml>`, or `undefined` for invalid or oversized XML, or any declaration: WeChat never sends a DOCTYPE. */
export function parseXml(source: string): unknown {
  if (source.length > MAX_SOURCE_LENGTH) return undefined;
  const markup = source.replace(CDATA, '');
  if (markup.includes('<!') || markup.split('<', MAX_TAG_COUNT + 2).length > MAX_TAG_COUNT + 1) return undefined;
  try {
    return parser.parse(source).xml;
  } catch {
    // The parser's error would quote the text.
    return undefined;
  }
}

export function formatXml(fields: Record<string, string | number>): string {
  const children = Object.entries(fields).map(
    ([name, value]) => `<${name}>${typeof value === 'number' ? value : formatCdata(value)}</${name}>`,
  );
  return `<xml>${children.join('')}</xml>`;
}

function formatCdata(text: string): string {
  return `<![CDATA[${text.replace(NOT_ALLOWED_IN_XML, '').replaceAll(']]>', ']]]]><![CDATA[>')}]]>`;
}
