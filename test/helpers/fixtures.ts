import { onTestFinished } from 'vitest';
import type { HarnessOptions } from '../../testing/harness.ts';
import type { TempDeployment } from '../../testing/temp-deployment.ts';
import { FoyerProcess } from './built-cli.ts';
import { ProjectDeployment } from './deployment.ts';
import { ProjectHarness } from './harness.ts';

/** Closes the resource when the test ends, in reverse order of registration. */
export async function registerCleanup<T extends { close(): unknown }>(starting: Promise<T>) {
  const started = await starting;
  onTestFinished(async () => void (await started.close()));
  return started;
}

export const startHarness = (options?: HarnessOptions) => registerCleanup(ProjectHarness.start(options));

export function createTempDeployment() {
  const deployment = new ProjectDeployment();
  onTestFinished(() => deployment.remove());
  return deployment;
}

/** `foyer start`, through the built command. */
export function startFoyerProcess(deployment: TempDeployment, nodeOptions?: string[]) {
  const foyer = new FoyerProcess(deployment, ['start'], nodeOptions);
  onTestFinished(async () => void (await foyer.sendSignal('SIGKILL')));
  return foyer;
}
