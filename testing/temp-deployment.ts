import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'smol-toml';

export type Toml = Record<string, unknown>;

const isTable = (value: unknown): value is Toml => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Tables merge; any other value in `overrides` replaces, and `undefined` removes. */
export function mergeToml(base: Toml, overrides: Toml): Toml {
  const merged = { ...base };
  for (const [key, value] of Object.entries(overrides)) {
    const baseValue = base[key];
    merged[key] = isTable(value) && isTable(baseValue) ? mergeToml(baseValue, value) : value;
  }
  return merged;
}

/** A temporary directory with a config file. It is also `HOME` for the processes that run in it. */
export class TempDeployment {
  readonly directory = mkdtempSync(join(tmpdir(), 'foyer-'));
  readonly database = join(this.directory, 'foyer.db');
  readonly env: Record<string, string | undefined> = { HOME: this.directory, PATH: process.env.PATH };
  #config: Toml;

  /** `storeConfig` is merged into `[identity.profiles]`. Without it, the store is the SQLite file `database`. */
  constructor(storeConfig?: Toml) {
    this.#config = { identity: { profiles: { path: this.database, ...storeConfig } }, gateway: { port: 0 } };
  }

  /** Merges `changes` into the config file. */
  configure(changes: Toml): void {
    this.#config = mergeToml(this.#config, changes);
    this.write('config.toml', stringify(this.#config));
  }

  /** Returns the file's path. */
  write(name: string, content: string | Uint8Array): string {
    const path = join(this.directory, name);
    writeFileSync(path, content);
    return path;
  }

  remove(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }
}

/** The config for a `ModelServer`. */
export function createModelConfig(model: { url: string }): Toml {
  return {
    default_provider: 'local',
    default_model: 'm1',
    providers: { local: { type: 'compatible', api_url: model.url, api_key: 'operator-key' } },
  };
}

/** With these, a test gets one reply to each message, however quickly it sends them. */
export const TEST_DEFAULTS: Toml = { agent: { batch_messages: false }, limits: { messages_per_minute: 'unlimited' } };
