import { Readable, Writable } from 'node:stream';
import { runCommandLine } from '../../app/cli/program.ts';
import { type HarnessOptions, TestHarness } from '../../testing/harness.ts';
import { ModelServer } from '../../testing/model/server.ts';
import type { Toml } from '../../testing/temp-deployment.ts';
import type { CommandResult } from './built-cli.ts';
import { ProjectDeployment } from './deployment.ts';

/** A `TestHarness` on the current vitest project's store, with the command line, reload and restart. */
export class ProjectHarness extends TestHarness<ProjectDeployment> {
  static override async start(options: HarnessOptions = {}): Promise<ProjectHarness> {
    const model = await ModelServer.start();
    return new ProjectHarness(new ProjectDeployment(), model, options).initialize();
  }

  /** Runs the command line on its own connection to the store. A string is split at spaces. */
  async runCli(command: string | string[], input = ''): Promise<CommandResult> {
    const result = { code: 0, stdout: '', stderr: '' };
    const captureStream = (stream: 'stdout' | 'stderr'): Writable =>
      new Writable({
        write(chunk, _encoding, done) {
          result[stream] += chunk;
          done();
        },
      });
    result.code = await runCommandLine(typeof command === 'string' ? command.split(' ') : command, {
      cwd: this.deployment.directory,
      env: this.deployment.env,
      stdin: Readable.from([input]),
      stdout: captureStream('stdout'),
      stderr: captureStream('stderr'),
      platforms: this.platforms,
    });
    return result;
  }

  /** Runs a command with `--json` and returns what it printed. Throws if it fails. */
  async runCliJson<Output = unknown>(command: string | string[], input?: string): Promise<Output> {
    const args = typeof command === 'string' ? command.split(' ') : command;
    const { code, stdout, stderr } = await this.runCli([...args, '--json'], input);
    if (code !== 0) throw new Error(`foyer ${args.join(' ')} failed: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Changes the config file and does what SIGHUP does. */
  async reload(changes: Toml): Promise<void> {
    this.deployment.configure(changes);
    await this.server.reload(this.loadConfig());
  }

  async restart(): Promise<void> {
    await this.pause();
    await this.resume();
  }
}
