import type { Transaction } from '../../store/store.ts';
import { DEPLOYMENT_TENANT } from '../audit/audit-writer.ts';
import { DAY_MS } from '../common/clock.ts';
import type { AccountSettings } from '../config/accounts.ts';
import type { Config } from '../config/config.ts';
import type { Chat } from '../contracts/inbound.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { type Route, resolveRoute } from './routing.ts';

/** The maximum age of a message in group context. */
export const CONTEXT_MAX_AGE_MS = DAY_MS;

/**
 * The route of a group that may have group context. Undefined if the group is silent, or closed: it admits nobody
 * without an invite, and its workspace has not claimed it.
 */
export async function resolveContextRoute(
  tx: Transaction,
  config: Config,
  account: AccountSettings,
  chat: Chat,
): Promise<Route | undefined> {
  const route = await resolveRoute(tx, config, account, { chat, sender: { kind: 'person', id: '' } }, undefined);
  if (!route || route.blocked) return undefined;
  const isClosed = route.enrollmentPolicy === 'invite' && route.bindingEpoch === undefined && !route.trusted;
  return isClosed ? undefined : route;
}

/** Omits the messages of users who are removed from `tenant`, and those that a user sent before being erased. */
export async function omitExcludedWriters<Message extends { userId: string | null; sentAt: number }>(
  tx: Transaction,
  keyring: Keyring,
  tenant: string,
  messages: Message[],
): Promise<Message[]> {
  const userIds = [...new Set(messages.flatMap(({ userId }) => userId ?? []))];
  if (userIds.length === 0) return messages;
  const getPseudonym = await keyring.createPseudonymFunction(tx);
  const aliasesByUser = new Map(
    userIds.map((userId) => [userId, [getPseudonym(tenant, userId), getPseudonym(DEPLOYMENT_TENANT, userId)]]),
  );
  const aliases = [...aliasesByUser.values()].flat();
  const removedIds = await tx.workspace(tenant).groupContext.findRemovedIds([...userIds, ...aliases]);
  const erasureTimes = await tx.erasures.getTimesByHash(aliases);
  return messages.filter(
    ({ userId, sentAt }) =>
      userId === null ||
      ![userId, ...(aliasesByUser.get(userId) ?? [])].some(
        (id) => removedIds.has(id) || sentAt <= (erasureTimes.get(id) ?? -Infinity),
      ),
  );
}
