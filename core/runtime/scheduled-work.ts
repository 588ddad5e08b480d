import { settleByEstimate } from '../budget/reservation.ts';
import { triggerDueReminders } from './due-reminders.ts';
import type { Services } from './services.ts';

/** Queues due reminders, resumes turns whose approvals expired, and settles the reservations of expired nodes. */
export async function processDueWork(services: Services): Promise<void> {
  const { store, clock } = services;
  const { overdueInboxIds, orphanedReservations } = await store.read(async (tx) => ({
    overdueInboxIds: await tx.scheduledWork.listOverdueTurnIds(clock.now()),
    orphanedReservations: await tx.scheduledWork.listOrphanedReservations(),
  }));
  // One write per row: a write that locked several rows could deadlock with the turns that own them.
  await Promise.all([
    ...overdueInboxIds.map((id) => store.write((tx) => tx.inbox.resumeTurn(id))),
    ...orphanedReservations.map((row) => store.write((tx) => settleByEstimate(tx, services, [row]))),
  ]);
  await triggerDueReminders(services);
}
