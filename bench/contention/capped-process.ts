import { FoyerProcess } from '../../test/helpers/built-cli.ts';
import type { TempDeployment } from '../../testing/temp-deployment.ts';
import { registerCleanup } from '../cleanup.ts';
import { getOwnPeakMib, getResidentMib } from '../process-tree.ts';

export const MEMORY_CAP_MIB = 1024;
const POLL_INTERVAL_MS = 100;
/** V8 sizes its heap from the machine's memory, and would otherwise postpone collection until far past the cap. */
const HEAP_OPTION = `--max-old-space-size=${MEMORY_CAP_MIB / 2}`;

/** The built command, killed when the resident memory of its process tree exceeds `MEMORY_CAP_MIB`. */
export class CappedProcess extends FoyerProcess {
  peakMib = 0;

  constructor(deployment: TempDeployment, args: string[], nodeOptions: string[] = []) {
    super(deployment, args, [HEAP_OPTION, ...nodeOptions]);
    const kill = registerCleanup(() => this.child.kill('SIGKILL'));
    const pollTimer = setInterval(() => {
      const pid = Number(this.child.pid);
      // The kernel's high-water mark covers a spike between two polls.
      this.peakMib = Math.max(this.peakMib, getResidentMib(pid), getOwnPeakMib(pid));
      if (this.peakMib > MEMORY_CAP_MIB) kill();
    }, POLL_INTERVAL_MS);
    this.child.once('exit', () => {
      clearInterval(pollTimer);
      kill();
    });
  }
}
