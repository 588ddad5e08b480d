import type { Transaction } from '../../store/store.ts';
import type { Job } from '../common/scheduler.ts';

/** A row with this many crashes is a suspect, and runs only when `SuspectGate` admits it. */
export const SUSPECT_CRASH_COUNT = 2;
/** The crash count at which a row is blamed, if no other turn was running. */
const MAX_CRASH_COUNT = SUSPECT_CRASH_COUNT + 1;
/** The same if other turns were running, none of them a suspect. Another row can cause two crashes before it is one. */
const MAX_AMBIGUOUS_CRASH_COUNT = MAX_CRASH_COUNT + SUSPECT_CRASH_COUNT;
/** Suspects run in at most this many groups, so that hundreds of slow turns do not run serially. */
const MAX_SUSPECT_GROUPS = 8;

/** Call when deleting a node that did not release its lease. Blames at most one of its rows. */
export async function attributeCrash(tx: Transaction, nodeId: string): Promise<void> {
  const rows = await tx.maintenance.deadLetters.countCrash(nodeId);
  const [suspect, otherSuspect] = rows.filter((row) => row.crash_count > SUSPECT_CRASH_COUNT);
  const maxCrashCount = rows.length === 1 ? MAX_CRASH_COUNT : MAX_AMBIGUOUS_CRASH_COUNT;
  if (suspect && !otherSuspect && suspect.crash_count >= maxCrashCount)
    await tx.maintenance.deadLetters.blame(suspect.id);
}

interface Suspect {
  readonly job: Job;
  readonly crashCount: number;
  isAdmitted: boolean;
}

/**
 * Limits how many suspects run at once, so that the next crash narrows them down. Up to `MAX_SUSPECT_GROUPS` suspects
 * run one at a time. Tenants are admitted in round-robin order, and rows that are not suspects never wait here.
 */
export class SuspectGate {
  readonly #onAdmit: (job: Job) => void;
  /** By inbox id. */
  readonly #suspects = new Map<number, Suspect>();
  /** By crash count: how many suspects have entered since the gate was last empty. */
  readonly #entryCounts = new Map<number, number>();
  /** By tenant: the value of `#admissionCount` at its latest admission. */
  readonly #lastAdmissions = new Map<string, number>();
  #admissionCount = 0;

  constructor(onAdmit: (job: Job) => void) {
    this.#onAdmit = onAdmit;
  }

  /** Returns whether `job` may run now. Otherwise `onAdmit` is called when it may. */
  tryEnter(job: Job, crashCount: number): boolean {
    const suspect = this.#suspects.getOrInsertComputed(job.id, () => {
      this.#entryCounts.set(crashCount, (this.#entryCounts.get(crashCount) ?? 0) + 1);
      return { job, crashCount, isAdmitted: false };
    });
    this.#admitSuspects();
    return suspect.isAdmitted;
  }

  /** Does nothing if `job` has not entered. */
  leave(job: Job): void {
    if (!this.#suspects.delete(job.id)) return;
    this.#admitSuspects();
    if (this.#suspects.size > 0) return;
    this.#entryCounts.clear();
    this.#lastAdmissions.clear();
  }

  #admitSuspects(): void {
    const suspects = [...this.#suspects.values()];
    // The rows with the most crashes are the likeliest causes, so their number determines the group size.
    const highestCrashCount = Math.max(...suspects.map(({ crashCount }) => crashCount));
    const groupSize = Math.ceil((this.#entryCounts.get(highestCrashCount) ?? 0) / MAX_SUSPECT_GROUPS);
    const waiting = suspects.filter(({ isAdmitted }) => !isAdmitted);
    const getLastAdmission = ({ job }: Suspect): number => this.#lastAdmissions.get(job.tenant) ?? 0;
    while (suspects.length - waiting.length < groupSize) {
      const next = waiting.sort((a, b) => getLastAdmission(a) - getLastAdmission(b)).shift();
      if (!next) return;
      next.isAdmitted = true;
      this.#lastAdmissions.set(next.job.tenant, ++this.#admissionCount);
      this.#onAdmit(next.job);
    }
  }
}
