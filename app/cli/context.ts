import type { Readable, Writable } from 'node:stream';
import type { Command } from 'commander';
import type { z } from 'zod';
import { platforms } from '../../adapters/platforms.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { createRandomId } from '../../core/common/ids.ts';
import { stripControlCharacters } from '../../core/common/strings.ts';
import type { Platforms } from '../../core/config/accounts.ts';
import { type Config, loadConfig } from '../../core/config/config.ts';
import { type Environment, readConfigSource } from '../../core/config/source.ts';
import { executeAsOperator } from '../../core/operations/execute.ts';
import type { Actor, Operation } from '../../core/operations/operation.ts';
import { closeServices, type Services } from '../../core/runtime/services.ts';
import { createPlaceholderPlatforms } from '../placeholder-platforms.ts';
import { openServices } from '../services.ts';
import { runWithProgress } from './progress.ts';

/** The parts of `process` that the command line uses. */
export interface ProcessIo {
  cwd: string;
  env: Environment;
  stdin: Readable & { isTTY?: boolean };
  stdout: Writable & { isTTY?: boolean };
  stderr: Writable;
  /** Defaults to the built-in platforms. */
  platforms?: Platforms;
}

/** The actor that the audit rows of one command record. */
export const createCliOperator = (): Extract<Actor, { kind: 'operator' }> => ({
  kind: 'operator',
  channel: 'cli',
  requestId: createRandomId(16),
});

/** Gives each command the config that `--config` selects, the services and the output streams. */
export class CliContext {
  readonly io: ProcessIo;
  readonly #program: Command;
  #secrets: readonly string[] = [];

  constructor(io: ProcessIo, program: Command) {
    this.io = io;
    this.#program = program;
  }

  get json(): boolean {
    return this.#program.opts().json === true;
  }

  get secrets(): readonly string[] {
    return this.#secrets;
  }

  /** Reads the config file on every call. */
  loadConfig(): Config {
    const source = readConfigSource(this.#program.opts().config, this.io.cwd, this.io.env);
    const config = loadConfig(source, { ...(this.io.platforms ?? platforms), ...createPlaceholderPlatforms(source) });
    this.#secrets = config.secrets;
    return config;
  }

  openServices(config: Config, logLevel?: string): Promise<Services> {
    return openServices(config, { writeLog: (line) => this.io.stderr.write(line), logLevel });
  }

  /** Opens the services, runs `callback`, then closes them. */
  async withServices<T>(callback: (services: Services) => Promise<T>): Promise<T> {
    const config = this.loadConfig();
    if (config.identity.profiles.backend === 'memory') {
      const fix = 'Set identity.profiles.backend = "sqlite", or manage it from the chat';
      throw new FoyerError(
        'memory_store',
        `The memory store exists only inside the server process, so this command cannot open it. ${fix}.`,
      );
    }
    const services = await this.openServices(config);
    try {
      return await callback(services);
    } finally {
      await closeServices(services);
    }
  }

  /** Executes `operation` as the operator, and prints its result as JSON or through `formatText`. */
  async runOperation<Schema extends z.ZodObject, Result>(
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
    formatText?: (result: Result) => string,
    formatJson: (result: Result) => unknown = (result) => result,
  ): Promise<void> {
    const result = await this.withServices((services) =>
      executeAsOperator(services, createCliOperator(), operation, input),
    );
    if (this.json || !formatText) this.printJson(formatJson(result));
    else this.print(formatText(result));
  }

  /** Like `runOperation`, and shows `label` and the operation's progress on standard error. */
  async runLongOperation<Schema extends z.ZodObject, Result>(
    label: string,
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
    formatText: (result: Result) => string,
  ): Promise<void> {
    const result = await this.withServices((services) =>
      runWithProgress(this.io.stderr, label, (reportProgress) =>
        executeAsOperator(services, { ...createCliOperator(), reportProgress }, operation, input),
      ),
    );
    if (this.json) this.printJson(result);
    else this.print(formatText(result));
  }

  print(text: string): void {
    this.io.stdout.write(`${stripControlCharacters(text)}\n`);
  }

  printJson(value: unknown): void {
    this.io.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
  }

  /** Writes to standard error, for output that is not the command's result. */
  printDiagnostic(text: string): void {
    this.io.stderr.write(`${stripControlCharacters(text)}\n`);
  }
}
