import { platforms as builtinPlatforms } from '../../adapters/platforms.ts';
import type { Platforms } from '../../core/config/accounts.ts';
import { type Config, loadConfig } from '../../core/config/config.ts';
import { ConfigError, type ConfigSource, type Environment, readConfigSource } from '../../core/config/source.ts';
import type { Handler } from '../../core/contracts/handler.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import type { LanguageModel } from '../../core/models/ai-sdk.ts';
import type { Extensions } from '../../core/runtime/services.ts';
import { buildCustomAccountConfigs, type OwnAccount } from './accounts.ts';
import { type Command, toChatCommand } from './commands.ts';
import { addCustomModels, createModelLookup } from './models.ts';
import { validateOptions } from './validate-options.ts';

/** What a program adds to Foyer. */
export interface Additions {
  tools?: readonly Tool[];
  commands?: readonly Command[];
  /** By name. An account named `sms` is on the channel `x-sms`, and its users' ids are `x-sms:<anything>`. */
  accounts?: Readonly<Record<string, OwnAccount>>;
  /** Values for `type` in `[channels.<name>]`. A new one starts with `x-`; a built-in name replaces that platform. */
  platforms?: Platforms;
  /** Replaces the default provider, under the name `app`. Of several, the first is the default and users may pick the others. */
  model?: LanguageModel | readonly LanguageModel[];
  /** Replaces the built-in agent loop. */
  handler?: Handler;
}

/** The options of `createFoyer`. */
export interface FoyerOptions extends Additions {
  /** A file's path, or an object with the file's keys. Without it, the file is located as on the command line. */
  config?: string | Readonly<Record<string, unknown>>;
  /** Defaults to `process.env`. */
  env?: Environment;
  /** Receives each JSON log line. Defaults to writing to standard error. */
  log?(line: string): void;
}

/** Loads the config and adds the program's custom accounts and models. The config file cannot declare them. */
export function loadConfigWithAdditions(
  source: ConfigSource,
  { accounts = {}, platforms, model = [] }: Additions,
): Config {
  const loaded = loadConfig(source, { ...builtinPlatforms, ...platforms });
  const problems: string[] = [];
  const customAccounts = buildCustomAccountConfigs(accounts, loaded.accounts, problems);
  const config = addCustomModels(
    { ...loaded, accounts: [...loaded.accounts, ...customAccounts] },
    [model].flat(),
    problems,
  );
  if (problems.length > 0) throw new ConfigError(source.path, problems);
  return config;
}

export function resolveConfigSource({ config, env = process.env }: FoyerOptions): ConfigSource {
  const directory = process.cwd();
  return typeof config === 'object' ? { directory, data: config, env } : readConfigSource(config, directory, env);
}

/** Also validates `options`, so call it before using them. */
export function buildExtensions(options: FoyerOptions): Extensions {
  validateOptions(options);
  const { tools, commands = [], model = [], handler } = options;
  return { tools, commands: commands.map(toChatCommand), model: createModelLookup([model].flat()), handler };
}
