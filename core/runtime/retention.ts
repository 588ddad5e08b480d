import { setTimeout as delay } from 'node:timers/promises';
import type { Transaction } from '../../store/store.ts';
import { type ExpiringRowKind, INITIAL_CURSOR, type ScanCursor } from '../../store/unscoped/maintenance.ts';
import { DEPLOYMENT_TENANT, writeAuditEntry } from '../audit/audit-writer.ts';
import { DAY_MS, sleep } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import { finishAudienceMoves } from '../delivery/chat-migration.ts';
import { CONTEXT_MAX_AGE_MS } from '../identity/context-access.ts';
import { finishPendingImports } from '../operations/member-import.ts';
import { finishPurgeJobs } from '../operations/purge-jobs.ts';
import type { Services } from './services.ts';

const RETENTION_INTERVAL_MS = 10 * 60_000;
const JOB_POLL_INTERVAL_MS = 2000;
const SCAN_INTERVAL_MS = DAY_MS / 4;
/** The pause after each write, as a multiple of its duration, so that pruning uses little of the store's capacity. */
const PAUSE_FACTOR = 3;
const MAX_PAUSE_MS = 500;

/** Prunes one batch. Returns true if more rows remain. */
type PruneJob = (tx: Transaction) => Promise<boolean>;
type BatchScan = (tx: Transaction, cutoff: number, cursor: ScanCursor) => Promise<ScanCursor | undefined>;

/** Continues an unfinished scan. Starts a new one once `cutoff` differs from the last by `SCAN_INTERVAL_MS`. */
function createScanJob(name: string, cutoff: number, scanBatch: BatchScan): PruneJob {
  return async (tx) => {
    const lastScan = await tx.maintenance.getScan(name);
    if (lastScan && !lastScan.cursor && Math.abs(cutoff - lastScan.before) < SCAN_INTERVAL_MS) return false;
    // The current `cutoff` also applies to an unfinished scan, since the operator may have extended the retention.
    const cursor = await scanBatch(tx, cutoff, lastScan?.cursor ?? INITIAL_CURSOR);
    await tx.maintenance.saveScan(name, { before: lastScan?.cursor ? lastScan.before : cutoff, cursor });
    return cursor !== undefined;
  };
}

function createAuditScan(services: Services): BatchScan {
  return async (tx, cutoff) => {
    const prunedCount = await tx.maintenance.pruneAudit(cutoff);
    if (prunedCount === 0) return undefined;
    const detail = `${prunedCount} rows from before ${new Date(cutoff).toISOString()}`;
    const auditEntry = { tenant: DEPLOYMENT_TENANT, action: 'audit.prune', outcome: 'ok', detail } as const;
    await writeAuditEntry(tx, services, { channel: 'retention', requestId: createRandomId(16) }, auditEntry);
    return INITIAL_CURSOR;
  };
}

function listPruneJobs(services: Services): PruneJob[] {
  const { retention } = services.config;
  const now = services.clock.now();
  const createIfRetentionApplies = (days: number, job: (cutoff: number) => PruneJob): PruneJob[] =>
    days * DAY_MS < now ? [job(now - days * DAY_MS)] : [];
  const createExpiryJobs = (kind: ExpiringRowKind, days: number): PruneJob[] =>
    createIfRetentionApplies(days, (cutoff) => (tx) => tx.maintenance.prune(kind, cutoff));
  const createScanJobs = (name: string, days: number, scanBatch: BatchScan): PruneJob[] =>
    createIfRetentionApplies(days, (cutoff) => createScanJob(name, cutoff, scanBatch));
  return [
    createExpiryJobs('invites', 0),
    createExpiryJobs('confirmations', 0),
    createExpiryJobs('signIns', 0),
    // Kept for a day without their arguments, so that a late approver learns the outcome.
    createExpiryJobs('approvals', 1),
    createExpiryJobs('apiReplies', 1),
    createExpiryJobs('groupMessages', CONTEXT_MAX_AGE_MS / DAY_MS),
    createExpiryJobs('erasures', CONTEXT_MAX_AGE_MS / DAY_MS),
    // Months before that of the day before yesterday: no call that is still in flight began earlier.
    createExpiryJobs('spend', 2),
    createExpiryJobs('receipts', retention.finished_days),
    createExpiryJobs('failedReplies', retention.failed_days),
    createScanJobs('history', retention.history_days, (tx, ...from) => tx.maintenance.scanHistoryBatch(...from)),
    createScanJobs('audit', retention.audit_days, createAuditScan(services)),
    // No platform's window is longer than two days.
    createScanJobs('allowances', 3, (tx, ...from) => tx.maintenance.scanBatch('allowances', ...from)),
    createScanJobs('strangers', 30, (tx, ...from) => tx.maintenance.scanBatch('strangers', ...from)),
  ].flat();
}

/** Prunes what has finished or expired. Jobs run round-robin, so a long or failing job blocks no other. */
export async function pruneExpiredRows(services: Services, signal: AbortSignal): Promise<void> {
  const { config, store, log } = services;
  let jobs = listPruneJobs(services);
  while (jobs.length > 0) {
    const unfinished: PruneJob[] = [];
    for (const job of jobs) {
      // After a reload, the cutoffs may be too recent.
      if (signal.aborted || services.config !== config) return;
      const startedAt = performance.now();
      const hasMore = await store
        .write((tx) => tx.acquireLock('housekeeping').then(() => job(tx)))
        .catch((error: unknown) => log.error({ error }, 'pruning failed'));
      if (!hasMore) continue;
      unfinished.push(job);
      await delay(Math.min(PAUSE_FACTOR * (performance.now() - startedAt), MAX_PAUSE_MS));
    }
    jobs = unfinished;
  }
}

/** Prunes immediately, since the process may be short-lived, and then at intervals until `signal` aborts. */
async function runPruneLoop(services: Services, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await pruneExpiredRows(services, signal);
    await sleep(services.clock, RETENTION_INTERVAL_MS, signal);
  }
}

/** Continues the stored jobs that any node or command began. */
async function runJobLoop(services: Services, signal: AbortSignal, finishJobs: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await finishJobs().catch((error: unknown) => services.log.error({ error }, 'a background job failed'));
    await sleep(services.clock, JOB_POLL_INTERVAL_MS, signal);
  }
}

/** Removes expired, erased and deleted rows, moves migrated groups' memories and finishes imports, until `signal` aborts. */
export async function runRetentionLoop(services: Services, signal: AbortSignal): Promise<void> {
  await Promise.all([
    runPruneLoop(services, signal),
    runJobLoop(services, signal, () => finishPurgeJobs(services, {}, { signal })),
    runJobLoop(services, signal, () => finishAudienceMoves(services, signal)),
    runJobLoop(services, signal, () => finishPendingImports(services, { signal })),
  ]);
}
