import type { AuditEntry } from '../../store/scoped/audit-log.ts';
import type { Transaction } from '../../store/store.ts';
import type { Clock } from '../common/clock.ts';
import { OPERATOR_ACTOR } from '../contracts/ids.ts';

/** The tenant of audit rows that belong to no workspace. Only the operator can read them. */
export const DEPLOYMENT_TENANT = '';

export interface AuditFields {
  /** Defaults to the tenant of the operation's workspace. */
  tenant?: string;
  action?: string;
  actor?: string;
  target?: string;
  detail?: string;
}

export interface AuditActor {
  channel: string;
  requestId: string;
  /** Absent for the operator. */
  userId?: string;
}

export function writeAuditEntry(
  tx: Transaction,
  { clock }: { clock: Clock },
  actor: AuditActor,
  { tenant, ...fields }: AuditFields & Pick<AuditEntry, 'action' | 'outcome'> & { tenant: string },
): Promise<void> {
  const { channel, requestId, userId = OPERATOR_ACTOR } = actor;
  return tx
    .workspace(tenant)
    .audit.append({ at: clock.now(), channel, requestId, ...fields, actor: fields.actor ?? userId });
}
