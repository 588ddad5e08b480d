import { StoreUnavailableError } from '../../store/engine.ts';
import { PAUSED_NOT_BEFORE, type ReminderRow } from '../../store/scoped/reminders.ts';
import type { Transaction } from '../../store/store.ts';
import { UNASSIGNED_NODE_ID } from '../../store/unscoped/inbox.ts';
import { writeAuditEntry } from '../audit/audit-writer.ts';
import { getMonotonicTime } from '../common/clock.ts';
import { createRandomId } from '../common/ids.ts';
import type { AccountSettings } from '../config/accounts.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import { getPartitionKey } from '../contracts/inbound.ts';
import { MAX_MENTION_NAME_BYTES, type Mention } from '../contracts/outbound.ts';
import { resolveCaller } from '../identity/resolver.ts';
import { resolveRoute } from '../identity/routing.ts';
import { decodeReminderOrigin } from '../queue/codecs.ts';
import { addToInbox, type Envelope } from '../queue/inbox.ts';
import { convertDueTime, findNextDueTime, type NextOccurrenceFunction } from '../tools/reminder-schedule.ts';
import type { Services } from './services.ts';

/** Shared equally among the workspaces that have due reminders. */
const MAX_REMINDERS_PER_RUN = 500;
/** The heartbeat follows each run, so past this only workspaces that have had no write get one. */
const MAX_RUN_DURATION_MS = 1000;
/** The product of these two bounds the reminders in one commit. */
const MAX_REMINDERS_PER_WRITE = 4;
const MAX_CONCURRENT_WRITES = 4;
/** Reminders leave the rest of the message limit to their owner, who must be able to cancel them. */
const MESSAGE_LIMIT_SHARE = 3 / 4;
const QUEUE_LIMIT_SHARE = 1 / 2;
const QUEUE_RETRY_DELAY_MS = 10_000;
/** More than one, because a platform also refuses a single message for its content. */
const MAX_UNDELIVERED_REPLIES = 3;

interface ReminderOwner {
  tenant: string;
  userId: string;
}

interface RankedOwner extends ReminderOwner {
  /** The owner's index within the workspace. */
  rank: number;
}

function buildMention({ userId, displayName }: IdentityContext): Mention {
  const { read } = new TextEncoder().encodeInto(displayName, new Uint8Array(MAX_MENTION_NAME_BYTES));
  return { userId, name: displayName.slice(0, read) };
}

/** Returns undefined if the reminder's owner has lost their role, or its chat no longer routes to `row.tenant`. */
async function resolveReminder(
  tx: Transaction,
  services: Services,
  account: AccountSettings,
  row: ReminderRow,
): Promise<{ envelope: Envelope; timezone: string } | undefined> {
  const stored = decodeReminderOrigin(row.origin);
  const origin = { ...stored.origin, requestId: createRandomId(16) };
  const chatId = (await tx.scheduledWork.findSessionChatId(row.tenant, origin.sessionId ?? '')) ?? stored.chat.id;
  const chat = {
    ...stored.chat,
    id: chatId,
    places: stored.chat.direct ? [] : [row.audience, ...stored.chat.places.slice(1)],
  };
  if (!chat.direct || account.workspace !== undefined) {
    const route = await resolveRoute(
      tx,
      services.config,
      account,
      { chat, sender: { kind: 'person', id: row.user_id } },
      undefined,
    );
    if (!route || route.blocked || route.workspace.tenant !== row.tenant) return undefined;
    if (!chat.direct) origin.audience = { kind: 'group', place: row.audience, trusted: route.trusted };
    if (!chat.direct) origin.bindingEpoch = route.bindingEpoch ?? null;
  }
  const context = (await resolveCaller(tx, services, origin))?.context;
  if (!context) return undefined;
  const target = { ...stored.target, chatId, mention: chat.direct ? undefined : buildMention(context) };
  return { envelope: { origin, chat, target, text: row.text, isReminder: true }, timezone: context.timezone };
}

/** Returns the `not_before` until which reminders for the chat of `envelope` must wait, if any. */
async function findChatDeferralTime(
  tx: Transaction,
  { config }: Services,
  { origin: { tenant, account, userId }, chat }: Envelope,
  now: number,
): Promise<number | undefined> {
  // Locks the partition before the counters, in the same order as ingestion.
  const partition = await tx.inbox.getPartitionState(getPartitionKey(account, chat));
  const activity = tx.workspace(tenant).activity(userId);
  if (await activity.hasUndeliveredReplies({ account, chatId: chat.id, minCount: MAX_UNDELIVERED_REPLIES, now }))
    return PAUSED_NOT_BEFORE;
  return partition.length >= config.limits.waiting_messages * QUEUE_LIMIT_SHARE
    ? now + QUEUE_RETRY_DELAY_MS
    : undefined;
}

/** Returns when the owner's message limit next allows a reminder, or undefined if it does now. */
async function findLimitDeferralTime(
  tx: Transaction,
  { config }: Services,
  { tenant, userId }: ReminderOwner,
  now: number,
): Promise<number | undefined> {
  const workspace = await tx.workspaces.findByTenant(tenant);
  if (!workspace) return undefined;
  const { messagesPerMinute, messagesPerHour } = getWorkspaceSettings(config, workspace);
  const limits = { minute: messagesPerMinute * MESSAGE_LIMIT_SHARE, hour: messagesPerHour * MESSAGE_LIMIT_SHARE };
  return tx.workspace(tenant).activity(userId).findFullWindowEnd(limits, now);
}

/**
 * Triggers or defers the owner's oldest due reminders, and returns how many it examined. A recurring reminder that
 * missed several occurrences triggers once. One that is not due in its owner's current timezone is rescheduled.
 */
async function triggerOwnerReminders(
  tx: Transaction,
  services: Services,
  { tenant, userId }: ReminderOwner,
  getNextOccurrence: NextOccurrenceFunction,
): Promise<number> {
  const now = services.clock.now();
  const repositories = tx.workspace(tenant);
  const reminders = repositories.reminders(userId);
  const dueRows = (await reminders.list()).filter(
    (row) => row.not_before <= now && services.accounts.findRunning(row.account),
  );
  const rows = dueRows.slice(0, MAX_REMINDERS_PER_WRITE);
  for (const row of rows) {
    const account = services.accounts.findRunning(row.account)?.settings;
    if (!account) continue;
    const { envelope, timezone = row.timezone } = (await resolveReminder(tx, services, account, row)) ?? {};
    const dueAt = convertDueTime(row, timezone, now, getNextOccurrence);
    if (dueAt > now) {
      await reminders.reschedule(row, dueAt, timezone);
      continue;
    }
    const chatDeferralTime = envelope && (await findChatDeferralTime(tx, services, envelope, now));
    if (chatDeferralTime !== undefined) {
      await reminders.defer(row, chatDeferralTime);
      continue;
    }
    const limitDeferralTime = envelope && (await findLimitDeferralTime(tx, services, { tenant, userId }, now));
    if (limitDeferralTime !== undefined) {
      await reminders.deferAllDue(now, limitDeferralTime);
      return rows.length;
    }
    if (!(await reminders.consume(row))) continue;
    const requestId = envelope?.origin.requestId ?? createRandomId(16);
    await writeAuditEntry(
      tx,
      services,
      { userId, channel: account.channel, requestId },
      { tenant, action: 'reminder.fire', target: row.reminder_id, outcome: envelope ? 'ok' : 'refused' },
    );
    if (!envelope) continue;
    await repositories.activity(userId).countReminder(now);
    await addToInbox(tx, { ...envelope, sentAt: dueAt }, { kind: 'turn', nodeId: UNASSIGNED_NODE_ID, now });
    const nextDueAt = findNextDueTime({ ...row, timezone }, now, getNextOccurrence);
    if (nextDueAt !== undefined) await reminders.add({ ...row, timezone, due_at: nextDueAt });
  }
  // Moves the remainder behind the due reminders of the workspace's other users.
  if (dueRows.length > rows.length) await reminders.deferAllDue(now, now);
  return rows.length;
}

/** The owners of due reminders, in round-robin order of their workspaces. */
async function listDueOwners(tx: Transaction, accounts: string[], now: number): Promise<RankedOwner[]> {
  const tenants = await tx.scheduledWork.listTenantsWithDueReminders(now);
  const limit = Math.ceil(MAX_REMINDERS_PER_RUN / tenants.length);
  const owners: RankedOwner[] = [];
  for (const tenant of tenants) {
    const userIds = await tx.scheduledWork.listDueReminderOwners({ tenant, accounts, now, limit });
    owners.push(...userIds.map((userId, rank) => ({ tenant, userId, rank })));
  }
  return owners.sort((a, b) => a.rank - b.rank);
}

/** Queues a turn for each due reminder that its owner's limits allow. The rest stay due for a later run. */
export async function triggerDueReminders(services: Services): Promise<void> {
  const { store, clock, accounts, log } = services;
  const accountNames = accounts.listRunning().map(({ settings }) => settings.name);
  if (accountNames.length === 0) return;
  const owners = await store.read((tx) => listDueOwners(tx, accountNames, clock.now()));
  if (owners.length === 0) return;
  const { getNextOccurrence } = await import('../tools/cron.ts');
  let examinedCount = 0;
  const processOwner = async (owner: ReminderOwner): Promise<void> => {
    try {
      const count = await store.write((tx) => triggerOwnerReminders(tx, services, owner, getNextOccurrence));
      examinedCount += count;
    } catch (error) {
      if (error instanceof StoreUnavailableError) throw error;
      log.error({ error, tenant: owner.tenant }, 'a reminder could not be queued');
    }
  };
  const deadline = getMonotonicTime(clock) + MAX_RUN_DURATION_MS;
  while (owners[0] && examinedCount < MAX_REMINDERS_PER_RUN) {
    if (owners[0].rank > 0 && getMonotonicTime(clock) >= deadline) return;
    await Promise.all(owners.splice(0, MAX_CONCURRENT_WRITES).map(processOwner));
  }
}
