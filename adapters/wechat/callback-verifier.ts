import { hash, randomInt } from 'node:crypto';
import { decrypt, encrypt, getSignature } from '@wecom/crypto';
import { z } from 'zod';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { compareTokens } from '../../core/common/ids.ts';
import { isWithinClockSkew, MAX_CLOCK_SKEW_MS } from '../shared/webhook.ts';
import type { WechatConfig } from './platform.ts';
import { formatXml, parseXml } from './xml.ts';

const encryptedBodySchema = z.object({ Encrypt: z.string().trim().min(1) });

/** A request failed authentication. */
export class SignatureError extends FoyerError {
  constructor(reason: string) {
    super('wechat_unproven', reason);
  }
}

/** Authenticates callbacks, and encrypts responses in safe mode. A failed check throws a `SignatureError`. */
export class CallbackVerifier {
  readonly #config: WechatConfig;
  readonly #clock: Clock;
  readonly #createdAt: number;
  /**
   * In plaintext mode, the body digest of each signature, oldest first. Not an LRU cache: early eviction would allow a
   * replay.
   */
  readonly #seenSignatures = new Map<string, { digest: string; seenAt: number }>();

  constructor(config: WechatConfig, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
    this.#createdAt = clock.now();
  }

  /** Verifies the GET request with which WeChat validates a callback URL. */
  verifyHandshake(query: URLSearchParams): void {
    const signature = this.#verifySignature(query, 'signature', '');
    if (this.#config.plaintext) this.#bindSignatureToBody(signature, '');
  }

  /** Verifies a callback, and returns its decrypted XML. */
  decodeRequest(query: URLSearchParams, body: string): string {
    const { encoding_aes_key: key, app_id: appId } = this.#config;
    if (key === undefined) return this.#verifyPlaintext(query, body);
    const ciphertext = encryptedBodySchema.safeParse(parseXml(body)).data?.Encrypt;
    if (!ciphertext) throw new SignatureError("it is not encrypted: choose safe mode in the account's server settings");
    this.#verifySignature(query, 'msg_signature', ciphertext);
    let decrypted: { message: string; id: string };
    try {
      decrypted = decrypt(key, ciphertext);
    } catch {
      throw new SignatureError('it cannot be decrypted: check encoding_aes_key');
    }
    if (decrypted.id !== appId) throw new SignatureError('it is for another AppID: check app_id and encoding_aes_key');
    return decrypted.message;
  }

  /** Returns the response body for `xml`, encrypted and signed unless in plaintext mode. */
  encodeResponse(xml: string): string {
    const { encoding_aes_key: key, app_id: appId, token } = this.#config;
    if (key === undefined) return xml;
    const [Encrypt, TimeStamp, Nonce] = [encrypt(key, xml, appId), this.getUnixTime(), String(randomInt(2 ** 32))];
    return formatXml({ Encrypt, MsgSignature: getSignature(token, TimeStamp, Nonce, Encrypt), TimeStamp, Nonce });
  }

  /** Returns the current Unix time in seconds. */
  getUnixTime(): number {
    return Math.floor(this.#clock.now() / 1000);
  }

  assertFreshTimestamp(seconds: number): void {
    if (isWithinClockSkew(seconds, this.#clock.now())) return;
    throw new SignatureError(
      "its time is over five minutes from this machine's: it is a replay, or the clock is wrong",
    );
  }

  #verifySignature(query: URLSearchParams, parameterName: string, signedPayload: string): string {
    const timestamp = query.get('timestamp') ?? '';
    const signature = getSignature(this.#config.token, timestamp, query.get('nonce') ?? '', signedPayload);
    if (!compareTokens(query.get(parameterName) ?? '', signature)) {
      throw new SignatureError('its signature is missing or wrong: check token');
    }
    this.assertFreshTimestamp(Number(timestamp));
    return signature;
  }

  #verifyPlaintext(query: URLSearchParams, body: string): string {
    const signature = this.#verifySignature(query, 'signature', '');
    if (query.has('msg_signature'))
      throw new SignatureError('it is encrypted: set encoding_aes_key in place of plaintext');
    if (Number(query.get('timestamp')) < Math.floor(this.#createdAt / 1000)) {
      throw new SignatureError('it was signed before Foyer started, so its signature may have been used');
    }
    this.#bindSignatureToBody(signature, body);
    return body;
  }

  /**
   * The plaintext signature does not cover the body, so it is accepted only with the first body that it arrives with.
   */
  #bindSignatureToBody(signature: string, body: string): void {
    const now = this.#clock.now();
    for (const [seenSignature, { seenAt }] of this.#seenSignatures) {
      if (now - seenAt <= 2 * MAX_CLOCK_SKEW_MS) break;
      this.#seenSignatures.delete(seenSignature);
    }
    const digest = hash('sha256', body, 'base64');
    const firstUse = this.#seenSignatures.get(signature);
    if (!firstUse) this.#seenSignatures.set(signature, { digest, seenAt: now });
    else if (firstUse.digest !== digest) throw new SignatureError('its signature was already used for another message');
  }
}
