import { hash, randomFillSync, timingSafeEqual } from 'node:crypto';

/** Omits i, l, o and u, so that an id is unambiguous when read aloud or typed on a phone. */
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';
const pool = { bytes: new Uint8Array(4096), used: 4096 };

/**
 * A cryptographically random id with 5 bits in each character. Bytes are drawn in bulk, since every message needs an
 * id.
 */
export function createRandomId(length: number): string {
  if (pool.used + length > pool.bytes.length) {
    randomFillSync(pool.bytes);
    pool.used = 0;
  }
  let id = '';
  for (let i = 0; i < length; i++) id += ALPHABET[(pool.bytes[pool.used++] ?? 0) % ALPHABET.length];
  return id;
}

/** The stored form of an API key, an invite code or a sign-in token. */
export const hashToken = (token: string): string => hash('sha256', token, 'hex');

/** A constant-time comparison, for tokens of equal length. */
export function compareTokens(actual: string, expected: string): boolean {
  const [actualBytes, expectedBytes] = [Buffer.from(actual), Buffer.from(expected)];
  return actualBytes.length === expectedBytes.length && timingSafeEqual(actualBytes, expectedBytes);
}
