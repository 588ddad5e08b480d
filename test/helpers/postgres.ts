import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';

/** Runs SQL and returns what `psql` printed, one row to a line. */
export function runPsql(url: string, sql: string): string {
  const flags = ['--no-psqlrc', '--quiet', '--tuples-only', '--no-align', '--set=ON_ERROR_STOP=1'];
  return execFileSync('psql', [...flags, url], {
    input: sql,
    encoding: 'utf8',
    stdio: 'pipe',
    maxBuffer: 2 ** 30,
  }).trim();
}

/** Creates an empty database, or a copy of `template`, on the server at `url`, and returns its URL. */
export function createDatabase(url: string, template = 'template0'): string {
  const name = `foyer_${randomBytes(6).toString('hex')}`;
  runPsql(url, `create database ${name} template ${template}`);
  return new URL(`/${name}`, url).href;
}

export function dropDatabase(url: string): void {
  runPsql(new URL('/postgres', url).href, `drop database if exists ${new URL(url).pathname.slice(1)} with (force)`);
}
