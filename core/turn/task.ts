import type { Transaction } from '../../store/store.ts';
import type { InboxRow } from '../../store/unscoped/inbox.ts';
import type { Account } from '../delivery/account.ts';
import type { ReplySink } from '../delivery/reply-sink.ts';
import type { Caller } from '../identity/resolver.ts';
import type { Envelope } from '../queue/inbox.ts';
import type { NodeLease } from '../queue/node-lease.ts';

/** The first inbox row of a partition, claimed by this node. */
export interface Task {
  row: InboxRow;
  envelope: Envelope;
  account: Account;
  caller: Caller;
  sink: ReplySink;
  lease: NodeLease;
  /** Aborted on `/stop`, at shutdown, and when `row` is found to be deleted. */
  abortController: AbortController;
  /** A fenced write: aborts the task and throws if `row` was deleted or claimed by another node. */
  write<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
  /** Deletes `row` and runs `work` in one transaction. Does nothing if the claim on `row` is lost. */
  finish(work?: (tx: Transaction) => Promise<void>): Promise<void>;
  /** Records the handle of the turn's preview, so that it is replaced after a crash or a cancellation. */
  savePreview(handle: string): Promise<void>;
  /** Queues the compaction of the session's history, as a row of its own so that the reply does not wait for it. */
  enqueueSummary(tx: Transaction, contextOverflowed: boolean | undefined): Promise<unknown>;
}
