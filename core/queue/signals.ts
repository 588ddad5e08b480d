/** Some queue rows are unassigned: claim them now, not at the next heartbeat. */
export const WORK_AVAILABLE_SIGNAL = 'free';

/** Inbox rows were deleted: check the running turns now, not at the next poll. */
export const TURNS_CANCELLED_SIGNAL = 'cancelled';

/** Row `inboxId` was deleted: the node that runs its turn aborts it. */
export const formatStopSignal = (inboxId: number): string => `stop ${inboxId}`;

export const parseStopSignal = (signal: string): number | undefined =>
  signal.startsWith('stop ') ? Number(signal.slice(5)) : undefined;
