import { isDeepStrictEqual } from 'node:util';
import { HTTP_ACCOUNT } from '../adapters/http/account.ts';
import { HttpAdapter } from '../adapters/http/adapter.ts';
import type { AccountSpec } from '../core/accounts/account-registry.ts';
import type { AccountConfig } from '../core/config/accounts.ts';
import type { Config } from '../core/config/config.ts';
import { ConfigError } from '../core/config/source.ts';
import { findConfigConflicts } from '../core/operations/declared-workspaces.ts';
import { Runtime } from '../core/runtime/runtime.ts';
import { closeServices, type Services } from '../core/runtime/services.ts';
import { type Gateway, openGateway } from './gateway/listener.ts';
import { applyConfig } from './services.ts';
import { openTelemetry, type Telemetry } from './telemetry/telemetry.ts';

async function validateAgainstStore({ store, keyring }: Services, config: Config): Promise<void> {
  await store.write((tx) => keyring.initializeMasterKey(tx, store.engine.dialect === 'postgres'));
  const conflicts = await store.read((tx) => findConfigConflicts(tx, config));
  if (conflicts.length > 0) throw new ConfigError(config.path, conflicts);
}

/** A running Foyer: the configured accounts, or the ones given, on one store. */
export class Server {
  readonly services: Services;
  readonly runtime: Runtime;
  #httpAccount: AccountSpec | undefined;
  #gateway: Gateway | undefined;
  #telemetry: Telemetry | undefined;

  private constructor(services: Services, specs: AccountSpec[]) {
    this.runtime = new Runtime(services, specs);
    this.services = this.runtime.services;
  }

  /** Takes ownership of `services`, and closes them if the start fails. */
  static async start(services: Services, customAccounts?: AccountSpec[]): Promise<Server> {
    try {
      await validateAgainstStore(services, services.config);
      const specs =
        customAccounts ??
        (await Promise.all(services.accounts.listConfigured().map((account) => createAccountSpec(services, account))));
      const server = new Server(services, specs);
      await server.runtime.start();
      return server;
    } catch (error) {
      await closeServices(services);
      throw error;
    }
  }

  /** The gateway's URL. Undefined before `listen`. */
  get url(): string | undefined {
    return this.#gateway?.url;
  }

  /** Opens the HTTP gateway, and starts collecting metrics. */
  async listen(): Promise<void> {
    const { services, runtime } = this;
    this.#telemetry = await openTelemetry(services, runtime);
    this.#httpAccount = { settings: HTTP_ACCOUNT, adapter: new HttpAdapter() };
    await runtime.addAccount(this.#httpAccount);
    this.#gateway = await openGateway(services, runtime, this.#telemetry);
  }

  /** Throws, and keeps the old settings, if the new ones cannot be used. */
  async reload(config: Config): Promise<void> {
    const { services } = this;
    const getRestartOnlySettings = ({ identity, gateway, log, telemetry, proxy }: Config): object => ({
      'identity.profiles': identity.profiles,
      gateway: { ...gateway, public_url: '' },
      log,
      telemetry,
      'HTTPS_PROXY, HTTP_PROXY or NO_PROXY': proxy,
    });
    const changedSettings = Object.entries(getRestartOnlySettings(config)).filter(
      ([key, value]) => !isDeepStrictEqual(value, Reflect.get(getRestartOnlySettings(services.config), key)),
    );
    if (changedSettings.length > 0)
      throw new ConfigError(
        config.path,
        changedSettings.map(([key]) => `${key}: changing it needs a restart`),
      );
    await validateAgainstStore(services, config);
    const specs = await Promise.all(
      config.accounts.map((settings) => {
        const account = services.accounts.findRunning(settings.name);
        return account && isDeepStrictEqual(account.settings, settings)
          ? account
          : createAccountSpec(services, settings);
      }),
    );
    await applyConfig(services, config);
    await this.runtime.setAccounts(this.#httpAccount ? [...specs, this.#httpAccount] : specs);
  }

  /** `drainTimeoutMs` defaults to `limits.drain_seconds`. */
  async stop(drainTimeoutMs?: number): Promise<void> {
    await this.runtime.stop(drainTimeoutMs);
    await this.#gateway?.close();
    await this.#telemetry?.close();
    await closeServices(this.services);
  }
}

async function createAccountSpec(
  { config: { proxy }, clock, log }: Services,
  settings: AccountConfig,
): Promise<AccountSpec> {
  const { name, platform, keys, apiUrl } = settings;
  return {
    settings,
    adapter: await platform.create(keys, { account: name, apiUrl, proxy, clock, log: log.child({ account: name }) }),
  };
}
