import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes, timingSafeEqual } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Transaction } from '../../store/store.ts';
import { FoyerError } from '../common/errors.ts';

const MIN_MASTER_KEY_LENGTH = 16;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The source of the master key: `variable` if set, else `file`. With neither, the key exists in memory only. */
export interface KeySource {
  variable: string | undefined;
  file: string | undefined;
}

interface DerivedKeys {
  vault: Buffer;
  hmac: Buffer;
  fingerprint: Buffer;
}

function deriveKeys(masterKey: string): DerivedKeys {
  if (masterKey.length < MIN_MASTER_KEY_LENGTH) {
    const advice = 'Make one with: openssl rand -hex 32';
    throw new FoyerError(
      'master_key',
      `The master key must be at least ${MIN_MASTER_KEY_LENGTH} characters. ${advice}`,
    );
  }
  const deriveSubkey = (purpose: string): Buffer =>
    Buffer.from(hkdfSync('sha256', masterKey, '', `foyer ${purpose}`, 32));
  return { vault: deriveSubkey('vault'), hmac: deriveSubkey('alias'), fingerprint: deriveSubkey('fingerprint') };
}

const deriveHmac = (keys: DerivedKeys, tenant: string, text: string): string =>
  createHmac('sha256', keys.hmac).update(`${tenant}\0${text}`).digest('hex').slice(0, 32);

const derivePseudonym = (keys: DerivedKeys, tenant: string, userId: string): string =>
  `erased:${deriveHmac(keys, tenant, userId)}`;

/**
 * Encrypts and hashes with keys derived from the master key. The master key is generated on first use; its fingerprint
 * is then stored, and any other key is rejected.
 */
export class Keyring {
  readonly #source: KeySource;
  #keys: DerivedKeys | undefined;

  constructor(source: KeySource) {
    this.#source = source;
  }

  /** Throws unless the key matches the stored fingerprint. Without a fingerprint, any key of valid length passes. */
  async verifyMasterKey(tx: Transaction): Promise<void> {
    if (!(await this.#findVerifiedKeys(tx)) && this.#source.variable) deriveKeys(this.#source.variable);
  }

  /**
   * Verifies the key at server start-up; `tx` must be a write. Stores the fingerprint immediately if the key comes from
   * the environment or `isMultiHost` is true. Otherwise a command run without the variable, or another node, would
   * generate a different key and lock this server out.
   */
  async initializeMasterKey(tx: Transaction, isMultiHost: boolean): Promise<void> {
    await (this.#source.variable || isMultiHost ? this.#getOrCreateKeys(tx) : this.#findVerifiedKeys(tx));
  }

  /**
   * The pseudonym of `userId` in `tenant`, or `userId` itself if no master key exists, and therefore no erased user.
   */
  async getPseudonymOrUserId(tx: Transaction, tenant: string, userId: string): Promise<string> {
    return (await this.createPseudonymFunction(tx))(tenant, userId);
  }

  /** `getPseudonymOrUserId` for many users, with one read of the store. */
  async createPseudonymFunction(tx: Transaction): Promise<(tenant: string, userId: string) => string> {
    const keys = await this.#findVerifiedKeys(tx);
    return (tenant, userId) => (keys ? derivePseudonym(keys, tenant, userId) : userId);
  }

  async computePseudonym(tx: Transaction, tenant: string, userId: string): Promise<string> {
    return derivePseudonym(await this.#getOrCreateKeys(tx), tenant, userId);
  }

  /** A keyed hash of `text`, specific to `tenant`. Creates the master key if the store has none. */
  async computeHmac(tx: Transaction, tenant: string, text: string): Promise<string> {
    return deriveHmac(await this.#getOrCreateKeys(tx), tenant, text);
  }

  /**
   * AES-256-GCM with `tenant` and `name` as associated data, so a ciphertext copied to another row fails to decrypt.
   */
  async encryptSecret(tx: Transaction, tenant: string, name: string, value: string): Promise<string> {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', (await this.#getOrCreateKeys(tx)).vault, nonce);
    cipher.setAAD(Buffer.from(`${tenant}\0${name}`));
    return Buffer.concat([nonce, cipher.update(value), cipher.final(), cipher.getAuthTag()]).toString('base64');
  }

  async decryptSecret(tx: Transaction, tenant: string, name: string, ciphertext: string): Promise<string> {
    const bytes = Buffer.from(ciphertext, 'base64');
    const decipher = createDecipheriv(
      'aes-256-gcm',
      (await this.#getOrCreateKeys(tx)).vault,
      bytes.subarray(0, NONCE_BYTES),
    );
    decipher.setAAD(Buffer.from(`${tenant}\0${name}`)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  }

  /** Reads the fingerprint on each call, because another process may have generated the key since this one started. */
  async #findVerifiedKeys(tx: Transaction): Promise<DerivedKeys | undefined> {
    const fingerprint = await tx.users.getKeyFingerprint();
    if (fingerprint === undefined) return undefined;
    const keys = this.#loadKeys();
    if (keys && timingSafeEqual(keys.fingerprint, Buffer.from(fingerprint, 'hex'))) return keys;
    const problem = keys ? 'is not the one that this store was written with' : 'is missing';
    throw new FoyerError(
      'master_key',
      `The master key ${problem}. Set FOYER_MASTER_KEY to the original, or restore ${this.#source.file}`,
    );
  }

  async #getOrCreateKeys(tx: Transaction): Promise<DerivedKeys> {
    const verifiedKeys =
      (await this.#findVerifiedKeys(tx)) ??
      // Another write may be creating the key.
      (await tx.acquireLock('master key').then(() => this.#findVerifiedKeys(tx)));
    if (verifiedKeys) return verifiedKeys;
    const keys = this.#loadKeys() ?? this.#generateKeys();
    await tx.users.recordKeyFingerprint(keys.fingerprint.toString('hex'));
    return keys;
  }

  #loadKeys(): DerivedKeys | undefined {
    if (this.#keys) return this.#keys;
    const { variable, file } = this.#source;
    const masterKey = variable ?? (file && existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined);
    this.#keys = masterKey === undefined ? undefined : deriveKeys(masterKey);
    return this.#keys;
  }

  #generateKeys(): DerivedKeys {
    const masterKey = randomBytes(32).toString('hex');
    const { file } = this.#source;
    if (file) {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, `${masterKey}\n`, { mode: 0o600, flag: 'wx', flush: true });
    }
    this.#keys = deriveKeys(masterKey);
    return this.#keys;
  }
}
