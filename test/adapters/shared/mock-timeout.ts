import { expect, vi } from 'vitest';

/** Mocks `AbortSignal.timeout(timeoutMs)` until the test ends. Returns a function that fires those timeouts. */
export function mockTimeout(timeoutMs) {
  const controller = new AbortController();
  const createTimeout = AbortSignal.timeout;
  vi.spyOn(AbortSignal, 'timeout').mockImplementation((ms) =>
    ms === timeoutMs ? controller.signal : createTimeout(ms),
  );
  return () => controller.abort(new DOMException('timed out', 'TimeoutError'));
}

/** Starts a download that the server never completes, fires its timeout, and returns the resulting error. */
export async function getDownloadTimeoutError(download, isHanging) {
  const fireTimeout = mockTimeout(120_000);
  const outcome = download(new AbortController().signal).catch((error) => error);
  await expect.poll(isHanging).toBe(true);
  fireTimeout();
  return outcome;
}
