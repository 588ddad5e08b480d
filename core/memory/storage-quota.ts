import { ROW_OVERHEAD_BYTES, type StorageUsageRepository } from '../../store/scoped/storage-usage.ts';
import { createMemoryShareError, createStorageQuotaError } from '../i18n/errors/storage.ts';

/** The part of `limits.storage_bytes` that one user's memories may take. */
const USER_SHARE_PERCENT = 10;

const computeAddedBytes = (byteCount: number, replacedByteCount: number | undefined): number =>
  byteCount - (replacedByteCount ?? -ROW_OVERHEAD_BYTES);

/**
 * Throws a refusal if an item of `byteCount` bytes, indexes included, would take the workspace past `quotaBytes`. A
 * replacement that is no larger always passes. Call it before the write, in the same transaction.
 */
export async function assertStorageAvailable(
  storage: StorageUsageRepository,
  quotaBytes: number,
  item: { byteCount: number; replacedByteCount: number | undefined },
): Promise<void> {
  const addedBytes = computeAddedBytes(item.byteCount, item.replacedByteCount);
  if (addedBytes <= 0) return;
  await storage.acquireLock();
  const usedBytes = await storage.getUsedBytes();
  if (usedBytes + addedBytes > quotaBytes) throw createStorageQuotaError(quotaBytes);
}

/** Like `assertStorageAvailable`, for a memory, which must also fit in its user's share. */
export async function assertMemoryStorageAvailable(
  storage: StorageUsageRepository,
  quotaBytes: number,
  { byteCount, ...memory }: { userId: string; audience: string; key: string; byteCount: number },
): Promise<void> {
  await storage.acquireLock();
  const replacedByteCount = await storage.findMemoryBytes(memory);
  await assertStorageAvailable(storage, quotaBytes, { byteCount, replacedByteCount });
  const addedBytes = computeAddedBytes(byteCount, replacedByteCount);
  const shareBytes = Math.floor((quotaBytes * USER_SHARE_PERCENT) / 100);
  if (addedBytes > 0 && (await storage.getUsedBytes(memory.userId)) + addedBytes > shareBytes)
    throw createMemoryShareError(shareBytes, USER_SHARE_PERCENT);
}
