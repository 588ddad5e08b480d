import type { Command } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import type { CheckResult } from '../setup/check.ts';
import type { CliContext } from './context.ts';
import { parseWholeNumber } from './options.ts';

const STATUS_LABELS = { ok: 'ok     ', warning: 'warning', failed: 'FAILED ' };
const MAX_TIMEOUT_SECONDS = 3600;

function formatResults(results: CheckResult[]): string {
  const width = Math.max(...results.map(({ check }) => check.length));
  return results
    .map(({ check, status, detail }) => `${STATUS_LABELS[status]}  ${check.padEnd(width)}  ${detail}`)
    .join('\n');
}

async function runDoctorCommand(cli: CliContext, timeoutSeconds: number | undefined): Promise<void> {
  const { runDiagnostics } = await import('../setup/doctor.ts');
  const timeoutMs = timeoutSeconds && Math.min(timeoutSeconds, MAX_TIMEOUT_SECONDS) * 1000;
  const checks = await runDiagnostics(() => cli.loadConfig(), cli.io.cwd, timeoutMs);
  const failures = new Set(checks.filter(({ status }) => status === 'failed').map(({ check }) => check));
  if (cli.json) cli.printJson({ ok: failures.size === 0, checks });
  else cli.print(formatResults(checks));
  if (failures.size > 0) throw new FoyerError('checks_failed', `These checks failed: ${[...failures].join(', ')}`);
}

export function addDoctorCommand(program: Command, cli: CliContext): void {
  program
    .command('doctor')
    .description('Check the config, store, accounts, models and MCP servers, without changing anything')
    .option('--timeout <seconds>', 'timeout of each check (default: 20)', parseWholeNumber)
    .action(({ timeout }: { timeout?: number }) => runDoctorCommand(cli, timeout));
}
