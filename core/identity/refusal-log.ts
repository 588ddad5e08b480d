import type { Transaction } from '../../store/store.ts';
import { type AuditActor, DEPLOYMENT_TENANT, writeAuditEntry } from '../audit/audit-writer.ts';
import type { Clock } from '../common/clock.ts';
import type { AccessDenialReason } from '../i18n/errors/general.ts';
import type { LocalizedText } from '../i18n/localized-text.ts';
import type { Refusal } from '../i18n/refusal.ts';
import type { Keyring } from '../secrets/keyring.ts';
import { encodeLastRefusal } from './codecs.ts';
import { wasRemoved } from './effective-role.ts';

/** The user's most recent refusal, shown by `/why`. */
export interface LastRefusal {
  at: number;
  action: string;
  code: string;
  phrase: LocalizedText;
}

/**
 * Audits `refusal` in the sender's own workspace, so that no other workspace learns of them, and stores it for `/why`.
 */
export async function recordRefusal(
  tx: Transaction,
  dependencies: { clock: Clock; keyring: Keyring },
  sender: AuditActor & { tenant: string; denialReason?: AccessDenialReason },
  refusal: Pick<Refusal, 'code' | 'phrase'>,
  { action, target }: { action: string; target?: string },
): Promise<void> {
  const { tenant, userId } = sender;
  const { code, phrase } = refusal;
  // Users of a deleted workspace are routed to the default one until they choose; its Admins must not see their ids.
  const awaitsSelection =
    userId && sender.denialReason === 'mustChoose' && !(await wasRemoved(tx, dependencies, tenant, userId));
  const fields = {
    tenant: awaitsSelection ? DEPLOYMENT_TENANT : tenant,
    action,
    target,
    outcome: 'refused',
    detail: code,
  } as const;
  await writeAuditEntry(tx, dependencies, sender, fields);
  // A removed user's stored refusal also holds the cooldown of their notice, which another refusal must not reset.
  if (userId === undefined || (sender.denialReason === 'removed' && code !== 'removed')) return;
  const lastRefusal: LastRefusal = { at: dependencies.clock.now(), action, code, phrase };
  await tx.workspace(tenant).activity(userId).setLastRefusal(encodeLastRefusal(lastRefusal));
}
