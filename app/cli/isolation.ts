import type { Command } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import type { IsolationReport } from '../isolation/check.ts';
import type { CliContext } from './context.ts';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const STATUS_LABELS = { passed: 'passed', leak: 'LEAK', unchecked: 'NOT CHECKED' };

function formatReport({ ok, store, surfaces, notes }: IsolationReport): string {
  const width = Math.max(...surfaces.map(({ surface }) => surface.length));
  const lines = surfaces.map(({ surface, status, controls, problems: [firstProblem, ...otherProblems] }) => {
    const detail = firstProblem ?? `${controls} controls held`;
    return `${surface.padEnd(width)}  ${STATUS_LABELS[status]}  ${detail}${otherProblems.length > 0 ? ` (and ${otherProblems.length} more)` : ''}`;
  });
  const verdict = ok ? [`No leak was found on ${surfaces.length} surfaces, on the ${store} store.`] : [];
  return [...lines, '', ...notes, ...verdict].join('\n');
}

function createCheckError({ surfaces }: IsolationReport): FoyerError {
  const listSurfaces = (expectedStatus: string): string =>
    surfaces.flatMap(({ surface, status }) => (status === expectedStatus ? [surface] : [])).join(', ');
  return listSurfaces('leak')
    ? new FoyerError('isolation_leak', `Data leaked through: ${listSurfaces('leak')}. Add --json to see every leak.`)
    : new FoyerError('isolation_unchecked', `These surfaces could not be checked: ${listSurfaces('unchecked')}`);
}

async function runIsolationCommand(cli: CliContext): Promise<void> {
  const { runIsolationCheck } = await import('../isolation/check.ts');
  const controller = new AbortController();
  const handleInterrupt = (): void =>
    controller.abort(new FoyerError('interrupted', 'The check was stopped, and its temporary data was deleted.'));
  for (const name of STOP_SIGNALS) process.on(name, handleInterrupt);
  try {
    const report = await runIsolationCheck(cli.loadConfig(), { signal: controller.signal });
    if (cli.json) cli.printJson(report);
    else cli.print(formatReport(report));
    if (!report.ok) throw createCheckError(report);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, handleInterrupt);
  }
}

export function addIsolationCommand(program: Command, cli: CliContext): void {
  program
    .command('isolation')
    .description('Verify that workspaces, users and chats are isolated')
    .command('check')
    .description('Store markers in temporary workspaces, and try to read them as other users and workspaces')
    .action(() => runIsolationCommand(cli));
}
