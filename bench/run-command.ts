import { FoyerProcess } from '../test/helpers/built-cli.ts';
import type { TempDeployment } from '../testing/temp-deployment.ts';

/** Runs the built CLI to completion and returns its stdout. Throws on a non-zero exit code. */
export async function runCommand(
  deployment: TempDeployment,
  commandLine: string,
  nodeOptions: string[] = [],
): Promise<string> {
  const { code, stdout, stderr } = await new FoyerProcess(deployment, commandLine.split(' '), nodeOptions).ended;
  if (code !== 0) throw new Error(`foyer ${commandLine} failed:\n${stderr}`);
  return stdout;
}
