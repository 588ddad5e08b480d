import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { stringify } from 'smol-toml';
import { platforms } from '../../adapters/platforms.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { type Environment, readDotEnv, resolvePath } from '../../core/config/source.ts';
import type { CliContext } from '../cli/context.ts';
import { NO_PLATFORM, PLATFORM_CHOICES } from './choices.ts';
import { addToDotEnv } from './dot-env.ts';
import { type InitFlags, type InitPlan, InitWizard } from './init-wizard.ts';
import { createNonInteractivePrompter, type Prompter } from './prompter.ts';

const CONFIG_HEADER = '# Secrets are in .env, beside this file. config.example.toml shows the other settings.\n\n';

async function createPrompter(cli: CliContext): Promise<Prompter> {
  const { stdin, stdout } = cli.io;
  if (!cli.json && stdin.isTTY && stdout.isTTY)
    return (await import('./terminal-prompter.ts')).createTerminalPrompter(stdin, stdout);
  return createNonInteractivePrompter(
    (text) => cli.printDiagnostic(text),
    (text) => cli.print(text),
  );
}

const quoteShellArgument = (text: string): string =>
  /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

function listNextSteps({ platform, variables }: InitPlan, configFlag: string, processEnv: Environment): string[] {
  const shadowed = Object.keys(variables).filter(
    (name) => (processEnv[name]?.trim() ?? variables[name]) !== variables[name],
  );
  const steps = shadowed.map((name) => `Unset ${name}: its value in the environment overrides the one in .env.`);
  if (platform === NO_PLATFORM) return [...steps, `Run: foyer chat${configFlag}`];
  return [
    ...steps,
    `Run: foyer start${configFlag}`,
    PLATFORM_CHOICES[platform]?.nextStep ?? [],
    'Send the bot the /join code that it prints, to become the Owner.',
  ].flat();
}

/** `configOption` is the value of `--config`. */
export async function runInitCommand(
  cli: CliContext,
  flags: InitFlags,
  configOption: string | undefined,
): Promise<void> {
  const { cwd, env } = cli.io;
  const localVariables = readDotEnv(cwd);
  const defaultPath = resolvePath((env.FOYER_CONFIG ?? localVariables.FOYER_CONFIG) || 'config.toml', cwd, env);
  const path = configOption ? resolvePath(configOption, cwd, env) : defaultPath;
  if (existsSync(path) && !flags.force) {
    throw new FoyerError('config_exists', `${path} exists. Check it with foyer doctor, or add --force to replace it.`);
  }
  const directory = dirname(path);
  const knownVariables = { ...localVariables, ...readDotEnv(directory), ...env };
  const prompter = await createPrompter(cli);
  const plan = await new InitWizard(flags, knownVariables, cli.io.platforms ?? platforms, prompter).buildPlan();

  mkdirSync(directory, { recursive: true });
  const dotEnv = Object.keys(plan.variables).length > 0 ? addToDotEnv(directory, plan.variables) : undefined;
  writeFileSync(path, CONFIG_HEADER + stringify(plan.data), { flag: flags.force ? 'w' : 'wx' });

  const configFlag = path === defaultPath ? '' : ` --config ${quoteShellArgument(path)}`;
  const next = listNextSteps(plan, configFlag, env);
  if (cli.json) return cli.printJson({ config: path, env: dotEnv ?? null, next });
  prompter.printSummary([
    `Wrote ${path}`,
    ...(dotEnv ? [`The secrets are in ${dotEnv}: keep it out of version control.`] : []),
    '',
    ...next.map((step, index) => `${index + 1}. ${step}`),
    `If something does not work, run: foyer doctor${configFlag}`,
  ]);
}
