import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto';

/** The mock server's implementation of WeChat's formats. It shares no code with the adapter, so that each checks the other. */

export type Fields = Record<string, string | number>;

const PADDING_BLOCK = 32;
const FIELD_PATTERN = /<(\w+)>((?:<!\[CDATA\[(?:(?!\]\]>).)*\]\]>)+|\d+)<\/\1>/gs;

export function computeSignature(...parts: (string | number)[]): string {
  return hash('sha1', parts.map(String).sort().join(''));
}

export function toXml(fields: Fields): string {
  const value = (each: string | number): string | number =>
    typeof each === 'number' ? each : `<![CDATA[${each.split(']]>').join(']]]]><![CDATA[>')}]]>`;
  const lines = Object.entries(fields).map(([name, each]) => `<${name}>${value(each)}</${name}>\n`);
  return `<xml>${lines.join('')}</xml>`;
}

/** Throws unless the document is one `<xml>` of distinct fields, each a number or CDATA. */
export function fromXml(xml: string): Record<string, string> {
  const fields: Record<string, string> = {};
  const rest = xml.replace(FIELD_PATTERN, (_, name: string, value: string) => {
    if (name in fields) throw new Error(`The reply has two ${name} fields`);
    fields[name] = value.replace(/<!\[CDATA\[(.*?)\]\]>/gs, '$1');
    return '';
  });
  if (rest.replace(/\s/g, '') !== '<xml></xml>') throw new Error(`The reply is not well formed: ${rest}`);
  return fields;
}

export function encrypt(aesKey: string, xml: string, appId: string): string {
  const key = Buffer.from(aesKey, 'base64');
  const length = Buffer.alloc(4);
  length.writeUInt32BE(Buffer.byteLength(xml));
  const plaintext = Buffer.concat([randomBytes(16), length, Buffer.from(xml + appId)]);
  const padding = PADDING_BLOCK - (plaintext.length % PADDING_BLOCK);
  const cipher = createCipheriv('aes-256-cbc', key, key.subarray(0, 16)).setAutoPadding(false);
  return cipher.update(Buffer.concat([plaintext, Buffer.alloc(padding, padding)])).toString('base64');
}

export function decrypt(aesKey: string, ciphertext: string): { xml: string; appId: string } {
  const key = Buffer.from(aesKey, 'base64');
  const plaintext = createDecipheriv('aes-256-cbc', key, key.subarray(0, 16))
    .setAutoPadding(false)
    .update(ciphertext, 'base64');
  const end = 20 + plaintext.readUInt32BE(16);
  return { xml: `${plaintext.subarray(20, end)}`, appId: `${plaintext.subarray(end, -Number(plaintext.at(-1)))}` };
}
