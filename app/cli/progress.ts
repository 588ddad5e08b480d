import type { Writable } from 'node:stream';

const TERMINAL_INTERVAL_MS = 1000;
const LOG_INTERVAL_MS = 5000;
const CLEAR_LINE = '\r\x1b[K';

/**
 * Runs `work`, and periodically writes `label`, the latest `reportProgress` text and the elapsed time to `stderr`. Work
 * that ends within the first interval prints nothing. A terminal gets one line, which is cleared at the end.
 */
export async function runWithProgress<T>(
  stderr: Writable & { isTTY?: boolean },
  label: string,
  work: (reportProgress: (detail: string) => void) => Promise<T>,
): Promise<T> {
  const startedAt = performance.now();
  let latestDetail = '';
  let hasPrinted = false;
  const printProgress = (): void => {
    const elapsedSeconds = Math.round((performance.now() - startedAt) / 1000);
    const line = `${label}${latestDetail && `: ${latestDetail}`} (${elapsedSeconds} s)`;
    stderr.write(stderr.isTTY ? `${CLEAR_LINE}${line}` : `${line}\n`);
    hasPrinted = true;
  };
  const timer = setInterval(printProgress, stderr.isTTY ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS);
  try {
    return await work((detail) => {
      latestDetail = detail;
    });
  } finally {
    clearInterval(timer);
    if (hasPrinted && stderr.isTTY) stderr.write(CLEAR_LINE);
  }
}
