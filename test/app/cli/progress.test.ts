import { expect, onTestFinished, test, vi } from 'vitest';
import { runWithProgress } from '../../../app/cli/progress.ts';

async function captureProgress(isTTY, durationMs) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const writes = [];
  await runWithProgress({ isTTY, write: (text) => writes.push(text) }, 'Exporting', async (reportProgress) => {
    reportProgress('3 MB');
    vi.advanceTimersByTime(durationMs);
  });
  vi.advanceTimersByTime(60_000);
  return writes;
}

test('short work prints no progress', async () => {
  expect(await captureProgress(true, 999)).toEqual([]);
});

test('a log gets one line for each interval', async () => {
  expect(await captureProgress(false, 10_000)).toEqual(['Exporting: 3 MB (5 s)\n', 'Exporting: 3 MB (10 s)\n']);
});

test("a terminal's progress line is cleared at the end", async () => {
  expect(await captureProgress(true, 1000)).toEqual(['\r\x1b[KExporting: 3 MB (1 s)', '\r\x1b[K']);
});
