import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { runCommandLine } from '../../../app/cli/program.ts';
import type { TempDeployment } from '../../../testing/temp-deployment.ts';

/** Runs a command in this process, without a running server. */
export async function runCliInProcess(deployment: TempDeployment, args: string[], input = '') {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const printed = Promise.all([text(stdout), text(stderr)]);
  const code = await runCommandLine(args, {
    cwd: deployment.directory,
    env: deployment.env,
    stdin: Readable.from([input]),
    stdout,
    stderr,
  });
  for (const stream of [stdout, stderr]) stream.end();
  const [stdoutText, stderrText] = await printed;
  return { code, stdout: stdoutText, stderr: stderrText };
}

export async function runDoctor(deployment: TempDeployment, ...flags: string[]) {
  const { code, stdout, stderr } = await runCliInProcess(deployment, ['doctor', '--json', ...flags]);
  const checks: { check: string; status: string; detail: string }[] = JSON.parse(stdout).checks;
  return {
    code,
    output: stdout + stderr,
    failures: [...new Set(checks.filter(({ status }) => status === 'failed').map(({ check }) => check))],
    /** A line of status and detail for each of the check's findings. */
    getFindings: (name: string) =>
      checks
        .filter(({ check }) => check === name)
        .map(({ status, detail }) => `${status} ${detail}`)
        .join('\n'),
  };
}
