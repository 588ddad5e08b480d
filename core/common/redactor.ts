/** Shorter values would match ordinary words and numbers. */
const MIN_SECRET_LENGTH = 6;

const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/**
 * The Base64 characters that `secret` alone determines, at each of its three possible byte alignments inside a longer
 * value, such as the `user:secret` of a Basic authorisation header.
 */
function encodeBase64Fragments(secret: string): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.from(' '.repeat(offset) + secret);
    const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3)];
    return [bytes.toString('base64'), bytes.toString('base64url')].map((encoded) => encoded.slice(start, end));
  });
}

/** `secret` in its plain, URL, form, JSON, Base64 and hexadecimal encodings. */
function listEncodings(secret: string): string[] {
  const json = escapeJson(secret);
  // Some JSON encoders, such as PHP's, escape slashes.
  const quoted = [json, json.replaceAll('/', '\\/')];
  const formEncoded = new URLSearchParams({ '': secret }).toString().slice(1);
  const hex = Buffer.from(secret).toString('hex');
  const encoded = [...encodeBase64Fragments(secret), hex, hex.toUpperCase()];
  // A log line is itself JSON, so a JSON response body inside it is escaped twice.
  return [
    secret,
    ...quoted,
    ...quoted.map(escapeJson),
    encodeURIComponent(secret.toWellFormed()),
    formEncoded,
    ...encoded,
  ];
}

/** Removes registered secrets from text before it leaves the process. */
export class Redactor {
  /** Longest first, or a secret that contains another would be only partly redacted. */
  #encodings: string[] = [];

  add(secret: string): void {
    if (secret.length < MIN_SECRET_LENGTH) return;
    const encodings = listEncodings(secret);
    if (encodings.every((encoding) => this.#encodings.includes(encoding))) return;
    this.#encodings = [...new Set([...this.#encodings, ...encodings])].sort((a, b) => b.length - a.length);
  }

  redact(text: string): string {
    let redacted = text;
    for (const encoding of this.#encodings) redacted = redacted.replaceAll(encoding, '[redacted]');
    return redacted;
  }
}
