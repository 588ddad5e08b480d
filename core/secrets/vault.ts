import type { Transaction } from '../../store/store.ts';
import type { Clock } from '../common/clock.ts';
import type { Keyring } from './keyring.ts';

export interface VaultDependencies {
  readonly keyring: Keyring;
  readonly clock: Clock;
}

/** The encrypted secrets of one workspace. Names are case-insensitive. */
export class Vault {
  readonly #tx: Transaction;
  readonly #dependencies: VaultDependencies;
  readonly #tenant: string;

  constructor(tx: Transaction, dependencies: VaultDependencies, tenant: string) {
    this.#tx = tx;
    this.#dependencies = dependencies;
    this.#tenant = tenant;
  }

  async set(name: string, value: string): Promise<void> {
    const key = name.toUpperCase();
    const ciphertext = await this.#dependencies.keyring.encryptSecret(this.#tx, this.#tenant, key, value);
    await this.#tx
      .workspace(this.#tenant)
      .secrets.put({ key, name, sealed: ciphertext, now: this.#dependencies.clock.now() });
  }

  async get(name: string): Promise<string | undefined> {
    const key = name.toUpperCase();
    const ciphertext = await this.#tx.workspace(this.#tenant).secrets.findCiphertext(key);
    return ciphertext && this.#dependencies.keyring.decryptSecret(this.#tx, this.#tenant, key, ciphertext);
  }

  remove(name: string): Promise<boolean> {
    return this.#tx.workspace(this.#tenant).secrets.remove(name.toUpperCase());
  }
}
