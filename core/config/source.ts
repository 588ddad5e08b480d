import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { describeError, FoyerError } from '../common/errors.ts';
import { parseDotEnv } from './dot-env.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The configuration before validation. */
export interface ConfigSource {
  /** Absent when there is no file. */
  path?: string;
  /** The base directory of relative paths. */
  directory: string;
  data: unknown;
  env: Environment;
}

export class ConfigError extends FoyerError {
  constructor(path: string | undefined, problems: readonly string[]) {
    super(
      'bad_config',
      `Cannot use ${path ?? 'the configuration'}:\n${problems.map((line) => `  ${line}`).join('\n')}`,
    );
  }
}

export function resolvePath(path: string, directory: string, env: Environment): string {
  return resolve(
    directory,
    path.replace(/^~(?=$|[\\/])/, () => env.HOME ?? homedir()),
  );
}

export function readUtf8File(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const problem = error instanceof TypeError ? 'it is not UTF-8: save it as UTF-8' : describeError(error);
    throw new ConfigError(path, [problem]);
  }
}

function parseToml(path: string): unknown {
  try {
    return parse(readUtf8File(path), { integersAsBigInt: 'asNeeded' });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the error's message quotes the surrounding lines, which may contain secrets.
    throw new ConfigError(path, [`line ${error.line}, column ${error.column}: ${error.message.split('\n')[0]}`]);
  }
}

export function readDotEnv(directory: string): Environment {
  const path = join(directory, '.env');
  // A Python virtual environment is often a directory named `.env`.
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() !== false) return {};
  return parseDotEnv(readUtf8File(path));
}

/**
 * Finds and reads the config file, and the `.env` files beside it and in `cwd`. `processEnv` takes precedence over
 * both.
 */
export function readConfigSource(explicitPath: string | undefined, cwd: string, processEnv: Environment): ConfigSource {
  const local = readDotEnv(cwd);
  const requestedPath = explicitPath ?? processEnv.FOYER_CONFIG ?? local.FOYER_CONFIG;
  const defaultPaths = ['config.toml', '~/.config/foyer/config.toml'].map((path) => resolvePath(path, cwd, processEnv));
  const path = requestedPath
    ? resolvePath(requestedPath, cwd, processEnv)
    : defaultPaths.find((candidate) => existsSync(candidate));
  const directory = path ? dirname(path) : cwd;
  return {
    path,
    directory,
    data: path ? parseToml(path) : {},
    env: { ...local, ...(directory !== cwd && readDotEnv(directory)), ...processEnv },
  };
}
