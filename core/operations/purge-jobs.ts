import type { PurgeJob } from '../../store/scoped/purge.ts';
import type { Store, Transaction } from '../../store/store.ts';
import { UNASSIGNED_NODE_ID } from '../../store/unscoped/inbox.ts';
import type { PurgeJobFilter } from '../../store/unscoped/maintenance.ts';
import type { Clock } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import { runPacedStep } from '../common/paced-step.ts';
import { ERASED_ACTOR } from '../contracts/ids.ts';
import { decodeOutboxPayload, encodeOutboxPayload } from '../queue/codecs.ts';
import { addToOutbox, type OutboundMessage } from '../queue/outbox.ts';
import { WORK_AVAILABLE_SIGNAL } from '../queue/signals.ts';

// An erasure or a deletion makes its data unreadable in one transaction. If more rows remain than one step removes, it
// stores a purge job for each workspace, which any node or command continues.

/** The maximum number of rows that one transaction deletes or anonymizes. */
export const PURGE_STEP_ROW_COUNT = 500;

interface PurgeDependencies {
  readonly store: Store;
  readonly clock: Clock;
}

function truncateWalAfterCommit(tx: Transaction, { store }: PurgeDependencies): void {
  tx.afterCommit(() => void store.engine.truncateWal().catch(() => {}));
}

/** Runs one step for all of `jobs` together, and stores those that it does not complete. */
export async function startPurgeJobs(
  tx: Transaction,
  dependencies: PurgeDependencies,
  jobs: PurgeJob[],
): Promise<void> {
  let remainingRowCount = PURGE_STEP_ROW_COUNT;
  for (const job of jobs) {
    const { purge } = tx.workspace(job.tenant);
    if (remainingRowCount > 0) remainingRowCount -= await purge.runStep(job, remainingRowCount, ERASED_ACTOR);
    if (remainingRowCount === 0) await purge.saveJob(job);
  }
  truncateWalAfterCommit(tx, dependencies);
}

/** Sends `notice` through `account` when the last job that matches `filter` ends. Returns false if none is pending. */
export async function notifyAfterPurge(
  tx: Transaction,
  filter: PurgeJobFilter,
  account: string,
  notice: OutboundMessage,
): Promise<boolean> {
  const payload = encodeOutboxPayload({ key: createRandomId(16), ...notice });
  let isPending = false;
  for (const { tenant, job_id } of await tx.maintenance.listPurgeJobs(filter)) {
    if (await tx.workspace(tenant).purge.setNotice(job_id, account, payload)) isPending = true;
  }
  return isPending;
}

async function completeJob(tx: Transaction, dependencies: PurgeDependencies, job: PurgeJob): Promise<void> {
  const { tenant, notice_account: account, notice_payload: payload } = job;
  await tx.workspace(tenant).purge.deleteJob(job.job_id);
  truncateWalAfterCommit(tx, dependencies);
  if (account === null || payload === null) return;
  const notice = decodeOutboxPayload(payload);
  // Otherwise two jobs that end concurrently would each leave the notice to the other.
  await tx.acquireLock(`purge notice ${notice.key}`);
  if ((await tx.maintenance.listPurgeJobs({})).some((other) => other.notice_payload === payload)) return;
  await addToOutbox(tx, notice, { tenant, account, nodeId: UNASSIGNED_NODE_ID, now: dependencies.clock.now() });
  await tx.publishSignal(WORK_AVAILABLE_SIGNAL);
}

/** Runs one step of a stored job in its own transaction, and returns the number of rows that it processed. */
export function runPurgeStep(dependencies: PurgeDependencies, { tenant, job_id }: PurgeJob): Promise<number> {
  return dependencies.store.write(async (tx) => {
    const { purge } = tx.workspace(tenant);
    const job = await purge.findAndLockJob(job_id);
    if (!job) return 0;
    const rowCount = await purge.runStep(job, PURGE_STEP_ROW_COUNT, ERASED_ACTOR);
    if (rowCount < PURGE_STEP_ROW_COUNT) await completeJob(tx, dependencies, job);
    return rowCount;
  });
}

/** Runs the jobs that match `filter` round-robin, until none remains or `signal` aborts. */
export async function finishPurgeJobs(
  dependencies: PurgeDependencies,
  filter: PurgeJobFilter,
  { signal, reportProgress }: { signal?: AbortSignal; reportProgress?(detail: string): void } = {},
): Promise<void> {
  let totalRowCount = 0;
  for (;;) {
    const jobs = await dependencies.store.read((tx) => tx.maintenance.listPurgeJobs(filter));
    if (jobs.length === 0) return;
    for (const job of jobs) {
      if (signal?.aborted) return;
      totalRowCount += await runPacedStep(() => runPurgeStep(dependencies, job));
      reportProgress?.(`${totalRowCount.toLocaleString('en')} rows purged`);
    }
  }
}
