import type { SemaphoreLimits } from '../common/fair-semaphore.ts';
import type { ConfigFile } from './schema.ts';

/** One workspace may hold half. That half always fits a message of `attachment_bytes`, with its copies. */
export function getAttachmentMemoryLimits(limits: ConfigFile['limits']): SemaphoreLimits {
  const capacity = Math.max(limits.inflight_attachment_bytes, 6 * limits.attachment_bytes);
  return { capacity, capacityPerKey: Math.floor(capacity / 2) };
}
