import { expect, test } from 'vitest';
import { Redactor } from '../../../core/common/redactor.ts';

const SECRET = 'sk-live>>>???0123456';

function redactSecret(text) {
  const redactor = new Redactor();
  redactor.add(SECRET);
  return redactor.redact(text);
}

test.each(['base64', 'base64url'] as const)('a secret inside a %s value is redacted at every alignment', (encoding) => {
  for (const prefix of ['', 'u:', 'us:', 'user:', 'api:']) {
    for (const suffix of ['', ':x']) {
      const redacted = redactSecret(Buffer.from(prefix + SECRET + suffix).toString(encoding));
      expect(redacted, `prefix "${prefix}", suffix "${suffix}"`).toMatch(/^.{0,7}\[redacted\].{0,6}$/);
    }
  }
});

test('a secret in hexadecimal is redacted in either case', () => {
  const hex = Buffer.from(SECRET).toString('hex');
  expect(redactSecret(`${hex} ${hex.toUpperCase()}`)).toBe('[redacted] [redacted]');
});

test('the Base64 of another value is unchanged', () => {
  const encoded = Buffer.from(SECRET.replace('live', 'test')).toString('base64');
  expect(redactSecret(encoded)).toBe(encoded);
});
