import { MAX_SNAPSHOTS_PER_KEY, SnapshotQueueFullError } from '../../store/snapshot-queue.ts';
import type { Store, Transaction } from '../../store/store.ts';
import { DEPLOYMENT_TENANT } from '../audit/audit-writer.ts';
import { createTooManyReportsError } from '../i18n/errors/reports.ts';
import type { OperationContext } from './operation.ts';

/** `Store.readSnapshot`, with a `Refusal` for a full queue. */
export function readSnapshotOrRefuse<T>(store: Store, key: string, work: (tx: Transaction) => Promise<T>): Promise<T> {
  return store.readSnapshot(key, work).catch((error: unknown) => {
    throw error instanceof SnapshotQueueFullError ? createTooManyReportsError(MAX_SNAPSHOTS_PER_KEY) : error;
  });
}

/**
 * Runs a read whose cost grows with a tenant's data. `work` gets a copy of `context` whose `tx` is a read-only snapshot,
 * which does not have the uncommitted changes of `context.tx`. That transaction is rolled back meanwhile and then runs
 * again, so the actor is authorized both before and after the read. Calls must not be nested, and a chat command that
 * reaches one must set `usesExternalIo`.
 */
export function readInSnapshot<Context extends OperationContext, T>(
  context: Context,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const { dependencies, actor, workspace } = context;
  // The operator has one queue, so that no tenant can fill it.
  const key = actor.kind === 'person' ? (workspace ?? actor).tenant : DEPLOYMENT_TENANT;
  return context.tx.runOutsideTransaction(`snapshot ${key} ${workspace?.tenant}`, () =>
    readSnapshotOrRefuse(dependencies.store, key, (tx) => work({ ...context, tx })),
  );
}
