import type { z } from 'zod';
import { FoyerError } from '../../core/common/errors.ts';
import { Redactor } from '../../core/common/redactor.ts';
import { createEnumSchema, httpUrlSchema, validateInput } from '../../core/common/schemas.ts';
import type { Platforms } from '../../core/config/accounts.ts';
import { type Config, loadConfig } from '../../core/config/config.ts';
import { findPreset } from '../../core/config/presets.ts';
import { ECHO_PROVIDER } from '../../core/config/providers.ts';
import { parseModelChoice } from '../../core/config/settings.ts';
import type { Environment } from '../../core/config/source.ts';
import { type Check, DEFAULT_CHECK_TIMEOUT_MS, runCheck } from './check.ts';
import { createAccountCheck } from './checks/account.ts';
import { createModelCheck } from './checks/model.ts';
import {
  type Choice,
  COMPATIBLE_PROVIDER,
  type Field,
  NO_PLATFORM,
  PLATFORM_CHOICES,
  PROVIDER_CHOICES,
} from './choices.ts';
import type { Prompter, Question } from './prompter.ts';

export interface InitFlags {
  platform?: string;
  platformUrl?: string;
  provider?: string;
  providerUrl?: string;
  model?: string;
  check: boolean;
  force?: boolean;
}

type ConfigTable = Record<string, unknown>;

export interface InitPlan {
  platform: string;
  /** The config file. It holds no secret. */
  data: ConfigTable;
  /** For `.env`. */
  variables: Record<string, string>;
}

/** Builds an `InitPlan` from flags, environment variables and prompts. After a failed check, it prompts for every value. */
export class InitWizard {
  readonly #flags: InitFlags;
  readonly #env: Environment;
  readonly #platforms: Platforms;
  readonly #prompter: Prompter;
  readonly #variables: Record<string, string> = {};

  constructor(flags: InitFlags, env: Environment, platforms: Platforms, prompter: Prompter) {
    this.#flags = flags;
    this.#env = env;
    this.#platforms = platforms;
    this.#prompter = prompter;
  }

  async buildPlan(): Promise<InitPlan> {
    const flags = this.#flags;
    const platformUrl = flags.platformUrl && parseFlag('--platform-url', httpUrlSchema, flags.platformUrl);
    const providerUrl = flags.providerUrl && parseFlag('--provider-url', httpUrlSchema, flags.providerUrl);
    const platformQuestion = { text: 'Where will people talk to the bot?', source: '--platform' };
    const platform = await this.#selectChoice(platformQuestion, flags.platform, PLATFORM_CHOICES);
    const channels = platform === NO_PLATFORM ? {} : await this.#configureAccount(platform, platformUrl);
    const providerQuestion = { text: 'Who provides the model?', source: '--provider' };
    const provider = await this.#selectChoice(providerQuestion, flags.provider, PROVIDER_CHOICES);
    const model =
      provider === ECHO_PROVIDER
        ? { default_provider: ECHO_PROVIDER }
        : await this.#configureModel(provider, providerUrl);
    return { platform, data: { ...model, ...channels }, variables: this.#variables };
  }

  async #selectChoice(
    question: Question,
    flagValue: string | undefined,
    choices: Record<string, Choice>,
  ): Promise<string> {
    if (flagValue === undefined) return this.#prompter.selectChoice(question, choices);
    return parseFlag(question.source, createEnumSchema(Object.keys(choices) as [string, ...string[]]), flagValue);
  }

  async #configureAccount(type: string, apiUrl: string | undefined): Promise<ConfigTable> {
    const { label = type, fields = [] } = PLATFORM_CHOICES[type] ?? {};
    for (let isRetry = false; ; isRetry = true) {
      const keys = await this.#collectFields(fields, isRetry, this.#flags.platform === undefined);
      const data = { channels: { [type]: { ...keys, ...(apiUrl && { api_url: apiUrl }) } } };
      if (
        await this.#validateSection(label, data, (config) =>
          config.accounts.map((item) => createAccountCheck(item, config)),
        )
      )
        return data;
    }
  }

  async #configureModel(name: string, flagUrl: string | undefined): Promise<ConfigTable> {
    const wasPrompted = this.#flags.provider === undefined;
    let apiUrl = flagUrl;
    let model = this.#flags.model?.trim() || undefined;
    for (let isRetry = false; ; isRetry = true) {
      if (name === COMPATIBLE_PROVIDER && (isRetry || !apiUrl)) {
        apiUrl = await this.#prompter.readAnswer({
          text: 'Base URL, up to /v1',
          source: '--provider-url',
          defaultValue: apiUrl,
        });
      }
      const keys = await this.#collectFields(PROVIDER_CHOICES[name]?.fields ?? [], isRetry, wasPrompted);
      const defaultModel = model ?? findPreset(name)?.defaultModel;
      const needsPrompt = isRetry || !defaultModel || (wasPrompted && !model);
      model = needsPrompt
        ? await this.#prompter.readAnswer({ text: 'Model', source: '--model', defaultValue: defaultModel })
        : defaultModel;
      const table = { ...keys, ...(apiUrl && { api_url: apiUrl }) };
      const data = { default_provider: name, default_model: model, providers: { [name]: table } };
      const createChecks = (config: Config): Check[] =>
        [parseModelChoice(config, `${name}/${data.default_model}`) ?? []]
          .flat()
          .map((item) => createModelCheck(item, config.proxy));
      if (await this.#validateSection(model, data, createChecks)) return data;
    }
  }

  /** Records the values for `.env`, and returns a `${VARIABLE}` reference for each key. */
  async #collectFields(fields: Field[], isRetry: boolean, askOptional: boolean): Promise<ConfigTable> {
    const references: ConfigTable = {};
    for (const { key, variable, question, optional, visible } of fields) {
      let value = isRetry ? '' : (this.#env[variable]?.trim() ?? '');
      if (!value && (isRetry || askOptional || !optional)) {
        const source = `the variable ${variable}`;
        value = await this.#prompter.readAnswer({ text: question, source, optional, hidden: !visible });
      }
      delete this.#variables[variable];
      if (!value) continue;
      this.#variables[variable] = value;
      references[key] = `\${${variable}}`;
    }
    return references;
  }

  /** Loads this part of the file as `foyer start` would, and checks it as `foyer doctor` would. */
  async #validateSection(
    subject: string,
    data: ConfigTable,
    createChecks: (config: Config) => Check[],
  ): Promise<boolean> {
    const proxyVariables = Object.entries(this.#env).filter(([name]) => /_proxy$/i.test(name));
    let config: Config;
    try {
      config = loadConfig(
        { directory: '.', data, env: { ...Object.fromEntries(proxyVariables), ...this.#variables } },
        this.#platforms,
      );
    } catch (error) {
      if (!(error instanceof FoyerError)) throw error;
      this.#prompter.rejectAnswers(error);
      return false;
    }
    if (!this.#flags.check) return true;
    const redactor = new Redactor();
    for (const secret of config.secrets) redactor.add(secret);
    const run = (item: Check): ReturnType<typeof runCheck> => runCheck(item, DEFAULT_CHECK_TIMEOUT_MS, redactor);
    return this.#prompter.verifyAnswers(subject, async () => (await Promise.all(createChecks(config).map(run))).flat());
  }
}

function parseFlag(flag: string, schema: z.ZodType<string>, flagValue: string): string {
  const result = validateInput(schema, flagValue);
  if (result.ok) return result.value;
  throw new FoyerError('bad_flag', `${flag} ${result.problems.join(', ')}`);
}
