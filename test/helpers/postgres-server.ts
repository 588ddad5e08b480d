import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';

/** The directory with Postgres's server programs, if they are installed. */
export function findPostgresBinDirectory(): string | undefined {
  const directory = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  return directory && existsSync(join(directory, 'initdb')) ? directory : undefined;
}

/** A temporary Postgres on 127.0.0.1. `url` names a superuser. */
export class PostgresServer {
  readonly url: string;
  readonly #binDirectory: string;
  readonly #directory = mkdtempSync(join(tmpdir(), 'foyer-postgres-'));
  /** Postgres refuses to run as root. */
  readonly #owner: { uid: number; gid: number } | undefined;
  readonly #options: string;

  private constructor(binDirectory: string, port: string, settings: readonly string[]) {
    this.url = `postgres://postgres@127.0.0.1:${port}/postgres`;
    this.#binDirectory = binDirectory;
    this.#options = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', ...settings]
      .map((setting) => `-c ${setting}`)
      .join(' ');
    const getNobodyId = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
    this.#owner = process.getuid?.() === 0 ? { uid: getNobodyId('-u'), gid: getNobodyId('-g') } : undefined;
    if (this.#owner) chownSync(this.#directory, this.#owner.uid, this.#owner.gid);
  }

  /** Without `settings` it skips fsync, which matters only on power loss. */
  static async start(settings: readonly string[] = ['fsync=off', 'max_connections=300']): Promise<PostgresServer> {
    const binDirectory = findPostgresBinDirectory();
    if (!binDirectory) throw new Error("Postgres's server programs are not installed");
    const probe = await listenOnLoopback(() => {});
    await probe.close();
    const server = new PostgresServer(binDirectory, new URL(probe.url).port, settings);
    server.#runProgram('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync');
    // It is a daemon, and would outlive an interrupted run.
    process.once('exit', server.close);
    server.resume();
    return server;
  }

  /** The process id of the postmaster. */
  get pid(): number {
    return Number.parseInt(readFileSync(join(this.#directory, 'data', 'postmaster.pid'), 'utf8'), 10);
  }

  resume(): void {
    this.#runProgram('pg_ctl', 'start', '--wait', '--log=log', `--options=${this.#options}`);
  }

  /** Stops as in a crash: connections are dropped, and the next start replays the WAL. */
  crash(): void {
    this.#runProgram('pg_ctl', 'stop', '--wait', '--mode=immediate');
  }

  readonly close = (): void => {
    process.off('exit', this.close);
    if (existsSync(join(this.#directory, 'data', 'postmaster.pid'))) this.crash();
    rmSync(this.#directory, { recursive: true, force: true });
  };

  #runProgram(program: string, ...args: string[]): void {
    execFileSync(join(this.#binDirectory, program), ['--pgdata=data', ...args], {
      cwd: this.#directory,
      stdio: 'pipe',
      ...this.#owner,
    });
  }
}
