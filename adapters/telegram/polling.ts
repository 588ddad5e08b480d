import { getMonotonicTime, sleep } from '../../core/common/clock.ts';
import { toGrammySignal } from './api-client.ts';
import { TelegramApiError } from './errors.ts';
import { ALLOWED_UPDATES } from './payloads.ts';
import type { TelegramConnection, TelegramUpdateHandler } from './update-handler.ts';

const POLL_TIMEOUT_SECONDS = 25;
/** Prevents a busy loop against a server without long polling. */
const MIN_IDLE_POLL_INTERVAL_MS = 100;

/**
 * Polls until the connection ends, and rejects on the first failure.
 * Requesting a higher `offset` acknowledges earlier updates, so it advances only after they are stored.
 */
export async function pollUpdates(
  { api, host, clock, signal }: TelegramConnection,
  updateHandler: TelegramUpdateHandler,
): Promise<void> {
  let offset: number | undefined;
  // The first poll returns immediately, so that health is reported without delay.
  let timeout = 0;
  while (!signal.aborted) {
    const startedAt = getMonotonicTime(clock);
    const updates = await api
      .getUpdates({ offset, timeout, allowed_updates: ALLOWED_UPDATES }, toGrammySignal(signal))
      .catch(async (error: unknown) => {
        if (error instanceof TelegramApiError && error.retryAfterMs) await sleep(clock, error.retryAfterMs, signal);
        throw error;
      });
    if (signal.aborted) return;
    await updateHandler.store(updates);
    if (signal.aborted) return;
    host.alive();

    const lastUpdate = updates.findLast((update) => Number.isInteger(update?.update_id));
    const nextOffset = lastUpdate ? lastUpdate.update_id + 1 : offset;
    const pauseMs = MIN_IDLE_POLL_INTERVAL_MS - (getMonotonicTime(clock) - startedAt);
    if (nextOffset === offset && timeout > 0 && pauseMs > 0) await sleep(clock, pauseMs, signal);
    offset = nextOffset;
    timeout = POLL_TIMEOUT_SECONDS;
  }
}
