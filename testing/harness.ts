import { platforms } from '../adapters/platforms.ts';
import {
  createScriptedPlatform,
  type DeliveredMessage,
  type MessageOptions,
  ScriptedAdapter,
} from '../adapters/scripted/adapter.ts';
import { createManageFunction, type Manage } from '../app/library/foyer.ts';
import { type Additions, buildExtensions, loadConfigWithAdditions } from '../app/library/options.ts';
import { Server } from '../app/server.ts';
import { openServices } from '../app/services.ts';
import type { Clock } from '../core/common/clock.ts';
import type { Platforms } from '../core/config/accounts.ts';
import type { Config } from '../core/config/config.ts';
import { type ConfigSource, type Environment, readConfigSource } from '../core/config/source.ts';
import { ModelServer } from './model/server.ts';
import { createModelConfig, TEST_DEFAULTS, TempDeployment, type Toml } from './temp-deployment.ts';

export interface HarnessOptions {
  /** What an embedding program would add. */
  additions?: Additions;
  /** Merged over a config that has the loopback model, `TEST_DEFAULTS` and, unless this has `channels`, one account. */
  config?: Toml | ((model: ModelServer) => Toml);
  /** Foyer runs on this instead of the deployment's config file. */
  source?(model: ModelServer): ConfigSource;
  env?: Environment;
  clock?: Clock;
  /** Also open the HTTP gateway, on a free port. */
  listen?: boolean;
}

/** The table of an account with no network. `bot` only has to differ between accounts. */
export const createScriptedAccount = (bot: string, settings: Toml = {}, channel = 'telegram'): Toml => ({
  type: `scripted-${channel}`,
  bot,
  ...settings,
});

/** A whole Foyer in this process: the real config loader, store and pipeline, on a loopback model. */
export class TestHarness<Deployment extends TempDeployment = TempDeployment> {
  readonly deployment: Deployment;
  readonly model: ModelServer;
  readonly logs: string[] = [];
  readonly manage: Manage = createManageFunction(() => this.server.services);
  server!: Server;
  readonly #options: HarnessOptions;
  readonly #adapters = new Map<string, ScriptedAdapter>();
  protected readonly platforms: Platforms;
  #running = false;

  protected constructor(deployment: Deployment, model: ModelServer, options: HarnessOptions) {
    this.deployment = deployment;
    this.model = model;
    this.#options = options;
    const scriptedPlatforms = ['telegram', 'discord', 'slack'].map((channel) => [
      `scripted-${channel}`,
      createScriptedPlatform(channel, (account, adapter) => this.#adapters.set(account, adapter)),
    ]);
    this.platforms = { ...platforms, ...Object.fromEntries(scriptedPlatforms), ...options.additions?.platforms };
    for (const [name, { adapter }] of Object.entries(options.additions?.accounts ?? {}))
      if (adapter instanceof ScriptedAdapter) this.#adapters.set(name, adapter);
  }

  static async start(options: HarnessOptions = {}): Promise<TestHarness> {
    const model = await ModelServer.start();
    return new TestHarness(new TempDeployment(), model, options).initialize();
  }

  /** Writes the config file and starts Foyer. Closes the harness if the start fails. */
  protected async initialize(): Promise<this> {
    const options = this.#options;
    const config = typeof options.config === 'function' ? options.config(this.model) : (options.config ?? {});
    const channels = config.channels ? {} : { bot: createScriptedAccount('bot') };
    this.deployment.configure({
      ...createModelConfig(this.model),
      ...TEST_DEFAULTS,
      channels,
    });
    this.deployment.configure(config);
    Object.assign(this.deployment.env, options.env);
    try {
      await this.resume();
    } catch (error) {
      await this.close();
      throw error;
    }
    return this;
  }

  /** A scripted account's adapter. */
  account(name = 'bot'): ScriptedAdapter {
    const adapter = this.#adapters.get(name);
    if (!adapter) throw new Error(`There is no scripted account named ${name}`);
    return adapter;
  }

  /** Resolves once the message is stored. */
  async send(
    userId: string,
    text: string,
    { account, ...messageOptions }: MessageOptions & { account?: string } = {},
  ): Promise<void> {
    const adapter = this.account(account);
    if (!adapter.host) throw new Error('The account is not running');
    await adapter.host.receive([
      adapter.createMessage(userId, text, { sentAt: this.server.services.clock.now(), ...messageOptions }),
    ]);
  }

  /** Sends a message, waits until Foyer is idle, and returns all that the account sent meanwhile. */
  async sendAndCollect(...message: Parameters<TestHarness['send']>): Promise<DeliveredMessage[]> {
    const { delivered } = this.account(message[2]?.account);
    const startIndex = delivered.length;
    await this.send(...message);
    await this.idle();
    return delivered.slice(startIndex);
  }

  /** Like `sendAndCollect`, as one text. */
  async say(...message: Parameters<TestHarness['send']>): Promise<string> {
    return (await this.sendAndCollect(...message)).map(({ text }) => text).join('\n');
  }

  idle(): Promise<void> {
    return this.server.runtime.waitUntilIdle();
  }

  /** Drains and stops Foyer, and keeps its store and the model. */
  async pause(drainTimeoutMs?: number): Promise<void> {
    if (!this.#running) return;
    this.#running = false;
    await this.server.stop(drainTimeoutMs);
  }

  async resume(): Promise<void> {
    const { clock, listen, additions = {} } = this.#options;
    const extensions = buildExtensions(additions);
    const writeLog = (line: string): void => void this.logs.push(line);
    const services = await openServices(this.loadConfig(), { clock, extensions, writeLog });
    this.server = await Server.start(services);
    this.#running = true;
    if (listen) await this.server.listen();
  }

  async close(): Promise<void> {
    // Skips the drain, since a test may end with queued work.
    await this.pause(0);
    await this.model.close();
    this.deployment.remove();
  }

  protected loadConfig(): Config {
    const source =
      this.#options.source?.(this.model) ??
      readConfigSource('config.toml', this.deployment.directory, this.deployment.env);
    return loadConfigWithAdditions(source, { ...this.#options.additions, platforms: this.platforms });
  }
}
