import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { TempDeployment } from '../../testing/temp-deployment.ts';

const CLI_PATH = fileURLToPath(new URL('../../dist/bin/foyer.cjs', import.meta.url));

export interface CommandResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** The built `foyer` command, as a child process in a deployment's directory. */
export class FoyerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<CommandResult>;
  stdout = '';
  stderr = '';

  constructor(deployment: TempDeployment, args: string[], nodeOptions: string[] = []) {
    this.child = spawn(process.execPath, [...nodeOptions, CLI_PATH, ...args], {
      cwd: deployment.directory,
      env: deployment.env,
    });
    for (const stream of ['stdout', 'stderr'] as const) {
      this.child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    this.ended = once(this.child, 'close').then(([code]) => ({
      code: code ?? -1,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  /** Waits for the first log line with this message, and returns its fields. Throws if the process ends first. */
  async waitForLog(message: string): Promise<Record<string, unknown>> {
    for (let running = true; ; ) {
      const line = this.stderr
        .split('\n')
        .slice(0, -1)
        .find((candidate) => candidate.includes(`"msg":${JSON.stringify(message)}`));
      if (line) return JSON.parse(line);
      if (!running) throw new Error(`foyer ended without logging "${message}":\n${this.stderr}`);
      running = await Promise.race([once(this.child.stderr, 'data').then(() => true), this.ended.then(() => false)]);
    }
  }

  sendSignal(signal: NodeJS.Signals): Promise<CommandResult> {
    this.child.kill(signal);
    return this.ended;
  }
}

/** Runs a command to its end. A string is split at spaces. */
export function runBuiltCli(
  deployment: TempDeployment,
  command: string | string[],
  input = '',
): Promise<CommandResult> {
  const foyer = new FoyerProcess(deployment, typeof command === 'string' ? command.split(' ') : command);
  foyer.child.stdin.on('error', () => {}).end(input);
  return foyer.ended;
}
