import type { Command } from 'commander';
import { PLATFORM_CHOICES, PROVIDER_CHOICES } from '../setup/choices.ts';
import type { InitFlags } from '../setup/init-wizard.ts';
import type { CliContext } from './context.ts';

export function addInitCommand(program: Command, cli: CliContext): void {
  program
    .command('init')
    .description('Ask for a platform and a model, check their tokens, and write config.toml and .env')
    .option('--platform <name>', Object.keys(PLATFORM_CHOICES).join(', '))
    .option('--platform-url <url>', "override the platform's API URL")
    .option('--provider <name>', Object.keys(PROVIDER_CHOICES).join(', '))
    .option('--provider-url <url>', "override the provider's API URL")
    .option('--model <name>', "the model (default: the provider's default model)")
    .option('--no-check', 'do not verify the tokens')
    .option('--force', 'replace the config file')
    .addHelpText('after', '\nTokens are read from the environment, such as TELEGRAM_BOT_TOKEN and OPENAI_API_KEY.')
    .action(async (flags: InitFlags) =>
      (await import('../setup/init.ts')).runInitCommand(cli, flags, program.opts().config),
    );
}
